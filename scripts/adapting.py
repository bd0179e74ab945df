"""Measure the figures in docs/adapting.md.

Run python scripts/adapting.py [radar|sparing|real|completeness]. With no part named, all are run.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from numpy.random import Generator
from outside_data import outside

import candsift
from candsift.adapting.completeness import BIN_EDGES, Completeness
from candsift.cores import count_workers
from candsift.labels.labelled import Labelled, make_unlabelled
from candsift.labels.words import UNLABELLED
from candsift.scoring.model import Model
from candsift.simulation import interference
from candsift.simulation.candidates import Plan, simulate_table, write_simulated
from candsift.simulation.signal import Source
from candsift.simulation.survey import Survey, draw_survey

SURVEY = Survey(
    format="pfd",
    centre_mhz=640,
    bandwidth_mhz=128,
    channels=512,
    sample_time_s=1e-4,
    duration_s=600,
    bins=80,
    subbands=24,
    subints=28,
)
BUNDLED = candsift.load_model()


def draw_radar_or_other(random: Generator, survey: Survey) -> Source:
    """Return a non-pulsar. One in ten is a swept radar, which the bundled model never saw."""
    if random.random() < 0.1:
        return interference.draw_swept_radar(random, survey)
    return interference.draw_non_pulsar(random, survey)


def measure_radar(folder: Path) -> None:
    """Adapt to nights of 1,000 candidates, with and without labels for 50 that pass."""
    plan = Plan(200, 0.1, lambda _: SURVEY, draw_radar_or_other)
    unseen = simulate_table(plan, 6000, count_workers())
    print(f"bundled: {describe_passing(BUNDLED, unseen)}")
    for seed in range(204, 207):
        night = simulate_and_extract(replace(plan, seed=seed, pulsar_fraction=0.03), 1000, folder)
        rows = np.flatnonzero(BUNDLED.score(night) >= BUNDLED.threshold)
        rows = np.random.default_rng(seed).choice(rows, 50, replace=False)
        y = np.full(len(night), UNLABELLED)
        y[rows] = is_pulsar(night)[rows]
        labelled = replace(make_unlabelled(night), y=y)
        trials: dict[str, pl.DataFrame | Labelled] = {
            "no labels": night,
            "50 labels": labelled,
            "those 50 candidates alone": labelled.subset(rows),
        }
        for name, survey in trials.items():
            model = candsift.adapt(survey).model
            own = f"{describe_passing(BUNDLED, night)} became {describe_passing(model, night)}"
            print(
                f"{name}: unseen {describe_passing(model, unseen)}; its own night {own}", flush=True
            )


def measure_pulsars_kept(folder: Path) -> None:
    """Count the pulsars that adapting loses among the very candidates that it learnt from.

    Each survey has a radar, so that adapting has something to do.
    """
    for seed, fraction in enumerate((0.001, 0.03, 0.3), 240):
        plan = Plan(seed, fraction, lambda _: SURVEY, draw_radar_or_other)
        adapt_and_compare(f"{fraction:.1%} pulsars", simulate_and_extract(plan, 2000, folder))
    phcx = replace(SURVEY, format="phcx")
    adapt_and_compare(
        "PHCX",
        simulate_and_extract(Plan(243, 0.3, lambda _: phcx, draw_radar_or_other), 2000, folder),
    )
    # All are wide and of one DM, and so unlike most injections. They lie in one pointing.
    with (
        patch("candsift.simulation.pulsars._draw_dm", lambda random, _: random.normal(30, 0.5)),
        patch("candsift.simulation.pulsars._draw_intrinsic_width", lambda *_: 0.15),
    ):
        cluster = simulate_and_extract(
            Plan(245, 0.33, lambda _: SURVEY, draw_radar_or_other), 2000, folder, jobs=1
        )
    position = (
        pl.when(label="pulsar").then(20.0).otherwise(name).alias(name) for name in ("ra", "dec")
    )
    adapt_and_compare("a cluster", cluster.with_columns(position))


def measure_real_surveys(folder: Path) -> None:
    """Adapt to the real candidates, to GHRSS, and to each pair of its nights."""

    def extract_with_labels(files: Path) -> pl.DataFrame:
        table = candsift.extract(files)
        data = candsift.attach_labels(table, files / "labels.csv", keep_unlabelled=True)
        return data.table.with_columns(label=pl.Series(["nonpulsar", "pulsar", ""]).gather(data.y))

    adapt_and_compare("real", extract_with_labels(outside("real")))
    subprocess.run([sys.executable, outside("ghrss/rebuild.py"), folder], check=True)
    table = extract_with_labels(folder)
    adapt_and_compare("GHRSS", table)
    injected = candsift.completeness(table.drop("label"))
    from_snr_10 = injected.recall_by("snr").filter(pl.col("from") == 10).to_dicts()
    print(f"GHRSS completeness: {injected.overall()}; {from_snr_10}")
    nights = table["path"].str.extract(r"([^/]*)/[^/]*$")
    for pair in combinations(nights.unique().sort(), 2):
        is_learnt = nights.is_in(pair)
        adapt_and_compare(
            f"GHRSS {pair}, on the others", table.filter(is_learnt), table.filter(~is_learnt)
        )


def measure_completeness(folder: Path) -> None:
    """Compare the reported completeness with the recall on 3,000 of a survey's own pulsars."""
    for seed, file_format, has_rfi in (
        (230, "pfd", False),
        (231, "phcx", False),
        (232, "pfd", True),
        (233, "phcx", True),
    ):
        survey = draw_survey(np.random.default_rng(seed), file_format, held_out=True)
        plan = Plan(seed, 0.01, partial(_get_fixed_survey, survey))
        # Only noise is a fair test: simulated RFI grows with a pulsar's S/N, as no host's can.
        if not has_rfi:
            plan = replace(plan, non_pulsar=interference.draw_noise_peak, case="plain")
        reported = candsift.completeness(simulate_and_extract(plan, 1500, folder))
        own = simulate_table(
            replace(plan, seed=seed + 50, pulsar_fraction=1.0), 3000, count_workers()
        )
        true = Completeness.from_pulsars(BUNDLED, own.with_row_index("host"), np.empty(0))
        agrees = np.concatenate(
            [_find_agreeing_bins(reported, true, quantity) for quantity in BIN_EDGES]
        )
        overall = reported.overall()
        print(
            f"{survey.format}, {plan.case or 'with RFI'}: {overall['recall']:.3f} "
            f"({overall['low_95']:.3f} to {overall['high_95']:.3f}), "
            f"true {true.overall()['recall']:.3f}; "
            f"{agrees.sum()} of {len(agrees)} bins agree",
            flush=True,
        )


