"""List the nearest known pulsars of similar DM, for a person to compare with a candidate."""

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.candidate import Floats
from candsift.catalog.pulsars import Catalog, Pulsars
from candsift.sifting.detections import Detections

# Only this many of the best candidates get a list, since a review page can hold no more.
_MOST_CANDIDATES = 30_000
_MOST_PULSARS_LISTED = 3


def describe_nearby_pulsars(
    detections: Detections, scores: Floats, is_named: np.ndarray, catalog: Catalog | None
) -> pl.Series:
    """Return texts such as "J0835-4510 (0.31°, DM 67.8, P × 1.50003)" for unnamed candidates."""
    texts = pl.repeat("", len(scores), eager=True)
    if catalog is None:
        return texts
    unnamed = np.flatnonzero(~is_named)
    rows = unnamed[np.argsort(-scores[unnamed], kind="stable")][:_MOST_CANDIDATES]
    rows = rows[~np.isnan(detections.direction[rows, 0])]
    if not len(rows):
        return texts

    pulsars = catalog.pulsars
    row, pulsar = _pair_with_pulsars_in_reach(detections, rows, pulsars)
    cosine = (detections.direction[row] * pulsars.direction[pulsar]).sum(axis=1)
    dm, dm_error = pulsars.dm[pulsar], detections.dm_error[row]
    dm_tolerance = tolerances.LIKE_DM_SHARE * dm + dm_error.clip(0, dm)
    has_similar_dm = (np.abs(detections.dm[row] - dm) < dm_tolerance) | np.isinf(dm_error)
    pairs = pl.DataFrame(
        {
            "row": row,
            "name": pl.Series(catalog.names).gather(pulsar),
            "angle_deg": np.degrees(np.arccos(np.minimum(cosine, 1))).round(2),
            "dm": dm.round(1),
            "period_ratio": pulsars.frequency_hz[pulsar] / detections.frequency_hz[row],
        }
    ).filter(has_similar_dm & (cosine > detections.side_lobe_cosine[row]))
    period_ratio = pl.col("period_ratio").round_sig_figs(6)
    words = pl.format("{} ({}°, DM {}, P × {})", "name", "angle_deg", "dm", period_ratio)
    listed = (
        pairs.sort("angle_deg", "name")
        .group_by("row")
        .agg(words=words.head(_MOST_PULSARS_LISTED).str.join("; "))
    )
    return texts.scatter(listed["row"], listed["words"])


def _pair_with_pulsars_in_reach(
    detections: Detections, rows: np.ndarray, pulsars: Pulsars
) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and the pulsar of each pair that the widest of the side lobes could join."""
    # Many candidates have one beam's position, so each beam's pulsars are sought once.
    beams, beam_of_row = np.unique(detections.direction[rows], axis=0, return_inverse=True)
    least_cosine = detections.side_lobe_cosine[rows].min()
    of_beam = [np.flatnonzero(pulsars.direction @ beam > least_cosine) for beam in beams]
    of_row = [of_beam[beam] for beam in beam_of_row]
    return rows.repeat([len(each) for each in of_row]), np.concatenate(of_row)
