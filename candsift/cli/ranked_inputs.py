"""Turn a command's inputs into a ranked list. score, sources, plot, review and ephemeris all do so.

A command describes what it wants in a `RankingRequest`, calls `load_ranked_list`, and applies the
request's filters. Before it filters, sources reduces the list to sources and review adds labels.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import polars as pl
from typer import BadParameter

from candsift.catalog.birdies import read_birdies
from candsift.catalog.pulsars import choose_catalog
from candsift.cli.inputs import LoadedTable, load_table
from candsift.cli.labelled_inputs import LabelOptions
from candsift.cores import count_workers
from candsift.errors import CandsiftError
from candsift.extraction.workers import Workers, start_workers
from candsift.lists.files import is_ranked, parse_ranked
from candsift.lists.filters import Filters
from candsift.lists.headers import is_list_file
from candsift.lists.joining import join_lists
from candsift.readers.inputs import find_inputs
from candsift.scoring.model import load_model
from candsift.sifting.ranking import make_empty_list, rank
from candsift.tables.columns import FORMER_PATH, LIST_FILE
from candsift.tables.files import read_columns, read_table

log = logging.getLogger(__name__)

# Each thread scores at least this many rows, so a smaller table gains little from threads.
_ROWS_WORTH_THREADS = 10_000


@dataclass(frozen=True, kw_only=True)
class RankingRequest:
    """Holds the inputs and options from which a command wants a ranked list."""

    inputs: list[str]
    filters: Filters = field(default_factory=Filters)
    labels: LabelOptions = field(default_factory=LabelOptions)
    model: str | None = None
    catalogs: list[Path] | None = None
    birdies: Sequence[Path] = ()
    radius_deg: float | None = None
    allow_empty: bool = False
    jobs: int | None = None
    accepts_lists: bool = False
    """If true, an input that is already a list keeps its scores and names."""
    list_columns: Sequence[str] | None = None
    """If given, only these columns of a list are read, which is faster for a long one."""

    @property
    def files(self) -> list[str | Path | None]:
        """Return all that will be read, none of which an output may replace."""
        return [*self.inputs, self.model, *(self.catalogs or []), *self.labels.files, *self.birdies]

    @property
    def first_input(self) -> Path:
        """Return the input near which to seek a moved candidate, if it came from no list."""
        return Path(self.inputs[0])


class RankedList(NamedTuple):
    """Holds every candidate of the inputs, best first and not yet filtered."""

    rows: pl.DataFrame
    problem_count: int
    """This counts the inputs that were unreadable, missing or out of date."""
    # These say how the rows were ranked. They are not known if the request accepts lists.
    threshold: float = math.nan
    used_bundled_model: bool = False
    used_catalog: bool = False


def load_ranked_list(request: RankingRequest, workers: Workers | None = None) -> RankedList:
    """Read, score and rank the request's inputs.

    A command that takes no lists can start its `workers` early. Otherwise they are started here.
    """
    if request.accepts_lists:
        return _read_lists_and_rank_the_rest(request)
    # The ranker is made first, so that a fault in its files is reported before the slow work.
    ranker = _Ranker(request)
    workers = workers or start_workers(request.inputs, request.jobs)
    return ranker.rank(load_table(request.inputs, workers, allow_empty=request.allow_empty))


def are_all_lists(inputs: Sequence[str]) -> bool:
    """Return whether every input is a list, in which case no worker process will be started."""
    return all(is_list_file(Path(each)) for each in inputs)


class _Ranker:
    """Holds the model, catalogue, birdies and labels that a request names."""

    def __init__(self, request: RankingRequest) -> None:
        self._request = request
        self._model = load_model(request.model)
        self._catalog = choose_catalog(request.catalogs)
        if request.filters.new_only and self._catalog is None:
            raise BadParameter(
                "This option needs to know which pulsars are known. "
                "Give a catalogue with --catalog.",
                param_hint="--new-only",
            )
        self._birdies = [birdie for path in request.birdies for birdie in read_birdies(path)]
        self._label_files = request.labels.read_for_display()

    def rank(self, table: LoadedTable) -> RankedList:
        """Rank the table's rows, and leave the table empty."""
        if table.rows.is_empty():
            rows = make_empty_list()
        else:
            is_large = len(table.rows) > _ROWS_WORTH_THREADS
            # `rank` frees each column when it is done with it, if nothing else still holds it.
            rows = rank(
                table.release_rows(),
                self._model,
                catalog=self._catalog,
                birdies=self._birdies,
                radius_deg=self._request.radius_deg,
                labels=self._label_files,
                moved=self._request.labels.moved_folders,
                jobs=count_workers(self._request.jobs) if is_large else 1,
            )
        return RankedList(
            rows,
            table.problem_count,
            threshold=self._model.threshold,
            used_bundled_model=self._model.is_bundled,
            used_catalog=self._catalog is not None,
        )