def _find_agreeing_bins(reported: Completeness, true: Completeness, quantity: str) -> np.ndarray:
    """Return, for each bin, whether the two recalls agree within their joint 95% errors."""
    both = reported.recall_by(quantity).join(true.recall_by(quantity), "from")
    reported_error = (both["high_95"] - both["low_95"]) / 2
    true_error = (both["high_95_right"] - both["low_95_right"]) / 2
    joint_error = (reported_error**2 + true_error**2).sqrt()
    return ((both["recall"] - both["recall_right"]).abs() < joint_error).to_numpy()


def simulate_and_extract(
    plan: Plan, count: int, folder: Path, jobs: int | None = None
) -> pl.DataFrame:
    """Replace the folder with simulated files, and return their features and true `label`."""
    shutil.rmtree(folder)
    labels = pl.read_csv(write_simulated(plan, count, folder, count_workers(jobs)))
    return candsift.extract(folder).join(labels.select("id", "label"), "id", maintain_order="left")


def is_pulsar(table: pl.DataFrame) -> np.ndarray:
    """Return whether each row is labelled as a pulsar."""
    return (table["label"] == "pulsar").to_numpy()


def describe_passing(model: Model, table: pl.DataFrame) -> str:
    """Say how many pulsars and how many false positives the model passes."""
    passing = table["label"].filter(model.score(table) >= model.threshold)
    return f"{(passing == 'pulsar').sum()} pulsars + {(passing == 'nonpulsar').sum()} false"


def adapt_and_compare(name: str, learnt: pl.DataFrame, scored: pl.DataFrame | None = None) -> None:
    """Adapt to `learnt`, and print what passes in `scored` (by default, the same) as a result."""
    adapted = candsift.adapt(learnt)
    if scored is None:
        scored = learnt
    outcome = describe_passing(adapted.model, scored) if adapted.helps else "no help"
    print(f"{name}: {describe_passing(BUNDLED, scored)} became {outcome}", flush=True)


def _get_fixed_survey(survey: Survey, random: Generator) -> Survey:
    return survey


if __name__ == "__main__":
    parts: dict[str, Callable[[Path], None]] = {
        "radar": measure_radar,
        "sparing": measure_pulsars_kept,
        "real": measure_real_surveys,
        "completeness": measure_completeness,
    }
    for name, measure_part in parts.items():
        if name in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as scratch:
                measure_part(Path(scratch))
