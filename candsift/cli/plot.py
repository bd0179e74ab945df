"""candsift plot"""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from candsift.cli.options import CatalogFiles, Inputs, Jobs, ModelName

log = logging.getLogger(__name__)


def plot(
    inputs: Inputs,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="For the PNGs.")] = Path(
        "plots"
    ),
    top: Annotated[int | None, Option(min=1, metavar="N", help="Only the best N.")] = None,
    model: ModelName = None,
    catalog: CatalogFiles = None,
    jobs: Jobs = None,
) -> None:
    """Draw each candidate's diagnostic sheet.

    An INPUT may also be a ranked list, whose scores and matches are then shown.

    \b
    Example:
      candsift plot cand.pfd
      candsift plot ranked.csv --top 50 -o best/
    """
    import polars as pl

    from candsift.cli import session
    from candsift.cores import worker_count
    from candsift.errors import CandsiftError
    from candsift.learning.model import load_model
    from candsift.pipeline.first_run import compile_once
    from candsift.pipeline.workers import start_workers
    from candsift.reports.ranked_file import (
        checked_ranked,
        is_ranked,
        with_files_found,
        with_header,
    )
    from candsift.reports.sheets import draw_sheets
    from candsift.sifting.catalog import chosen_catalog
    from candsift.sifting.ranking import rank

    table, unreadable = session.load_table(inputs, start_workers(inputs, jobs))
    if "path" not in table.columns:
        raise CandsiftError(f"{inputs[0]}: names no candidate files to draw")
    if is_ranked(with_header(table)):
        ranked = checked_ranked(table, Path(inputs[0]))
        shown = with_files_found(ranked.head(top or len(ranked)), Path(inputs[0]))
        ranked = pl.concat([shown, ranked.slice(len(shown))])
    else:
        ranked = rank(table, load_model(model), catalog=chosen_catalog(catalog))
    compile_once(jobs)
    drawn, failed = draw_sheets(ranked, top or len(ranked), output, worker_count(jobs))
    log.info("%s: drew %s.", output, session.counted(drawn, "sheet"))
    session.finish(unreadable + failed)
