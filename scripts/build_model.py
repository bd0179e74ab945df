"""Rebuild models/gbdt.joblib from simulation alone: python scripts/build_model.py"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from outside_data import ROOT
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_predict

from candsift.candidate import LIGHT_M_PER_S
from candsift.cores import count_workers
from candsift.dispersion import DISPERSION_S_MHZ2
from candsift.features.registry import FEATURES, FORMAT_BOUND_FEATURES
from candsift.labels.labelled import Labelled
from candsift.scoring.metrics import compute_metrics
from candsift.scoring.model import Model, load_model
from candsift.scoring.top_scale import TopScale
from candsift.selection import KFRG
from candsift.simulation.candidates import Plan, simulate_table
from candsift.simulation.survey import draw_fast_folding_survey
from candsift.tables.columns import make_feature_matrix
from candsift.training.conversion import model_from_estimator
from candsift.training.monotonic import list_monotonic_constraints

PULSAR_SHARE = 0.3
# A pulsar that interference has pushed below this cannot be told from noise by anything.
FAINTEST_SNR = 6.0
FALSE_POSITIVE_RATE = 0.002
SELECTION_ROWS = 60_000
MAXLEN = 44
# Real interference gives itself away by these more than the simulator's does, so they always stay.
KEPT = ("refined_dm_sharpness", "refined_log_noise_excess", "log_least_acceleration")
TOP_SCALE_START = 0.95
# Its classifier is version 1's bundled one, unchanged.
VERSION_1 = ROOT / "tests/released/1/models/adapted.joblib"


def shows_its_pulsar() -> pl.Expr:
    """Whether the refined fold is on the pulsar. If it stayed on the interference, then that is
    what the row describes, and calling it a pulsar would teach the model to pass interference."""
    period, span_s = pl.col("period"), pl.col("duration_s")
    has_derivative = pl.col("format") == "pfd"
    true_derivative = pl.col("true_acceleration") * period / LIGHT_M_PER_S
    at_middle = (
        (pl.col("refined_period_derivative") - true_derivative) * span_s / 2 * has_derivative
    )
    drift_turns = (
        (pl.col("refined_period") - pl.col("true_period") + at_middle) * span_s / period**2
    )
    sweep_s = DISPERSION_S_MHZ2 * 2 * pl.col("bandwidth_mhz") / pl.col("centre_freq_mhz") ** 3
    sweep_turns = (pl.col("refined_dm") - pl.col("true_dm")) * sweep_s / period
    width = pl.col("true_width_turns")
    is_on = (drift_turns.abs() < 2.5 * width) & (sweep_turns.fill_nan(0).abs() < 1.5 * width)
    # Interference can share the pulsar's period and DM, but is then stronger than it, or narrow.
    is_other = (pl.col("refined_snr") > 1.4 * pl.col("true_snr")) | (
        pl.col("refined_band_coverage") < 0.45
    )
    is_on &= ~(pl.col("case").str.starts_with("under") & is_other)
    return (is_on & (pl.col("refined_snr") > 5)) | (
        pl.col("case").is_in(["plain", "misfolded"]) & (pl.col("true_snr") < 10)
    )


def training_data(table: pl.DataFrame) -> Labelled:
    is_pulsar = pl.col("label") == "pulsar"
    table = table.filter(~is_pulsar | ((pl.col("true_snr") >= FAINTEST_SNR) & shows_its_pulsar()))
    pool = [name for name in FEATURES if name not in FORMAT_BOUND_FEATURES]
    y = table.select(is_pulsar).to_series().to_numpy().astype(int)
    return Labelled(table, pool, y, ("nonpulsar", "pulsar"))


def selected_features(data: Labelled, seed: int) -> list[str]:
    # With few pulsars, F1 is decided by the rare false positives, as it is in a survey.
    rows = np.flatnonzero((data.y == 0) | (np.arange(len(data.y)) % 3 == 0))[:SELECTION_ROWS]
    some = data.subset(rows)
    trees = HistGradientBoostingClassifier(
        max_iter=40,
        learning_rate=0.25,
        max_leaf_nodes=24,
        l2_regularization=3,
        max_bins=63,
        early_stopping=False,
        random_state=seed,
    )
    # Late gains are as small as the folds' noise, so a slight fall does not end the search.
    kfrg = KFRG(trees, maxlen=MAXLEN, share=0.85, min_gain=-0.004, max_rows=None, random_state=seed)
    kfrg.set_params(significance=None, n_jobs=count_workers(), verbose=True).fit(some.X, some.y)
    return list(dict.fromkeys([*(data.features[place] for place in kfrg.selected_), *KEPT]))


def with_version_1(model: Model) -> Model:
    """Version 1's classifier gives rows that have had no second look their old verdicts."""
    fallback = replace(load_model(VERSION_1), corrections=[], training={}, metrics={})
    return replace(model, fallback=fallback)


