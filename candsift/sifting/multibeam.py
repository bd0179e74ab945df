"""Find RFI by its strength in many beams: RFI enters all alike, but a pulsar fades with angle."""

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.sifting.detections import Detections, Suspicion

_AXES = ("x", "y", "z")
# Unit vectors that agree to this many decimals, or 0.02 arcseconds, are one beam.
_BEAM_DECIMALS = 7


def find_multibeam_rfi(detections: Detections, seeds: np.ndarray) -> Suspicion:
    """Return which candidates' signals are about as strong in the far beams as in their best.

    `seeds` gives each candidate's group within its observation.
    """
    is_in_large_group = np.bincount(seeds, minlength=1)[seeds] >= tolerances.MULTIBEAM_BEAMS
    if not is_in_large_group.any():
        nothing = np.zeros(len(seeds), bool)
        return Suspicion(is_firm=nothing, is_possible=nothing)
    signals = _measure_signals(_list_beams(detections, seeds, is_in_large_group))

    def find_members(*conditions: pl.Expr) -> np.ndarray:
        return np.isin(seeds, signals.filter(conditions)["seed"].to_numpy())

    n_beams, flatness = pl.col("n_beams"), pl.col("flatness")
    is_flat = find_members(
        n_beams >= tolerances.MULTIBEAM_BEAMS, flatness >= tolerances.MULTIBEAM_FLATNESS
    )
    is_very_flat = find_members(
        n_beams >= tolerances.MULTIBEAM_PULSAR_BEAMS,
        flatness >= tolerances.MULTIBEAM_PULSAR_FLATNESS,
        pl.col("fraction_of_pointing") >= tolerances.MULTIBEAM_PULSAR_SPAN,
    )
    is_flatter_than_any_beam = find_members(
        flatness > pl.col("flatness_by_overlap") + tolerances.MULTIBEAM_PULSAR_MARGIN
    )

    # It takes more evidence to flag a signal that is like a pulsar.
    has_pulsar_like_seed = detections.is_pulsar_like[seeds]
    is_suspect = np.where(has_pulsar_like_seed, is_very_flat, is_flat)
    is_proven = np.where(has_pulsar_like_seed, is_flatter_than_any_beam, ~detections.is_pulsar_like)
    return Suspicion(is_firm=is_suspect & is_proven, is_possible=is_suspect & ~is_proven)


def _list_beams(detections: Detections, seeds: np.ndarray, is_wanted: np.ndarray) -> pl.DataFrame:
    """Return a row for each beam of each wanted group, with its best S/N, strongest first."""
    positions = pl.DataFrame(detections.direction.round(_BEAM_DECIMALS), _AXES, orient="row")
    return (
        positions.with_columns(seed=seeds, observation=detections.observation, snr=detections.snr)
        .with_columns(pointing_span=_measure_span().over("observation"))
        .filter(pl.Series(is_wanted) & pl.col("x").is_not_nan())
        .group_by("seed", *_AXES)
        .agg(pl.max("snr"), pl.first("pointing_span"))
        .sort("snr", *_AXES, descending=True)
    )


def _measure_signals(beams: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each group. Its `flatness` is its S/N in the far beams over its best."""
    from_best_beam = [pl.col(axis) - pl.first(axis).over("seed") for axis in _AXES]
    beams = beams.with_columns(distance2=pl.sum_horizontal(each**2 for each in from_best_beam))
    distance2 = pl.col("distance2")
    far_distance2 = distance2.quantile(tolerances.FAR_BEAM_QUANTILE, "higher")
    neighbour_distance2 = distance2.filter(distance2 > 0).min()
    far_snr = pl.col("snr").filter(distance2 >= tolerances.RING_SHARE * far_distance2).median()
    return beams.group_by("seed").agg(
        n_beams=pl.len(),
        flatness=far_snr / pl.max("snr"),
        fraction_of_pointing=_measure_span() / pl.first("pointing_span"),
        # A Gaussian beam keeps this much out there, if it overlaps its neighbour as much as any.
        flatness_by_overlap=tolerances.MOST_BEAM_OVERLAP ** (far_distance2 / neighbour_distance2),
    )


def _measure_span() -> pl.Expr:
    """Return the diagonal of the box around the beams, in radians."""
    return pl.sum_horizontal((pl.max(axis) - pl.min(axis)) ** 2 for axis in _AXES).sqrt()
