"""The record into which a candidate file of any format is read."""

from dataclasses import dataclass
from math import isnan, nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

LIGHT_M_PER_S = 299_792_458.0
SECONDS_PER_DAY = 86_400


class SpinOffsets(NamedTuple):
    """Offsets from the folded spin, as the coefficients of the phase in `candsift.phase_model`.

    Each is in turns, and must be a float: numba would compile its kernels again for an integer.
    """

    f0_turns: float = 0.0
    """The offset in frequency: about Δf·T, for an observation of T seconds."""
    f1_turns: float = 0.0
    """The offset in the first derivative of the frequency: Δḟ·T²/2, at the middle."""
    f2_turns: float = 0.0
    """The offset in the second derivative: Δf̈·T³/6."""


class Cube(NamedTuple):
    """The fold as it was made, before any search: no sub-band or sub-integration is shifted."""

    cells: Floats
    """[sub-integration, sub-band, bin]. A cell is one sub-integration of one sub-band."""
    folded_dm: float
    """The DM at which the fold was made, or NaN if the file does not tell."""
    stored_spin: SpinOffsets = SpinOffsets()
    """The best spin that the file gives, less the one at which the fold was made."""
    variances: Floats | None = None
    """[sub-integration, sub-band]: the variance of one bin, by the folding program's statistics."""


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    """A fold, aligned at its best period and DM. A number that the file does not give is NaN.

    The arrays are C-contiguous float64. Each sub-integration or sub-band may have any offset, and a
    masked one is flat. A fold of a time series has no sub-bands, sub-band frequencies, trial DMs or
    DM curve: those arrays have length 0.
    """

    format: str
    """The name of its reader, such as pfd."""
    profile: Floats
    """[bin]"""
    subints: Floats
    """[sub-integration, bin], in time order."""
    subbands: Floats
    """[sub-band, bin], in the order of `subband_freqs_mhz`."""
    subband_freqs_mhz: Floats
    dm_trials: Floats
    dm_curve: Floats
    """The folded S/N or the reduced χ², as its reader declares, at each of `dm_trials`."""
    period: float
    """In seconds. It is barycentric if `barycentric` is true, and otherwise topocentric."""
    dm: float
    """In pc/cm³, or NaN if the file gives none. A .pfd of photon events has 0."""
    barycentric: bool = False
    topo_period_s: float = nan
    period_derivative: float = nan
    """In s/s."""
    f2: float = 0.0
    """The second derivative of the frequency, in Hz/s²."""
    ra: float = nan
    """In degrees, J2000, as `dec` is."""
    dec: float = nan
    mjd: float = nan
    """The start of the fold."""
    bary_mjd: float = nan
    """The start of the fold at the barycentre, where the file gives it."""
    duration_s: float = nan
    centre_freq_mhz: float = nan
    bandwidth_mhz: float = nan
    """It is never negative, whichever way the channels are ordered."""
    channel_width_mhz: float = nan
    """The width of a raw channel, not of a sub-band."""
    sample_time_s: float = nan
    reported_snr: float = nan
    """The S/N that the folding program stored."""
    reduced_chi2: float = nan
    rows_rescaled: bool = False
    """Whether each sub-integration and sub-band was stretched to the same range, so that their
    strengths cannot be compared."""
    telescope: str = ""
    source: str = ""
    """The name that the file gives the candidate or the pointing."""
    raw_file: str = ""
    """The data that were folded, where the file names them."""
    raw_span: tuple[float, float] = (0.0, 1.0)
    """Where the fold starts and ends, as fractions of those data."""
    folded_with_ephemeris: bool = False
    """Whether polycos or an orbit changed the period, in a way that the derivatives leave out."""
    id: str = ""
    """A fingerprint of the file's content, whatever its name and however it is packed."""
    cube: Cube | None = None
    """It is None where the file keeps only the sub-integrations and the sub-bands."""
    profile_variance: float = nan
    """The variance of one bin of the profile, by the folding program's own statistics."""

    @property
    def is_radio(self) -> bool:
        """Whether it is a radio fold. A fold of photon events has a DM of 0, and no band."""
        return len(self.subbands) > 0 or self.dm != 0 or not isnan(self.centre_freq_mhz)

    @property
    def aligned_dm(self) -> float:
        """The DM at which the sub-bands are aligned.

        That is the file's DM or, if it gives none, the one that its reader found from the
        sub-bands. It is NaN if there is neither.
        """
        if isnan(self.dm) and self.cube is not None:
            return self.cube.folded_dm
        return self.dm
