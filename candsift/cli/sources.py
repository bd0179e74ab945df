"""candsift sources"""

import logging

from candsift.cli import options
from candsift.cli.ranking_run import RankingRun

log = logging.getLogger(__name__)


def sources(
    inputs: options.OptionalInputs = None,
    model: options.ModelName = None,
    catalog: options.CatalogFiles = None,
    labels: options.LabelFiles = None,
    output: options.ListFile = None,
    new_only: options.NewOnly = False,
    unflagged: options.Unflagged = False,
    unlabelled: options.Unlabelled = False,
    min_score: options.MinScore = None,
    source: options.Sources = None,
    top: options.Top = None,
    birdies: options.Birdies = None,
    radius: options.Radius = None,
    label_column: options.LabelColumn = None,
    positive: options.Positive = None,
    moved: options.MovedFolders = None,
    allow_empty: options.AllowEmpty = False,
    force: options.Force = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """List each source once, over all the nights.

    A faint signal that was seen again rises in the list.

    \b
    Example:
      candsift sources night1/ night2/ --catalog psrcat.db -o sources.csv
      candsift sources --labels labels.csv --unlabelled --top 20
    """
    run = RankingRun(inputs, model, catalog, labels, birdies, radius, moved, jobs, scheduler)

    from candsift import outputs
    from candsift.cli import ranked_view, steps
    from candsift.lists.filters import filter_list
    from candsift.lists.sources import list_sources

    ranked_view.check_output_name(output)
    run.check_outputs([(output, outputs.SOURCE_LIST)], force)
    ranked = run.ranked(
        new_only=new_only,
        unlabelled=unlabelled,
        allow_empty=allow_empty,
        label_column=label_column,
        positive=positive,
    )
    every = list_sources(ranked.rows)
    listed = filter_list(
        every,
        new_only=new_only,
        unflagged=unflagged,
        unlabelled=unlabelled,
        min_score=min_score,
        sources=source or (),
        top=top,
    )
    if output:
        ranked_view.write(listed, output)
    else:
        ranked_view.print_list(listed, lambda: ranked_view.show_sources(listed, top))
    log.info(
        "%s in %s; %s seen at more than one epoch.",
        steps.format_count(len(ranked.rows), "candidate"),
        steps.format_count(len(every), "source"),
        f"{(every['epochs'] > 1).sum():,}",
    )
    if not ranked.has_catalog:
        ranked_view.note_no_catalog(ranked.rows)
    ranked_view.note_aliases(ranked.rows)
    ranked_view.note_written(output, "For a .par file: candsift ephemeris {} --source NAME")
    steps.finish(ranked.unreadable)
