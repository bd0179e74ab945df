import shutil

import polars as pl
import pytest

import candsift
from candsift.sifting import exports


@pytest.fixture(scope="module")
def ranked(samples):
    return candsift.rank(candsift.extract(samples / "pulsarx"))


def test_pics(tmp_path, ranked):
    exports.write_pics(ranked, tmp_path / "clfresult.txt")
    lines = [line.rsplit(" ", 1) for line in (tmp_path / "clfresult.txt").read_text().split("\n")]
    assert [(name, float(score)) for name, score in lines] == ranked.select("path", "score").rows()


def test_new_candyjar_table_has_the_real_ones_columns(tmp_path, ranked, outside_data):
    exports.write_candyjar(ranked, tmp_path / "candidates.csv")
    theirs = pl.read_csv(outside_data / "candyjar/candidates.csv").columns
    required = [name for name in theirs if "meerkat" not in name]
    assert pl.read_csv(tmp_path / "candidates.csv").columns == [
        *required,
        "candsift_score",
        "candsift_id",
    ]


def test_new_candyjar_values(tmp_path, ranked):
    exports.write_candyjar(ranked, tmp_path / "candidates.csv")
    table = pl.read_csv(tmp_path / "candidates.csv", quote_char=None)
    assert table.null_count().sum_horizontal().item() == 0
    row = table.row(by_predicate=pl.col("png_path").str.ends_with("12_00001.png"), named=True)
    assert (row["beam_name"], row["ra"], row["dec"]) == ("cfbf00012", "18:00:00.00", "-10:00:00.00")
    assert row["utc_start"] == "2023-02-25T12:00:00"
    # As in PulsarX's own .cands file.
    assert (row["f0_opt"], row["acc_opt"]) == (
        pytest.approx(8.09915, abs=1e-4),
        pytest.approx(538.643, rel=1e-4),
    )


def test_adding_changes_no_one_elses_values(tmp_path, ranked):
    name = ranked["path"][0].split("/")[-1].removesuffix(".ar")
    lines = [
        "pointing_id,pics_palfa,png_path",
        f"0, 0.50,plots/{name}.png",
        "0,0.25,plots/other.png",
    ]
    (path := tmp_path / "candidates.csv").write_text("\n".join(lines))
    for score in (0.75, 0.125):
        exports.add_to_candyjar(ranked.with_columns(score=score), path)
        assert path.read_text().splitlines() == [
            lines[0] + ",pics_meerkat_l_sband_combined_best_recall,candsift_score,candsift_id",
            lines[1] + f",{score},{score},{ranked['id'][0]}",
            lines[2] + ",NaN,NaN,None",
        ]


def test_adding_to_a_real_table(tmp_path, ranked, outside_data):
    before = pl.read_csv(outside_data / "candyjar/candidates.csv")
    shutil.copyfile(outside_data / "candyjar/candidates.csv", path := tmp_path / "candidates.csv")
    with pytest.raises(candsift.CandsiftError, match="no png_path in it matches"):
        exports.add_to_candyjar(ranked, path)
    exports.add_to_candyjar(
        ranked.with_columns(path=before["png_path"][:10].str.strip_suffix(".png")), path
    )
    after = pl.read_csv(path)
    assert after.drop("candsift_score", "candsift_id").equals(before)
    assert after["candsift_score"][:10].to_list() == ranked["score"].to_list()
