"""What can be said for and against a candidate, each with its numbers and when it is true."""

from typing import NamedTuple

import numpy as np

from candsift import tolerances
from candsift.candidate import Floats
from candsift.sifting.measurements import Measurements

Number = tuple[Floats, int]
"""Each candidate's value, and the decimals to show."""
_STRENGTH = ("log_snr", "steady_snr", "weakest", "cleaned_snr", "M1")
_DISPERSION = ("dm", "dispersed", "sweep", "M3", "M4")


class Statement(NamedTuple):
    words: str
    """With {} for each number."""
    numbers: tuple[Number, ...]
    is_true: np.ndarray
    rests_on: tuple[str, ...] = ()
    """Parts of the names of the features that it sums up."""


def list_evidence_for(measured: Measurements) -> list[Statement]:
    snr, second = np.expm1(measured.log_snr), measured.second
    is_clear = snr >= tolerances.SEEN_SNR
    stored_snr = (1 + snr) / np.exp(second.log_snr_gain) - 1
    sweep_widths = np.exp(measured.log_sweep_widths)
    is_dispersed = is_clear & (measured.zero_dm_ratio < tolerances.DISPERSED_RATIO)
    is_raised = is_clear & (snr > tolerances.CLEAR_GAIN * stored_snr)
    has_error = second.refined_dm_error > 0
    dm = (measured.dm, 1)
    return [
        Statement("S/N {} ({} as stored)", ((snr, 1), (stored_snr, 1)), is_raised, _STRENGTH),
        Statement("S/N {}", ((snr, 1),), is_clear & ~is_raised, _STRENGTH),
        Statement(
            "DM {} ± {} sweeps {} pulse widths",
            ((measured.dm, 2), (np.maximum(second.refined_dm_error, 0.01), 2), (sweep_widths, 1)),
            is_dispersed & has_error,
            _DISPERSION,
        ),
        Statement(
            "DM {} sweeps {} pulse widths",
            (dm, (sweep_widths, 1)),
            is_dispersed & ~has_error,
            _DISPERSION,
        ),
        Statement("strongest at DM {}", (dm,), is_dispersed & np.isnan(sweep_widths), _DISPERSION),
        Statement(
            "in {}% of the band",
            (_percent(measured.band_coverage),),
            is_clear & (measured.band_coverage > tolerances.FULL_COVERAGE),
            ("band",),
        ),
        Statement(
            "on for {}% of the time",
            (_percent(measured.time_coverage),),
            is_clear & (measured.time_coverage > tolerances.FULL_COVERAGE),
            ("time_", "timing", "persistent", "M5"),
        ),
        Statement(
            "duty cycle {}%",
            ((100 * measured.width_turns, 1),),
            is_clear & (measured.width_turns < tolerances.NARROW_DUTY_CYCLE),
            ("duty", "M2", "L1", "L2", "L3", "L4"),
        ),
    ]


def list_evidence_against(measured: Measurements) -> list[Statement]:
    """Plain causes first: many features are low for one cause, such as DM 0 or a weak signal."""
    snr, second = np.expm1(measured.log_snr), measured.second
    is_seen = np.fmax(snr, measured.snr) > tolerances.SEEN_SNR
    is_clear = snr >= tolerances.NOISE_SNR
    # A sharp peak at a low DM is not a peak at 0.
    is_resolved = measured.zero_dm_ratio < tolerances.DISPERSED_RATIO
    is_local = is_seen & (measured.dm < tolerances.LEAST_PULSAR_DM) & ~is_resolved & measured.has_dm
    acceleration, noise = (
        np.expm1(second.log_least_acceleration),
        np.exp(second.refined_log_noise_excess),
    )
    # Weighting by noise takes most of a loud line away, and what is left would pass for noise.
    was_line = ~is_clear & (second.snr >= tolerances.NOISE_SNR)
    was_line &= second.band_coverage < tolerances.NARROW_BAND_COVERAGE
    coverage = np.where(was_line, second.band_coverage, measured.band_coverage)
    has_no_bands = np.isnan(measured.zero_dm_ratio) & measured.has_dm
    return [
        Statement("peaks at DM {}", ((measured.dm, 1),), is_local),
        Statement(
            "in only {}% of the band",
            (_percent(coverage),),
            (is_clear | was_line) & (coverage < tolerances.NARROW_BAND_COVERAGE),
        ),
        Statement(
            "a red or unsteady baseline takes {}% of the S/N",
            (_percent(1 - measured.whiteness),),
            measured.whiteness < tolerances.RED_WHITENESS,
        ),
        Statement(
            "S/N {} is within reach of noise",
            ((np.maximum(snr, 0), 1),),
            (snr < tolerances.NOISE_SNR) & ~was_line,
        ),
        Statement(
            "{}% as strong at DM 0",
            (_percent(measured.zero_dm_ratio),),
            is_clear & ~is_local & (measured.zero_dm_ratio > tolerances.UNDISPERSED_RATIO),
        ),
        Statement(
            "on for only {}% of the time",
            (_percent(measured.time_coverage),),
            is_clear & (measured.time_coverage < tolerances.BURST_COVERAGE),
        ),
        Statement(
            "accelerates at over {} m/s²",
            ((acceleration, 0),),
            is_seen & (acceleration > tolerances.ODD_ACCELERATION),
        ),
        Statement(
            "noise {} times the fold's own figure", ((noise, 1),), noise > tolerances.ODD_NOISE
        ),
        Statement(
            "phase wanders {} times as much as noise explains",
            ((np.expm1(second.log_timing_scatter), 0),),
            is_clear & (second.log_timing_scatter > np.log1p(tolerances.ODD_SCATTER)),
        ),
        Statement(
            "DM 0 is hardly ruled out ({}% as strong)",
            (_percent(measured.zero_dm_ratio),),
            is_clear & ~is_resolved & (measured.zero_dm_ratio <= tolerances.UNDISPERSED_RATIO),
        ),
        Statement(
            "duty cycle {}% is wide",
            (_percent(measured.width_turns),),
            is_clear & (measured.width_turns > tolerances.WIDE_DUTY_CYCLE),
        ),
        Statement(
            "no sub-bands to confirm DM {}",
            ((measured.dm, 1),),
            is_clear & has_no_bands & ~is_local,
        ),
        Statement(
            "seen with {} sub-bands dropped",
            ((second.dropped_subbands, 0),),
            is_clear & (second.dropped_subbands > 1),
        ),
    ]


def _percent(share: Floats) -> Number:
    return 100 * share, 0
