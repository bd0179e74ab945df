"""candsift score"""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from candsift.cli import options
from candsift.cli.ranking_run import RankingRun

log = logging.getLogger(__name__)

_WORTH_ADAPTING = 2000


def score(
    inputs: options.OptionalInputs = None,
    model: options.ModelName = None,
    catalog: options.CatalogFiles = None,
    labels: options.LabelFiles = None,
    output: options.ListFile = None,
    one_per_group: options.OnePerGroup = False,
    new_only: options.NewOnly = False,
    unflagged: options.Unflagged = False,
    unlabelled: options.Unlabelled = False,
    min_score: options.MinScore = None,
    source: options.Sources = None,
    top: options.Top = None,
    birdies: options.Birdies = None,
    radius: options.Radius = None,
    zaplist: Annotated[
        Path | None, Option(metavar="FILE", help="Also write recurring RFI as a PRESTO zap list.")
    ] = None,
    pics: Annotated[Path | None, Option(metavar="FILE", help="Also write a clfresult.txt.")] = None,
    candyjar: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also write CandyJar's candidates.csv, or add to it."),
    ] = None,
    label_column: options.LabelColumn = None,
    positive: options.Positive = None,
    moved: options.MovedFolders = None,
    allow_empty: options.AllowEmpty = False,
    force: options.Force = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Rank candidates, best first.

    Nothing is left out unless an option says so.

    \b
    Example:
      candsift score candidates/ -o ranked.csv
      candsift score --catalog psrcat.db --new-only --one-per-group --top 100
    """
    run = RankingRun(inputs, model, catalog, labels, birdies, radius, moved, jobs, scheduler)

    from candsift import outputs
    from candsift.cli import ranked_view, steps
    from candsift.exports.pics import write_pics
    from candsift.exports.zaplist import write_zaplist
    from candsift.lists.filters import filter_list

    ranked_view.check_output_name(output)
    planned = [
        (output, outputs.RANKED_LIST),
        (zaplist, outputs.ZAPLIST),
        (pics, outputs.PICS_LIST),
        (candyjar, outputs.CANDYJAR_TABLE),
    ]
    run.check_outputs(planned, force)
    ranked, classifier, has_catalog, unreadable = run.ranked(
        new_only=new_only,
        unlabelled=unlabelled,
        allow_empty=allow_empty,
        label_column=label_column,
        positive=positive,
    )
    listed = filter_list(
        ranked,
        one_per_group=one_per_group,
        new_only=new_only,
        unflagged=unflagged,
        unlabelled=unlabelled,
        min_score=min_score,
        sources=source or (),
        top=top,
    )
    if output:
        ranked_view.write(listed, output)
    if zaplist:
        write_zaplist(ranked, zaplist)
    if pics:
        write_pics(listed, pics)
    if candyjar:
        from candsift.exports.candyjar import add_to_candyjar, write_candyjar

        if outputs.is_of_kind(candyjar, outputs.CANDYJAR_TABLE):
            add_to_candyjar(ranked, candyjar, steps.parse_moved_folders(moved).items(), listed)
        else:
            write_candyjar(listed, candyjar)
    if not output:
        ranked_view.print_list(listed, lambda: ranked_view.show(listed, top))
    ranked_view.summarise(ranked, len(listed), classifier.threshold, has_catalog)
    ranked_view.note_written(output, "Look through it with: candsift review {}")
    if len(ranked) >= _WORTH_ADAPTING and classifier.is_bundled:
        log.info("To learn this survey's RFI with no labels: candsift train INPUT --adapt -o FILE")
    steps.finish(unreadable)
