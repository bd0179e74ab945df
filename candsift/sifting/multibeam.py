"""Interference enters every beam alike; a pulsar fades with distance from its own."""

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.sifting.detections import Detections, Suspicion

_AXES = ("x", "y", "z")


def is_multibeam(detections: Detections, seeds: np.ndarray) -> Suspicion:
    """Whether each candidate's signal is about as strong in the far beams as in its best."""
    is_shared = np.bincount(seeds, minlength=1)[seeds] >= tolerances.MULTIBEAM_BEAMS
    if not is_shared.any():
        return Suspicion(is_shared, is_shared)
    places = pl.DataFrame(detections.direction.round(7), _AXES, orient="row").with_columns(
        seed=seeds, observation=detections.observation, snr=detections.snr
    )
    places = places.with_columns(pointing_span=_span().over("observation"))
    beams = (
        places.filter(pl.Series(is_shared) & pl.col("x").is_not_nan())
        .group_by("seed", *_AXES)
        .agg(pl.max("snr"), pl.first("pointing_span"))
        .sort("snr", *_AXES, descending=True)
    )
    squared = pl.sum_horizontal((pl.col(axis) - pl.first(axis).over("seed")) ** 2 for axis in _AXES)
    beams, distance = beams.with_columns(squared_distance=squared), pl.col("squared_distance")
    far = distance.quantile(tolerances.FAR_BEAM_QUANTILE, "higher")
    signals = beams.group_by("seed").agg(
        beams=pl.len(),
        flatness=pl.col("snr").filter(distance >= tolerances.RING_SHARE * far).median()
        / pl.max("snr"),
        span=_span() / pl.first("pointing_span"),
        # What a Gaussian beam keeps out there, if it overlaps its neighbour as much as any does.
        by_overlap=tolerances.MOST_BEAM_OVERLAP ** (far / distance.filter(distance > 0).min()),
    )
    count, flatness = pl.col("beams"), pl.col("flatness")
    is_flat = (count >= tolerances.MULTIBEAM_BEAMS) & (flatness >= tolerances.MULTIBEAM_FLATNESS)
    is_very_flat = (
        (count >= tolerances.MULTIBEAM_PULSAR_BEAMS)
        & (flatness >= tolerances.MULTIBEAM_PULSAR_FLATNESS)
        & (pl.col("span") >= tolerances.MULTIBEAM_PULSAR_SPAN)
    )
    is_too_flat = is_very_flat & (
        flatness > pl.col("by_overlap") + tolerances.MULTIBEAM_PULSAR_MARGIN
    )
    flat, very_flat, too_flat = (
        np.isin(seeds, signals.filter(test)["seed"].to_numpy())
        for test in (is_flat, is_very_flat, is_too_flat)
    )
    seed_is_like, is_like = detections.is_pulsar_like[seeds], detections.is_pulsar_like
    is_firm = np.where(seed_is_like, too_flat, flat & ~is_like)
    return Suspicion(is_firm, np.where(seed_is_like, very_flat, flat) & ~is_firm)


def _span() -> pl.Expr:
    """The diagonal of the box around the beams."""
    return pl.sum_horizontal((pl.max(axis) - pl.min(axis)) ** 2 for axis in _AXES).sqrt()
