"""Damage to one member, one line or one cached file costs nothing else."""

import io
import os
import shutil
import struct
import subprocess
import sys
import tarfile
import zipfile

import pytest
from conftest import ROOT, SAMPLES

import candsift
from candsift import UnreadableError
from candsift.readers.files import read_contents

CONTENT = (SAMPLES / "riptide/candidate_0000.json").read_bytes()
NAMES = [f"candidate_000{number}.json" for number in range(3)]
BEAM = "beam_60000.5000000000_cfbf00012"
DMFFDOT = (ROOT / "tests/awkward/no_pepoch.cands").read_text()


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as packed:
        for name, content in members.items():
            packed.writestr(name, content)
    return buffer.getvalue()


def damaged_zip(bad_name, damage):
    data = bytearray(zipped(dict.fromkeys(NAMES, CONTENT)))
    header, entry = data.index(bad_name.encode()) - 30, data.rindex(bad_name.encode()) - 46
    if damage == "checksum":
        data[entry + 16] ^= 0xFF
    elif damage == "deflate":
        data[header + 30 + len(bad_name)] = 0xFF
    elif damage == "password":
        data[entry + 8] |= 1
    elif damage == "compression":
        struct.pack_into("<H", data, entry + 10, 77)
    elif damage == "header":
        data[header : header + 4] = bytes(4)
    elif damage == "name":
        data[header + 7] |= 8  # UTF-8
        data[header + 30] = 0xFF
    return bytes(data)


def assert_only_one_is_lost(container, folder, bad_name):
    paths = [f"{folder}/{name}" for name in NAMES]
    errors = dict(candsift.extract(container, jobs=1).select("path", "error").iter_rows())
    assert sorted(errors) == paths
    assert [path for path in paths if errors[path]] == [f"{folder}/{bad_name}"]
    again = dict(read_contents(paths))
    bad = again.pop(f"{folder}/{bad_name}")
    assert isinstance(bad, UnreadableError)
    assert bad.cause == errors[f"{folder}/{bad_name}"]
    assert list(again.values()) == [CONTENT] * 2


@pytest.fixture
def in_this_process(monkeypatch):
    from candsift.extraction import workers

    monkeypatch.setattr(workers, "LocalProcesses", lambda *_, **__: workers.ThisProcess())


@pytest.mark.usefixtures("in_this_process")
class TestZip:
    @pytest.mark.parametrize("bad_name", NAMES[:2])
    @pytest.mark.parametrize(
        "damage", ["checksum", "deflate", "password", "compression", "header", "name"]
    )
    def test_one_bad_member(self, tmp_path, bad_name, damage):
        (path := tmp_path / "night.zip").write_bytes(damaged_zip(bad_name, damage))
        assert_only_one_is_lost(path, path, bad_name)

    def test_a_zip_in_a_zip_whose_checksum_the_damage_breaks_too(self, tmp_path):
        inner = zipped(dict.fromkeys(NAMES, CONTENT))
        outer = zipped({"beam.zip": inner}, zipfile.ZIP_STORED)
        (path := tmp_path / "night.zip").write_bytes(
            outer.replace(inner, damaged_zip(NAMES[1], "deflate"))
        )
        assert_only_one_is_lost(path, path / "beam.zip", NAMES[1])

    def test_a_zip_at_the_end_of_a_tar(self, tmp_path):
        (tmp_path / "beam.zip").write_bytes(damaged_zip(NAMES[0], "header"))
        with tarfile.open(path := tmp_path / "night.tar", "w") as tar:
            tar.add(tmp_path / "beam.zip", "beam.zip")
        assert_only_one_is_lost(path, path / "beam.zip", NAMES[0])

    def test_each_missing_member_has_its_own_cause(self, tmp_path):
        (path := tmp_path / "night.zip").write_bytes(zipped({"bad.tar": b"no", "a.pfd": CONTENT}))
        found = dict(
            read_contents(f"{path}/{name}" for name in ("bad.tar/b.pfd", "a.pfd", "c.pfd"))
        )
        assert "damaged or cut-short tar" in found[f"{path}/bad.tar/b.pfd"].cause
        assert "is not in" in found[f"{path}/c.pfd"].cause
        assert found[f"{path}/a.pfd"] == CONTENT


class TestCands:
    SEARCH_SNRS = (20, 14, 12, 6.5, 6.1)

    @pytest.fixture
    def search_snrs(self, tmp_path):
        for archive in (SAMPLES / "pulsarx").glob(f"{BEAM}_*.ar"):
            shutil.copy(archive, tmp_path)
        table = candsift.extract(tmp_path, jobs=1)

        def with_cands(text):
            (tmp_path / f"{BEAM}.cands").write_text(text)
            return tuple(candsift.rank(table).sort("path")["search_snr"])

        return with_cands

    def test_as_dmffdot_writes_it(self, search_snrs):
        assert search_snrs(DMFFDOT) == self.SEARCH_SNRS
        with_width = DMFFDOT.replace("S/N_new", "S/N_new boxcar_width")
        assert search_snrs(with_width) == self.SEARCH_SNRS
        reordered = (
            DMFFDOT.replace("\n1\t", "\nX\t").replace("\n2\t", "\n1\t").replace("\nX", "\n2")
        )
        assert search_snrs(reordered) == self.SEARCH_SNRS
        not_updated = DMFFDOT.replace("60.20000000\t\t59.99965183", "59.99965183\t\t61.5")
        assert search_snrs(not_updated) == self.SEARCH_SNRS

    def test_a_damaged_line_costs_only_itself(self, search_snrs, caplog):
        for damaged in ("", "48?.2"):
            assert search_snrs(DMFFDOT.replace("489.2", damaged)) == (20, None, 12, 6.5, 6.1)
        assert caplog.text.count(f"{BEAM}.cands: line 14") == 2


class TestCompileCache:
    PROGRAM = """
import resource, sys
from pathlib import Path
import numpy as np
from candsift import compiling
from candsift.dispersion import _compute_shifts

def call():
    compiling._make_dispatcher.cache_clear()
    assert _compute_shifts(np.array([1.0]), np.array([11.0]), 8).item() == 3
    return sum(compiling._make_dispatcher(_compute_shifts.__wrapped__).stats.cache_hits.values())

limits = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
assert call() == 0
resource.setrlimit(resource.RLIMIT_FSIZE, limits)
assert (call(), call()) == (0, 1)
for pattern, fraction_kept in (("*.nbi", 0), ("*.nbc", 0.5)):
    (path,) = Path(sys.argv[1]).rglob(pattern)
    path.write_bytes(path.read_bytes()[: int(fraction_kept * path.stat().st_size)])
    assert (call(), call()) == (0, 1)
"""

    def test_a_full_one_is_done_without_and_a_damaged_one_is_mended(self, tmp_path):
        done = subprocess.run(
            [sys.executable, "-B", "-c", self.PROGRAM, tmp_path],
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
