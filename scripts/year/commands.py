"""Run candsift's commands as the README gives them, but in this process, to save their start-up."""

import io
from contextlib import redirect_stdout
from pathlib import Path

import polars as pl
from typer.main import get_command

import candsift
from candsift import CandsiftError
from candsift.cli import app
from year.folder import WorkFolder

COMMAND_LINE = get_command(app)


def run_command(*words: str | Path) -> None:
    """Run one command on one core, without its printed output. Raise an error if it fails."""
    arguments = [*map(str, words), "--jobs", "1"]
    with redirect_stdout(io.StringIO()):
        exit_status = COMMAND_LINE(arguments, prog_name="candsift", standalone_mode=False)
    if exit_status:
        raise CandsiftError(f"candsift {' '.join(arguments)} gave exit status {exit_status}")


def extract_year(work: WorkFolder) -> None:
    """Measure every fold of a pulsar."""
    run_command("extract", work.folds, "-o", work.features)


def sift_year(work: WorkFolder) -> None:
    """Write the ranked list and the list of sources."""
    for command, output in (("score", work.ranked), ("sources", work.sources)):
        tables = work.features, work.background
        run_command(command, *tables, "--catalog", work.catalogue, "-o", output, "--force")


def sift_year_quickly(work: WorkFolder) -> None:
    """Write the same two lists through the Python API, which need rank the year only once."""
    table = candsift.extract([work.features, work.background], jobs=1)
    ranked = candsift.rank(table, catalog=candsift.read_catalog(work.catalogue))
    ranked.write_parquet(work.ranked)
    candsift.list_sources(ranked).write_parquet(work.sources)


def read_list(path: Path) -> pl.DataFrame:
    """Return a ranked list or a list of sources, with the name of each row's `file`."""
    rows = pl.read_parquet(path).with_columns(pl.col(pl.String).fill_null(""))
    return rows.with_columns(file=pl.col("path").str.split("/").list.last())
