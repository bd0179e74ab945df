"""Make or check the map of the Galaxy's total DM: python scripts/build_dm_map.py [check]

It runs NE2025 (Ocker & Cordes 2026) through mwprop, which is not a dependency of candsift:
pip install mwprop mpmath. Only the numbers are bundled.
"""

import sys
import warnings

import numpy as np
from mwprop.nemod.dmdsm import dmdsm_d2dm
from mwprop.nemod.NE2025 import ne2025

from candsift.catalog.galaxy import MAP_FILE, look_up_max_dm

LONGITUDES_DEG = range(0, 360, 5)
# The DM changes fastest near the plane, so the latitudes are closest within this angle of it.
DISC_DEG = 2.5
N_LATITUDES = 33
LATITUDES_DEG = (
    np.sinh(np.linspace(-1, 1, N_LATITUDES) * np.arcsinh(90 / DISC_DEG)).round(2) * DISC_DEG
)
# The electrons end at about these distances along the plane and above it.
FURTHEST_KPC, HIGHEST_KPC = 25, 10
# These steps along the line of sight are longer than mwprop's own, which saves time.
COARSE_STEP_KPC, FINE_STEP_KPC, FEWEST_STEPS = 0.35, 0.05, 10
# For the check, mwprop is asked for the DM to a distance far outside the Galaxy.
OUTSIDE_KPC, FROM_DISTANCE_TO_DM = 50, -1


def compute_total_dm(longitude_deg: float, latitude_deg: float) -> float:
    """Return the DM in pc/cm³ out to the edge of the Galaxy."""
    longitude, latitude = np.radians([longitude_deg, latitude_deg])
    distance_kpc = FURTHEST_KPC
    if FURTHEST_KPC * abs(np.sin(latitude)) > HIGHEST_KPC:
        distance_kpc = HIGHEST_KPC / abs(np.sin(latitude))
    steps = COARSE_STEP_KPC, FINE_STEP_KPC, FEWEST_STEPS
    _limit, _distance, dm, *_ = dmdsm_d2dm(
        longitude, latitude, distance_kpc, *steps, d2dm_only=True, do_analysis=False
    )
    return dm


def build() -> None:
    """Write the map that is bundled with candsift."""
    rows = [
        [latitude, *(compute_total_dm(longitude, latitude) for longitude in LONGITUDES_DEG)]
        for latitude in LATITUDES_DEG
    ]
    header = (
        "The DM (pc/cm3) to the Galaxy's edge by NE2025 (Ocker & Cordes 2026), from mwprop.\n"
        "Each row is a latitude, then the DMs at longitudes 0, 5, ... 355."
    )
    np.savetxt(MAP_FILE, rows, fmt="%.4g", delimiter=",", header=header)


def compute_reference_dm(longitude_deg: float, latitude_deg: float) -> float:
    """Return the Galaxy's total DM with mwprop's own settings."""
    _names, values, *_ = ne2025(
        longitude_deg, latitude_deg, OUTSIDE_KPC, FROM_DISTANCE_TO_DM, classic=False, dmd_only=True
    )
    return values["DM"]


def check() -> None:
    """Print how well the map agrees with mwprop, in random directions."""
    random = np.random.default_rng(1)
    for region, most_sine, count in (("whole sky", 1, 100), ("within 5° of the plane", 0.087, 30)):
        latitudes = np.degrees(np.arcsin(random.uniform(-most_sine, most_sine, count)))
        longitudes = np.degrees(random.uniform(0, 2 * np.pi, count))
        true_dms = list(map(compute_reference_dm, longitudes, latitudes))
        errors = np.abs(look_up_max_dm(longitudes, latitudes) / true_dms - 1)
        n_close = np.count_nonzero(errors < 0.1)
        print(f"{region}: {n_close} of {count} within 10%; median {np.median(errors):.1%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if "check" in sys.argv:
        check()
    else:
        build()
