"""The one driver that composes every feature's kernel."""

import math

import numpy as np

from candsift.candidate import Candidate, Floats
from candsift.compiling import combine_steps, kernel
from candsift.dispersion import compute_channel_smearing_s, compute_delays_per_dm
from candsift.errors import UnreadableError
from candsift.features.clearest_view import find_clearest_view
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
from candsift.features.rows import select_unmasked_rows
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
from candsift.refining.folding import NOWHERE
from candsift.refining.looks import UNKNOWN, Cleaning, Look, make_looks

_stored_fold_features, _both_folds_features = (
    combine_steps(OF_THE_STORED_FOLD),
    combine_steps(OF_BOTH_FOLDS),
)
_STORED_FOLD_NAMES = [name for family in OF_THE_STORED_FOLD.values() for name in family]
_REFINED_NAMES = [f"refined_{name}" for name in BOTH_FOLDS_FEATURES]
_NOT_MEASURED = (math.nan,) * len(_STORED_FOLD_NAMES)
_FLAT = -math.inf, _NOT_MEASURED, (math.nan,) * len(BOTH_FOLDS_FEATURES)


def measure(candidate: Candidate) -> dict[str, float]:
    """A candidate's numbers, by the names in `registry.MEASURED_COLUMNS`."""
    return examine(candidate)[0]


def examine(candidate: Candidate) -> tuple[dict[str, float], Look]:
    """A candidate's numbers, and its refined fold."""
    _check_shapes(candidate)
    if len(candidate.profile) < FEWEST_BINS:
        return _header_only(candidate), _stored_look(candidate)
    stored, stored_only = _measured(candidate, _stored_look(candidate), is_stored=True)
    if stored.snr == -math.inf:
        raise UnreadableError("has a flat profile")
    plain, *cleaned = (
        stored._replace(look=look) if look.is_as_stored else _measured(candidate, look)[0]
        for look in make_looks(candidate)
    )
    if plain.snr == -math.inf or has_lost_the_pulse(plain, stored):
        plain = keep_stored_fold(stored, plain.look.sweep_turns)
    # Cleaning can leave nothing at all.
    cleanest = cleaned[0] if cleaned and cleaned[0].snr > -math.inf else plain
    refined = plain if cleanest is plain else choose_better_look(plain, cleanest)
    second = SecondLook(
        candidate, stored.snr, refined, cleanest, compute_refined_values(candidate, refined)
    )

    numbers = _header_numbers(candidate, stored.snr) | second.values | stored.features
    numbers.update(zip(_STORED_FOLD_NAMES, stored_only, strict=True))
    numbers.update(zip(_REFINED_NAMES, refined.features.values(), strict=True))
    for function in OF_THE_SECOND_LOOK:
        values = function(second)
        numbers.update(
            {function.__name__: values} if isinstance(values, float) else values._asdict()
        )
    numbers["width_turns"] = numbers["duty_cycle"]
    return numbers, refined.look


def _stored_look(candidate: Candidate) -> Look:
    return Look(
        candidate.profile,
        candidate.subints,
        candidate.subbands,
        NOWHERE,
        UNKNOWN,
        0.0,
        profile_variance=candidate.profile_variance,
    )


def _header_only(candidate: Candidate) -> dict[str, float]:
    """prepfold gives a fold no more bins than the period has samples."""
    height = candidate.profile.max() - candidate.profile.mean()
    variance = candidate.profile_variance * (1 - 1 / len(candidate.profile))
    snr = float(height / math.sqrt(variance)) if variance > 0 else math.nan
    numbers = dict.fromkeys(MEASURED_COLUMNS, math.nan) | _header_numbers(candidate, snr)
    unchanged = {
        f"refined_{name}": numbers[name] for name in ("period", "period_derivative", "dm", "snr")
    }
    counts = dict.fromkeys(Cleaning._fields, 0.0)
    return numbers | unchanged | counts | {"width_turns": 1 / len(candidate.profile)}


