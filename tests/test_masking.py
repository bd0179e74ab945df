"""Masking with any constant must give the numbers that filling with zeros gives."""

import base64
import io
import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from astropy.io import fits
from conftest import ROOT, SAMPLES

import candsift
from candsift.features.driver import measure
from candsift.features.refined_fold import refine
from candsift.plots.panels import compute_panels
from candsift.readers import timer
from candsift.readers.formats import parse
from candsift.readers.pfd_header import detect_byte_order, read_header

PFD = SAMPLES / "prepfold/default.pfd"
ARCHIVE = SAMPLES / "pulsarx/nbin50_60000.5000000000_ifbf00000_00001.ar"
FILLS = ("one constant", "many constants", "float32 ripple", "sample counts", "drifting padding")


def choose_cells(shape, what, fraction):
    """[sub-integration, sub-band]: which are masked."""
    drawn = {"sub-bands": (1, shape[1]), "sub-integrations": (shape[0], 1), "cells": shape[:2]}[
        what
    ]
    order = np.random.default_rng(1).permutation(np.prod(drawn)).reshape(drawn)
    return np.broadcast_to(order < int(fraction * order.size), shape[:2])


def open_pfd(path):
    """Its bytes, and its cube and its statistics as arrays through which those can be changed."""
    data = bytearray(path.read_bytes())
    header = read_header(bytes(data), detect_byte_order(data))
    counts = header.counts
    doubles = np.frombuffer(data, header.byte_order + "f8", offset=header.arrays_start)
    doubles = doubles[counts.dms + counts.periods + counts.pdots :]
    shape = counts.subints, counts.subbands, -1
    cube, stats = np.split(doubles, [counts.subints * counts.subbands * counts.bins])
    return data, cube.reshape(shape), stats.reshape(shape)


def mask_pfd(path, what, fraction, fill, has_old_statistics=False):
    data, cube, stats = open_pfd(path)
    is_masked, random = choose_cells(cube.shape, what, fraction), np.random.default_rng(2)
    shape = is_masked.sum(), cube.shape[2]
    level = max(abs(cube.mean()), 100 * np.median(cube.std(axis=2))) * 1.01
    levels = level * random.uniform(0.5, 2, (shape[0], 1))
    cube[is_masked] = {
        "zeros": 0,
        "one constant": level,
        "many constants": levels,
        "float32 ripple": levels * (1 + 6e-8 * random.integers(-2, 3, shape)),
        "sample counts": levels * (1 + random.integers(0, 2, shape) / 2000),
        "drifting padding": levels * (1 + 2e-6 * random.standard_normal(shape)),
    }[fill]
    if has_old_statistics:
        return parse(bytes(data))
    stats[is_masked, 4] = cube[is_masked].mean(axis=1)
    stats[is_masked, 5] = cube[is_masked].var(axis=1) if fill == "drifting padding" else 0
    return parse(bytes(data))


def assert_same_numbers(masked, zero_filled):
    assert measure(masked) == pytest.approx(measure(zero_filled), rel=2e-3, abs=1e-4, nan_ok=True)


@pytest.mark.parametrize("fill", FILLS)
@pytest.mark.parametrize("fraction", [0.35, 0.55, 0.9])
@pytest.mark.parametrize("what", ["sub-bands", "sub-integrations", "cells"])
def test_pfd(what, fraction, fill):
    assert_same_numbers(mask_pfd(PFD, what, fraction, fill), mask_pfd(PFD, what, fraction, "zeros"))


@pytest.mark.parametrize("fill", FILLS[:3])
def test_a_pfd_that_was_masked_after_folding(fill):
    masked, zero_filled = (
        measure(mask_pfd(PFD, "sub-bands", 0.8, each, has_old_statistics=True))
        for each in (fill, "zeros")
    )
    for name in ("snr", "band_coverage", "refined_snr", "refined_dm", "refined_band_coverage"):
        assert masked[name] == pytest.approx(zero_filled[name], rel=1e-3)


