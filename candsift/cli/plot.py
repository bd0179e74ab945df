"""Define `candsift plot`, which draws diagnostic plots and the pages of sources."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from candsift.cli import options
from candsift.cli.inputs import choose_inputs
from candsift.cli.messages import exit_if_problems, format_count

log = logging.getLogger(__name__)


def plot(
    inputs: options.RankedInputs = None,
    model: options.ModelName = None,
    catalog: options.CatalogFiles = None,
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="Write the plots into this folder.")
    ] = Path("plots"),
    one_per_group: options.OnePerGroup = False,
    new_only: options.NewOnly = False,
    unflagged: options.Unflagged = False,
    min_score: options.MinScore = None,
    source: options.Sources = None,
    top: options.Top = None,
    jobs: options.Jobs = None,
) -> None:
    """Draw a diagnostic plot of each candidate, or a page for each source.

    Each plot is a PNG file that shows the pulse profile, the sub-integrations, the sub-bands and
    the DM curve, much as prepfold's plot does. A list from candsift sources gives one page for
    each source, with its detections side by side, its period against date, and its beams.

    \b
    Example:
      candsift plot cand.pfd
      candsift plot ranked.csv --top 50 -o best/
      candsift plot sources.csv --new-only --top 10
    """
    from candsift.cli.ranked_inputs import RankingRequest, load_ranked_list
    from candsift.cores import count_workers
    from candsift.extraction.first_run import compile_once
    from candsift.lists.filters import Filters
    from candsift.plots.beam_map import BeamMaps
    from candsift.plots.folder import write_diagnostic_plots
    from candsift.plots.source_folder import EARLIER_FOLDER, SourcePages
    from candsift.plots.source_values import find_source_rows
    from candsift.tables.candidate_files import locate_files

    request = RankingRequest(
        inputs=choose_inputs(inputs),
        filters=Filters(
            new_only=new_only,
            unflagged=unflagged,
            min_score=min_score,
            sources=source,
            one_per_group=one_per_group,
            top=top,
        ),
        model=model,
        catalogs=catalog,
        jobs=jobs,
        accepts_lists=True,
    )
    ranked = load_ranked_list(request)
    # A candidate's beam map, or a source's page, is looked up by its index in the whole list.
    kept = request.filters.apply(ranked.rows.drop("row", strict=False).with_row_index("row"))

    compile_once(jobs)
    n_workers, problem_count = count_workers(jobs), ranked.problem_count
    is_source = find_source_rows(ranked.rows)
    is_kept_source = is_source[kept["row"].to_numpy()]
    if ranked.rows.is_empty() or not is_source.all():
        candidates = locate_files(kept.filter(~is_kept_source), request.first_input)
        drawn, failed = write_diagnostic_plots(candidates, BeamMaps(ranked.rows), output, n_workers)
        log.info("Drew %s in %s.", format_count(drawn, "diagnostic plot"), output)
        problem_count += failed
    if is_source.any():
        pages = SourcePages(ranked.rows, output)
        if n_stale := pages.set_aside_stale():
            stale = format_count(n_stale, "page")
            log.info("Moved %s of another list to %s.", stale, output / EARLIER_FOLDER)
        indices = kept["row"].filter(is_kept_source).to_list()
        problem_count += pages.write(indices, request.first_input, n_workers)
        log.info("Drew a page for %s in %s.", format_count(len(indices), "source"), output)
    exit_if_problems(problem_count)
