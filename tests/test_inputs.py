"""Finding candidates in what the user named: files, folders, patterns, lists and tars."""

import io
import os
import shutil
import tarfile

import pytest
from conftest import SAMPLES

import candsift
from candsift.readers.inputs import find_inputs

FOLD = SAMPLES / "prepfold/events.pfd"


def list_names(table):
    return [os.path.basename(path) for path in table["path"]]


def make_tar(path, mode="w"):
    with tarfile.open(path, mode) as tar:
        for name in ("./beam/a.pfd", "beam/b.pfd", "../c.pfd"):
            tar.add(FOLD, name)
        tar.add(f"{FOLD}.bestprof", "beam/a.pfd.bestprof")
    return path


def test_folder_gives_candidates_and_passes_over_the_rest(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep/loop").symlink_to(tmp_path)
    for name in ("a.PFD", "deep/b.pfd.36scrunch", "a.pfd.png", "._a.pfd", "table.csv"):
        shutil.copy(FOLD, tmp_path / name)
    (tmp_path / "a.pfd.md5").write_text("d41d8cd9")
    assert list_names(candsift.extract(tmp_path)) == ["a.PFD", "b.pfd.36scrunch"]


def test_named_file_is_known_by_its_content(tmp_path):
    shutil.copy(FOLD, tmp_path / "fold.csv")
    shutil.copy(next(SAMPLES.glob("pulsarx/*.ar")), tmp_path / "archive.pfd")
    table = candsift.extract([tmp_path / "fold.csv", tmp_path / "archive.pfd"])
    assert table["format"].to_list() == ["pfd", "psrfits"]


def test_one_file_by_any_route_counts_once(tmp_path, monkeypatch):
    (tmp_path / "night").mkdir()
    (tmp_path / "alias").symlink_to("night")
    shutil.copy(FOLD, tmp_path / "night/a.pfd")
    (tmp_path / "list.txt").write_bytes(b'\xef\xbb\xbf# tonight\r\n\r\n"night/a.pfd" \r\n')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.StringIO("./night/a.pfd\n"))
    routes = ["night", "alias/a.pfd", "night/../night/a.pfd", "@list.txt", "-", "night/*.pfd"]
    assert find_inputs(routes).files == [str(tmp_path / "night/a.pfd")]


def test_what_cannot_be_read_has_a_row_with_its_cause(tmp_path):
    os.mkfifo(tmp_path / "pipe.pfd")
    (tmp_path / "dangling.pfd").symlink_to("nowhere")
    (tmp_path / "notes.txt").write_text("some notes")
    table = candsift.extract([tmp_path, tmp_path / "notes.txt", FOLD])
    causes = dict(zip(list_names(table), table["error"], strict=True))
    assert "not a regular file" in causes["pipe.pfd"]
    assert "No such file" in causes["dangling.pfd"]
    assert "not a candidate" in causes["notes.txt"]
    assert causes["events.pfd"] == ""


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:bz2", "w:xz"])
def test_tar_members_are_read_and_found_again(tmp_path, mode):
    table = candsift.extract(make_tar(tmp_path / "night.bin", mode))
    assert table["path"].to_list() == [
        f"{tmp_path}/night.bin/{name}" for name in ("beam/a.pfd", "beam/b.pfd", "c.pfd")
    ]
    assert candsift.read(table["path"][1]).period == candsift.read(FOLD).period
    with pytest.raises(candsift.UnreadableError, match="is not in"):
        candsift.read(tmp_path / "night.bin/d.pfd")


@pytest.mark.parametrize("where", ["between members", "in a header", "in a member"])
def test_cut_tar_keeps_its_start_and_is_reported(tmp_path, where):
    path = make_tar(tmp_path / "night.tar")
    with tarfile.open(path) as tar:
        second = tar.getmembers()[1]
    size = {"between members": second.offset, "in a header": second.offset + 99}
    os.truncate(path, size.get(where, second.offset_data + 99))
    table = candsift.extract(path)
    assert list_names(table) == ["a.pfd", "night.tar"]
    assert "members may be missing" in table["error"][1]


def test_whatever_holds_candidates_is_read_and_the_rest_is_counted(tmp_path, caplog):
    (beam := tmp_path / "night/beam").mkdir(parents=True)
    extensions = ["ar2", "zap", "pazi", "FTp", "calib", "anything"]
    for extension in extensions:
        shutil.copyfile(next(SAMPLES.glob("pulsarx/*.ar")), beam / f"a.{extension}")
    for name in ("raw.fil", "other.fil", "lines.zap", "a.png", "a.log"):
        (beam / name).write_text("not a candidate")
    with tarfile.open(tmp_path / "outer.tar", "w") as tar:
        tar.add(make_tar(beam / "inner.tar"), "inner.tar")
        tar.add(beam / "a.FTp", "a.FTp")
        tar.add(beam / "raw.fil", "raw.fil")
    table = candsift.extract(tmp_path)
    assert set(table["error"]) == {""}
    assert sorted(list_names(table)) == sorted(
        [*(f"a.{e}" for e in extensions), "a.FTp", *["a.pfd", "b.pfd", "c.pfd"] * 2]
    )
    assert caplog.messages == ["Passed over files that are not candidates: 3 .fil, 1 .zap."]


def test_a_beam_that_is_a_dangling_link_is_reported_until_it_is_mended(tmp_path, candsift_cli):
    (tmp_path / "night").mkdir()
    shutil.copy(FOLD, tmp_path / "night")
    (tmp_path / "night/beam1").symlink_to(tmp_path / "disk")
    assert "beam1: is a link to" in candsift_cli("extract", "night", status=3).stderr
    candsift_cli("score", status=3)
    (tmp_path / "disk").mkdir()
    candsift_cli("extract", "night")
    candsift_cli("score")


def test_two_members_of_one_name_are_both_kept(tmp_path):
    with tarfile.open(tmp_path / "night.tar", "w") as tar:
        for fold in (FOLD, SAMPLES / "prepfold/topo.pfd"):
            tar.add(fold, "a.pfd")
    candsift.extract_to_file(tmp_path / "night.tar", tmp_path / "t.h5")
    table = candsift.extract(tmp_path / "t.h5")
    assert table["id"].n_unique() == 2
    assert [candsift.read(path).id for path in table["path"]] == table["id"].to_list()


def test_a_quoted_pattern_finds_tables_beside_other_input(tmp_path):
    candsift.extract_to_file(SAMPLES / "prepfold/topo.pfd", tmp_path / "features.a.h5")
    assert len(candsift.extract([tmp_path / "features.*.h5", FOLD])) == 2


def test_a_typo_and_a_mended_tar_leave_no_error_behind(tmp_path, candsift_cli):
    candsift_cli("extract", FOLD, "nigth", status=3)
    candsift_cli("score")
    os.truncate(make_tar(tmp_path / "night.tar"), 12_000)
    candsift_cli("extract", "night.tar", status=3)
    candsift_cli("extract", FOLD)
    candsift_cli("score", status=3)
    candsift_cli("extract", make_tar(tmp_path / "night.tar"))
    assert len(candsift_cli("score").stdout.splitlines()) == 5
