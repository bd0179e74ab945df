"""Find a signal's S/N in each beam of its pointing, from a ranked list."""

from typing import NamedTuple

import numpy as np
import polars as pl

from candsift.candidate import Floats
from candsift.lists.joining import IS_POINTING_SPLIT
from candsift.sifting.detections import number_observations
from candsift.tables.values import get_numbers, get_refined_numbers, get_texts

_ARCMIN_PER_DEG = 60


class Beams(NamedTuple):
    """Each beam's offset from the candidate's own beam, and the signal's S/N there."""

    east_arcmin: Floats
    north_arcmin: Floats
    snr: Floats
    """NaN where the signal was not found."""


class BeamMaps:
    """The columns of a ranked list from which any row's beam map can be made."""

    def __init__(self, ranked: pl.DataFrame) -> None:
        names = ("ra", "dec", "mjd", "group", IS_POINTING_SPLIT)
        rows = pl.DataFrame({name: get_numbers(ranked, name) for name in names})
        self._rows = rows.with_columns(
            snr=get_refined_numbers(ranked, "snr"),
            harmonic=get_texts(ranked, "group_harmonic"),
            observation=number_observations(get_numbers(ranked, "mjd")),
        )

    def of(self, row: int) -> Beams | None:
        """Return the beams of the pointing of the row with this index.

        Return None if the list has only one beam of it, or cannot tell which beams have the
        signal. A list of sources cannot, nor can joined lists that each held part of the pointing.
        """
        own = self._rows.row(row, named=True)
        if np.isnan([own["ra"], own["mjd"], own["group"]]).any() or own[IS_POINTING_SPLIT] == 1:
            return None
        is_same_signal = (pl.col("group") == own["group"]) & (pl.col("harmonic") == own["harmonic"])
        pointing = self._rows.filter(pl.col("ra").is_not_nan(), observation=own["observation"])
        beams = pointing.group_by("ra", "dec").agg(pl.col("snr").filter(is_same_signal).max())
        if len(beams) < 2:
            return None
        east, north = compute_offsets_arcmin(
            beams["ra"].to_numpy(), beams["dec"].to_numpy(), own["ra"], own["dec"]
        )
        return Beams(east_arcmin=east, north_arcmin=north, snr=beams["snr"].to_numpy())


def compute_offsets_arcmin(
    ra_deg: Floats, dec_deg: Floats, centre_ra_deg: float, centre_dec_deg: float
) -> tuple[Floats, Floats]:
    """Return how far east and north of a centre these nearby positions are."""
    ra_offset_deg = (ra_deg - centre_ra_deg + 180) % 360 - 180
    east_deg = ra_offset_deg * np.cos(np.radians(centre_dec_deg))
    return _ARCMIN_PER_DEG * east_deg, _ARCMIN_PER_DEG * (dec_deg - centre_dec_deg)