def _check_shapes(candidate: Candidate) -> None:
    """The kernels check no bounds."""
    cube_shape = len(candidate.subints), len(candidate.subbands) or 1, len(candidate.profile)
    if not (
        candidate.subints.shape[1] == candidate.subbands.shape[1] == len(candidate.profile) > 1
        and len(candidate.subints) > 0
        and len(candidate.subbands) == len(candidate.subband_freqs_mhz)
        and (candidate.cube is None or candidate.cube.cells.shape == cube_shape)
    ):
        raise UnreadableError("has rows that do not fit its profile or its frequencies")


def _header_numbers(candidate: Candidate, snr: float) -> dict[str, float]:
    return {
        "period": candidate.period,
        "dm": candidate.dm,
        "snr": snr if math.isnan(candidate.reported_snr) else candidate.reported_snr,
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


def load_kernel(example: Candidate) -> None:
    _measured(example, _stored_look(example))


def _measured(
    candidate: Candidate, look: Look, *, is_stored: bool = False
) -> tuple[MeasuredLook, tuple[float, ...]]:
    """The look, whose S/N is −∞ if its profile is flat, and the values `OF_THE_STORED_FOLD`."""
    snr, stored_only, values = _features(
        look.profile,
        look.subints,
        look.subbands,
        candidate.subband_freqs_mhz,
        candidate.dm_curve,
        candidate.period,
        candidate.aligned_dm + look.offsets[3],
        candidate.is_radio,
        candidate.channel_width_mhz,
        candidate.centre_freq_mhz,
        candidate.sample_time_s,
        look.profile_variance,
        look.is_sharpest_in_band,
        is_stored,
    )
    features = dict(zip(BOTH_FOLDS_FEATURES, values, strict=True))
    if len(candidate.dm_curve) and not len(candidate.subbands) and snr > -math.inf:
        features |= measure_dispersion_from_curve(candidate, snr, features["duty_cycle"])._asdict()
    return MeasuredLook(look, snr, features), stored_only


@kernel
def _features(
    profile_bins: Floats,
    subint_rows: Floats,
    subband_rows: Floats,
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
    n_bins = len(profile_bins)
    profile = select_unmasked_rows(profile_bins.reshape(1, n_bins))
    subints, subbands = select_unmasked_rows(subint_rows), select_unmasked_rows(subband_rows)
    if len(profile.sds) == 0:
        return _FLAT
    has_rows = max(len(subints.sds), len(subbands.sds)) > 1
    window = Window(profile_bins, 0, 0.0, 0.0)
    if is_stored or not has_rows:
        window = find_best_window(profile.centred[0])

    if has_rows:
        pulse, clear_subints, clear_subbands = find_clearest_view(subints, subbands, prefer_bands)
    else:
        pulse = Pulse(window.marks, 0, window.width, 1, window.snr, window.snr, 1.0, 1.0)
        clear_subints, clear_subbands = subints, subbands
    top_mhz = max(freqs_mhz[0], freqs_mhz[len(freqs_mhz) - 1]) if len(freqs_mhz) else np.nan
    view = View(
        profile=profile,
        subints=subints,
        subbands=subbands,
        dm_curve=dm_curve,
        window=window,
        pulse=pulse,
        clear_subints=clear_subints,
        clear_subbands=clear_subbands,
        delays_bins=compute_delays_per_dm(freqs_mhz, top_mhz, n_bins / period_s),
        period_s=period_s,
        dm=dm,
        is_radio=is_radio,
        smearing_s=compute_channel_smearing_s(dm, channel_width_mhz, centre_mhz),
        sample_time_s=sample_time_s,
        profile_variance=profile_variance,
    )
    stored_only = _stored_fold_features(view) if is_stored else _NOT_MEASURED
    return pulse.snr, stored_only, _both_folds_features(view)
