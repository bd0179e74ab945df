import struct

import numpy as np
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st

import candsift
from candsift import UnreadableError
from candsift.features.driver import measure
from candsift.readers.formats import parse

VARIANTS = ROOT / "tests/psrchive"
ZAPPED = (VARIANTS / "zapped.timer").read_bytes()


def with_integer(data, offset, value):
    return data[:offset] + struct.pack(">i", value) + data[offset + 4 :]


def test_real_archives_equal_psrchives_reading(outside_data):
    readings = sorted((outside_data / "real-timer/expected").iterdir())
    assert len(readings) == 6
    converted = outside_data / "real-timer/converted_by_pam.fits"
    for path, reading in [
        *((p.parent.parent / p.stem, p) for p in readings),
        (converted, readings[0]),
    ]:
        candidate, words = candsift.read(path), reading.read_text().split()
        # The converted file keeps only the period at the start of an accelerated fold.
        assert candidate.period == pytest.approx(
            float(words[2]), rel=1e-5 if path == converted else 1e-10
        )
        assert candidate.dm == pytest.approx(float(words[4]))
        assert np.corrcoef(candidate.profile, np.loadtxt(reading))[0, 1] > 0.999
        # 18:38:22.56 −03:34:32.1, at 03:33:05 on 1 January 2011.
        assert (candidate.ra, candidate.dec) == pytest.approx((279.594, -3.57559), abs=1e-4)
        assert (candidate.mjd - 55562) * 86400 == pytest.approx(12785, abs=1.2)


def test_four_polarisations_give_what_the_psrfits_file_does():
    timer, fits = (candsift.read(VARIANTS / f"coherence.{ending}") for ending in ("timer", "ar"))
    assert np.corrcoef(timer.profile, np.loadtxt(VARIANTS / "coherence.ar.profile"))[0, 1] > 0.99999
    for name in ("dm", "ra", "dec", "mjd", "duration_s", "centre_freq_mhz"):
        assert getattr(timer, name) == pytest.approx(getattr(fits, name))


def test_cells_that_each_have_their_own_frequency():
    candidate = parse(ZAPPED)
    assert (
        np.corrcoef(candidate.profile, np.loadtxt(VARIANTS / "zapped.timer.profile"))[0, 1]
        > 0.99999
    )
    numbers = measure(candidate)
    assert numbers["refined_snr"] > 0.9 * numbers["snr"]


@given(st.integers(1, 5), st.integers(1, 5), st.sampled_from([4, 7, 32]), st.integers(0, 99))
def test_the_layout_with_no_weights(rows, channels, bins, seed):
    levels = np.random.default_rng(seed).integers(0, 65535, (rows, channels, bins))
    header = ZAPPED[:1024]
    for offset, value in ((232, rows), (248, channels), (208, bins), (684, 0), (192, 0)):
        header = with_integer(header, offset, value)
    scaling = struct.pack(">2f", 0.5, 9)
    body = (ZAPPED[1024:1152] + scaling + row.astype(">u2").tobytes() for row in levels)
    expected = 0.5 * levels.sum(axis=(0, 1))
    assert parse(header + b"".join(body)).profile == pytest.approx(
        expected - expected.mean(), abs=1e-6
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (ZAPPED[:-1], "cut short"),
        (with_integer(ZAPPED, 248, 10**9), "limits"),
        (with_integer(ZAPPED, 208, 16), "do not lie where its header says"),
        (with_integer(ZAPPED, 364, 9), "polarisations"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_file_has_a_cause(data, cause):
    with pytest.raises(UnreadableError, match=cause):
        parse(data)
