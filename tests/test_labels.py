import polars as pl
import pytest

from candsift import CandsiftError, attach_labels
from candsift.readers.formats import ENDINGS

PATHS = ["/night/beam1/a.pfd", "/night/beam2/a.pfd", "/night/beam2/b.ar"]


def table(paths=PATHS, **columns):
    return pl.DataFrame({"path": paths, "M1": [1.0, 2, 3], **columns})


def from_file(tmp_path, text, **options):
    (tmp_path / "labels.csv").write_text(text)
    return attach_labels(table(), tmp_path / "labels.csv", **options)


@pytest.mark.parametrize(
    "words",
    [
        ["Pulsar", "RFI", "?"],
        [" YES", "no", ""],
        [1.0, 0.0, None],
        ["1,0", "0,0", "unknown"],
        [1, -1, None],
        ["true", "Non-Pulsar", "disputed"],
        ["NB_PSR", "NOISE", "UNCAT"],
    ],
)
def test_label_words(words):
    assert attach_labels(table(Class=words)).y.tolist() == [1, 0]


def test_unknown_word_is_not_guessed():
    with pytest.raises(CandsiftError, match=r"pulsr.*--positive"):
        attach_labels(table(label=["pulsar", "pulsr", "RFI"]))


def test_positive_names_the_class_to_find():
    assert attach_labels(table(kind=["a", "B", "c"]), positive="b").y.tolist() == [0, 1, 0]


def test_measurements_are_not_taken_for_labels():
    with pytest.raises(CandsiftError, match=r"holds no labels.*--label-column 3"):
        attach_labels(table(first=[0, 1, 1], last=[0.1, 0.2, 0.3]))


def test_folders_label_their_files_but_a_common_parent_does_not():
    paths = ["/pulsar/m/pulsars/x/a.phcx", "/pulsar/m/RFI/b.phcx", "/pulsar/m/unsorted/c.phcx"]
    assert attach_labels(table(paths)).y.tolist() == [1, 0]


def test_label_file_finds_files_that_have_moved(tmp_path):
    data = from_file(tmp_path, "Label;Path\nRFI;/cluster/beam2/a.pfd\npulsar;b.ar\n")
    assert (data.table["path"].to_list(), data.y.tolist()) == (PATHS[1:], [0, 1])


def test_candyjar_classification(tmp_path):
    text = "beamid,utc,png,classification\n1,2020-11-05T11:40:34,plots/b.png,T2_CAND\n"
    assert from_file(tmp_path, text).table["path"].to_list() == PATHS[2:]


def test_groups_come_from_the_label_file(tmp_path):
    text = "path,label,survey\nbeam1/a.pfd,1,x\nbeam2/a.pfd,0,y\nb.ar,0,x\n"
    assert from_file(tmp_path, text, group_by="Survey").groups.tolist() == [1, 2, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,label\nz.pfd,1\n", "match no candidate"),
        ("path,label\nbeam3/a.pfd,1\n", "match no candidate"),
        ("path,label\na.pfd,1\n", "could be"),
        ("path,label\nb.ar,1\nbeam2/b.ar,RFI\n", "contradictory"),
        ("path,label\nb.ar,1\nbeam1/a.pfd,1\n", "only one class"),
        ("x,y\n1,0\n", "needs the columns path and label"),
    ],
)
def test_faulty_label_file_names_its_cause(tmp_path, text, cause):
    with pytest.raises(CandsiftError, match=rf"labels\.csv.*{cause}"):
        from_file(tmp_path, text).require_enough(1)


def test_dm_curve_features_are_left_out_of_mixed_formats():
    mixed = table(format=["pfd", "phcx", "pfd"], L5=[1.0, 2, 3], label=[1, 0, 0])
    assert attach_labels(mixed).features == ["M1"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_plot_finds_its_candidate_whatever_the_ending(tmp_path, ending):
    (tmp_path / "labels.csv").write_text("png,classification\nplots/c.png,RFI\n")
    data = attach_labels(table([*PATHS[:2], f"/night/c.{ending}"]), tmp_path / "labels.csv")
    assert data.table["path"].to_list() == [f"/night/c.{ending}"]
