"""The selectors beside their peers, and a full study at the KFRG paper's size."""

import sys
import time
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.metrics import f1_score
from skrebate import ReliefF

import candsift
from benchmarks.harness import CANDSIFT, report, run, seconds
from candsift.cores import count_workers
from candsift.features.registry import PAPER_FEATURES
from candsift.scoring.metrics import compute_metrics
from candsift.selection import Relief
from candsift.simulation.candidates import Plan, simulate_table
from candsift.simulation.survey import Survey
from candsift.tables import write_table
from candsift.training import fitting
from candsift.training.splits import split_70_30

_MEDLAT = Survey("phcx", 1382, 400, 1024, 64e-6, 560, 64, 16, 18)
# The peer selects on one row in this many, and its time is scaled up in proportion.
_PEER_THINNING = 5
_MEDLAT_ROWS, _MEDLAT_PULSARS = 91_192, 1_196


def relief(folder: Path) -> None:
    random = np.random.default_rng(0)
    y = (np.arange(6000) % 10 == 0).astype(int)
    X = random.standard_normal((len(y), 22)) + y[:, None] * (np.arange(22) < 5)
    ours = min(seconds(lambda: Relief().fit(X, y)) for _ in range(3))
    theirs = seconds(lambda: ReliefF(n_neighbors=1, n_jobs=count_workers()).fit(X, y))
    report("Relief, 6,000 × 22", f"{ours:.3f} s; skrebate takes {theirs / ours:.0f} × as long")
    for rows in (1000, 500_000, 1_000_000):
        code = (
            "import numpy as np; from candsift.selection import Relief;"
            f"X = np.random.default_rng(0).random(({rows}, 22));"
            "Relief().fit(X, np.arange(len(X)) % 76 == 0)"
        )
        usage = run([sys.executable, "-c", code], folder, memory=True)
        report(f"Relief, {rows:,} × 22", f"{usage.wall_s:.1f} s, {usage.peak_mb:.0f} MB")


def kfrg(folder: Path) -> None:
    train, test = split_70_30(candsift.attach_labels(_medlat_sized()), 0)
    recipe, started = candsift.Recipe(jobs=count_workers()), time.perf_counter()
    selector: Any = fitting.fit_selector(train, recipe)
    ours = time.perf_counter() - started
    fitted = fitting.fit(train, fitting.list_selected_names(selector, train.features), recipe)
    f1 = compute_metrics(test.y, fitted.score(test), fitted.threshold)["f1"]
    report(
        f"KFRG, {len(train.y):,} × 22",
        f"{ours:.1f} s, {len(fitted.features)} features, F1 {f1:.4f}",
    )

    X, unseen = (np.nan_to_num(part.X[:, selector.pool_]) for part in (train, test))
    trees = GradientBoostingClassifier(random_state=0)
    peer = SequentialFeatureSelector(
        trees, n_features_to_select=len(fitted.features), scoring="f1", cv=3, n_jobs=count_workers()
    )
    theirs = _PEER_THINNING * seconds(
        lambda: peer.fit(X[::_PEER_THINNING], train.y[::_PEER_THINNING])
    )
    f1 = f1_score(test.y, trees.fit(peer.transform(X), train.y).predict(peer.transform(unseen)))
    report(
        "SequentialFeatureSelector, the same pool",
        f"{theirs:.0f} s = {theirs / ours:.0f} × ours, F1 {f1:.4f}",
    )


def study(folder: Path) -> None:
    write_table(folder / "table.csv", [_medlat_sized()])
    usage = run([*CANDSIFT, "study", "table.csv"], folder, memory=True)
    report(
        f"study, {_MEDLAT_ROWS:,} × 22", f"{usage.wall_s / 60:.1f} minutes, {usage.peak_mb:.0f} MB"
    )


@cache
def _medlat_sized() -> pl.DataFrame:
    """Simulated with HTRU Medlat's set-up, size and imbalance, so that 70% is 63,834 rows."""
    plan = Plan(0, _MEDLAT_PULSARS / _MEDLAT_ROWS, lambda _: _MEDLAT)
    return simulate_table(plan, _MEDLAT_ROWS, count_workers()).select(*PAPER_FEATURES, "label")