def _read_lists_and_rank_the_rest(request: RankingRequest) -> RankedList:
    """Read the inputs that are lists, rank any others, and join them all into one list."""
    list_files, table = _separate_lists(request)
    lists = [_read_list(file, request.list_columns) for file in list_files]
    problem_count = table.problem_count if table else 0
    if table and is_ranked(table.rows):
        # A list with a title above its header is recognised only once it has been read.
        list_files.append(request.first_input)
        lists.append(parse_ranked(table.rows, request.first_input))
    elif table:
        lists.append(_rank_with_former_paths(table, request))
    if not list_files:
        return RankedList(lists[0], problem_count)

    if request.model or request.catalogs:
        log.warning(
            "%s is already ranked, so it keeps its scores and names. "
            "--model and --catalog are not used for it.",
            list_files[0],
        )
    # A beam with no candidates has an empty list.
    lists = [each for each in lists if not each.is_empty()]
    if not lists:
        raise CandsiftError(f"{request.first_input}: lists no candidate files.")
    return RankedList(join_lists(lists), problem_count)


def _separate_lists(request: RankingRequest) -> tuple[list[Path], LoadedTable | None]:
    """Return the inputs that are lists, and the table of the others if there are any."""
    if are_all_lists(request.inputs):
        return [Path(each) for each in request.inputs], None
    workers = start_workers(request.inputs, request.jobs)
    # A pattern or an @list.txt may name lists too.
    inventory = find_inputs(request.inputs)
    list_files = [Path(each) for each in inventory.tables if is_list_file(Path(each))]
    inventory.tables = [each for each in inventory.tables if Path(each) not in list_files]
    if list_files and not (inventory.tables or inventory.has_candidates):
        workers.close()
        return list_files, None
    return list_files, load_table(inventory, workers)


def _read_list(file: Path, columns: Sequence[str] | None) -> pl.DataFrame:
    """Read a list, and note in each row which file it came from."""
    table = read_columns(file, columns) if columns else read_table(file)
    if table.is_empty():
        return table
    return parse_ranked(table, file).with_columns(pl.lit(str(file)).alias(LIST_FILE))


def _rank_with_former_paths(table: LoadedTable, request: RankingRequest) -> pl.DataFrame:
    """Rank a table, keeping the old path of each moved file, by which its label may name it."""
    columns = table.rows.columns
    # A user's own model may need none of the standard features, of which M1 is the first.
    if "path" not in columns or not (request.model or "M1" in columns):
        raise CandsiftError(
            f"{request.first_input}: is neither a ranked list, which has the columns path and "
            "score, nor a feature table from candsift extract. "
            "Make a list with: candsift score INPUT -o ranked.csv"
        )
    if FORMER_PATH not in columns:
        return _Ranker(request).rank(table).rows
    former_paths = table.rows.select("path", FORMER_PATH).unique("path")
    ranked = _Ranker(request).rank(table).rows
    return ranked.join(former_paths, on="path", how="left", maintain_order="left")
