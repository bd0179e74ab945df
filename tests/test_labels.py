import polars as pl
import pytest

from candsift import CandsiftError, attach_labels
from candsift.readers.formats import ENDINGS

PATHS = ["/night/beam1/a.pfd", "/night/beam2/a.pfd", "/night/beam2/b.ar"]


def make_table(paths=PATHS, **columns):
    return pl.DataFrame({"path": paths, "M1": [1.0, 2, 3], **columns})


def attach_label_file(tmp_path, text, **options):
    (tmp_path / "labels.csv").write_text(text)
    return attach_labels(make_table(), tmp_path / "labels.csv", **options)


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
    assert attach_labels(make_table(Class=words)).y.tolist() == [1, 0]


def test_unknown_word_is_not_guessed():
    with pytest.raises(CandsiftError, match=r"pulsr.*--positive"):
        attach_labels(make_table(label=["pulsar", "pulsr", "RFI"]))


def test_positive_names_the_class_to_find():
    assert attach_labels(make_table(kind=["a", "B", "c"]), positive="b").y.tolist() == [0, 1, 0]


def test_measurements_are_not_taken_for_labels():
    with pytest.raises(CandsiftError, match=r"holds no labels.*--label-column 3"):
        attach_labels(make_table(first=[0, 1, 1], last=[0.1, 0.2, 0.3]))


def test_folders_label_their_files_but_a_common_parent_does_not():
    paths = ["/pulsar/m/pulsars/x/a.phcx", "/pulsar/m/RFI/b.phcx", "/pulsar/m/unsorted/c.phcx"]
    assert attach_labels(make_table(paths)).y.tolist() == [1, 0]


def test_label_file_finds_files_that_have_moved_once_it_is_told_where(tmp_path, caplog):
    text = "Label;Path\nRFI;/cluster/beam2/a.pfd\npulsar;b.ar\n"
    assert attach_label_file(tmp_path, text).table["path"].to_list() == PATHS[2:]
    assert "--moved /cluster=/night" in caplog.text
    data = attach_label_file(tmp_path, text, moved={"/cluster": "/night"})
    assert (data.table["path"].to_list(), data.y.tolist()) == (PATHS[1:], [0, 1])


def test_a_reviewer_is_one_person_in_any_letter_case(tmp_path):
    text = "path,label,time,reviewer\nb.ar,RFI,2027-01-01,Ann\nb.ar,pulsar,2027-01-02,ann\n"
    assert attach_label_file(tmp_path, text).y.tolist() == [1]


def test_candyjar_classification(tmp_path):
    text = "beamid,utc,png,classification\n1,2020-11-05T11:40:34,plots/b.png,T2_CAND\n"
    assert attach_label_file(tmp_path, text).table["path"].to_list() == PATHS[2:]


def test_groups_come_from_the_label_file(tmp_path):
    text = "path,label,survey\n/night/beam1/a.pfd,1,x\n/night/beam2/a.pfd,0,y\nb.ar,0,x\n"
    assert attach_label_file(tmp_path, text, group_by="Survey").groups.tolist() == [1, 2, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,label\nz.pfd,1\n", "match no candidate"),
        ("path,label\nbeam3/a.pfd,1\n", "match no candidate"),
        ("path,label\nbeam1/a.pfd,1\n", "another folder"),
        ("path,is_rfi\nb.ar,1\n", "--positive 0"),
        ("path,labels_version\nb.ar,1\n", "needs the columns"),
        ("path,alice,bob\nb.ar,1,0\nc.ar,0,1\n", "any of the columns"),
        ("path,class,my_label\nb.ar,1,0\n", "any of the columns"),
        ("rank,score,verdict,path\n1,0.9,pulsar,b.ar\n", "needs the columns"),
        ("path,label\na.pfd,1\n", "could be"),
        ("path,label\nb.ar,1\n/night/beam2/b.ar,RFI\n", "contradictory"),
        ("path,label\nb.ar,1\n/night/beam1/a.pfd,1\n", "only one class"),
        ("x,y\n1,0\n", "needs the columns path and label"),
    ],
)
def test_faulty_label_file_names_its_cause(tmp_path, text, cause):
    with pytest.raises(CandsiftError, match=rf"labels\.csv.*{cause}"):
        attach_label_file(tmp_path, text).require_enough(1)


def test_dm_curve_features_are_left_out_of_mixed_formats():
    mixed = make_table(format=["pfd", "phcx", "pfd"], L5=[1.0, 2, 3], label=[1, 0, 0])
    assert attach_labels(mixed).features == ["M1"]


@pytest.mark.parametrize("extension", ENDINGS)
def test_a_plot_finds_its_candidate_whatever_its_file_extension(tmp_path, extension):
    (tmp_path / "labels.csv").write_text("png,classification\nplots/c.png,RFI\n")
    data = attach_labels(make_table([*PATHS[:2], f"/night/c.{extension}"]), tmp_path / "labels.csv")
    assert data.table["path"].to_list() == [f"/night/c.{extension}"]


@pytest.mark.parametrize(
    ("text", "options", "column"),
    [
        ("path,is_rfi\nb.ar,0\n/night/beam1/a.pfd,1\n", {"positive": "0"}, "is_rfi"),
        (
            "rank,score,verdict,path,mine\n1,1,pulsar,/night/beam1/a.pfd,0\n2,0,nonpulsar,b.ar,1\n",
            {},
            "mine",
        ),
        ("path,verdict\nb.ar,pulsar\n/night/beam1/a.pfd,rfi\n", {}, "verdict"),
        ("id,path,label\n1,b.ar,1\n2,/night/beam1/a.pfd,0\n", {}, "label"),
        ("path,mine,labels_version\nb.ar,1,1\n/night/beam1/a.pfd,0,1\n", {}, "mine"),
    ],
)
def test_the_users_own_column_is_used_and_named(tmp_path, caplog, text, options, column):
    caplog.set_level("INFO", "candsift")
    assert attach_label_file(tmp_path, text, **options).y.tolist() == [0, 1]
    assert f"Labels: column {column} of" in caplog.text


@pytest.mark.parametrize(("utc", "count"), [("2023-02-25T12:00:00", 1), ("2023-02-26T12:00:00", 0)])
@pytest.mark.parametrize("plot", ["plots/b.png", "run/beam2/b.png"])
def test_a_plots_start_time_tells_the_nights_apart(tmp_path, utc, count, plot):
    (tmp_path / "l.csv").write_text(
        f"utc,png,classification\n{utc},{plot},RFI\n,/night/beam1/a.png,1\n"
    )
    assert len(attach_labels(make_table(mjd=60000.5), tmp_path / "l.csv").y) == 1 + count
