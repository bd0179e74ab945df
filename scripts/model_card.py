"""Reproduce the figures and the picture in docs/model.md: python scripts/model_card.py

With --beside-real FILE it draws simulated candidates and features beside the real ones instead.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from outside_data import ROOT, outside
from scipy.stats import ks_2samp

import candsift
from candsift.candidate import LIGHT_M_PER_S
from candsift.cores import count_workers
from candsift.dispersion import DISPERSION_S_MHZ2
from candsift.features.refined_fold import refine
from candsift.plots.panels import compute_panels
from candsift.readers.formats import parse
from candsift.scoring.metrics import compute_metrics
from candsift.scoring.model import Model
from candsift.simulation.candidates import Plan, simulate, simulate_table
from candsift.simulation.survey import draw_survey

_SEED, _PULSARS, _OTHERS = 1000, 16_000, 40_000
_CLEAR_SNR = 10
_STRONG_RFI_CASES = ["under_bursts", "under_gain", "under_hum", "under_periodic"]
# For each panel of the picture: its column, its axis label and the edges of its bins.
_AXES: dict[str, tuple[str, list[float]]] = {
    "true_snr": ("S/N", [5, 7, 8, 9, 10, 12, 15, 20, 50, 300, 1e5]),
    "true_width_turns": ("Duty cycle", [0.004, 0.015, 0.03, 0.06, 0.12, 0.25, 0.51]),
    "period": ("Period (s)", [5e-4, 0.003, 0.01, 0.1, 0.5, 1.5, 4, 100]),
    "true_dm": ("DM (pc/cm³)", [1.5, 5, 10, 20, 50, 150, 400, 2000]),
}


def measure_held_out_surveys(model: Model) -> None:
    """Print the recall on simulated surveys that training never saw, and draw its picture."""
    survey = partial(draw_survey, held_out=True)
    pulsars = simulate_table(Plan(_SEED, 1.0, survey), _PULSARS, count_workers())
    others = simulate_table(Plan(_SEED + 1, 0.0, survey), _OTHERS, count_workers())
    pulsars, others = (table.with_columns(score=model.score(table)) for table in (pulsars, others))
    is_clear, case = pl.col("true_snr") >= _CLEAR_SNR, pl.col("case")
    is_usual = case.is_in(["plain", "mild_rfi"]) & ~pl.col("keeps_only_panels")
    clear, in_cube = is_clear & is_usual, is_clear & pl.col("has_cube")
    sweep_s_per_dm = (
        DISPERSION_S_MHZ2 * 2 * pl.col("bandwidth_mhz") / pl.col("centre_freq_mhz") ** 3
    )
    sweep_widths = (
        pl.col("true_dm") * sweep_s_per_dm / pl.col("period") / pl.col("true_width_turns")
    )
    is_dispersed = (sweep_widths > 1) & sweep_widths.is_not_nan()
    is_tight = (pl.col("period") < 0.05) & (pl.col("true_acceleration").abs() > 200)
    subsets = {
        "S/N ≥ 10": clear,
        "and dispersed by over a pulse width": clear & is_dispersed,
        "time series": clear & pl.col("zero_dm_ratio").is_nan(),
        "S/N ≥ 300": clear & (pl.col("true_snr") >= 300),
        "fast, at over 200 m/s²": clear & is_tight & (pl.col("format") == "pfd"),
        "DM below 3 and S/N ≥ 30": clear
        & pl.col("true_dm").is_between(1, 3)
        & (pl.col("true_snr") >= 30),
        "misfolded, with a cube": in_cube & (case == "misfolded"),
        "misfolded, without": is_clear & ~pl.col("has_cube") & (case == "misfolded"),
        **{f"{name}, with a cube": in_cube & (case == name) for name in _STRONG_RFI_CASES},
        "under stronger RFI, without": is_clear
        & ~pl.col("has_cube")
        & case.is_in(_STRONG_RFI_CASES),
        "a cube simulated_table from two panels": is_clear
        & case.is_in(["plain", "mild_rfi"])
        & ~is_usual,
        "every case together": is_clear,
    }
    _print_error_coverage(pulsars.filter(clear))
    for threshold in (model.threshold, float(np.quantile(others["score"], 0.999))):
        rate = np.mean(others["score"].to_numpy() >= threshold)
        print(f"Threshold {threshold:.3f}: false-positive rate {rate:.4f}")
        for name, subset in subsets.items():
            scores = pulsars.filter(subset)["score"].to_numpy()
            recall, low = np.mean(scores >= threshold), np.sum(scores < 0.5)
            print(f"  {name}: recall {recall:.4f} of {len(scores)}; {low} below 0.5")
    _draw_recall(pulsars.filter(is_usual), model.threshold)


def _draw_recall(pulsars: pl.DataFrame, threshold: float) -> None:
    """Print and draw the recall against each quantity in `_AXES`."""
    figure = Figure(figsize=(11, 2.9), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(_AXES), sharey=True), _AXES, strict=True):
        label, edges = _AXES[name]
        rows = pulsars if name == "true_snr" else pulsars.filter(pl.col("true_snr") >= _CLEAR_SNR)
        n_simulated, _ = np.histogram(rows[name], edges)
        n_found, _ = np.histogram(rows.filter(pl.col("score") >= threshold)[name], edges)
        recalls = n_found / n_simulated
        print(label, edges, recalls.round(3).tolist())
        axes.stairs(recalls, edges, baseline=None, linewidth=2)
        axes.set(xscale="log", xlabel=label, ylim=(0, 1.03))
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("Recall")
    figure.savefig(ROOT / "docs/images/recall.png", dpi=90)


def _print_error_coverage(pulsars: pl.DataFrame) -> None:
    """Print how often the true values lie within one and three errors of the refined ones.

    Ṗ is compared for .pfd files only, because PHCX does not say at what Ṗ it was folded.
    """
    derivative = pl.col("true_acceleration") * pl.col("period") / LIGHT_M_PER_S
    for name, truth in (
        ("period", pl.col("true_period")),
        ("period_derivative", pl.when(format="pfd").then(derivative)),
        ("dm", pl.col("true_dm")),
    ):
        misses = (pl.col(f"refined_{name}") - truth).abs() / pl.col(f"refined_{name}_error")
        errors = pulsars.select(misses).to_series().drop_nulls().drop_nans().to_numpy()
        print(
            f"{name}: {np.mean(errors < 1):.3f} within 1 error, {np.mean(errors < 3):.3f} within 3"
        )


def measure_ghrss(model: Model) -> None:
    """Print the model's metrics on GHRSS, and the four highest scores of its non-pulsars."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, outside("ghrss/rebuild.py"), folder], check=True)
        data = candsift.attach_labels(candsift.extract(folder), Path(folder, "labels.csv"))
    scores = model.score(data.table)
    print("GHRSS", compute_metrics(data.y, scores, model.threshold))
    print("  its best non-pulsars", np.sort(scores[data.y == 0])[::-1][:4].round(3))


