"""A candidate is known by its content, through moves, copies, packing and reused names."""

import bz2
import gzip
import json
import lzma
import os
import random
import shutil
import tarfile
import zipfile
from itertools import count

import h5py
import polars as pl
import pytest
from conftest import ROOT, SAMPLES

import candsift
from candsift.extraction.workers import ThisProcess
from candsift.tables import read_table, write_table

PULSAR, RFI, NOISE = (SAMPLES / f"prepfold/{name}.pfd" for name in ("topo", "rfi_dm0", "noise"))
FOLDS = sorted(SAMPLES.glob("pointing/*.pfd"))
NAME = "beam0/cand_1.pfd"


def copy_to(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    return target


def read_id(path):
    return candsift.read(path).id


def test_id_survives_renaming_and_packing(tmp_path):
    for extension, module in (("gz", gzip), ("bz2", bz2), ("xz", lzma)):
        (tmp_path / f"other.pfd.{extension}").write_bytes(module.compress(PULSAR.read_bytes()))
    with tarfile.open(tmp_path / "inner.tgz", "w:gz") as tar:
        tar.add(tmp_path / "other.pfd.xz", "x.pfd.xz")
    with zipfile.ZipFile(tmp_path / "night.zip", "w") as packed:
        packed.write(tmp_path / "inner.tgz", "beam/inner.tgz")
    table = candsift.extract(tmp_path)
    assert table["id"].to_list() == [read_id(PULSAR)] * 5 != [read_id(RFI)] * 5
    assert [read_id(path) for path in table["path"]] == table["id"].to_list()


@pytest.mark.parametrize("with_id", [True, False])
def test_a_label_of_night_1_is_not_attached_to_night_2(tmp_path, candsift_cli, with_id):
    copy_to(PULSAR, tmp_path / "night2" / NAME)
    columns = {"path": f"night1/{NAME}", "label": "RFI"} | ({"id": read_id(RFI)} if with_id else {})
    pl.DataFrame(columns).write_csv(tmp_path / "labels.csv")
    refused = candsift_cli("train", "night2", "--labels", "labels.csv", "--adapt", status=1).stderr
    assert "match no candidate" in refused
    assert ("--moved" in refused) != with_id


def test_a_label_attaches_by_its_id_and_nothing_else(tmp_path):
    table = candsift.extract(
        [copy_to(PULSAR, tmp_path / "a.pfd"), copy_to(RFI, tmp_path / "b.pfd")]
    )
    (tmp_path / "labels.csv").write_text(f"id,path,label\n{read_id(RFI)},a.pfd,RFI\n")
    assert candsift.attach_labels(table, tmp_path / "labels.csv").table["id"].to_list() == [
        read_id(RFI)
    ]


def test_moved_maps_an_old_folder(tmp_path, candsift_cli):
    copy_to(PULSAR, tmp_path / "new" / NAME)
    (tmp_path / "labels.csv").write_text(f"path,label\n/old/{NAME},pulsar\n")
    found = candsift_cli("evaluate", "--labels", "labels.csv", "--moved", "/old=new", "--json")
    assert json.loads(found.stdout)["tp"] == 1


@pytest.mark.parametrize("night", ["night1", "night2"])
def test_candyjar_keeps_another_nights_row(tmp_path, candsift_cli, night):
    copy_to(RFI, tmp_path / "night1" / NAME)
    candsift_cli("score", "night1", "--candyjar", "candidates.csv")
    before = (tmp_path / "candidates.csv").read_text()
    shutil.rmtree(tmp_path / "night1")
    copy_to(PULSAR, tmp_path / night / NAME)
    candsift_cli("score", night, "--candyjar", "candidates.csv")
    after = (tmp_path / "candidates.csv").read_text()
    assert after.startswith(before)
    assert after.removeprefix(before).endswith(f",{candsift.read(PULSAR).id}\n")


@pytest.mark.parametrize("is_version_1", [False, True])
def test_a_moved_project_finds_its_candidates(tmp_path, candsift_cli, is_version_1):
    old, new = tmp_path / "old", tmp_path / "elsewhere/new"
    for number, fold in enumerate(FOLDS[:4]):
        copy_to(fold, old / f"night/beam{number}/cand_1.pfd")
    candsift_cli("extract", "night", cwd=old)
    with h5py.File(old / "features.h5", "a") as file:
        file["label"] = [1, 0, 0, 1]
        if is_version_1:
            columns_then = read_table(ROOT / "tests/released/1/features.h5").columns
            for name in set(file) - {"label", *columns_then}:
                del file[name]
    candsift_cli("score", "-o", "ranked.csv", cwd=old)
    new.parent.mkdir()
    old.rename(new)

    assert "Drew 4 diagnostic plots" in candsift_cli("plot", "ranked.csv", cwd=new).stderr
    candsift_cli("review", "ranked.csv", cwd=new)
    assert all(map(os.path.isfile, candsift.extract(new / "features.h5")["path"]))
    candsift_cli("extract", "night", cwd=new)
    table = read_table(new / "features.h5")
    assert table["label"].to_list() == [1, 0, 0, 1]
    assert table["id"].to_list() == list(map(read_id, table["path"]))


def test_staged_links_may_be_removed(tmp_path, candsift_cli):
    (tmp_path / "staged/pulsars").mkdir(parents=True)
    (tmp_path / "staged/pulsars/input.pfd").symlink_to(copy_to(PULSAR, tmp_path / "store/a.pfd"))
    (tmp_path / "staged/RFI").symlink_to(copy_to(RFI, tmp_path / "rfi/b.pfd").parent)
    candsift_cli("extract", "staged")
    candsift_cli("score", "-o", "ranked.csv")
    shutil.rmtree(tmp_path / "staged")
    for source in ("ranked.csv", "features.h5"):
        assert "Drew 2 diagnostic plots" in candsift_cli("plot", source).stderr
    assert sorted(candsift.attach_labels(candsift.extract(tmp_path / "features.h5")).y) == [0, 1]


def test_other_content_under_the_name_is_not_drawn(tmp_path, candsift_cli):
    candsift_cli("score", copy_to(RFI, tmp_path / NAME), "-o", "ranked.csv")
    copy_to(PULSAR, tmp_path / NAME)
    assert "another candidate" in candsift_cli("plot", "ranked.csv", status=3).stderr


def test_score_names_its_table_and_notices_changed_files(tmp_path, candsift_cli):
    path = copy_to(RFI, tmp_path / NAME)
    candsift_cli("extract", "beam0")
    os.utime(path, (5, 5))
    assert f"Reading {tmp_path}/features.h5" in candsift_cli("score").stderr
    candsift_cli("extract", "beam0")
    copy_to(NOISE, path)  # Of the same size, and it is given the same time.
    os.utime(path, (5, 5))
    assert "1 files have changed" in candsift_cli("score", status=3).stderr
    candsift_cli("extract", "features.h5")
    assert read_id(NOISE) in candsift_cli("score").stdout


def test_two_nights_tables_with_the_same_paths_keep_both(tmp_path, candsift_cli):
    for number, fold in enumerate((PULSAR, RFI)):
        candsift_cli("extract", copy_to(fold, tmp_path / NAME), "-o", f"{number}.h5")
    assert len(candsift_cli("score", "0.h5", "1.h5").stdout.splitlines()) == 3
    assert "another candidate" in candsift_cli("extract", "0.h5", "1.h5", status=1).stderr
    candsift_cli("extract", "0.h5", "-o", "copy.csv")
    assert read_table(tmp_path / "copy.csv")["id"].to_list() == [read_id(PULSAR)]


def test_a_users_own_id_column_of_version_1_is_kept(tmp_path):
    old = read_table(ROOT / "tests/released/1/features.h5").with_columns(id=pl.Series([6, 7, 8, 9]))
    write_table(tmp_path / "t.h5", [old])
    candsift.extract_to_file(FOLDS[0], tmp_path / "t.h5")
    table = read_table(tmp_path / "t.h5")
    assert table["user_id"].to_list()[:4] == [6, 7, 8, -1]
    assert table.head(3).select(old.drop("id").columns).equals(old.drop("id").head(3))


@pytest.fixture(params=["in memory", "on disk"])
def join(request, tmp_path):
    """A function that joins a table with further inputs, in either of the two ways."""

    def join_on_disk(table, *others):
        candsift.extract_to_file(others, table, workers=ThisProcess())
        return read_table(table)

    def join_in_memory(table, *others):
        return candsift.extract([table, *others])

    return join_on_disk if request.param == "on disk" else join_in_memory


def test_edited_rows_of_one_id_all_stay(tmp_path, join):
    rows = candsift.extract(PULSAR)[[0, 0, 0]].with_columns(
        path=pl.Series([str(PULSAR), "/gone/a.pfd", "/gone/b.pfd"]),
        period=pl.Series([0.1, 0.2, 0.3]),
    )
    write_table(tmp_path / "t.h5", [rows])
    assert len(join(tmp_path / "t.h5", RFI)) == 4


@pytest.mark.parametrize("has_moved", [False, True])
def test_a_file_that_another_release_measured_differently_is_not_doubled(tmp_path, join, has_moved):
    path = copy_to(PULSAR, tmp_path / "a.pfd")
    old = candsift.extract(path).with_columns(dm=0.0, feature_version=0)
    write_table(tmp_path / "t.h5", [old])
    if has_moved:
        path = path.rename(tmp_path / "b.pfd")
    joined = join(tmp_path / "t.h5", path)
    assert joined.select("path", "dm").rows() == [(str(path), candsift.read(PULSAR).dm)]


def test_tables_from_before_and_after_a_move_give_one_row(tmp_path, join):
    path = copy_to(PULSAR, tmp_path / "a.pfd")
    write_table(tmp_path / "before.h5", [candsift.extract(path)])
    path = path.rename(tmp_path / "b.pfd")
    write_table(tmp_path / "after.h5", [candsift.extract(path)])
    assert join(tmp_path / "after.h5", tmp_path / "before.h5")["path"].to_list() == [str(path)]


def test_rows_with_no_path_are_neither_lost_nor_doubled(tmp_path, join):
    rows = candsift.extract([PULSAR, RFI]).with_columns(path=pl.lit(""))
    for name in ("a.h5", "b.h5"):
        write_table(tmp_path / name, [rows])
    assert join(tmp_path / "a.h5", tmp_path / "b.h5")["id"].to_list() == rows["id"].to_list()


def test_rows_with_no_id_or_measurements_are_not_taken_for_one_candidate(tmp_path, join):
    rows = candsift.extract([PULSAR, RFI]).select("M1", "feature_version")
    paths = pl.Series([str(PULSAR), "/gone/a.pfd"])
    write_table(tmp_path / "t.h5", [rows.with_columns(path=paths)])
    assert len(join(tmp_path / "t.h5", NOISE)) == 3


class Survey:
    """A folder that is changed at random, with a record of which content is where."""

    def __init__(self, folder, seed):
        self.folder, self.random, self.numbers = folder, random.Random(seed), count()
        self.unused = self.random.sample(FOLDS, 40)
        self.loose, self.packed = {}, {}
        for _ in range(5):
            self.add()

    def choose_free_path(self):
        while True:
            night, number = self.random.randrange(4), self.random.randrange(9)
            path = self.folder / f"night{night}/cand_{number}.pfd"
            if path not in self.loose:
                break
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def choose_file(self):
        return self.random.choice(sorted(self.loose))

    def add(self, path=None):
        path = copy_to(self.unused.pop(), path or self.choose_free_path())
        self.loose[path] = read_id(path)

    def replace(self):
        self.add(self.choose_file())

    def move(self):
        path = self.choose_file()
        self.loose[path.rename(self.choose_free_path())] = self.loose.pop(path)

    def swap(self):
        first, second, aside = self.choose_file(), self.choose_file(), self.folder / "aside"
        if first != second:
            first.rename(aside)
            second.rename(first)
            aside.rename(second)
            self.loose[first], self.loose[second] = self.loose[second], self.loose[first]

    def copy(self):
        path = self.choose_file()
        self.loose[copy_to(path, self.choose_free_path())] = self.loose[path]

    def delete(self):
        path = self.choose_file()
        path.unlink()
        del self.loose[path]

    def pack(self):
        path, packed = self.choose_file(), self.folder / f"{next(self.numbers)}.tgz"
        with tarfile.open(packed, "w:gz") as tar:
            tar.add(path, path.name)
        path.unlink()
        self.packed[packed / path.name] = self.loose.pop(path)

    def change(self):
        changes = [self.add, self.replace, self.move, self.swap, self.copy, self.delete, self.pack]
        self.random.choice(changes if len(self.loose) > 2 else [self.add])()


@pytest.mark.parametrize("seed", range(10))
def test_no_label_is_misplaced_and_no_candidate_is_lost_or_doubled(tmp_path, seed):
    survey, table_file, labels = Survey(tmp_path / "survey", seed), tmp_path / "t.h5", {}
    before = {}
    for _ in range(7):
        candsift.extract_to_file(survey.folder, table_file, workers=ThisProcess())
        rows = read_table(table_file)
        present = {
            str(path): candidate_id for path, candidate_id in (survey.loose | survey.packed).items()
        }
        stored = dict(rows.select("path", "id").iter_rows())
        assert len(stored) == len(rows)
        assert present.items() <= stored.items()
        # A deleted file keeps its row, unless its content is elsewhere or its name is another's.
        deleted = {
            path: candidate_id for path, candidate_id in stored.items() if path not in present
        }
        assert deleted.items() <= before.items()
        assert not set(deleted.values()) & set(present.values())
        assert {
            candidate_id for path, candidate_id in before.items() if path not in present
        } <= set(stored.values())

        if "mine" in rows.columns:
            assert all(
                mine in ("", candidate_id)
                for mine, candidate_id in rows.select("mine", "id").iter_rows()
            )
            assert set(rows.filter(pl.col("id").is_in(list(before.values())))["mine"]) != {""}
        write_table(table_file, [rows.with_columns(mine="id")])
        for path, candidate_id in survey.random.sample(sorted(present.items()), 2):
            labels.setdefault(candidate_id, (path, survey.random.randrange(2)))
        lines = [
            f"{candidate_id},{path},{label}\n" for candidate_id, (path, label) in labels.items()
        ]
        (tmp_path / "labels.csv").write_text("id,path,label\n" + "".join(lines))
        data = candsift.attach_labels(rows, tmp_path / "labels.csv")
        assert data.y.tolist() == [
            labels[candidate_id][1] for candidate_id in rows["id"] if candidate_id in labels
        ]
        assert data.table["id"].to_list() == [
            candidate_id for candidate_id in rows["id"] if candidate_id in labels
        ]
        before = stored
        for _ in range(4):
            survey.change()
