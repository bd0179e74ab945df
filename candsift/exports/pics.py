"""Scores in the format of PICS, for pipelines that were built around it."""

from pathlib import Path

import polars as pl

from candsift.atomic import replace_atomically


def write_pics(ranked: pl.DataFrame, path: Path) -> None:
    """Write each candidate's path and score, as in PICS's clfresult.txt."""
    lines = (
        f"{name} {score or 0:.6f}" for name, score in ranked.select("path", "score").iter_rows()
    )
    with replace_atomically(path) as scratch:
        scratch.write_text("\n".join(lines), encoding="utf-8")
