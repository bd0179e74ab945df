"""Make or check the map of the Galaxy's whole DM: python scripts/build_dm_map.py [check]

It runs NE2025 (Ocker & Cordes 2026) through mwprop, which is not a dependency:
pip install mwprop numpy scipy astropy matplotlib mpmath. Only the numbers are bundled.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from mwprop.nemod.dmdsm import dmdsm_d2dm
from mwprop.nemod.NE2025 import ne2025
from scipy.interpolate import RegularGridInterpolator

MAP = Path(__file__).resolve().parents[1] / "candsift/catalog/ne2025_max_dm.csv"
LONGITUDES = np.arange(0, 361, 5)
# The DM changes fastest near the plane.
LATITUDES = np.sinh(np.linspace(-1, 1, 33) * np.arcsinh(90 / 2.5)).round(2) * 2.5


def whole_dm(longitude: float, latitude: float) -> float:
    """With longer steps than mwprop's own, and only as far as there are electrons."""
    reach_kpc = min(25, 10 / max(abs(np.sin(np.radians(latitude))), 1e-3))
    angles = np.radians([longitude, latitude])
    return dmdsm_d2dm(*angles, reach_kpc, 0.35, 0.05, 10, d2dm_only=True, do_analysis=False)[2]


def build() -> None:
    rows = [[b, *(whole_dm(each, b) for each in LONGITUDES[:-1])] for b in LATITUDES]
    header = (
        "The DM (pc/cm3) to the Galaxy's edge by NE2025 (Ocker & Cordes 2026), from mwprop.\n"
        "Each row is a latitude, then the DMs at longitudes 0, 5, ... 355."
    )
    np.savetxt(MAP, rows, "%.4g", ",", header=header)


def check() -> None:
    """Against mwprop's own settings, in fresh directions over the sky and near the plane."""
    table, random = np.loadtxt(MAP, delimiter=","), np.random.default_rng(1)
    values = np.log(np.column_stack([table[:, 1:], table[:, 1]]))
    mapped = RegularGridInterpolator((table[:, 0], LONGITUDES), values)
    for name, reach, count in (("whole sky", 1, 100), ("within 5° of the plane", 0.087, 30)):
        places = np.degrees(
            [np.arcsin(random.uniform(-reach, reach, count)), random.uniform(0, 2 * np.pi, count)]
        ).T
        true = [
            ne2025(each, b, 50, -1, classic=False, dmd_only=True)[1]["DM"] for b, each in places
        ]
        errors = np.abs(np.exp(mapped(places)) / true - 1)
        print(
            f"{name}: {np.sum(errors < 0.1)} of {count} within 10%; median {np.median(errors):.1%}"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    check() if "check" in sys.argv else build()
