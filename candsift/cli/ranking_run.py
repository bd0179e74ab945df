"""The steps that `score` and `sources` share, from the inputs to the whole ranked list."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from typer import BadParameter

from candsift.cli.extract import find_default_inputs

if TYPE_CHECKING:
    import polars as pl

    from candsift.outputs import Kind
    from candsift.scoring.model import Model


class Ranked(NamedTuple):
    rows: "pl.DataFrame"
    model: "Model"
    has_catalog: bool
    unreadable: int


@dataclass
class RankingRun:
    """Making one starts the workers, which load their kernels while this process imports."""

    inputs: list[str] | None
    model: str | None
    catalogs: list[Path] | None
    labels: list[Path] | None
    birdies: list[Path] | None
    radius: float | None
    moved: list[str] | None
    jobs: int | None
    scheduler: str | None

    def __post_init__(self) -> None:
        self._inputs = self.inputs or find_default_inputs()
        from candsift.extraction.workers import start_workers

        self._workers = start_workers(self._inputs, self.jobs, self.scheduler)

    def check_outputs(self, outputs: "Iterable[tuple[Path | None, Kind]]", force: bool) -> None:
        from candsift.cli import steps

        files = [*(self.catalogs or []), *(self.labels or []), *(self.birdies or [])]
        steps.check_outputs(outputs, [*self._inputs, self.model, *files], force)

    def ranked(
        self,
        *,
        new_only: bool,
        unlabelled: bool,
        allow_empty: bool,
        label_column: str | None,
        positive: str | None,
    ) -> Ranked:
        """The filters are checked here, but not applied."""
        from candsift.catalog.birdies import read_birdies
        from candsift.catalog.pulsars import choose_catalog
        from candsift.cli import steps
        from candsift.cores import count_workers
        from candsift.labels.files import read_labels_to_show
        from candsift.scoring.model import load_model
        from candsift.sifting.ranking import make_empty_list, rank

        model, catalog = load_model(self.model), choose_catalog(self.catalogs)
        if new_only and catalog is None:
            raise BadParameter("it needs a catalogue; give --catalog", param_hint="--new-only")
        if unlabelled and not self.labels:
            raise BadParameter("it needs labels; give --labels", param_hint="--unlabelled")
        lines = [line for path in self.birdies or [] for line in read_birdies(path)]
        labels = read_labels_to_show(self.labels or [], label_column, positive)
        folders = steps.parse_moved_folders(self.moved)
        # Handed over from a list, so that nothing here keeps alive the columns that rank lets go.
        *held, unreadable = steps.load_table(self._inputs, self._workers, allow_empty=allow_empty)
        if held[0].is_empty():
            return Ranked(make_empty_list(), model, catalog is not None, unreadable)
        threads = count_workers(self.jobs) if len(held[0]) > 10_000 else 1
        rows = rank(
            held.pop(),
            model,
            catalog=catalog,
            birdies=lines,
            radius_deg=self.radius,
            labels=labels,
            moved=folders,
            jobs=threads,
        )
        return Ranked(rows, model, catalog is not None, unreadable)
