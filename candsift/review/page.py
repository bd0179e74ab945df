"""The review page: offline as one HTML file with every panel inside it, or as a server's page."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from candsift.errors import UnreadableError
from candsift.labels.files import LABELS_VERSION
from candsift.labels.words import get_word_patterns
from candsift.lists.source_reasons import find_reason
from candsift.pages.templates import write_page
from candsift.progress import show_progress
from candsift.readers.names import PICTURE_ENDINGS, STEM_ENDINGS
from candsift.review.label_log import Event
from candsift.review.listing import SEARCHED, make_list_entries
from candsift.review.panels import pack_panels
from candsift.tables.candidate_files import locate_files, read_candidates

log = logging.getLogger(__name__)

_ROWS_A_BATCH, _ROWS_WORTH_WORKERS = 50, 2000
TEMPLATE = Path(__file__).parent / "static" / "review.html"


def make_page_settings(
    title: str, total: int, events: Sequence[Event], reviewer: str
) -> dict[str, Any]:
    return {
        "title": title,
        "total": total,
        "events": events,
        "reviewer": reviewer,
        "searched": SEARCHED,
        "labelsVersion": LABELS_VERSION,
        "words": get_word_patterns(),
        "endings": {"stem": STEM_ENDINGS, "picture": PICTURE_ENDINGS},
    }


def write_review(
    shown: pl.DataFrame,
    whole: pl.DataFrame,
    source: Path,
    path: Path,
    settings: dict[str, Any],
    jobs: int,
) -> int:
    """Write the page for rows from `make_review_table`, and return how many files were unreadable.

    Those are still listed, with the cause in place of their panels.
    """
    shown = locate_files(shown, source).unique(["path", "id"], keep="first", maintain_order=True)
    listed, failures = make_list_entries(shown), 0
    shown = shown.with_row_index("place").sort("path")
    # Each batch goes through the tars that it needs, so the batches are few.
    batches = list(shown.iter_slices(max(len(shown) // (4 * jobs) + 1, _ROWS_A_BATCH)))
    parallel = Parallel(jobs if len(shown) >= _ROWS_WORTH_WORKERS else 1, return_as="generator")
    # The panels' matrices are too small to gain by threads.
    with threadpool_limits(1), show_progress("Reading", len(shown)) as advance:
        for packed in parallel(
            delayed(_packed)(batch, _same_sources(whole, batch)) for batch in batches
        ):
            for place, additions, problem in packed:
                listed[place] |= additions
                if problem:
                    log.warning("%s", problem)
                    failures += 1
            advance(len(packed))
    write_page(path, TEMPLATE, page=settings | {"candidates": listed})
    return failures


def _same_sources(whole: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    return whole.filter(pl.col("source").is_in(rows["source"].implode()))


def _packed(batch: pl.DataFrame, detections: pl.DataFrame) -> list[tuple[int, dict[str, Any], str]]:
    """Each row's `place`, what its entry gains, and why its file cannot be read."""
    rows, by_source = batch.to_dicts(), detections.partition_by("source", as_dict=True)
    packed: list[tuple[int, dict[str, Any], str]] = []
    none = detections.clear()
    for row, content in read_candidates(batch):
        own = rows[row]
        panels = pack_panels(content, own, by_source.get((own["source"],), none))
        if isinstance(content, UnreadableError):
            packed.append((own["place"], {"panels": panels}, str(content)))
        else:
            additions = {"panels": panels, "id": content.id, "reason": find_reason(content, own)}
            packed.append((own["place"], additions, ""))
    return packed
