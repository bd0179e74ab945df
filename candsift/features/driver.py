"""Compute all of a candidate's numbers, by calling the functions that the registry lists."""

import math

import numpy as np

from candsift.candidate import Candidate, Floats
from candsift.compiling import combine_steps, kernel
from candsift.dispersion import compute_channel_smearing_s, compute_delays_per_dm
from candsift.errors import UnreadableError
from candsift.features.clearest_view import ClearestView, find_clearest_view
from candsift.features.dm_curve import measure_dispersion_from_curve
from candsift.features.pulse import Pulse
from candsift.features.registry import (
    BOTH_FOLDS_FEATURES,
    FEWEST_BINS,
    MEASURED_COLUMNS,
    OF_BOTH_FOLDS,
    OF_THE_SECOND_LOOK,
    OF_THE_STORED_FOLD,
)
from candsift.features.rows import count_rows, select_unmasked_rows
from candsift.features.second_look import (
    MeasuredLook,
    SecondLook,
    choose_better_look,
    compute_refined_values,
    has_lost_the_pulse,
    keep_stored_fold,
)
from candsift.features.view import View
from candsift.features.window import Window, find_best_window
from candsift.refining.cleaning import Cleaning
from candsift.refining.looks import Look, make_looks, make_stored_look

_compute_stored_only_features = combine_steps(OF_THE_STORED_FOLD)
_compute_both_folds_features = combine_steps(OF_BOTH_FOLDS)
_STORED_ONLY_NAMES = [name for family in OF_THE_STORED_FOLD.values() for name in family]
_REFINED_NAMES = {name: f"refined_{name}" for name in BOTH_FOLDS_FEATURES}
_STORED_ONLY_NANS = (math.nan,) * len(_STORED_ONLY_NAMES)
_BOTH_FOLDS_NANS = (math.nan,) * len(BOTH_FOLDS_FEATURES)
# The kernel gives this S/N for a flat profile.
_FLAT_SNR = -math.inf


def measure(candidate: Candidate) -> dict[str, float]:
    """Return a candidate's numbers, under the names in `registry.MEASURED_COLUMNS`."""
    numbers, _ = examine(candidate)
    return numbers


def examine(candidate: Candidate) -> tuple[dict[str, float], Look]:
    """Return a candidate's numbers as `measure` does, and its refined fold too."""
    _check_shapes(candidate)
    stored_look = make_stored_look(candidate)
    if len(candidate.profile) < FEWEST_BINS:
        return _measure_without_features(candidate), stored_look
    stored = _measure_look(candidate, stored_look, is_stored=True)
    if stored.snr == _FLAT_SNR:
        raise UnreadableError("has a flat profile")
    second = _take_second_look(candidate, stored)

    numbers = _collect_header_numbers(candidate, stored.snr)
    numbers.update(second.values)
    numbers.update(stored.features)
    for name, refined_name in _REFINED_NAMES.items():
        numbers[refined_name] = second.refined.features[name]
    for function in OF_THE_SECOND_LOOK:
        result = function(second)
        if isinstance(result, float):
            numbers[function.__name__] = result
        else:
            numbers.update(result._asdict())
    numbers["width_turns"] = numbers["duty_cycle"]
    return numbers, second.refined.look


def load_kernel(example: Candidate) -> None:
    """Compile the kernel of the features, or load it from the cache, by calling it once."""
    _measure_look(example, make_stored_look(example))


def _take_second_look(candidate: Candidate, stored: MeasuredLook) -> SecondLook:
    """Make and measure the candidate's looks, and choose the refined fold among them."""

    def measure_if_changed(look: Look) -> MeasuredLook:
        return stored._replace(look=look) if look.is_as_stored else _measure_look(candidate, look)

    uncleaned_look, *cleaned_looks = make_looks(candidate)
    uncleaned = measure_if_changed(uncleaned_look)
    if uncleaned.snr == _FLAT_SNR or has_lost_the_pulse(uncleaned, stored):
        uncleaned = keep_stored_fold(stored, uncleaned.look.sweep_turns)

    refined = cleanest = uncleaned
    if cleaned_looks:
        cleaned = measure_if_changed(cleaned_looks[0])
        if cleaned.snr > _FLAT_SNR:  # Cleaning can leave nothing at all.
            cleanest = cleaned
            refined = choose_better_look(uncleaned, cleaned)
    values = compute_refined_values(candidate, refined)
    return SecondLook(candidate, stored.snr, refined, cleanest, values)


def _measure_without_features(candidate: Candidate) -> dict[str, float]:
    """Return the numbers of a fold with too few bins to have features. Those are all NaN.

    There are such folds because prepfold gives no more bins than the period has samples.
    """
    n_bins = len(candidate.profile)
    height = candidate.profile.max() - candidate.profile.mean()
    variance = candidate.profile_variance * (1 - 1 / n_bins)
    snr = float(height / math.sqrt(variance)) if variance > 0 else math.nan
    numbers = dict.fromkeys(MEASURED_COLUMNS, math.nan) | _collect_header_numbers(candidate, snr)
    for name in ("period", "period_derivative", "dm", "snr"):
        numbers[f"refined_{name}"] = numbers[name]
    for name in Cleaning._fields:
        numbers[name] = 0.0
    numbers["width_turns"] = 1 / n_bins
    return numbers


