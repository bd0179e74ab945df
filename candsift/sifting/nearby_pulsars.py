"""The catalogue's nearest pulsars of like DM, for a person to weigh against a candidate."""

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.catalog.pulsars import Catalog
from candsift.sifting.detections import Detections

# As many as a review page can hold.
MOST_ROWS = 30_000
_MOST_LISTED = 3


def describe_nearby_pulsars(
    detections: Detections, rows: np.ndarray, catalog: Catalog
) -> pl.Series:
    """For these rows, such as "J0835-4510 (0.31°, DM 67.8, P × 1.50003)"."""
    pulsars, texts = catalog.pulsars, pl.repeat("", len(detections.dm), eager=True)
    rows = rows[~np.isnan(detections.direction[rows, 0])]
    if not len(rows):
        return texts
    # Candidates share their beams' positions, so each beam's pulsars are sought once.
    beams, beam_of = np.unique(detections.direction[rows], axis=0, return_inverse=True)
    least_cosine = detections.reach_cosine[rows].min()
    near = [np.flatnonzero(pulsars.direction @ beam > least_cosine) for beam in beams]
    row = rows.repeat([len(near[beam]) for beam in beam_of])
    pulsar = np.concatenate([near[beam] for beam in beam_of])
    cosine = (detections.direction[row] * pulsars.direction[pulsar]).sum(axis=1)
    dm = pulsars.dm[pulsar]
    is_like = np.abs(detections.dm[row] - dm) < tolerances.LIKE_DM_SHARE * dm + detections.dm_error[
        row
    ].clip(0, dm)
    is_like |= np.isinf(detections.dm_error[row])
    pairs = pl.DataFrame(
        {
            "row": row,
            "name": pl.Series(catalog.names).gather(pulsar),
            "angle": np.degrees(np.arccos(np.minimum(cosine, 1))).round(2),
            "dm": dm.round(1),
            "ratio": pulsars.frequency_hz[pulsar] / detections.frequency_hz[row],
        }
    ).filter(is_like & (cosine > detections.reach_cosine[row]))
    words = pl.format(
        "{} ({}°, DM {}, P × {})", "name", "angle", "dm", pl.col("ratio").round_sig_figs(6)
    )
    listed = (
        pairs.sort("angle", "name")
        .group_by("row")
        .agg(words=words.head(_MOST_LISTED).str.join("; "))
    )
    return texts.scatter(listed["row"], listed["words"])
