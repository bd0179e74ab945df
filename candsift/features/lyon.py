"""The features L1 to L8, after Lyon et al. (2016)."""

from typing import NamedTuple

from candsift.compiling import step
from candsift.features.view import View
from candsift.statistics import compute_moments


class Lyon(NamedTuple):
    """The moments of the profile (L1 to L4) and of the DM curve (L5 to L8)."""

    L1: float
    L2: float
    L3: float
    L4: float
    L5: float
    L6: float
    L7: float
    L8: float


@step
def lyon_features(view: View) -> Lyon:
    """Return the moments of the profile, scaled to 0..255, and of the DM curve."""
    profile, curve = compute_moments(view.profile.centred[0]), compute_moments(view.dm_curve)
    return Lyon(
        L1=255 * view.profile.means[0],
        L2=255 * profile.sd,
        L3=profile.kurtosis,
        L4=profile.skewness,
        L5=curve.mean,
        L6=curve.sd,
        L7=curve.kurtosis,
        L8=curve.skewness,
    )
