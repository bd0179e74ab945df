"""A short, seeded version of scripts/fuzz.py: damage gives a named cause, or a usable result."""

import gzip
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from conftest import ROOT, SAMPLES
from hypothesis import given, settings
from hypothesis import strategies as st

from candsift import CandsiftError
from candsift.catalog.pulsars import parse_catalog
from candsift.features.driver import measure
from candsift.readers.formats import parse
from candsift.scoring.model import parse_model
from candsift.simulation.candidates import Plan, simulate
from candsift.simulation.survey import draw_survey

PHCX = simulate(Plan(survey=partial(draw_survey, file_format="phcx")), 0).content
CANDIDATES = {
    "pfd": (SAMPLES / "prepfold/searchpdd.pfd").read_bytes(),
    "events": (SAMPLES / "prepfold/events.pfd").read_bytes(),
    "phcx": PHCX,
    "gzip": gzip.compress(PHCX, mtime=0),
    "psrfits": (ROOT / "tests/psrchive/one_row.ar").read_bytes(),
    "timer": (ROOT / "tests/psrchive/zapped.timer").read_bytes(),
    "riptide": (SAMPLES / "riptide/candidate_0004.json").read_bytes(),
}
PATCHES = st.sampled_from([b"\xff" * 8, bytes(8), b"\xff\xff\xff\x7f", b"9999", b"-1", b"nan"])


def damaged(data, original):
    result = bytearray(original)
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, 450) | st.integers(0, len(original) - 1)) % len(original)
        patch = data.draw(PATCHES | st.binary(min_size=1, max_size=4))[: len(original) - at]
        result[at : at + len(patch)] = patch
    return bytes(result[: data.draw(st.none() | st.none() | st.integers(0, len(original)))])


@pytest.mark.parametrize("name", CANDIDATES)
@settings(max_examples=150)
@given(data=st.data())
def test_damaged_candidate(name, data):
    with suppress(CandsiftError):
        candidate = parse(damaged(data, CANDIDATES[name]))
        assert np.isfinite(candidate.profile).all()
        assert measure(candidate)["period"] > 0


@settings(max_examples=150)
@given(data=st.data())
def test_damaged_catalogue(data):
    with suppress(CandsiftError):
        text = damaged(data, (SAMPLES / "psrcat.db").read_bytes()).decode(errors="replace")
        assert (parse_catalog(text).pulsars.frequency_hz > 0).all()


@settings(max_examples=150)
@given(data=st.data())
def test_damaged_model(data):
    with suppress(CandsiftError):
        model = parse_model(damaged(data, (ROOT / "tests/released/1/model.joblib").read_bytes()))
        assert 0 <= model.threshold <= 1
