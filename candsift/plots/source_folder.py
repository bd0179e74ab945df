"""Write the pages of a list's sources to one folder, and set aside the pages of other lists."""

import logging
import re
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from matplotlib.backends.backend_agg import FigureCanvasAgg

from candsift.errors import CandsiftError
from candsift.lists.headers import read_start
from candsift.lists.sources import read_source_detections
from candsift.plots.png_files import choose_png_path, write_png
from candsift.plots.source_page import draw_source_page
from candsift.plots.source_values import SourceFiles, gather_source
from candsift.progress import show_progress
from candsift.tables.columns import SOURCE_COLUMNS
from candsift.tables.values import get_numbers, get_texts

log = logging.getLogger(__name__)

EARLIER_FOLDER = "earlier"

# For fewer pages than this, starting worker processes costs more time than they save.
_MIN_PAGES_FOR_WORKERS = 8
_MIN_RANK_DIGITS = 4
_MAX_NAME_CHARACTERS = 80
_UNSAFE_CHARACTERS = re.compile(r"[^A-Za-z0-9.+_-]+")
# A page's PNG comment gives its file name and a checksum of the row that it shows. Pages from
# earlier releases are recognised by it, so it must not be reworded.
_COMMENT = "page {file_name} of source {checksum}"
_COMMENT_PATTERN = re.compile(
    rb"page (?P<file_name>(?P<rank>\d+)_\S*) of source (?P<checksum>\w{8})"
)


class SourcePages:
    """The folder of a list's pages. `sources` is the whole list, before any filter."""

    def __init__(self, sources: pl.DataFrame, folder: Path) -> None:
        self._sources = sources
        self._folder = folder
        self._ranks = _choose_ranks(sources)
        self._n_digits = max(_MIN_RANK_DIGITS, len(str(self._ranks.max())))

    def write(self, indices: list[int], list_file: Path, jobs: int = 1) -> int:
        """Write the pages of the rows with these indices. Return how many files were unreadable."""
        n_workers = jobs if len(indices) >= _MIN_PAGES_FOR_WORKERS else 1
        tasks = (delayed(_write_page)(self._prepare(index, list_file)) for index in indices)
        n_unreadable = 0
        with show_progress("Drawing", len(indices)) as advance:
            for problems in Parallel(n_workers, return_as="generator")(tasks):
                for problem in problems:
                    log.warning("%s", problem)
                n_unreadable += len(problems)
                advance(1)
        return n_unreadable

    def set_aside_stale(self) -> int:
        """Move the pages that show no row of this list to a subfolder, and return their number.

        They are not deleted, as their list or its files may be gone.
        """
        stale = [path for path in sorted(self._folder.glob("[0-9]*_*.png")) if self._is_stale(path)]
        for path in stale:
            target = choose_png_path(self._folder / EARLIER_FOLDER, path.stem)
            try:
                target.parent.mkdir(exist_ok=True)
                path.replace(target)
            except OSError as error:
                raise CandsiftError(
                    f"{path}: is a page of another list, and cannot be moved to {target.parent}: "
                    f"{error.strerror}. Choose another folder with --output."
                ) from error
        return len(stale)

    def _is_stale(self, path: Path) -> bool:
        comment = _COMMENT_PATTERN.search(read_start(path))
        # A page that has been renamed or copied is the user's own.
        if comment is None or comment["file_name"].decode(errors="replace") != path.name:
            return False
        return not any(
            comment["checksum"].decode() == self._compute_checksum(index)
            and path.name.startswith(self._make_name(index))
            for index in np.flatnonzero(self._ranks == int(comment["rank"])).tolist()
        )

    def _prepare(self, index: int, list_file: Path) -> "_Page":
        row = self._sources[index].with_columns(rank=int(self._ranks[index]))
        path = choose_png_path(self._folder, self._make_name(index))
        comment = _COMMENT.format(file_name=path.name, checksum=self._compute_checksum(index))
        return _Page(row, read_source_detections(row, list_file), path, comment)

    def _make_name(self, index: int) -> str:
        """Return a name such as 0003_16.4ms_19h+20, which is safe in any shell and file system."""
        source = get_texts(self._sources[index], "source").item()
        safe = _UNSAFE_CHARACTERS.sub("_", source)[:_MAX_NAME_CHARACTERS].strip("._")
        return f"{self._ranks[index]:0{self._n_digits}d}_{safe or 'source'}"

    def _compute_checksum(self, index: int) -> str:
        row = self._sources.row(index, named=True)
        values = [row.get(name) for name in SOURCE_COLUMNS]
        return f"{zlib.crc32(repr(values).encode()):08x}"


class _Page(NamedTuple):
    """What a worker needs to draw one page and write it."""

    row: pl.DataFrame
    files: SourceFiles
    path: Path
    comment: str


def _write_page(page: _Page) -> list[str]:
    """Write a page, and return why any of its files could not be read."""
    source = gather_source(page.row, page.files)
    write_png(FigureCanvasAgg(draw_source_page(source)), page.path, page.comment)
    return [str(error) for error in source.unreadable]


def _choose_ranks(sources: pl.DataFrame) -> np.ndarray:
    """Return the list's own ranks, or number its rows if an edit has left any without one."""
    ranks = get_numbers(sources, "rank")
    if (ranks >= 0).all() and pl.Series(ranks).floor().is_unique().all():
        return ranks.astype(np.int64)
    return np.arange(1, len(sources) + 1)
