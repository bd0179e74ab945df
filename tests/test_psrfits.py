import io
import json
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from conftest import SAMPLES

import candsift
from candsift import UnreadableError
from candsift.features.driver import measure
from candsift.readers.formats import parse

VARIANTS = Path(__file__).parent / "psrchive"
AWKWARD = Path(__file__).parent / "awkward"
ARCHIVE = SAMPLES / "pulsarx/beam_60000.5000000000_cfbf00012_00002.ar"


def assert_equals_psrchives(reading):
    expected = json.loads(reading.read_text())
    candidate = candsift.read(reading.parent.parent / expected["file"])
    assert candidate.period == pytest.approx(expected["period_s"], rel=1e-9)
    assert candidate.dm == pytest.approx(expected["dm"])
    assert candidate.mjd == pytest.approx(
        expected["mjd_psrchive_start"], abs=candidate.period / 86400
    )
    assert candidate.duration_s == pytest.approx(expected["duration_s"])
    assert np.corrcoef(candidate.profile, expected["profile"])[0, 1] > 0.99999


def edited(change):
    with fits.open(ARCHIVE, memmap=False) as units:
        change(units)
        units.writeto(buffer := io.BytesIO(), output_verify="ignore")
    return buffer.getvalue()


def with_period_from(name, *columns):
    def change(units):
        units["SUBINT"].data["PERIOD"] = 0
        if name in units:
            del units[name]
        units.append(fits.BinTableHDU.from_columns(columns, name=name))

    return parse(edited(change))


def lines(*texts):
    return fits.Column("TEXT", "128A", array=texts)


@pytest.mark.parametrize(
    "reading", sorted(SAMPLES.glob("pulsarx/expected/*")), ids=lambda p: p.name
)
def test_pulsarx_archive_equals_psrchives_reading(reading):
    assert_equals_psrchives(reading)


def test_real_archives_equal_psrchives_reading(outside_data):
    readings = list((outside_data / "real-psrfits/expected").iterdir())
    assert len(readings) == 6
    for reading in readings:
        assert_equals_psrchives(reading)


@pytest.mark.parametrize("name", ["dedispersed", "one_row", "one_channel", "coherence", "stokes"])
def test_psrchives_own_files(name):
    expected = np.loadtxt(VARIANTS / f"{name}.ar.profile")
    assert np.corrcoef(candsift.read(VARIANTS / f"{name}.ar").profile, expected)[0, 1] > 0.99999
    assert candsift.rank(candsift.extract(VARIANTS / f"{name}.ar"))["verdict"][0] == "pulsar"


def test_rows_that_each_have_their_own_frequency():
    candidate = candsift.read(AWKWARD / "scrunched.ar")
    expected = np.loadtxt(VARIANTS / "scrunched.ar.profile")
    assert np.corrcoef(candidate.profile, expected)[0, 1] > 0.99999
    assert measure(candidate)["refined_snr"] == pytest.approx(33, abs=1.5)


def test_both_of_pulsarxs_dispersion_constants():
    new, old = (
        measure(candsift.read(AWKWARD / f"pulsarx_{n}_constant.ar")) for n in ("new", "old")
    )
    assert old["snr"] == pytest.approx(new["snr"], rel=0.05)
    assert old["refined_snr"] == pytest.approx(new["refined_snr"], rel=0.05)
    assert (new["dm"], old["dm"]) == pytest.approx((150, 150 * 4148.741601 * 2.41e-4))


def test_a_split_archive_starts_with_its_own_first_row():
    seconds = (candsift.read(VARIANTS / "split.ar").mjd - 60000.5) * 86400
    assert seconds == pytest.approx(60, abs=0.1)


@pytest.mark.parametrize("source", ["HISTORY", "PSRPARAM"])
def test_a_dm_of_0_gives_way(source):
    def change(units):
        units["SUBINT"].header["DM"] = 0.0
        column = fits.Column("DM", "D", array=[1, 60]) if source == "HISTORY" else lines("DM 60 1")
        units[source] = fits.BinTableHDU.from_columns([column], name=source)

    assert parse(edited(change)).dm == 60


@pytest.mark.parametrize(
    ("system", "expected"), [("J2000", (15.0, -20.5)), ("GALACTIC", (np.nan,) * 2)]
)
def test_a_blank_position_gives_way_to_the_start_coordinates(system, expected):
    cards = {
        "RA": "",
        "DEC": "",
        "STT_CRD1": "01:00:00",
        "STT_CRD2": "-20:30:00",
        "COORD_MD": system,
    }
    candidate = parse(edited(lambda units: units[0].header.update(cards)))
    assert (candidate.ra, candidate.dec) == pytest.approx(expected, nan_ok=True)


def test_dm_curve_peaks_at_the_injected_dm():
    candidate = candsift.read(ARCHIVE)
    assert candidate.dm_trials[candidate.dm_curve.argmax()] == pytest.approx(60, abs=0.2)


def test_masked_cells_may_hold_anything():
    def mask(scale):
        def change(units):
            units["SUBINT"].data["DAT_WTS"][:, 3] = 0
            units["SUBINT"].data["DAT_SCL"][:, 3] = scale

        return parse(edited(change))

    np.testing.assert_array_equal(mask(np.nan).profile, mask(1.0).profile)


def test_period_from_an_ephemeris():
    candidate = with_period_from("PSRPARAM", lines("F0 16.0", "F1 -1.0D-9", "PEPOCH 59000.5"))
    assert 1 / candidate.period == pytest.approx(16 - 1e-9 * (86400e3 + 65), rel=1e-10)


def test_period_from_the_nearest_polycos():
    candidate = with_period_from(
        "POLYCO",
        fits.Column("REF_MJD", "D", array=[60001.5, 60000.5]),
        fits.Column("REF_F0", "D", array=[99, 16]),
        fits.Column("NCOEF", "I", array=[2, 2]),
        fits.Column("COEFF", "3D", array=[[0, 0, 0], [0.3, 6, 1e9]]),
    )
    assert 1 / candidate.period == pytest.approx(16.1)


def test_period_from_the_predictor_segment_that_covers_the_fold():
    def segment(start, hertz):
        # Phase = c·x over a day, and tempo2 stores twice the constant term in frequency.
        return [
            "ChebyModel BEGIN",
            f"TIME_RANGE {start} {start + 1}",
            "FREQ_RANGE 300 400",
            "NCOEFF_TIME 2",
            "NCOEFF_FREQ 2",
            "COEFFS 5 7",
            f"COEFFS {hertz * 86400}",
            "0",
            "ChebyModel END",
        ]

    text = lines("ChebyModelSet 2 segments", *segment(60000, 16), *segment(60001, 99))
    assert 1 / with_period_from("T2PREDICT", text).period == pytest.approx(16)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (edited(lambda units: units[0].header.set("OBS_MODE", "SEARCH")), "search-mode.*fold it"),
        (edited(lambda units: units.pop(units.index_of("SUBINT"))), "no SUBINT"),
        (edited(lambda units: units["SUBINT"].header.set("NBIN", 64)), "NPOL × NCHAN × NBIN"),
        (edited(lambda units: units["SUBINT"].header.set("NCHAN", 10**9)), "limits"),
        (edited(lambda units: units["SUBINT"].data["PERIOD"].fill(0)), "no period"),
        (ARCHIVE.read_bytes()[:-5000], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_file_has_a_cause(data, cause):
    with pytest.raises(UnreadableError, match=cause):
        parse(data)


def test_real_broken_files(outside_data):
    errors = candsift.extract(outside_data / "real-broken")["error"]
    assert errors[0] == ""  # A Timer archive.
    assert "cut short" in errors[1]
