"""Reading tables as people save them, and writing ours."""

from itertools import permutations

import h5py
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import candsift
from candsift import CandsiftError
from candsift.tables import read_table, write_table
from candsift.tables.column_names import find_feature_columns

CLEAN = "a,b,label\n1.5,-2,1\n0.25,3000.5,0\n4,,0\n"
EXPECTED = pl.DataFrame({"a": [1.5, 0.25, 4], "b": [-2.0, 3000.5, None], "label": [1.0, 0, 0]})
AS_SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "bare cr": CLEAN.replace("\n", "\r"),
    "title": "Survey night 3, beam 2\n\n" + CLEAN,
    "padded title": "Survey;;\n;;\n" + CLEAN.replace(",", ";"),
    "comments": "# made by hand\n#" + CLEAN + "# the end\n",
    "header as a comment": "# made by hand\n# " + CLEAN,
    "comment like a header": "# one, two, three\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "aligned": "a     b  label\n 1.5  -2  1\n0.25  3000.5  0\n4  NA  0\n",
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "thousands": CLEAN.replace("3000.5", '"3,000.5"'),
    "missing words": CLEAN.replace("4,,", "4,#N/A,"),
    "joined by cat": CLEAN.replace("4,,", "a,b,label\n4,,"),
}


def read_text(tmp_path, text):
    (tmp_path / "table.txt").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_table(tmp_path / "table.txt")


@pytest.mark.parametrize("form", AS_SAVED)
def test_table_as_people_save_it(tmp_path, form):
    assert_frame_equal(read_text(tmp_path, AS_SAVED[form]), EXPECTED)


@pytest.mark.parametrize("has_header", [True, False])
@pytest.mark.parametrize(("separator", "in_text"), list(permutations("\t;,|", 2)))
def test_another_separator_in_every_rows_text_stays_text(tmp_path, separator, in_text, has_header):
    note = f"bright{in_text} and steady in time{in_text} narrow"
    rows = [[f"{n}.pfd", str(n), "7", "8", note] for n in range(300)]
    header = [["path", "rank", "dm", "snr", "note"]] if has_header else []
    (tmp_path / "t.csv").write_text("\n".join(map(separator.join, header + rows)))
    table = read_table(tmp_path / "t.csv")
    assert table.rows() == [(f"{n}.pfd", n, 7, 8, note) for n in range(300)]


@pytest.mark.parametrize("start", ["", "a.pfd;"])
def test_decimal_commas_are_not_separators_even_with_no_header(tmp_path, start):
    (tmp_path / "t.csv").write_text(f"{start}1,5;2,25\n" * 5)
    assert read_table(tmp_path / "t.csv").row(0)[-2:] == (1.5, 2.25)


def test_a_ranked_list_that_opens_with_hundreds_of_pulsars_is_read_back(tmp_path, samples):
    table = candsift.extract(samples / "prepfold/topo.pfd")
    ranked = candsift.rank(pl.concat([table] * 250))
    # The reasons of earlier releases hold semicolons, which could be taken for the separator.
    ranked = ranked.with_columns(reason=pl.lit("strongest at DM 60.0; S/N 37.4; duty cycle 6.2%"))
    write_table(tmp_path / "ranked.csv", [ranked])
    columns = "rank", "path", "reason"
    assert read_table(tmp_path / "ranked.csv")[columns].rows() == ranked[columns].rows()


def test_first_row_of_a_headerless_table_is_data(tmp_path):
    table = read_text(tmp_path, "1,2,Pulsar\n3,4,RFI\n")
    assert table.rows() == [(1, 2, "Pulsar"), (3, 4, "RFI")]
    table = read_text(tmp_path, "a.pfd,1,,,,,0\nb.pfd,1,2,3,4,5,1\n")
    assert table["path"].to_list() == ["a.pfd", "b.pfd"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (CLEAN.replace("0.25", "0.2S"), "line 3: '0.2S' in column a is not a number"),
        (CLEAN.replace("0.25", "#DIV/0!"), "line 3: '#DIV/0!'"),
        (CLEAN.replace("a,b", "a,a"), "2 columns named a"),
        (CLEAN.replace("0.25", "0,25"), "line 3: has 4 cells"),
        ("a\tb\n1,234\t5\n2,345\t6\n", "decimal comma or a thousands"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("@relation x\n@attribute a numeric\n@data\n1,2\n", "line 4: has 2 values"),
        (b"\x89HDF\r\n\x1a\n" + bytes(99), "not a readable HDF5"),
    ],
)
def test_unclear_table_names_its_cause(tmp_path, text, cause):
    with pytest.raises(CandsiftError, match=rf"table\.txt.*{cause}"):
        read_text(tmp_path, text)


