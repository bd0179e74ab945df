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
    top: options.Top = None,
    birdies: options.Birdies = None,
    radius: options.Radius = None,
    moved: options.MovedFolders = None,
    allow_empty: options.AllowEmpty = False,
    force: options.Force = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """List each source once, over all the nights.

    With no INPUT it reads features.h5. A faint signal that was seen again rises in the list.

    \b
    Example:
      candsift sources night1/ night2/ --catalog psrcat.db -o sources.csv
      candsift sources --labels labels.csv --unlabelled --top 20
    """
    run = RankingRun(inputs, model, catalog, labels, birdies, radius, moved, jobs, scheduler)

    from candsift.cli import ranked_view, session
    from candsift.reports import own_files
    from candsift.sifting.short_list import short_list
    from candsift.sifting.source_list import list_sources

    ranked_view.check_output_name(output)
    run.check_outputs([(output, own_files.SOURCE_LIST)], force)
    ranked = run.ranked(new_only=new_only, unlabelled=unlabelled, allow_empty=allow_empty)
    every = list_sources(ranked.rows)
    listed = short_list(
        every,
        new_only=new_only,
        unflagged=unflagged,
        unlabelled=unlabelled,
        min_score=min_score,
        top=top,
    )
    if output:
        ranked_view.write(listed, output)
    else:
        ranked_view.print_list(listed, lambda: ranked_view.show_sources(listed, top))
    log.info(
        "%s in %s; %s seen at more than one epoch.",
        session.counted(len(ranked.rows), "candidate"),
        session.counted(len(every), "source"),
        f"{(every['epochs'] > 1).sum():,}",
    )
    ranked_view.note_aliases(ranked.rows)
    session.finish(ranked.unreadable)
