"""Hold a command's label options, and load its inputs together with their labels."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from typer import BadParameter

from candsift.cli.inputs import DEFAULT_TABLE, choose_inputs, load_table
from candsift.errors import CandsiftError
from candsift.extraction.in_memory import Sample
from candsift.extraction.workers import start_workers
from candsift.labels.files import (
    LabelFile,
    list_labelled_files,
    read_label_files,
    read_labels_to_show,
)
from candsift.labels.labelled import Labelled, attach_labels

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class LabelOptions:
    """Says where the labels are and how to read them."""

    files: Sequence[Path] = ()
    column: str | None = None
    positive: str | None = None
    moved_folders: dict[str, str] = field(default_factory=dict)
    """This gives the new folder for each old one."""

    @classmethod
    def parse(
        cls,
        files: list[Path] | None,
        *,
        column: str | None,
        positive: str | None,
        moved: list[str] | None,
    ) -> Self:
        """Gather the values of --labels, --label-column, --positive and --moved."""
        moved_folders = {}
        for text in moved or []:
            old, _, new = text.partition("=")
            if not old or not new:
                raise BadParameter(
                    "Give the old folder and the new one, as OLD=NEW.", param_hint="--moved"
                )
            moved_folders[old] = os.path.expanduser(new)
        return cls(files=files or (), column=column, positive=positive, moved_folders=moved_folders)

    def require_files(self, option: str) -> None:
        """Refuse `option` if no label file was given."""
        if not self.files:
            raise BadParameter(
                "This option needs to know your labels. Give their file with --labels.",
                param_hint=option,
            )

    def read_for_display(self) -> list[LabelFile]:
        """Read the label files, with each label as a list or a review page should show it."""
        return read_labels_to_show(self.files, self.column, self.positive)


class LabelledInputs(NamedTuple):
    """Holds the labelled candidates, and a count of the inputs that had a problem."""

    data: Labelled
    problem_count: int


def load_labelled(
    inputs: Sequence[str] | None,
    labels: LabelOptions,
    jobs: int | None,
    *,
    group_by: str | None = None,
    sample: Sample | None = None,
) -> LabelledInputs:
    """Load the candidates and attach their labels.

    With no inputs, the candidates are those that the label files name, or else those of the default
    table. With a `sample`, unlabelled candidates are kept too, and there need be no labels.
    """
    # The label files are read first, so that a fault in one is reported before the slow work.
    label_files = read_label_files(labels.files, labels.column, labels.positive)
    if label_files and not inputs:
        inputs = _list_labelled_paths(label_files, labels)
        if not inputs:
            raise CandsiftError(
                f"{label_files[0].path}: has no row with both a path and a label. "
                "Name the candidates, or their feature table, as INPUT."
            )
        if sample and os.path.exists(DEFAULT_TABLE):
            log.info(
                "Reading only the labelled files. To learn from all the candidates, give %s as "
                "INPUT.",
                DEFAULT_TABLE,
            )
    inputs = choose_inputs(inputs)
    keep_unlabelled = sample is not None
    if sample and label_files:
        sample = _include_labelled_files(sample, label_files, labels)
    table = load_table(inputs, start_workers(inputs, jobs), sample=sample)
    data = attach_labels(
        table.rows,
        label_files,
        label_column=labels.column,
        positive=labels.positive,
        group_by=group_by,
        moved=labels.moved_folders,
        source=inputs[0] if len(inputs) == 1 else "the input",
        keep_unlabelled=keep_unlabelled,
    )
    return LabelledInputs(data, table.problem_count)


def _include_labelled_files(
    sample: Sample, label_files: list[LabelFile], labels: LabelOptions
) -> Sample | None:
    """Return a sample that has every labelled file, or None if all the files must be read."""
    if any((file.rows["path"] == "").any() for file in label_files):
        return None  # A label that has only an ID could belong to any file.
    paths = _list_labelled_paths(label_files, labels)
    return sample._replace(always=frozenset(map(os.path.basename, paths)))


def _list_labelled_paths(label_files: list[LabelFile], labels: LabelOptions) -> list[str]:
    moves = labels.moved_folders.items()
    return [path for file in label_files for path in list_labelled_files(file, moves)]
