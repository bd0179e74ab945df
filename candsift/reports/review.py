"""The review page: offline as one HTML file with every panel inside it, or as a server's page."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from candsift.errors import UnreadableError
from candsift.progress import progress
from candsift.readers.names import PICTURE_ENDINGS, STEM_ENDINGS
from candsift.reports.label_log import Event
from candsift.reports.pages import write_page
from candsift.reports.ranked_file import candidates_of, with_files_found
from candsift.reports.review_list import SEARCHED, entries
from candsift.reports.review_panels import packed_panels
from candsift.tables.label_files import LABELS_VERSION
from candsift.tables.labels import word_patterns

log = logging.getLogger(__name__)


def page_settings(title: str, total: int, events: Sequence[Event], reviewer: str) -> dict[str, Any]:
    return {
        "title": title,
        "total": total,
        "events": events,
        "reviewer": reviewer,
        "searched": SEARCHED,
        "labelsVersion": LABELS_VERSION,
        "words": word_patterns(),
        "endings": {"stem": STEM_ENDINGS, "picture": PICTURE_ENDINGS},
    }


def write_review(
    shown: pl.DataFrame, whole: pl.DataFrame, source: Path, path: Path, settings: dict[str, Any]
) -> int:
    """Write the page of some rows of a `review_table`, and return how many files were unreadable.

    Those are still listed, with the cause in place of their panels.
    """
    shown = with_files_found(shown, source).unique(
        ["path", "id"], keep="first", maintain_order=True
    )
    alike = whole.filter(pl.col("source").is_in(shown["source"].implode()))
    by_source = alike.partition_by("source", as_dict=True)
    rows, listed, failures = shown.to_dicts(), entries(shown), 0
    with progress("Reading", len(rows)) as advance:
        for row, content in candidates_of(shown):
            detections = by_source.get((rows[row]["source"],), whole.clear())
            listed[row]["panels"] = packed_panels(content, rows[row], detections)
            if isinstance(content, UnreadableError):
                log.warning("%s", content)
                failures += 1
            else:
                listed[row]["id"] = content.id
            advance(1)
    write_page(path, "review.html", page=settings | {"candidates": listed})
    return failures
