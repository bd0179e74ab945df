"""Define `candsift sources`, which lists each source once."""

from candsift.cli import options
from candsift.cli.inputs import choose_inputs
from candsift.cli.messages import exit_if_problems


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
    """List each source once, however often it was detected.

    A source is one signal, with its detections from every beam and every night. A faint signal that
    was seen again rises in the list.

    \b
    Example:
      candsift sources night1/ night2/ --catalog psrcat.db -o sources.csv
      candsift sources --labels labels.csv --unlabelled --top 20
    """
    inputs = choose_inputs(inputs)

    from candsift.extraction.workers import start_workers

    # The workers get ready while this process does the slow imports below.
    workers = start_workers(inputs, jobs, scheduler)

    from candsift import outputs
    from candsift.cli.labelled_inputs import LabelOptions
    from candsift.cli.list_output import check_list_name, print_list, write_list
    from candsift.cli.list_summary import suggest_next_step, summarise_sources
    from candsift.cli.output_checks import check_outputs
    from candsift.cli.ranked_inputs import RankingRequest, load_ranked_list
    from candsift.cli.terminal_table import show_sources
    from candsift.lists.filters import Filters
    from candsift.lists.sources import list_sources

    request = RankingRequest(
        inputs=inputs,
        filters=Filters(
            new_only=new_only,
            unflagged=unflagged,
            unlabelled=unlabelled,
            min_score=min_score,
            sources=source,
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
    check_outputs([(output, outputs.SOURCE_LIST)], request.files, force)

    ranked = load_ranked_list(request, workers)
    all_sources = list_sources(ranked.rows)
    kept = request.filters.apply(all_sources)

    if output:
        write_list(kept, output)
    else:
        print_list(kept, show_sources, top)
    summarise_sources(ranked, all_sources)
    suggest_next_step(
        output, "To make a source's .par file, run: candsift ephemeris {file} --source NAME"
    )
    exit_if_problems(ranked.problem_count)
