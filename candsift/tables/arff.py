"""Read and write Weka's dense ARFF, with the file names that PulsarFeatureLab puts in comments."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import IO, NamedTuple

import polars as pl

from candsift.errors import CandsiftError
from candsift.tables.cells import LINE, SAMPLE_ROWS, infer_column_types
from candsift.tables.column_names import standardise_names

_ATTRIBUTE = re.compile(
    r"""@attribute\s+(?:'(?P<single>[^']+)'|"(?P<double>[^"]+)"|(?P<bare>[^\s{]+))""", re.IGNORECASE
)
# A comment starts at the first % that is not inside quotes.
_DATA_THEN_COMMENT = re.compile(
    r"""(?P<data>(?:[^%'"]++|'(?:[^'\\]|\\.)*+'|"[^"]*+")*+)(?:%(?P<comment>.*))?"""
)
# PulsarFeatureLab may put a label after the file's name, as in "cand.phcx:1".
_LABEL_AFTER_NAME = re.compile(r":-?\d$")
_ESCAPES = {"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r"}


class _Row(NamedTuple):
    line_number: int
    cells: list[str]
    file_name: str
    """It is taken from the row's comment, and is empty if there is none."""


def read_arff(path: Path) -> pl.DataFrame:
    """Return the file's table. If it has no column of paths, its rows' comments become `path`."""
    names: list[str] = []
    rows: list[_Row] = []
    with path.open(encoding="utf-8-sig") as stream:
        lines = enumerate((line.strip() for line in stream), start=1)
        for _, line in lines:
            if line.lower().startswith("@data"):
                break
            match = _ATTRIBUTE.match(line)
            if match:
                names.append(match["single"] or match["double"] or match["bare"])
        for line_number, line in lines:
            if line and not line.startswith("%"):
                rows.append(_parse_row(line, line_number, len(names), path))
    names = standardise_names(names)
    if not names or len(set(names)) < len(names):
        raise CandsiftError(f"{path}: its @attribute lines are missing or repeat a name")

    cells = pl.DataFrame([row.cells for row in rows], dict.fromkeys(names, pl.String), orient="row")
    if "path" not in names and any(row.file_name for row in rows):
        cells.insert_column(0, pl.Series("path", [row.file_name for row in rows]))
    sample = cells.head(SAMPLE_ROWS).to_dict(as_series=False)
    cells = cells.with_columns(pl.Series(LINE, [row.line_number for row in rows], pl.Int64))
    return infer_column_types(cells.lazy(), sample, decimal_comma=False, source=str(path))


def write_arff(stream: IO[bytes], chunks: Iterable[pl.DataFrame]) -> None:
    """Write the chunks' rows as one ARFF table. NaN is written as ARFF's missing value, "?"."""
    for index, chunk in enumerate(chunks):
        if index == 0:
            stream.write(_format_header(chunk.schema).encode())
        escaped = pl.col(pl.String).str.replace_many(_ESCAPES)
        rows = chunk.fill_nan(None).with_columns(("'" + escaped + "'").name.keep())
        text = rows.write_csv(include_header=False, quote_style="never", null_value="?")
        stream.write(text.encode())


def _format_header(schema: pl.Schema) -> str:
    attributes = ""
    for name, dtype in schema.items():
        quoted_name = name if name.isidentifier() else repr(name)
        arff_type = "string" if dtype == pl.String else "numeric"
        attributes += f"@attribute {quoted_name} {arff_type}\n"
    return f"@relation candsift_features\n\n{attributes}\n@data\n"


def _parse_row(line: str, line_number: int, n_attributes: int, path: Path) -> _Row:
    match = _DATA_THEN_COMMENT.fullmatch(line)
    if not match or line.startswith("{"):
        raise CandsiftError(
            f"{path}, line {line_number}: is a sparse row or has an unclosed quote; "
            "only dense ARFF can be read"
        )
    data, comment = match["data"], match["comment"] or ""
    quote = "'" if "'" in data else '"'
    cells = next(csv.reader([data], quotechar=quote, escapechar="\\", skipinitialspace=True))
    if len(cells) != n_attributes:
        raise CandsiftError(
            f"{path}, line {line_number}: has {len(cells)} values for {n_attributes} attributes"
        )
    return _Row(line_number, cells, file_name=_LABEL_AFTER_NAME.sub("", comment.strip()))
