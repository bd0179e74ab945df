"""Steps that several commands share. This module loads the numerical libraries."""

import json
import logging
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
import typer

from candsift.cli.extract import DEFAULT_TABLE, find_default_inputs
from candsift.errors import CandsiftError, WouldReplaceError
from candsift.extraction.in_memory import Sample, gather
from candsift.extraction.workers import Workers, start_workers
from candsift.labels.files import LabelFile, list_labelled_files, read_label_files
from candsift.labels.labelled import Labelled, attach_labels
from candsift.outputs import Kind, check_replaceable
from candsift.readers.inputs import Inventory
from candsift.tables.columns import drop_unreadable_rows

log = logging.getLogger(__name__)

SOME_UNREADABLE = 3


def load_table(
    inputs: Sequence[str] | Inventory,
    workers: Workers,
    *,
    allow_empty: bool = False,
    sample: Sample | None = None,
) -> tuple[pl.DataFrame, int]:
    """The rows that could be read, and how many inputs were unreadable, missing or out of date."""
    table, doubts = gather(inputs, workers=workers, allow_empty=allow_empty, sample=sample)
    readable = drop_unreadable_rows(table)
    if readable.is_empty() and not (allow_empty and table.is_empty()):
        raise CandsiftError("the input holds no readable candidate")
    return readable, len(table) - len(readable) + doubts


def load_labelled(
    inputs: Sequence[str] | None,
    labels: Sequence[Path] | None,
    jobs: int | None,
    *,
    moved: list[str] | None,
    label_column: str | None,
    positive: str | None,
    group_by: str | None = None,
    sample: Sample | None = None,
) -> tuple[Labelled, int]:
    """With no inputs, the candidates are those that the label files name, or the default table's.

    With a `sample`, unlabelled candidates are wanted too, and there need be no labels.
    """
    folders = parse_moved_folders(moved)
    # Read first, as its faults are best known at once.
    given = read_label_files(labels or [], label_column, positive)
    if given and not inputs:
        inputs = _labelled_paths(given, folders)
        if not inputs:
            raise CandsiftError(f"{given[0].path}: no candidate in it has a path and a label")
        if sample and os.path.exists(DEFAULT_TABLE):
            log.info("Reading only the labelled files. Name %s to learn from all.", DEFAULT_TABLE)
    inputs = inputs or find_default_inputs()
    files = sample
    if sample and given:
        names = frozenset(map(os.path.basename, _labelled_paths(given, folders)))
        # Any file could be that of a label with only an ID.
        files = (
            sample._replace(always=names)
            if all((file.rows["path"] != "").all() for file in given)
            else None
        )
    table, unreadable = load_table(inputs, start_workers(inputs, jobs), sample=files)
    data = attach_labels(
        table,
        given,
        label_column=label_column,
        positive=positive,
        group_by=group_by,
        moved=folders,
        source=inputs[0] if len(inputs) == 1 else "the input",
        keep_unlabelled=sample is not None,
    )
    return data, unreadable


def _labelled_paths(files: list[LabelFile], folders: dict[str, str]) -> list[str]:
    return [path for file in files for path in list_labelled_files(file, folders.items())]


def parse_moved_folders(given: list[str] | None) -> dict[str, str]:
    pairs = [text.partition("=") for text in given or []]
    if not all(old and new for old, _, new in pairs):
        raise typer.BadParameter(
            "give the old folder and the new, as OLD=NEW", param_hint="--moved"
        )
    return {old: os.path.expanduser(new) for old, _, new in pairs}


def check_outputs(
    outputs: Iterable[tuple[Path | None, Kind]], inputs: Iterable[str | Path | None], force: bool
) -> None:
    """Before any work. Not even `force` lets an output replace an input, or another output."""
    given = [os.path.realpath(each) for each in inputs if each]
    for path, kind in outputs:
        if path and str(path) != "-":
            if (
                (real := os.path.realpath(path)) in given
                and not os.path.isdir(real)
                and not real.startswith("/dev/")
            ):
                raise typer.BadParameter(f"{path} is also an input, or another output")
            given.append(real)
            try:
                check_replaceable(path, kind, force=force)
            except WouldReplaceError as error:
                raise typer.BadParameter(str(error)) from error


def finish(problems: int) -> None:
    if problems:
        log.warning(
            "%s could not be read, or %s missing or out of date; see above.",
            format_count(problems, "input"),
            "is" if problems == 1 else "are",
        )
        raise typer.Exit(SOME_UNREADABLE)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def print_json(values: Mapping[str, Any]) -> None:
    """JSON has no NaN, so a fraction of nothing is null."""
    known = {k: None if isinstance(v, float) and math.isnan(v) else v for k, v in values.items()}
    print(json.dumps(known, indent=2))


def format_metrics(columns: Mapping[str, Mapping[str, float]]) -> str:
    """Sets of metrics side by side, under their names."""

    def cell(value: float) -> str:
        return (
            f"{value:,}" if isinstance(value, int) else "-" if math.isnan(value) else f"{value:.4f}"
        )

    lines = [["", *columns]] if any(columns) else []
    lines += [
        [name, *(cell(each[name]) for each in columns.values())]
        for name in next(iter(columns.values()))
    ]
    return "\n".join(
        f"{name:<18}" + "".join(f"{text:>10}" for text in cells) for name, *cells in lines
    )
