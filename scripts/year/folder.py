"""Where each file of a simulated year lies in its work folder."""

from pathlib import Path

import polars as pl


class WorkFolder:
    """The paths that the stages share. Each stage reads only what earlier stages wrote here."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.catalogue = self.root / "psrcat.db"
        self.folds = self.root / "folds"
        self.features = self.root / "features.h5"
        self.background = self.root / "background.parquet"
        self.ranked = self.root / "ranked.parquet"
        self.sources = self.root / "sources.parquet"
        self.true_pulsars = self.root / "truth" / "pulsars.csv"
        self.true_pointings = self.root / "truth" / "pointings.csv"
        self.true_candidates = self.root / "truth" / "candidates.parquet"
        self.figures = self.root / "figures.csv"
        self.faults = self.root / "faults"
        self.follow_up = self.root / "follow_up"

    def read_true_pulsars(self) -> pl.DataFrame:
        """Return one row for each pulsar, with the fields of `sky.Pulsar`."""
        return pl.read_csv(self.true_pulsars, infer_schema_length=None)
