import base64
import json
import shutil

import numpy as np
import pytest
from conftest import SAMPLES
from hypothesis import given
from hypothesis import strategies as st

import candsift
from candsift import UnreadableError
from candsift.features.driver import measure
from candsift.readers.formats import parse

FOLDER = SAMPLES / "riptide"
PULSAR = FOLDER / "candidate_0000.json"


def edited(change):
    change(stored := json.loads(PULSAR.read_text()))
    return json.dumps(stored).encode()


def test_its_values_are_riptides_own():
    candidate = candsift.read(PULSAR)
    assert (candidate.period, candidate.dm) == (0.32011601536875645, 45)
    assert (candidate.ra, candidate.dec, candidate.mjd) == (280, -10, 60010.5)
    assert (candidate.subints.shape, candidate.barycentric) == ((16, 64), True)
    assert (candidate.centre_freq_mhz, candidate.bandwidth_mhz) == (315.75, 32)
    assert candidate.dm_trials[candidate.dm_curve.argmax()] == 45
    assert candidate.dm_curve.max() == candidate.reported_snr


def test_pulsars_pass_and_rfi_does_not():
    ranked = candsift.rank(candsift.extract(FOLDER)).sort("path")
    assert ranked["verdict"].to_list() == ["pulsar", "nonpulsar", "pulsar", "nonpulsar"]


def test_a_signal_that_fits_every_dm_is_rejected(tmp_path):
    def flatten(stored):
        peaks = np.column_stack([np.arange(0, 90, 1.5), np.full(60, 56.0)])
        data = base64.b64encode(peaks.tobytes()).decode()
        stored["peaks"] = {
            "values": {"data": data, "dtype": "float64", "shape": [60, 2]},
            "columns": ["dm", "snr"],
        }

    (tmp_path / "flat.json").write_bytes(edited(flatten))
    assert candsift.rank(candsift.extract(tmp_path))["verdict"][0] == "nonpulsar"


def test_a_sigproc_time_series_gives_no_band(tmp_path):
    (tmp_path / "a.json").write_bytes(
        edited(lambda c: c.update(tsmeta={"tobs": 200, "skycoord": None}))
    )
    assert candsift.rank(candsift.extract(tmp_path))["verdict"][0] == "pulsar"


@pytest.mark.parametrize("packed", [False, True])
def test_other_json_is_passed_over_and_an_empty_candidate_is_not(tmp_path, caplog, packed):
    (night := tmp_path / "night").mkdir()
    shutil.copy(PULSAR, night / "renamed.json")
    (night / "settings.json").write_text('{"params": {"period": 1}}')
    (night / "candidate_0001.json").touch()
    table = candsift.extract(shutil.make_archive(night, "tar", night) if packed else night)
    assert sorted(table["error"]) == ["", "is empty"]
    assert "Passed over" not in caplog.text


@given(st.integers(0, 63), st.sampled_from([1e-3, 1, 1e4]))
def test_phase_and_scale_change_nothing(shift, scale):
    def move(stored):
        rows = scale * np.roll(candsift.read(PULSAR).subints, shift, axis=1)
        stored["subints"] |= {"data": base64.b64encode(rows.tobytes()).decode(), "dtype": "float64"}

    moved, original = measure(parse(edited(move))), measure(candsift.read(PULSAR))
    for name in ("log_snr", "zero_dm_ratio", "dm_sharpness", "duty_cycle"):
        assert moved[name] == pytest.approx(original[name], rel=1e-4)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (PULSAR.read_bytes()[:-200], "cut-short"),
        (edited(lambda c: c.pop("subints")), "without 'subints'"),
        (edited(lambda c: c["subints"].update(dtype="object")), "not a table of floats"),
        (edited(lambda c: c["subints"].update(shape=[10**9, 10**9])), "damaged"),
        (edited(lambda c: c["params"].update(period=-1)), "impossible period"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_file_has_a_cause(data, cause):
    with pytest.raises(UnreadableError, match=cause):
        parse(data)
