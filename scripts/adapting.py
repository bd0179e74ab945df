"""The figures in docs/adapting.md: python scripts/adapting.py [radar|sparing|real|completeness]"""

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
from candsift.adapting.completeness import EDGES, Completeness
from candsift.cores import count_workers
from candsift.labels.labelled import Labelled, make_unlabelled
from candsift.labels.words import UNLABELLED
from candsift.scoring.model import Model
from candsift.simulation import interference
from candsift.simulation.candidates import Plan, simulate_table, write_simulated
from candsift.simulation.signal import Source
from candsift.simulation.survey import Survey, draw_survey

SURVEY = Survey("pfd", 640, 128, 512, 1e-4, 600, 80, 24, 28)
BUNDLED = candsift.load_model()


def with_radar(random: Generator, survey: Survey) -> Source:
    kind = interference.swept_radar if random.random() < 0.1 else interference.draw_non_pulsar
    return kind(random, survey)


def radar(folder: Path) -> None:
    """Each night has 1,000 candidates. Labels go to 50 with the verdict `pulsar`."""
    plan = Plan(200, 0.1, lambda _: SURVEY, with_radar)
    unseen = simulate_table(plan, 6000, count_workers())
    print(f"bundled: {counts(BUNDLED, unseen)}")
    for seed in range(204, 207):
        night = written(replace(plan, seed=seed, pulsar_share=0.03), 1000, folder)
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
            own = f"{counts(BUNDLED, night)} became {counts(model, night)}"
            print(f"{name}: unseen {counts(model, unseen)}; its own night {own}", flush=True)


def sparing(folder: Path) -> None:
    """Surveys with a radar, so that adapting has something to do, scored on their own files."""
    for seed, share in enumerate((0.001, 0.03, 0.3), 240):
        plan = Plan(seed, share, lambda _: SURVEY, with_radar)
        compare(f"{share:.1%} pulsars", written(plan, 2000, folder))
    phcx = replace(SURVEY, format="phcx")
    compare("PHCX", written(Plan(243, 0.3, lambda _: phcx, with_radar), 2000, folder))
    # All are wide and of one DM, and so unlike most injections. They lie in one pointing.
    with (
        patch("candsift.simulation.pulsars._dm", lambda random, _: random.normal(30, 0.5)),
        patch("candsift.simulation.pulsars._intrinsic_width", lambda *_: 0.15),
    ):
        cluster = written(Plan(245, 0.33, lambda _: SURVEY, with_radar), 2000, folder, jobs=1)
    place = (
        pl.when(label="pulsar").then(20.0).otherwise(name).alias(name) for name in ("ra", "dec")
    )
    compare("a cluster", cluster.with_columns(place))


def real(folder: Path) -> None:
    def labelled(files: Path) -> pl.DataFrame:
        table = candsift.extract(files)
        data = candsift.attach_labels(table, files / "labels.csv", keep_unlabelled=True)
        return data.table.with_columns(label=pl.Series(["nonpulsar", "pulsar", ""]).gather(data.y))

    compare("real", labelled(outside("real")))
    subprocess.run([sys.executable, outside("ghrss/rebuild.py"), folder], check=True)
    compare("GHRSS", table := labelled(folder))
    injected = candsift.completeness(table.drop("label"))
    print(
        f"GHRSS completeness: {injected.overall()}; {injected.recall_by('snr').row(3, named=True)}"
    )
    nights = table["path"].str.extract(r"([^/]*)/[^/]*$")
    for pair in combinations(nights.unique().sort(), 2):
        is_learnt = nights.is_in(pair)
        compare(f"GHRSS {pair}, on the others", table.filter(is_learnt), table.filter(~is_learnt))


def completeness(folder: Path) -> None:
    """Against the recall on 3,000 of the survey's own pulsars."""
    for seed in range(230, 234):
        survey = draw_survey(np.random.default_rng(seed), ("pfd", "phcx")[seed % 2], held_out=True)
        plan = Plan(seed, 0.01, partial(_always, survey))
        if seed < 232:  # Else a pulsar's RFI grows with its own S/N, as no host's can.
            plan = replace(plan, non_pulsar=interference.noise_peak, case="plain")
        reported = candsift.completeness(written(plan, 1500, folder))
        own = simulate_table(replace(plan, seed=seed + 50, pulsar_share=1.0), 3000, count_workers())
        true = Completeness.of(BUNDLED, own.with_row_index("host"), np.empty(0))
        agrees = np.concatenate([_agreement(reported, true, quantity) for quantity in EDGES])
        mine = reported.overall()
        print(
            f"{survey.format}, {plan.case or 'with RFI'}: {mine['recall']:.3f} "
            f"({mine['low_95']:.3f} to {mine['high_95']:.3f}), "
            f"true {true.overall()['recall']:.3f}; "
            f"{agrees.sum()} of {len(agrees)} bins agree",
            flush=True,
        )


def _agreement(reported: Completeness, true: Completeness, quantity: str) -> np.ndarray:
    """For each bin, whether the two are within their joint 95% errors."""
    both = reported.recall_by(quantity).join(true.recall_by(quantity), "from")
    errors = [(both[f"high_95{side}"] - both[f"low_95{side}"]) / 2 for side in ("", "_right")]
    return (
        (both["recall"] - both["recall_right"]).abs() < (errors[0] ** 2 + errors[1] ** 2).sqrt()
    ).to_numpy()


def written(plan: Plan, count: int, folder: Path, jobs: int | None = None) -> pl.DataFrame:
    """The feature table of a fresh simulation's files, with their true `label`."""
    shutil.rmtree(folder)
    labels = pl.read_csv(write_simulated(plan, count, folder, count_workers(jobs)))
    return candsift.extract(folder).join(labels.select("id", "label"), "id", maintain_order="left")


def is_pulsar(table: pl.DataFrame) -> np.ndarray:
    return (table["label"] == "pulsar").to_numpy()


def counts(model: Model, table: pl.DataFrame) -> str:
    passing = table["label"].filter(model.score(table) >= model.threshold)
    return f"{(passing == 'pulsar').sum()} pulsars + {(passing == 'nonpulsar').sum()} false"


def compare(name: str, learnt: pl.DataFrame, scored: pl.DataFrame | None = None) -> None:
    adapted, scored = candsift.adapt(learnt), learnt if scored is None else scored
    outcome = counts(adapted.model, scored) if adapted.helps else "no help"
    print(f"{name}: {counts(BUNDLED, scored)} became {outcome}", flush=True)


def _always(survey: Survey, random: Generator) -> Survey:
    return survey


if __name__ == "__main__":
    parts: list[Callable[[Path], None]] = [radar, sparing, real, completeness]
    for part in parts:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
