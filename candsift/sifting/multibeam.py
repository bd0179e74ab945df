"""Interference enters every beam alike; a pulsar fades with distance from its own."""

import numpy as np
import polars as pl

from candsift.sifting import tolerances
from candsift.sifting.detections import Detections

_AXES = ("x", "y", "z")


def is_multibeam(found: Detections, seeds: np.ndarray) -> np.ndarray:
    """Whether each candidate's signal is about as strong in the far beams as in its best."""
    is_shared = np.bincount(seeds, minlength=1)[seeds] >= tolerances.MULTIBEAM_BEAMS
    if not is_shared.any():
        return is_shared
    places = pl.DataFrame(found.direction.round(6), _AXES, orient="row").with_columns(
        seed=seeds, observation=found.observation, snr=found.snr, is_pulsar=found.is_pulsar
    )
    places = places.with_columns(pointing_span=_span().over("observation"))
    beams = (
        places.filter(pl.Series(is_shared) & pl.col("x").is_not_nan())
        .group_by("seed", *_AXES)
        .agg(pl.max("snr"), pl.first("pointing_span"), pl.col("is_pulsar").any())
        .sort("snr", *_AXES, descending=True)
    )
    distance = pl.sum_horizontal(
        (pl.col(axis) - pl.first(axis).over("seed")) ** 2 for axis in _AXES
    )
    beams = beams.with_columns(distance=distance)
    far = pl.col("distance").quantile(tolerances.FAR_BEAM_QUANTILE, "higher")
    is_far = pl.col("distance") >= tolerances.RING_SHARE * far
    signals = beams.group_by("seed").agg(
        beams=pl.len(),
        flatness=pl.col("snr").filter(is_far).median() / pl.max("snr"),
        span=_span() / pl.first("pointing_span"),
        is_pulsar=pl.first("is_pulsar"),
    )
    as_pulsar = (
        (pl.col("beams") >= tolerances.MULTIBEAM_PULSAR_BEAMS)
        & (pl.col("flatness") >= tolerances.MULTIBEAM_PULSAR_FLATNESS)
        & (pl.col("span") >= tolerances.MULTIBEAM_PULSAR_SPAN)
    )
    as_other = (pl.col("beams") >= tolerances.MULTIBEAM_BEAMS) & (
        pl.col("flatness") >= tolerances.MULTIBEAM_FLATNESS
    )
    flagged = signals.filter(pl.when("is_pulsar").then(as_pulsar).otherwise(as_other))
    return np.isin(seeds, flagged["seed"].to_numpy())


def _span() -> pl.Expr:
    """The diagonal of the box around the beams."""
    return pl.sum_horizontal((pl.max(axis) - pl.min(axis)) ** 2 for axis in _AXES).sqrt()
