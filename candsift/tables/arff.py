"""Weka's ARFF, dense only, including PulsarFeatureLab's file names in trailing comments."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import polars as pl

from candsift.errors import CandsiftError
from candsift.tables.cells import LINE, infer_column_types
from candsift.tables.columns import standardise_names

_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'([^']+)'|"([^"]+)"|([^\s{]+))""", re.IGNORECASE)
_DATA_THEN_COMMENT = re.compile(r"""((?:[^%'"]++|'(?:[^'\\]|\\.)*+'|"[^"]*+")*+)(?:%(.*))?""")


def read_arff(path: Path) -> pl.DataFrame:
    names: list[str] = []
    rows: list[list[str]] = []
    with path.open(encoding="utf-8-sig") as stream:
        lines = enumerate((line.strip() for line in stream), 1)
        for _, line in lines:
            if line.lower().startswith("@data"):
                break
            if match := _ATTRIBUTE.match(line):
                names.append(match[match.lastindex or 0])
        for number, line in lines:
            if line and not line.startswith("%"):
                rows.append([str(number), *_cells(line, len(names), f"{path}, line {number}")])
    names = standardise_names(names)
    if not names or len(set(names)) < len(names):
        raise CandsiftError(f"{path}: its @attribute lines are missing or repeat a name")
    if "path" not in names and any(row[1] for row in rows):
        names = ["path", *names]
    else:
        rows = [[row[0], *row[2:]] for row in rows]
    cells = pl.DataFrame(rows, dict.fromkeys([LINE, *names], pl.String), orient="row")
    sample = cells.head(200).drop(LINE).to_dict(as_series=False)
    return infer_column_types(cells.lazy(), sample, False, str(path))


def write_arff(stream: IO[bytes], chunks: Iterable[pl.DataFrame]) -> None:
    for place, chunk in enumerate(chunks):
        texts = [name for name, kind in chunk.schema.items() if kind == pl.String]
        if place == 0:
            attributes = "".join(
                f"@attribute {name if name.isidentifier() else repr(name)} "
                f"{'string' if name in texts else 'numeric'}\n"
                for name in chunk.columns
            )
            stream.write(f"@relation candsift_features\n\n{attributes}\n@data\n".encode())
        escaped = pl.col(texts).str.replace_many(
            ["\\", "'", "\n", "\r"], [r"\\", r"\'", r"\n", r"\r"]
        )
        rows = chunk.fill_nan(None).with_columns(("'" + escaped + "'").name.keep())
        stream.write(
            rows.write_csv(include_header=False, quote_style="never", null_value="?").encode()
        )


def _cells(line: str, count: int, where: str) -> list[str]:
    """The file name in the row's comment, if any, then its cells."""
    match = _DATA_THEN_COMMENT.fullmatch(line)
    if not match or line.startswith("{"):
        raise CandsiftError(f"{where}: is a sparse row or has an unclosed quote")
    quote = "'" if "'" in match[1] else '"'
    cells = next(csv.reader([match[1]], quotechar=quote, escapechar="\\", skipinitialspace=True))
    if len(cells) != count:
        raise CandsiftError(f"{where}: has {len(cells)} values for {count} attributes")
    return [re.sub(r":-?\d$", "", (match[2] or "").strip()), *cells]
