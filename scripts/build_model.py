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
from candsift.tables.values import make_feature_matrix
from candsift.training.conversion import model_from_estimator
from candsift.training.monotonic import list_monotonic_constraints

PULSAR_FRACTION = 0.3
# No classifier could tell a pulsar from noise once RFI has pushed its S/N below this.
FAINTEST_SNR = 6.0
FALSE_POSITIVE_RATE = 0.002
SELECTION_ROWS = 60_000
MOST_FEATURES = 44
# These features show real RFI better than simulated RFI, so they are kept even if not selected.
ALWAYS_KEPT = ("refined_dm_sharpness", "refined_log_noise_excess", "log_least_acceleration")
CANDIDATES_PER_RIPTIDE_CANDIDATE = 15
TOP_SCALE_START = 0.95
# Its classifier is version 1's bundled one, unchanged.
VERSION_1 = ROOT / "tests/released/1/models/adapted.joblib"


def is_refined_on_pulsar() -> pl.Expr:
    """Return whether the second look found the simulated pulsar's period and DM.

    If it stayed on the RFI, the row describes that RFI, and calling it a pulsar would teach the
    model to pass RFI.
    """
    period_s, duration_s = pl.col("period"), pl.col("duration_s")
    true_derivative = pl.col("true_acceleration") * period_s / LIGHT_M_PER_S
    derivative_error = pl.col("refined_period_derivative") - true_derivative
    # Periods are compared at the middle of the observation. Only a .pfd gives the Ṗ for that.
    # An unknown Ṗ leaves the error unknown, in any format.
    has_derivative = (pl.col("format") == "pfd") | derivative_error.is_nan()
    change_by_middle_s = (
        pl.when(has_derivative).then(derivative_error * duration_s / 2).otherwise(0)
    )
    period_error_s = pl.col("refined_period") - pl.col("true_period") + change_by_middle_s
    period_error_turns = period_error_s * duration_s / period_s**2

    sweep_s_per_dm = (
        DISPERSION_S_MHZ2 * 2 * pl.col("bandwidth_mhz") / pl.col("centre_freq_mhz") ** 3
    )
    dm_error_turns = (pl.col("refined_dm") - pl.col("true_dm")) * sweep_s_per_dm / period_s
    width_turns = pl.col("true_width_turns")
    has_its_period = period_error_turns.abs() < 2.5 * width_turns
    has_its_dm = dm_error_turns.fill_nan(0).abs() < 1.5 * width_turns

    # RFI can share the pulsar's period and DM, but is then stronger than it, or narrow-band.
    is_too_strong = pl.col("refined_snr") > 1.4 * pl.col("true_snr")
    is_narrow_band = pl.col("refined_band_coverage") < 0.45
    is_on_rfi = pl.col("case").str.starts_with("under") & (is_too_strong | is_narrow_band)
    is_detected = pl.col("refined_snr") > 5
    # A faint pulsar with no RFI always counts, however roughly its values are measured.
    is_faint_and_clean = pl.col("case").is_in(["plain", "misfolded"]) & (pl.col("true_snr") < 10)
    return (has_its_period & has_its_dm & ~is_on_rfi & is_detected) | is_faint_and_clean


def make_training_data(table: pl.DataFrame) -> Labelled:
    """Return the simulated table with its labels, less the pulsars that cannot be seen in it."""
    is_pulsar = pl.col("label") == "pulsar"
    table = table.filter(
        ~is_pulsar | ((pl.col("true_snr") >= FAINTEST_SNR) & is_refined_on_pulsar())
    )
    pool = [name for name in FEATURES if name not in FORMAT_BOUND_FEATURES]
    y = table.select(is_pulsar).to_series().to_numpy().astype(int)
    return Labelled(table, pool, y, ("nonpulsar", "pulsar"))


def select_features(data: Labelled, seed: int) -> list[str]:
    """Return the names of the features that KFRG selects, and of those that are always kept."""
    # Keep a third of the pulsars, so that the rare false positives decide F1, as in a survey.
    rows = np.flatnonzero((data.y == 0) | (np.arange(len(data.y)) % 3 == 0))[:SELECTION_ROWS]
    sample = data.subset(rows)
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
    kfrg = KFRG(
        trees, maxlen=MOST_FEATURES, share=0.85, min_gain=-0.004, max_rows=None, random_state=seed
    )
    kfrg.set_params(significance=None, n_jobs=count_workers(), verbose=True).fit(sample.X, sample.y)
    return list(dict.fromkeys([*(data.features[index] for index in kfrg.selected_), *ALWAYS_KEPT]))


def add_version_1_fallback(model: Model) -> Model:
    """Add version 1's classifier, so that rows with no second look keep their old verdicts."""
    fallback = replace(load_model(VERSION_1), corrections=[], training={}, metrics={})
    return replace(model, fallback=fallback)


def simulate_or_load(plan: Plan, count: int, cache: Path | None) -> pl.DataFrame:
    """Return the simulated table. If a cache file is named, load it from there or save it there."""
    if cache and cache.exists():
        return pl.read_parquet(cache)
    table = simulate_table(plan, count, count_workers())
    if cache:
        table.write_parquet(cache)
    return table


def fit_model(
    data: Labelled, features: list[str], seed: int, threshold: float | None = None
) -> Model:
    """Train boosted trees on these features.

    If no threshold is given, it is set to give `FALSE_POSITIVE_RATE` out of fold.
    """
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


def add_riptide_classifier(model: Model, count: int, seed: int, cache: Path | None) -> Model:
    """Add a classifier for riptide's candidates, which have a DM curve but no sub-bands."""
    data = make_training_data(
        simulate_or_load(Plan(seed, PULSAR_FRACTION, draw_fast_folding_survey), count, cache)
    )
    # The curve's moments depend on the user's grid of DMs, which the simulator cannot know.
    known = [name for name in data.features if data.table[name].drop_nans().n_unique() > 1]
    riptide_model = fit_model(data, known, seed, model.threshold)
    print(f"riptide: {riptide_model.metrics}")
    return replace(model, by_format={"riptide": riptide_model})


def main() -> None:
    """Simulate, select features, train, and save the model."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--output", type=Path, default=ROOT / "models/gbdt.joblib")
    parser.add_argument("--tables", type=Path, help="a folder to keep the simulations in")
    arguments = parser.parse_args()
    count, seed, tables = arguments.count, arguments.seed, arguments.tables
    main_cache = tables / "main.parquet" if tables else None
    riptide_cache = tables / "riptide.parquet" if tables else None
    started = time.monotonic()

    table = simulate_or_load(Plan(seed, PULSAR_FRACTION), count, main_cache)
    data = make_training_data(table)
    model = add_version_1_fallback(fit_model(data, select_features(data, seed), seed))
    model = replace(model, training=model.training | {"selector": "kfrg"})
    model = add_riptide_classifier(
        model, count // CANDIDATES_PER_RIPTIDE_CANDIDATE, seed, riptide_cache
    )
    model.save(arguments.output)
    print(f"{arguments.output}: {', '.join(model.features)}; threshold {model.threshold:.3f}")
    print(f"Built in {(time.monotonic() - started) / 60:.1f} minutes.")


if __name__ == "__main__":
    main()