def _check_shapes(candidate: Candidate) -> None:
    """Refuse arrays whose shapes disagree, because the kernels check no bounds."""
    n_subints, n_subbands = len(candidate.subints), len(candidate.subbands)
    n_bins = len(candidate.profile)
    cube_shape = (n_subints, max(n_subbands, 1), n_bins)
    do_shapes_agree = (
        n_bins > 1
        and n_subints > 0
        and candidate.subints.shape[1] == n_bins
        and candidate.subbands.shape[1] == n_bins
        and len(candidate.subband_freqs_mhz) == n_subbands
        and (candidate.cube is None or candidate.cube.cells.shape == cube_shape)
    )
    if not do_shapes_agree:
        raise UnreadableError(
            "has sub-integrations or sub-bands that do not fit its profile or its frequencies"
        )


def _collect_header_numbers(candidate: Candidate, measured_snr: float) -> dict[str, float]:
    """Return the columns that come from the file's header. Its own S/N is used if it has one."""
    return {
        "period": candidate.period,
        "dm": candidate.dm,
        "snr": measured_snr if math.isnan(candidate.reported_snr) else candidate.reported_snr,
        "ra": candidate.ra,
        "dec": candidate.dec,
        "mjd": candidate.mjd,
        "barycentric": float(candidate.barycentric),
        "topo_period_s": candidate.topo_period_s,
        "period_derivative": candidate.period_derivative,
        "duration_s": candidate.duration_s,
        "centre_freq_mhz": candidate.centre_freq_mhz,
        "bandwidth_mhz": candidate.bandwidth_mhz,
        "n_bins": float(len(candidate.profile)),
    }


def _measure_look(candidate: Candidate, look: Look, *, is_stored: bool = False) -> MeasuredLook:
    """Measure the features `OF_BOTH_FOLDS` and, if `is_stored`, those `OF_THE_STORED_FOLD` too."""
    snr, stored_only_values, both_folds_values = _compute_features(
        raw_profile=look.profile,
        raw_subints=look.subints,
        raw_subbands=look.subbands,
        freqs_mhz=candidate.subband_freqs_mhz,
        dm_curve=candidate.dm_curve,
        period_s=candidate.period,
        dm=candidate.aligned_dm + look.offsets.dm,
        is_radio=candidate.is_radio,
        channel_width_mhz=candidate.channel_width_mhz,
        centre_mhz=candidate.centre_freq_mhz,
        sample_time_s=candidate.sample_time_s,
        profile_variance=look.profile_variance,
        prefer_bands=look.is_sharpest_in_band,
        is_stored=is_stored,
    )
    features = dict(zip(BOTH_FOLDS_FEATURES, both_folds_values, strict=True))
    if is_stored:
        features.update(zip(_STORED_ONLY_NAMES, stored_only_values, strict=True))
    if len(candidate.dm_curve) and not len(candidate.subbands) and snr > _FLAT_SNR:
        features |= measure_dispersion_from_curve(candidate, snr, features["duty_cycle"])._asdict()
    return MeasuredLook(look, snr, features)


@kernel
def _compute_features(
    raw_profile: Floats,
    raw_subints: Floats,
    raw_subbands: Floats,
    freqs_mhz: Floats,
    dm_curve: Floats,
    period_s: float,
    dm: float,
    is_radio: bool,
    channel_width_mhz: float,
    centre_mhz: float,
    sample_time_s: float,
    profile_variance: float,
    prefer_bands: bool,
    is_stored: bool,
) -> tuple[float, tuple[float, ...], tuple[float, ...]]:
    """Return one fold's S/N, its values `OF_THE_STORED_FOLD`, and its values `OF_BOTH_FOLDS`."""
    n_bins = len(raw_profile)
    profile = select_unmasked_rows(raw_profile.reshape(1, n_bins))
    subints, subbands = select_unmasked_rows(raw_subints), select_unmasked_rows(raw_subbands)
    if count_rows(profile) == 0:
        return _FLAT_SNR, _STORED_ONLY_NANS, _BOTH_FOLDS_NANS

    # With a single row there is no scatter between rows, so the window has to serve as the pulse.
    has_several_rows = max(count_rows(subints), count_rows(subbands)) > 1
    if is_stored or not has_several_rows:
        window = find_best_window(profile.centred[0])
    else:  # No feature of a refined fold reads the window, and finding it is slow.
        window = Window(marks=raw_profile, width=0, snr=0.0, excess=0.0)
    if has_several_rows:
        clearest = find_clearest_view(subints, subbands, prefer_bands)
    else:
        pulse = Pulse(
            template=window.marks,
            start=0,
            width=window.width,
            n_peaks=1,
            snr=window.snr,
            steady_snr=window.snr,
            correlation=1.0,
            redness=1.0,
        )
        clearest = ClearestView(pulse, subints, subbands)

    top_mhz = max(freqs_mhz[0], freqs_mhz[-1]) if len(freqs_mhz) else np.nan
    view = View(
        profile=profile,
        subints=subints,
        subbands=subbands,
        dm_curve=dm_curve,
        window=window,
        pulse=clearest.pulse,
        clear_subints=clearest.subints,
        clear_subbands=clearest.subbands,
        delays_bins=compute_delays_per_dm(freqs_mhz, top_mhz, n_bins / period_s),
        period_s=period_s,
        dm=dm,
        is_radio=is_radio,
        smearing_s=compute_channel_smearing_s(dm, channel_width_mhz, centre_mhz),
        sample_time_s=sample_time_s,
        profile_variance=profile_variance,
    )
    stored_only_values = _compute_stored_only_features(view) if is_stored else _STORED_ONLY_NANS
    return view.pulse.snr, stored_only_values, _compute_both_folds_features(view)