def measure_real_surveys(model: Model) -> None:
    """Print the model's metrics on each survey's real candidates, and on all of them."""
    real = _extract_real_candidates()
    real = real.with_columns(
        score=model.score(real), survey=pl.col("path").str.split("/").list.get(-2)
    )
    for (name,), rows in [*real.group_by("survey", maintain_order=True), (("all",), real)]:
        figures = compute_metrics(
            (rows["label"] == "pulsar").to_numpy(), rows["score"].to_numpy(), model.threshold
        )
        print(name, {key: round(value, 4) for key, value in figures.items()})


def draw_beside_real(model: Model, path: Path) -> None:
    """Draw real and simulated folds, and the distributions of their features, into one picture."""
    real, plan = _extract_real_candidates(), Plan(_SEED, 0.3)
    simulated_table = simulate_table(plan, 4000, count_workers())
    figure = Figure(figsize=(18, 16), layout="constrained")
    folds, histograms = figure.subfigures(2, squeeze=False)[:, 0]
    grid = iter(folds.subplots(4, 12))
    for label in ("pulsar", "nonpulsar"):
        seen = map(candsift.read, real.filter(label=label).sample(12, seed=0)["path"])
        simulated = (
            parse(simulate(plan, n).content)
            for n in simulated_table.filter(label=label)["row_id"][:12]
        )
        for origin, candidates in (("real", seen), ("simulated", simulated)):
            for axes, candidate in zip(next(grid), candidates, strict=True):
                shown = compute_panels(refine(candidate), 32, 128)
                axes.imshow(np.vstack([shown.subints, shown.subbands]), "gray_r", aspect="auto")
                axes.set(title=f"{origin}\n{label}", xticks=[], yticks=[])
    for axes, name in zip(histograms.subplots(4, 7).flat, model.features, strict=False):
        distances = []
        for label, colour in (("pulsar", "red"), ("nonpulsar", "grey")):
            pair = [
                table.filter(label=label)[name].drop_nans() for table in (real, simulated_table)
            ]
            distances.append(f"{ks_2samp(*pair).statistic:.2f}")
            for values, style in zip(pair, ("-", ":"), strict=True):
                axes.ecdf(values, color=colour, linestyle=style)
        axes.set_title(f"{name}: KS {', '.join(distances)}")
        print(name, *distances)
    figure.savefig(path, dpi=90)


def _extract_real_candidates() -> pl.DataFrame:
    """Return the feature table of the real candidates, with their `label`."""
    table = candsift.extract(outside("real"))
    data = candsift.attach_labels(table, outside("real/labels.csv"))
    return data.table.with_columns(label=pl.Series(data.classes).gather(data.y))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside-real", type=Path, metavar="FILE")
    picture = parser.parse_args().beside_real
    bundled = candsift.load_model()
    if picture:
        draw_beside_real(bundled, picture)
    else:
        measure_held_out_surveys(bundled)
        measure_real_surveys(bundled)
        measure_ghrss(bundled)
        print("riptide, out of fold", bundled.by_format["riptide"].metrics)