@pytest.mark.parametrize("extension", ["h5", "csv", "arff"])
def test_feature_table_survives_a_round_trip(tmp_path, samples, extension):
    table = candsift.extract([samples / "prepfold", tmp_path / 'it\'s, "50%" gone\\.pfd'])
    write_table(tmp_path / f"t.{extension}", table.iter_slices(7))
    again = read_table(tmp_path / f"t.{extension}")
    texts = pl.col(pl.String).fill_null("")
    assert_frame_equal(
        again.fill_nan(None).with_columns(texts), table.fill_nan(None), check_exact=True
    )


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=9))
def test_numbers_survive_csv_exactly(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    write_table(path, [pl.DataFrame({"a": values, "b": 1.0})])
    assert read_table(path)["a"].to_list() == values


def test_hdf5_is_plain_columns(tmp_path, samples):
    candsift.extract_to_file(samples / "prepfold/topo.pfd", tmp_path / "t.h5")
    with h5py.File(tmp_path / "t.h5") as file:
        assert list(file)[:9] == ["path", "format", "period", "dm", "snr", "ra", "dec", "mjd", "M1"]
        assert file["path"].asstr()[0] == str(samples / "prepfold/topo.pfd")
        assert file["M3"][0] == pytest.approx(np.log(file["period"][0] / file["dm"][0]))


def test_text_is_never_a_formula(tmp_path):
    write_table(tmp_path / "t.csv", [pl.DataFrame({"path": ["=a.pfd"], "note": ["@x"], "dm": -1})])
    assert (tmp_path / "t.csv").read_text() == "path,note,dm\n./=a.pfd,'@x,-1\n"


def test_failed_write_leaves_the_old_table(tmp_path):
    def chunks():
        yield EXPECTED
        raise OSError(28, "No space left on device")

    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(CandsiftError, match="No space left"):
        write_table(tmp_path / "t.csv", chunks())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_names_times_and_positions_are_never_features(tmp_path):
    header = ",Filename,ID,RA (deg),DECJ,MJD,beam,Period,m1,width,Class"
    assert find_feature_columns(read_text(tmp_path, f"{header}\n0,a.pfd{',1' * 9}\n")) == [
        "M1",
        "width",
    ]


@pytest.mark.parametrize(
    ("name", "column", "rows", "features", "positives"),
    [
        ("htru2.csv", None, 17898, 8, 1639),
        ("htru2.arff", None, 17898, 8, 1639),
        ("htru2_kaggle.csv", None, 17898, 8, 1639),
        ("htru2_kaggle_gaps.csv", None, 12528, 8, 1153),
        ("medlat_lyon8.csv", None, 11226, 8, 1196),
        ("medlat_lyon8_binned.csv", None, 91192, 8, 1196),
        ("spect.csv", "1", 187, 22, 172),
        ("spectf.csv", "first", 187, 44, 172),
        ("soybean_small.csv", None, 47, 21, 10),
    ],
)
def test_published_tables(outside_data, name, column, rows, features, positives):
    data = candsift.attach_labels(read_table(outside_data / "tables" / name), label_column=column)
    assert (*data.X.shape, (data.y == 1).sum()) == (rows, features, positives)


def test_pulsarfeaturelabs_file_names_are_read_from_comments(outside_data):
    table = read_table(outside_data / "tables/medlat_lyon8_unlabelled.arff")
    assert table["path"][-1] == "medlat/RFI/cand_000200.phcx"
    with pytest.raises(CandsiftError, match="no candidate has a label"):
        candsift.attach_labels(table)


def test_a_spectral_index_is_a_feature_and_a_row_index_is_said_not_to_be(caplog):
    names = ["spectral_index", "modulation_index", "index", "cand_id", "label"]
    data = candsift.attach_labels(pl.DataFrame(dict.fromkeys(names, (0, 1))))
    assert data.features == names[:2]
    assert "index, cand_id" in caplog.text
