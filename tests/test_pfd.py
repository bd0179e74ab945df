import struct
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import SAMPLES

import candsift
from candsift import UnreadableError
from candsift.readers import pfd_header
from candsift.readers.formats import parse

FOLDS = sorted((SAMPLES / "prepfold").glob("*.pfd"))
TOPO = (SAMPLES / "prepfold/topo.pfd").read_bytes()
HEADER = pfd_header.read_header(TOPO, "<")
VALUES_AT = HEADER.arrays_start - struct.calcsize("<" + pfd_header.VALUES)
CUBE_AT = HEADER.arrays_start + 8 * sum(HEADER.counts[:3])
CUBE_SIZE = 16 * 16 * 64


def with_values(**changes):
    packed = struct.pack("<" + pfd_header.VALUES, *HEADER.values._replace(**changes))
    return TOPO[:VALUES_AT] + packed + TOPO[HEADER.arrays_start :]


def with_cube(change):
    cube = change(np.frombuffer(TOPO, "<f8", CUBE_SIZE, CUBE_AT).copy())
    return TOPO[:CUBE_AT] + cube.tobytes() + TOPO[CUBE_AT + 8 * CUBE_SIZE :]


def assert_equals_bestprof(path):
    candidate = candsift.read(path)
    lines = path.with_name(path.name + ".bestprof").read_text().splitlines()
    printed = [float(line.split()[1]) for line in lines if not line.startswith("#")]
    # prepfold prints seven digits of a float32.
    assert [float(f"{value:.7g}") for value in candidate.profile.astype(np.float32)] == printed
    chi2 = next(float(line.split()[-1]) for line in lines if "chi-sqr" in line)
    assert candidate.reduced_chi2 == pytest.approx(chi2, abs=6e-4)


@pytest.mark.parametrize("path", FOLDS, ids=lambda path: path.stem)
def test_profile_equals_prepfolds(path):
    assert_equals_bestprof(path)


def test_real_profiles_equal_prepfolds(outside_data):
    paths = sorted((outside_data / "real-prepfold").glob("*.pfd"))
    assert len(paths) == 8
    for path in paths:
        assert_equals_bestprof(path)


@pytest.mark.parametrize("curve", sorted(SAMPLES.glob("prepfold/*.dmcurve")), ids=lambda p: p.stem)
def test_dm_curve_equals_prepfolds(curve):
    candidate, expected = candsift.read(curve.with_suffix("")), np.loadtxt(curve)
    np.testing.assert_allclose(candidate.dm_trials, expected[:, 0], rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(candidate.dm_curve, expected[:, 1], rtol=1e-5)


@pytest.mark.parametrize("name", ["binary_unmodelled", "odd", "searchpdd"])
def test_rows_are_aligned_with_the_profile(name):
    candidate = candsift.read(SAMPLES / f"prepfold/{name}.pfd")
    np.testing.assert_allclose(candidate.subints.sum(axis=0), candidate.profile, rtol=1e-12)
    np.testing.assert_allclose(candidate.subbands.sum(axis=0), candidate.profile, rtol=1e-12)


def test_header_gives_what_was_injected():
    candidate = candsift.read(SAMPLES / "prepfold/nosearch.pfd")
    assert candidate.period == pytest.approx(0.1234677, rel=1e-7)
    assert (candidate.dm, candidate.ra, candidate.dec, candidate.mjd) == (60, 270, -10, 60000.5)
    assert (candidate.centre_freq_mhz, candidate.bandwidth_mhz) == (350, 100)


def test_time_series_has_no_bands():
    candidate = candsift.read(SAMPLES / "prepfold/dat_topo.pfd")
    assert len(candidate.subbands) == len(candidate.dm_curve) == 0


def test_big_endian_reads_the_same():
    at, strings = 48, b""
    for _ in range(4):
        (length,) = struct.unpack_from("<i", TOPO, at)
        strings += struct.pack(">i", length) + TOPO[at + 4 : at + 4 + length]
        at += 4 + length
    swapped = (
        struct.pack(">12i", *HEADER.counts)
        + strings
        + TOPO[at:VALUES_AT]
        + struct.pack(">" + pfd_header.VALUES, *HEADER.values)
        + np.frombuffer(TOPO, "<f8", offset=HEADER.arrays_start).astype(">f8").tobytes()
    )
    np.testing.assert_array_equal(parse(swapped).dm_curve, parse(TOPO).dm_curve)


@pytest.mark.parametrize("position", [b"", b"Unknown".ljust(16, b"\0") * 2])
def test_file_without_a_position(position):
    candidate = parse(TOPO[: VALUES_AT - 32] + position + TOPO[VALUES_AT:])
    np.testing.assert_array_equal(candidate.profile, parse(TOPO).profile)
    assert np.isnan([candidate.ra, candidate.dec]).all()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (TOPO[:5000], "cut short"),
        (TOPO[:-32], "cut short"),
        (TOPO + bytes(8), "longer"),
        (TOPO[:12] + struct.pack("<3i", 60_000, 60_000, 60_000) + TOPO[24:], "cut short"),
        (with_values(topo_p=0.0, fold_f=0.0), "period"),
        (with_values(topo_p=np.nan), "period"),
        (with_values(topo_pd=np.inf), "period derivative"),
        (with_values(dm=np.nan), "DM"),
        (with_values(lowest_channel_mhz=-1.0), "frequencies"),
        (with_cube(np.zeros_like), "only zeros"),
        (with_cube(np.ones_like), "flat"),
        (with_cube(lambda cube: np.append(cube[1:], np.nan)), "NaN"),
        (with_cube(lambda cube: np.append(cube[1:], np.inf)), "infinite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_file_is_named_with_its_cause(tmp_path, data, cause):
    (tmp_path / "bad.pfd").write_bytes(data)
    with pytest.raises(UnreadableError, match=rf"bad\.pfd: .*{cause}"):
        candsift.read(tmp_path / "bad.pfd")


def test_a_fold_of_three_bins_is_ranked_last_with_that_reason(samples, tmp_path, candsift_cli):
    few = Path(__file__).parent / "awkward/three_bins.pfd"
    candsift_cli("score", few, samples / "prepfold/noise.pfd", "-o", "ranked.csv")
    last = pl.read_csv(tmp_path / "ranked.csv").row(-1, named=True)
    assert (last["score"], last["reason"]) == (0, "Its 3 phase bins are too few to show a pulse.")
    candsift_cli("plot", few)
    candsift_cli("review", "ranked.csv")