def mask_archive(what, fill):
    with fits.open(ARCHIVE, memmap=False) as units:
        rows, random = units["SUBINT"].data, np.random.default_rng(2)
        samples = rows["DATA"][:, 0]
        is_masked = choose_cells(samples.shape, what, 0.8)
        shape = is_masked.sum(), samples.shape[2]
        if fill == "zero weights":
            rows["DAT_WTS"][is_masked] = 0
        elif fill == "constant":
            samples[is_masked] = random.integers(-30000, 30000, (shape[0], 1))
        elif fill == "one step":
            samples[is_masked] = 123 + random.integers(-1, 2, shape)
        else:  # float32's ripple on a level of 500, stretched to 16 bits as PSRCHIVE does.
            samples[is_masked] = 16000 * random.integers(-2, 3, shape)
            rows["DAT_SCL"][is_masked], rows["DAT_OFFS"][is_masked] = 3e-5 / 16000, 500
        units.writeto(buffer := io.BytesIO(), output_verify="ignore")
    return parse(buffer.getvalue())


@pytest.mark.parametrize("fill", ["constant", "one step", "stretched ripple"])
@pytest.mark.parametrize("what", ["sub-bands", "sub-integrations", "cells"])
def test_psrfits(what, fill):
    assert_same_numbers(mask_archive(what, fill), mask_archive(what, "zero weights"))


def test_timer():
    def mask(has_ripple):
        data = bytearray((ROOT / "tests/psrchive/coherence.timer").read_bytes())
        layout = timer._make_subint_layout(4, 32, 32, True)
        rows = np.frombuffer(data, layout, 4, len(data) - 4 * layout.itemsize)
        masked = rows["profiles"][:, :, :24]
        if has_ripple:
            masked["scale"], masked["offset"] = 65535 / 1e-4, 500
        else:
            masked["weight"] = 0
        return parse(bytes(data))

    assert_same_numbers(mask(True), mask(False))


def test_riptide():
    def mask(level):
        stored = json.loads((path := SAMPLES / "riptide/candidate_0000.json").read_text())
        rows = candsift.read(path).subints.astype("<f4")
        rows[:11] = level * (1 + 1e-7 * np.random.default_rng(2).integers(-2, 3, rows[:11].shape))
        stored["subints"] |= {"data": base64.b64encode(rows.tobytes()).decode(), "dtype": "float32"}
        return parse(json.dumps(stored).encode())

    assert_same_numbers(mask(37.7), mask(0))


def test_a_fold_with_no_cube():
    def mask(level):
        candidate = replace(candsift.read(PFD), cube=None, rows_rescaled=True)
        subbands = candidate.subbands.copy()
        subbands[:11] = level * (1 + 2e-16 * (np.arange(subbands.shape[1]) % 2))
        return replace(candidate, subbands=subbands)

    assert_same_numbers(mask(127.3), mask(0))


@pytest.mark.parametrize("loudness", [30, 1e3, 1e6])
def test_a_few_loud_sub_bands_do_not_mask_the_rest(loudness):
    data, cube, stats = open_pfd(PFD)
    noise = loudness * np.median(cube.std(axis=2))
    cube[:, :2] += noise * np.random.default_rng(0).standard_normal(cube[:, :2].shape)
    stats[:, :2, 5] = noise**2
    candidate = parse(bytes(data))
    assert np.array_equal(candidate.cube.cells, cube)
    assert measure(candidate)["refined_snr"] > 0.8 * measure(candsift.read(PFD))["refined_snr"]
    stored_fold = replace(refine(candidate), fold=candidate)
    assert not np.isnan(compute_panels(stored_fold, 64, 64).subbands).any()


def test_masked_sub_bands_are_blank_in_plots():
    candidate = mask_pfd(PFD, "sub-bands", 0.75, "many constants")
    for fold in (refine(candidate).fold, candidate):
        shown = compute_panels(replace(refine(candidate), fold=fold), 64, 64)
        assert np.isnan(shown.subbands).all(axis=1).mean() == 0.75


def test_real_pulsars_score_as_when_zero_filled(outside_data):
    labels = pl.read_csv(outside_data / "real/labels.csv").filter(label="pulsar")
    paths = [outside_data / "real" / name for name in labels["path"] if ".pfd" in name]
    paths = [path for path in paths if len(candsift.read(path).subbands)]
    assert len(paths) > 10

    def score(fill):
        rows = [measure(mask_pfd(path, "sub-bands", 0.7, fill)) for path in paths]
        return candsift.load_model().score(pl.DataFrame(rows))

    assert score("many constants") == pytest.approx(score("zeros"), abs=1e-3)
