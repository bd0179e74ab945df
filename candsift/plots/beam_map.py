"""A signal's S/N in each beam of its pointing, from a ranked list."""

from typing import NamedTuple

import numpy as np
import polars as pl

from candsift.candidate import Floats
from candsift.lists.joining import IS_POINTING_SPLIT
from candsift.sifting.detections import number_observations
from candsift.tables.columns import get_numbers, get_refined_numbers, get_texts


class Beams(NamedTuple):
    east_arcmin: Floats
    """From the candidate's own beam."""
    north_arcmin: Floats
    snr: Floats
    """NaN where the signal was not found."""


class BeamMaps:
    def __init__(self, ranked: pl.DataFrame) -> None:
        names = ("ra", "dec", "mjd", "group", IS_POINTING_SPLIT)
        rows = pl.DataFrame({name: get_numbers(ranked, name) for name in names})
        self._rows = rows.with_columns(
            snr=get_refined_numbers(ranked, "snr"),
            harmonic=get_texts(ranked, "group_harmonic"),
            observation=number_observations(get_numbers(ranked, "mjd")),
        )

    def of(self, row: int) -> Beams | None:
        """None unless the list has several beams of that pointing, and tells which have the signal.

        A list of sources does not, nor do lists that each hold a part of the pointing.
        """
        own = self._rows.row(row, named=True)
        if np.isnan(own["ra"] + own["mjd"] + own["group"]) or own[IS_POINTING_SPLIT] == 1:
            return None
        is_it = (pl.col("group") == own["group"]) & (pl.col("harmonic") == own["harmonic"])
        pointing = self._rows.filter(pl.col("ra").is_not_nan(), observation=own["observation"])
        beams = pointing.group_by("ra", "dec").agg(pl.col("snr").filter(is_it).max())
        if len(beams) < 2:
            return None
        ra, dec, snr = beams.to_numpy().T
        east = ((ra - own["ra"] + 180) % 360 - 180) * np.cos(np.radians(own["dec"]))
        return Beams(60 * east, 60 * (dec - own["dec"]), snr)
