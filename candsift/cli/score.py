"""Define `candsift score`, which ranks candidates."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from candsift.cli import options
from candsift.cli.inputs import choose_inputs
from candsift.cli.messages import exit_if_problems

log = logging.getLogger(__name__)

# With fewer candidates, there is too little of the survey's RFI for --adapt to learn from.
_CANDIDATES_WORTH_ADAPTING = 2000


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
        Path | None,
        Option(
            metavar="FILE",
            help="Also write the frequencies of recurring RFI to this file, as a PRESTO zap list.",
        ),
    ] = None,
    pics: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Also write the scores to this file, in the format of the PICS classifier's "
            "clfresult.txt.",
        ),
    ] = None,
    candyjar: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Also write the list to this file, as a candidates.csv for the CandyJar viewer. "
            "If the file is already a candidates.csv, add the scores to it.",
        ),
    ] = None,
    label_column: options.LabelColumn = None,
    positive: options.Positive = None,
    moved: options.MovedFolders = None,
    allow_empty: options.AllowEmpty = False,
    force: options.Force = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Rank candidates, with the likeliest pulsars first.

    Each candidate gets a score from 0 to 1. Known pulsars are named, likely RFI is flagged, and the
    detections of one signal are put in a group. No candidate is left out unless you ask for that
    with an option.

    \b
    Example:
      candsift score candidates/ -o ranked.csv
      candsift score --catalog psrcat.db --new-only --one-per-group --top 100
    """
    inputs = choose_inputs(inputs)

    from candsift.extraction.workers import start_workers

    # The workers get ready while this process does the slow imports below.
    workers = start_workers(inputs, jobs, scheduler)

    from candsift import outputs
    from candsift.cli.labelled_inputs import LabelOptions
    from candsift.cli.list_output import check_list_name, print_list, write_list
    from candsift.cli.list_summary import suggest_next_step, summarise_candidates
    from candsift.cli.output_checks import check_outputs
    from candsift.cli.ranked_inputs import RankingRequest, load_ranked_list
    from candsift.cli.terminal_table import show_candidates
    from candsift.exports.pics import write_pics
    from candsift.exports.zaplist import write_zaplist
    from candsift.lists.filters import Filters

    request = RankingRequest(
        inputs=inputs,
        filters=Filters(
            new_only=new_only,
            unflagged=unflagged,
            unlabelled=unlabelled,
            min_score=min_score,
            sources=source,
            one_per_group=one_per_group,
            top=top,
        ),
        labels=LabelOptions.parse(labels, column=label_column, positive=positive, moved=moved),
        model=model,
        catalogs=catalog,
        birdies=birdies or (),
        radius_deg=radius,
        allow_empty=allow_empty,
        jobs=jobs,
    )
    if unlabelled:
        request.labels.require_files("--unlabelled")
    check_list_name(output)
    planned_outputs = [
        (output, outputs.RANKED_LIST),
        (zaplist, outputs.ZAPLIST),
        (pics, outputs.PICS_LIST),
        (candyjar, outputs.CANDYJAR_TABLE),
    ]
    check_outputs(planned_outputs, request.files, force)

    ranked = load_ranked_list(request, workers)
    kept = request.filters.apply(ranked.rows)

    if output:
        write_list(kept, output)
    if zaplist:
        write_zaplist(ranked.rows, zaplist)
    if pics:
        write_pics(kept, pics)
    if candyjar:
        from candsift.exports.candyjar import add_to_candyjar, write_candyjar

        if outputs.is_of_kind(candyjar, outputs.CANDYJAR_TABLE):
            add_to_candyjar(ranked.rows, candyjar, request.labels.moved_folders.items(), kept)
        else:
            write_candyjar(kept, candyjar)
    if not output:
        print_list(kept, show_candidates, top)
    summarise_candidates(ranked, len(kept))
    suggest_next_step(output, "Look through it with: candsift review {file}")
    if len(ranked.rows) >= _CANDIDATES_WORTH_ADAPTING and ranked.used_bundled_model:
        log.info(
            "The model can learn this survey's RFI, with no labels. "
            "To do that, run: candsift train INPUT --adapt -o FILE"
        )
    exit_if_problems(ranked.problem_count)
