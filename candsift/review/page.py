"""Write the offline review page: one HTML file, with every candidate's panels inside it."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from candsift.errors import UnreadableError
from candsift.lists.source_reasons import find_reason
from candsift.pages.templates import write_page
from candsift.progress import show_progress
from candsift.review.label_import import get_label_rules, list_candidate_names
from candsift.review.label_log import Event
from candsift.review.listing import SEARCHED_COLUMNS, make_list_entries
from candsift.review.panels import pack_panels, to_json_value
from candsift.tables.candidate_files import locate_files, read_candidates

log = logging.getLogger(__name__)

TEMPLATE = Path(__file__).parent / "static" / "review.html"
# Each batch has to go through the tar files that it needs, so the batches are few and large.
_BATCHES_PER_JOB = 4
_SMALLEST_BATCH = 50
# With fewer rows than this, starting worker processes takes more time than it saves.
_FEWEST_ROWS_FOR_WORKERS = 2000


class _PackedRow(NamedTuple):
    row: int
    additions: dict[str, Any]
    """What to add to the row's entry in the page's list."""
    error: str = ""
    """Why its file cannot be read, if it cannot."""


def make_page_settings(
    title: str, total: int, events: Sequence[Event], reviewer: str
) -> dict[str, Any]:
    """Return the data that both an offline and a served page need. `total` is the list's length."""
    return {
        "title": title,
        "total": total,
        "events": events,
        "reviewer": reviewer,
        "searchedColumns": SEARCHED_COLUMNS,
        "labelRules": get_label_rules(),
    }


def write_review(
    shown: pl.DataFrame,
    whole: pl.DataFrame,
    source: Path,
    path: Path,
    settings: dict[str, Any],
    jobs: int,
) -> int:
    """Write the page to `path`, and return the number of files that could not be read.

    `shown` are the rows to show of `whole`, which is the `make_review_table` of the list `source`.
    An unreadable file is still listed, with the cause in place of its panels.
    """
    shown = locate_files(shown, source).unique(["path", "id"], keep="first", maintain_order=True)
    entries = {entry["row"]: entry for entry in make_list_entries(shown)}
    # With these, the page can tell which candidate a label in an imported file is for.
    names = list_candidate_names(shown, whole)
    for row, mjd in shown.select("row", "mjd").iter_rows():
        entries[row] |= {"names": names[row], "mjd": to_json_value(mjd)}

    batch_size = max(len(shown) // (_BATCHES_PER_JOB * jobs) + 1, _SMALLEST_BATCH)
    batches = shown.sort("path").iter_slices(batch_size)
    workers = jobs if len(shown) >= _FEWEST_ROWS_FOR_WORKERS else 1
    tasks = (delayed(_pack_batch)(batch, _select_detections(whole, batch)) for batch in batches)
    unreadable = 0
    # The panels' matrices are too small to gain by threads.
    with threadpool_limits(1), show_progress("Reading", len(shown)) as advance:
        for packed_rows in Parallel(workers, return_as="generator")(tasks):
            for packed in packed_rows:
                entries[packed.row] |= packed.additions
                if packed.error:
                    log.warning("%s", packed.error)
                    unreadable += 1
            advance(len(packed_rows))
    write_page(path, TEMPLATE, page=settings | {"candidates": list(entries.values())})
    return unreadable


def _select_detections(whole: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Return every detection in the whole list of these rows' sources."""
    return whole.filter(pl.col("source").is_in(rows["source"].implode()))


def _pack_batch(batch: pl.DataFrame, detections: pl.DataFrame) -> list[_PackedRow]:
    """Read the files of a batch of rows, and pack their panels."""
    rows = batch.to_dicts()
    by_source = detections.partition_by("source", as_dict=True)
    no_detections = detections.clear()
    packed = []
    for index, candidate in read_candidates(batch):
        row = rows[index]
        panels = pack_panels(candidate, row, by_source.get((row["source"],), no_detections))
        if isinstance(candidate, UnreadableError):
            packed.append(_PackedRow(row["row"], {"panels": panels}, error=str(candidate)))
        else:
            reason = find_reason(candidate, row)
            additions = {"panels": panels, "id": candidate.id, "reason": reason}
            packed.append(_PackedRow(row["row"], additions))
    return packed
