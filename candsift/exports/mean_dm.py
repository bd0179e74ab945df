"""Average the DMs of independent folds of one pulsar, leaving out those that disagree."""

import math
from typing import NamedTuple

import numpy as np

from candsift import tolerances
from candsift.candidate import Floats

# A DM is left out if it is this many standard errors from the mean of the others.
_OUTLIER_SIGMAS = 4.0
# Scattering raises a DM by more for a wider pulse. So a mean is taken to be no better than one
# fold of this S/N, which was chosen on simulated pulsars.
_MOST_USEFUL_SNR = 50.0


class MeanDm(NamedTuple):
    """A DM with its standard error, and which of the folds it is the mean of."""

    dm: float
    error: float
    is_used: np.ndarray


def average_dms(dms: Floats, errors: Floats, snrs: Floats) -> MeanDm:
    """Return the error-weighted mean of at least one DM. The best fold must come first."""
    # Scattering and the pulse's shape shift every fold's DM alike, so averaging does not lessen it.
    shared_error = math.hypot(
        tolerances.FOLD_DM_FRACTION * np.median(dms),
        tolerances.FOLD_LEAST_DM_SIGMA,
        np.median(errors * snrs) / _MOST_USEFUL_SNR,
    )
    full_errors = np.hypot(errors, shared_error)
    is_used = np.ones(len(dms), bool)
    while is_used.sum() > 2:
        sigmas = _count_sigmas_from_others(dms[is_used], full_errors[is_used])
        if sigmas.max() < _OUTLIER_SIGMAS:
            break
        is_used[np.flatnonzero(is_used)[sigmas.argmax()]] = False

    dms, errors, full_errors = dms[is_used], errors[is_used], full_errors[is_used]
    if len(dms) == 2 and _count_sigmas_from_others(dms, full_errors)[0] >= _OUTLIER_SIGMAS:
        # Either could be the bad one. The better fold is trusted, but the error shows the doubt.
        is_used[np.flatnonzero(is_used)[1]] = False
        return MeanDm(float(dms[0]), math.hypot(full_errors[0], (dms[1] - dms[0]) / 2), is_used)

    weights = errors**-2.0
    mean = np.average(dms, weights=weights)
    reduced_chi2 = np.sum(weights * (dms - mean) ** 2) / max(len(dms) - 1, 1)
    # DMs that scatter by more than their errors make the mean less certain.
    error = math.sqrt(max(reduced_chi2, 1) / weights.sum())
    return MeanDm(float(mean), math.hypot(error, shared_error), is_used)


def _count_sigmas_from_others(dms: Floats, errors: Floats) -> Floats:
    """Return how many standard errors each DM is from the weighted mean of all the others."""
    weights_of_others = errors**-2.0 * (1 - np.eye(len(dms)))
    total_weights = weights_of_others.sum(axis=1)
    means = weights_of_others @ dms / total_weights
    return np.abs(dms - means) / np.sqrt(errors**2 + 1 / total_weights)
