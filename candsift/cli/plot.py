"""candsift plot"""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from candsift.cli import options

log = logging.getLogger(__name__)


def plot(
    inputs: options.RankedInputs = None,
    model: options.ModelName = None,
    catalog: options.CatalogFiles = None,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="For the PNGs.")] = Path(
        "plots"
    ),
    one_per_group: options.OnePerGroup = False,
    new_only: options.NewOnly = False,
    unflagged: options.Unflagged = False,
    min_score: options.MinScore = None,
    source: options.Sources = None,
    top: options.Top = None,
    jobs: options.Jobs = None,
) -> None:
    """Draw each candidate's diagnostic sheet.

    \b
    Example:
      candsift plot cand.pfd
      candsift plot ranked.csv --top 50 -o best/
    """
    from candsift.cli import steps
    from candsift.cli.listed import listed
    from candsift.cores import count_workers
    from candsift.extraction.first_run import compile_once
    from candsift.lists.filters import filter_list
    from candsift.plots.beam_map import BeamMaps
    from candsift.plots.folder import write_diagnostic_plots
    from candsift.tables.candidate_files import locate_files

    ranked, file, unreadable = listed(inputs, model, catalog, jobs, new_only=new_only)
    shown = filter_list(
        ranked.drop("row", strict=False).with_row_index("row"),
        one_per_group=one_per_group,
        new_only=new_only,
        unflagged=unflagged,
        min_score=min_score,
        sources=source or (),
        top=top,
    )
    compile_once(jobs)
    shown, maps = locate_files(shown, file), BeamMaps(ranked)
    drawn, failed = write_diagnostic_plots(shown, maps, output, count_workers(jobs))
    log.info("%s: drew %s.", output, steps.format_count(drawn, "sheet"))
    steps.finish(unreadable + failed)
