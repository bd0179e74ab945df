import shlex
import shutil

import numpy as np
import pytest
from astropy.coordinates import EarthLocation, SkyCoord
from astropy.time import Time
from astropy.utils import iers
from conftest import SAMPLES

import candsift
from candsift.readers.sky import directions
from candsift.reports.ephemeris import ephemeris_of, refold_commands
from candsift.reports.refined import refine
from candsift.sifting.barycentre import motion, site_of

# The pulsar was injected at these topocentric values, and prepfold gives the Doppler shift.
PERIOD_S, DERIVATIVE = 0.1234567, 2e-7
FOLDS = [
    *(
        f"prepfold/{name}.pfd"
        for name in ("nosearch", "topo", "par", "timing", "dat_bary", "dat_topo", "mask")
    ),
    *(
        f"prepfold/{name}.pfd"
        for name in ("ignorechan", "odd", "searchpdd", "normalize", "startend", "default")
    ),
    *(f"pulsarx/{path.name}" for path in sorted(SAMPLES.glob("pulsarx/[abdnz]*_00001.ar"))),
]


@pytest.mark.parametrize("name", FOLDS)
def test_the_injected_barycentric_period_is_within_three_errors(name):
    candidate = candsift.read(SAMPLES / name)
    ephemeris = ephemeris_of(refine(candidate), "GBT")
    topocentric = PERIOD_S + DERIVATIVE * max(candidate.mjd - 60000.5, 0) * 86400
    assert ephemeris.f0_error < 4e-4
    assert abs(ephemeris.f0 - (1 - 8.92e-5) / topocentric) < 3 * ephemeris.f0_error
    if name in ("prepfold/par.pfd", "prepfold/timing.pfd"):  # Their polycos took the derivative.
        assert "put that one's F1" in ephemeris.par_text()
        assert "F1      0.00000000e+00\n" in ephemeris.par_text()
    else:
        assert abs(ephemeris.f1 + DERIVATIVE / PERIOD_S**2) < 3 * ephemeris.f1_error


def test_the_motion_is_astropys_and_the_epoch_prepfolds():
    place = EarthLocation.from_geodetic(*site_of("Parkes"))
    with iers.conf.set_temp("auto_download", False):
        speed = SkyCoord(100, -20, unit="deg").radial_velocity_correction(
            obstime=Time(58000.3, format="mjd"), location=place
        )
    ours = motion(58000.3, directions(np.array(100), np.array(-20))[0], site_of("pks"))
    # astropy adds the Sun's and the Earth's time dilation, which TDB has taken out.
    assert ours.v_over_c * 299792458 == pytest.approx(speed.to_value("m/s") - 4.65, abs=0.3)
    fold = candsift.read(SAMPLES / "prepfold/default.pfd")
    arrival = motion(fold.mjd, directions(np.array(fold.ra), np.array(fold.dec))[0], site_of("GBT"))
    assert (arrival.bary_mjd - fold.bary_mjd) * 86400 == pytest.approx(0, abs=3)


def test_pint_loads_it_and_the_commands_are_safe(tmp_path, candsift_cli):
    from pint.models import get_model

    shutil.copytree(SAMPLES / "pulsarx", tmp_path / "night")
    (cands,) = tmp_path.glob("night/beam_*.cands")
    cands.write_text(cands.read_text().replace("psr.fil", "-$(reboot); x.fil"))
    name = "it's new.par"
    done = candsift_cli("ephemeris", *tmp_path.glob("night/beam_*1.ar"), "-o", name)
    assert "not known" not in done.stderr
    commands = [shlex.split(line) for line in done.stdout.splitlines()]
    assert [words[0] for words in commands] == ["prepfold", "psrfold_fil", "dspsr"]
    assert all(name in words and words[-1] == "./-$(reboot); x.fil" for words in commands)
    model = get_model(tmp_path / name)
    assert (model.PSR.value, model.RAJ.value, model.DECJ.value) == ("J1800-1000", 18, -10)
    assert abs(model.F0.value - 1 / 0.1234677) < 3 * model.F0.uncertainty_value
    assert candsift.read_catalog(tmp_path / name).names == ["J1800-1000"]


def test_a_file_with_no_position_needs_one(tmp_path, candsift_cli):
    data = (
        (SAMPLES / "prepfold/topo.pfd")
        .read_bytes()
        .replace(b"18:00:00.0000", b"Unknown\0\0\0\0\0\0")
    )
    (tmp_path / "a.pfd").write_bytes(data)
    assert "a.pfd: gives no position" in candsift_cli("ephemeris", "a.pfd", status=1).stderr
    assert (
        "RAJ     18:00:00.000"
        in candsift_cli("ephemeris", "a.pfd", "--position", "270", "-10:00").stdout
    )


def test_a_fold_is_never_given_as_the_raw_data():
    refined = refine(candsift.read(SAMPLES / "prepfold/topo.pfd"))
    assert refold_commands(refined, "a.par", "cand.pfd")["PRESTO"].endswith("RAW_DATA.fil")
    assert refold_commands(refined, "a.par", "beam.fits")["PRESTO"].endswith("beam.fits")
