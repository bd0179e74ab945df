"""Import a label file into the review page.

A served page sends the file here to be read. An offline page has to read it alone, in
static/label_files.js, so it is given as data all the words, patterns and names that it needs.
"""

import re
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from candsift.errors import CandsiftError
from candsift.labels.events import refuse_contradictions
from candsift.labels.files import LABELS_VERSION, LabelFile, match_events, read_labels
from candsift.labels.words import (
    LABEL_COLUMN_NAMES,
    NONPULSAR,
    PULSAR,
    get_word_patterns,
    interpret_label,
    reduce_to_word,
)
from candsift.readers.formats import ID_PATTERN
from candsift.readers.names import PICTURE_ENDINGS, STEM_ENDINGS, make_plot_name
from candsift.review.label_log import (
    LOG_COLUMNS,
    drop_other_nights,
    identify_events,
    list_current_events,
)
from candsift.tables.candidate_index import OTHER_NIGHT_DAYS, PICTURE_FOLDER, SAME_START_DAYS
from candsift.tables.column_names import PATH_NAMES, normalise_name
from candsift.tables.columns import FORMER_PATH
from candsift.tables.files import read_table

_EXTENSIONS = rf"(\.({'|'.join(STEM_ENDINGS)}))+$"


class LabelClass(NamedTuple):
    """One of the page's label buttons."""

    key: str
    name: str
    """The label that is saved."""
    text: str
    help: str


LABEL_CLASSES = (
    LabelClass("1", "T1_CAND", "Tier 1", "a convincing new pulsar, to observe again"),
    LabelClass("2", "T2_CAND", "Tier 2", "perhaps a pulsar, but faint or odd"),
    LabelClass("k", "KNOWN_PSR", "Known", "a known pulsar, or its harmonic"),
    LabelClass("b", "NB_PSR", "Nearby beam", "a pulsar that is stronger in another beam"),
    LabelClass("r", "RFI", "RFI", "radio interference"),
    LabelClass("n", "NOISE", "Noise", "a random peak in the noise"),
    LabelClass("0", "", "Clear", "takes your label back"),
)
_CLASS_BY_WORD = {reduce_to_word(each.name): each.name for each in LABEL_CLASSES if each.name}


def standardise_label(label: str | None) -> str | None:
    """Return an imported label as the page keeps it, or None if its meaning is not known.

    That is the name of one of the `LABEL_CLASSES`, "pulsar", "nonpulsar", or "" for no verdict.
    """
    meaning = interpret_label(label)
    if label is None or meaning is None:
        return ""
    if meaning == "-1":
        return NONPULSAR
    if meaning in (PULSAR, NONPULSAR):
        return _CLASS_BY_WORD.get(reduce_to_word(label), meaning)
    return None


def read_import(content: bytes, folder: Path, table: pl.DataFrame) -> dict[str, Any]:
    """Read a label file that a served page sent, and match it to a `make_review_table`.

    A browser does not say where the file was, so its paths are taken relative to `folder`. The
    result has the current `events`, the number of labels that are for no candidate here but are
    kept (`elsewhere`), and the number that were dropped as another night's (`otherNight`).
    """
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "imported.csv")
        copy.write_bytes(content)
        try:
            file = LabelFile(folder / copy.name, _read_standard_labels(copy))
            matched = match_events([file], table, must_match=False)
            events = identify_events(drop_other_nights(matched, table), table)
            refuse_contradictions(events, "key", str(copy))
        except CandsiftError as error:
            # The page names the user's own file, so our name for the copy is taken out.
            cause = re.sub(rf"^.*?{re.escape(copy.name)}[:,] ", "", str(error))
            raise CandsiftError(cause) from error
    return {
        "events": list_current_events(events),
        "elsewhere": events["candidate"].null_count(),
        "otherNight": len(matched) - len(events),
    }


def _read_standard_labels(path: Path) -> pl.DataFrame:
    """Return a label file's rows, with each label as `standardise_label` gives it."""
    # An import cannot be undone, so no other column is guessed to hold the labels.
    if not any(normalise_name(name) in LABEL_COLUMN_NAMES for name in read_table(path).columns):
        raise CandsiftError(f"{path}: it has no column named label beside one named path or id")
    rows = read_labels(path).rows
    labels = rows["label"].fill_null("")
    standard = {label: standardise_label(label) for label in labels.unique(maintain_order=True)}
    if unknown := [label for label in standard if standard[label] is None]:
        raise CandsiftError(f'{path}: "{unknown[0]}" is not a label')
    return rows.with_columns(labels.replace(standard))


def get_label_rules() -> dict[str, Any]:
    """Return the words, patterns and limits with which the page reads and writes labels."""
    return {
        "classes": [each._asdict() for each in LABEL_CLASSES],
        "classByWord": _CLASS_BY_WORD,
        "words": get_word_patterns(),
        "version": LABELS_VERSION,
        "exportedColumns": LOG_COLUMNS,
        "labelColumns": LABEL_COLUMN_NAMES,
        "pathColumnPattern": PATH_NAMES.pattern,
        "idPattern": ID_PATTERN,
        "extensionsPattern": _EXTENSIONS,
        "pictureExtensions": PICTURE_ENDINGS,
        "pictureFolderPattern": PICTURE_FOLDER.pattern,
        "sameStartDays": SAME_START_DAYS,
        "otherNightDays": OTHER_NIGHT_DAYS,
    }


def list_candidate_names(shown: pl.DataFrame, whole: pl.DataFrame) -> dict[int, list[str]]:
    """Return, by `row`, the names that mean a shown candidate and no other in the whole list.

    They are its paths, each with and without its file extension; its file name without the
    extension; and the name of its plot. `shown` has the paths at which the files are now.
    """
    content = pl.col("id").replace("", None).fill_null(pl.col("row").cast(pl.String))
    paths = pl.concat(
        table.select("row", content=content, path=column).filter(pl.col("path") != "")
        for table, column in ((shown, "path"), (whole, "path"), (whole, FORMER_PATH))
    )
    stem = pl.col("path").str.replace(f"(?i){_EXTENSIONS}", "")
    paths = paths.with_columns(stem=stem, file_name=stem.str.replace(r"^.*[/\\]", ""))
    is_shown = pl.col("row").is_in(shown["row"].implode())
    # Only files of the same name can be confused, which spares most of a long list.
    namesakes = paths.filter(is_shown.any().over("file_name"))
    every_name = namesakes.unpivot(index=["row", "content"], value_name="name")
    unshared = every_name.filter(is_shown & (pl.n_unique("content").over("name") == 1))

    listed_paths = whole.filter(is_shown).select("row", "path").iter_rows()
    names = {row: [make_plot_name(path, True)] for row, path in listed_paths}
    for row, name in unshared.select("row", "name").unique(maintain_order=True).iter_rows():
        names[row].append(name)
    return names