def simulated(plan: Plan, count: int, kept_in: Path | None) -> pl.DataFrame:
    if kept_in and kept_in.exists():
        return pl.read_parquet(kept_in)
    table = simulate_table(plan, count, count_workers())
    if kept_in:
        table.write_parquet(kept_in)
    return table


def fitted(data: Labelled, features: list[str], seed: int, threshold: float | None = None) -> Model:
    """With no threshold given, it is set by `FALSE_POSITIVE_RATE`, out of fold."""
    X = make_feature_matrix(data.table, features)
    trees = HistGradientBoostingClassifier(
        max_iter=400 if len(X) > 100_000 else 150,
        learning_rate=0.08,
        max_leaf_nodes=48,
        max_depth=9,
        min_samples_leaf=40,
        l2_regularization=5,
        max_features=0.5,
        monotonic_cst=list_monotonic_constraints(features),
        early_stopping=False,
        random_state=seed,
    )
    scores = cross_val_predict(trees, X, data.y, cv=3, method="predict_proba")[:, 1]
    threshold = threshold or float(np.quantile(scores[data.y == 0], 1 - FALSE_POSITIVE_RATE))
    model = model_from_estimator(
        trees.fit(X, data.y),
        features,
        threshold,
        data=data,
        name="gbdt",
        training={"data": "simulated", "seed": seed},
        metrics=compute_metrics(data.y, scores, threshold),
    )
    return replace(model, top_scale=TopScale(TOP_SCALE_START, "refined_log_snr"))


def with_riptide(model: Model, count: int, seed: int, kept_in: Path | None) -> Model:
    """Its candidates have a DM curve and no sub-bands, so they get trees of their own."""
    data = training_data(
        simulated(Plan(seed, PULSAR_SHARE, draw_fast_folding_survey), count, kept_in)
    )
    # The curve's moments depend on the user's grid of DMs, which the simulator cannot know.
    known = [name for name in data.features if data.table[name].drop_nans().n_unique() > 1]
    own = fitted(data, known, seed, model.threshold)
    print(f"riptide: {own.metrics}")
    return replace(model, by_format={"riptide": own})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--output", type=Path, default=ROOT / "models/gbdt.joblib")
    parser.add_argument("--tables", type=Path, help="a folder to keep the simulations in")
    arguments = parser.parse_args()
    count, seed, tables = arguments.count, arguments.seed, arguments.tables
    started = time.monotonic()

    table = simulated(Plan(seed, PULSAR_SHARE), count, tables and tables / "main.parquet")
    data = training_data(table)
    model = with_version_1(fitted(data, selected_features(data, seed), seed))
    model = replace(model, training=model.training | {"selector": "kfrg"})
    model = with_riptide(model, count // 15, seed, tables and tables / "riptide.parquet")
    model.save(arguments.output)
    print(f"{arguments.output}: {', '.join(model.features)}; threshold {model.threshold:.3f}")
    print(f"Built in {(time.monotonic() - started) / 60:.1f} minutes.")


if __name__ == "__main__":
    main()
