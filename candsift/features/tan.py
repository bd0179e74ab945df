"""The features T1 to T8, after Tan et al. (2018)."""

from typing import NamedTuple

import numpy as np

from candsift.compiling import step
from candsift.features.rows import UnmaskedRows
from candsift.features.view import View
from candsift.statistics import Moments, compute_moments, dot


class Tan(NamedTuple):
    """How the sub-bands (T1 to T4) and sub-integrations (T5 to T8) resemble the profile."""

    T1: float
    T2: float
    T3: float
    T4: float
    T5: float
    T6: float
    T7: float
    T8: float


@step
def _correlation_moments(profile: UnmaskedRows, rows: UnmaskedRows) -> Moments:
    """Return the moments of each row's Pearson coefficient with the profile."""
    n_rows, n_bins = rows.centred.shape
    coefficients = np.empty(n_rows)
    for row in range(n_rows):
        covariance = dot(rows.centred[row], profile.centred[0]) / n_bins
        coefficients[row] = covariance / (rows.sds[row] * profile.sds[0])
    return compute_moments(coefficients)


@step
def tan_features(view: View) -> Tan:
    """Return the moments of the sub-bands' and sub-integrations' correlations with the profile."""
    in_band = _correlation_moments(view.profile, view.subbands)
    in_time = _correlation_moments(view.profile, view.subints)
    return Tan(
        T1=in_band.mean,
        T2=in_band.sd,
        T3=in_band.kurtosis,
        T4=in_band.skewness,
        T5=in_time.mean,
        T6=in_time.sd,
        T7=in_time.kurtosis,
        T8=in_time.skewness,
    )
