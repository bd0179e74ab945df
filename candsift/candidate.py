"""The one record that every file format becomes."""

from dataclasses import dataclass
from math import isnan, nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

LIGHT_M_PER_S = 299_792_458.0


class Cube(NamedTuple):
    """The fold as it was made, before any search: no sub-band or sub-integration is shifted."""

    cells: Floats
    """[sub-integration, sub-band, bin]"""
    folded_dm: float
    """NaN if the file does not tell."""
    stored_spin: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The best spin less the folded one, as the drift, curve and jerk of `refining.folding`."""
    variances: Floats | None = None
    """[sub-integration, sub-band]: of a bin, by the folding program's own statistics."""


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    """A fold, aligned at its best period and DM. A number that the file does not give is NaN.

    The arrays are C-contiguous float64. Rows may have any offset, and a masked row is flat.
    A fold of a time series has no sub-bands, sub-band frequencies, trial DMs or DM curve:
    those arrays have length 0.
    """

    format: str
    """Its reader's name, such as pfd."""
    profile: Floats
    """[bin]"""
    subints: Floats
    """[sub-integration, bin], in time order."""
    subbands: Floats
    """[sub-band, bin], in the order of `subband_freqs_mhz`."""
    subband_freqs_mhz: Floats
    dm_trials: Floats
    dm_curve: Floats
    """At each of `dm_trials`: folded S/N or reduced χ², as its reader declares."""
    period: float
    """Seconds; barycentric if `barycentric`, else topocentric."""
    dm: float
    """pc/cm³; NaN if the file gives none. A .pfd of photon events has 0."""
    barycentric: bool = False
    topo_period_s: float = nan
    period_derivative: float = nan
    """s/s"""
    f2: float = 0.0
    """The second derivative of the frequency, in Hz/s²."""
    ra: float = nan
    """Degrees, J2000."""
    dec: float = nan
    mjd: float = nan
    """The start of the fold."""
    bary_mjd: float = nan
    """The same at the barycentre, where the file gives it."""
    duration_s: float = nan
    centre_freq_mhz: float = nan
    bandwidth_mhz: float = nan
    """Never negative."""
    channel_width_mhz: float = nan
    """Of a raw channel, not of a sub-band."""
    sample_time_s: float = nan
    reported_snr: float = nan
    """The S/N that the folding program stored."""
    reduced_chi2: float = nan
    rows_rescaled: bool = False
    """Each row was stretched to the same range, so rows' strengths cannot be compared."""
    telescope: str = ""
    source: str = ""
    """The name that the file gives the candidate or the pointing."""
    raw_file: str = ""
    """The data that were folded, where the file names them."""
    raw_span: tuple[float, float] = (0.0, 1.0)
    """Where the fold starts and ends, as fractions of those data."""
    folded_with_ephemeris: bool = False
    """Polycos or an orbit changed its period, in a way that the derivatives here leave out."""
    id: str = ""
    """A fingerprint of the file's content, whatever its name and however it is packed."""
    cube: Cube | None = None
    """None where the file keeps only the sub-integrations and the sub-bands."""
    profile_variance: float = nan
    """Of a bin, by the folding program's own statistics."""

    @property
    def is_radio(self) -> bool:
        """False for a fold of photon events, which has a DM of 0 in its file but no band."""
        return len(self.subbands) > 0 or self.dm != 0 or not isnan(self.centre_freq_mhz)

    @property
    def aligned_dm(self) -> float:
        """The DM at which the rows are aligned: the file's or, where it gives none, the one that
        its reader found from the sub-bands. NaN if there is neither."""
        return self.cube.folded_dm if isnan(self.dm) and self.cube else self.dm
