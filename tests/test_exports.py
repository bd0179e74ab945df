import json
import math
import re
import shutil
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from conftest import ROOT, SAMPLES
from hypothesis import given
from hypothesis import strategies as st

import candsift
from candsift.exports.candyjar import add_to_candyjar, write_candyjar
from candsift.exports.pics import write_pics
from candsift.exports.zaplist import write_zaplist
from candsift.tables.cands import parse_cands

CANDS = SAMPLES / "pulsarx/beam_60000.5000000000_cfbf00012.cands"
NUMBERS = re.compile(r"gl|gb|mjd_start|(f0|f1|acc|dm|sn|pics)_.*|pepoch|.*ymw16|tobs")
REQUIRED = (ROOT / "tests/awkward/candyjar_concatenated.csv").read_text().split()[0].split(",")


@pytest.fixture(scope="module")
def ranked(samples):
    return candsift.rank(candsift.extract(samples / "pulsarx"))


def as_candyjar_reads(path, with_meta=True):
    """Its rows, by each of the rules in CandyJar's source."""
    lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    headers = {line for line in lines if "pointing_id" in line or "utc_start" in line}
    assert headers == {lines[0]}
    names = lines[0].split(",")
    assert set(REQUIRED) <= set(names)
    rows = [dict(zip(names, line.split(","), strict=True)) for line in lines if line not in headers]
    for row in rows:
        row |= {name: float(row[name]) for name in names if NUMBERS.fullmatch(name)}
        row |= {name: int(row[name]) for name in ("pointing_id", "beam_id")}
        assert all(math.isfinite(value) for value in row.values() if isinstance(value, float))
        assert re.fullmatch(r"\d+:\d\d:[\d.]+ -?\d+:\d\d:[\d.]+", f"{row['ra']} {row['dec']}")
        assert re.search(r"\d", row["beam_name"])
        utc = datetime.strptime(row["utc_start"], "%Y-%m-%dT%H:%M:%S")
        elapsed_s = (row["pepoch"] - row["mjd_start"]) * 86400
        row["f0_at_start"] = row["f0_opt"] - row["f1_opt"] * elapsed_s
        if with_meta:
            meta = json.loads((path.parent / row["metafile_path"]).read_text())
            for name in ("bandwidth", "centre_frequency", "coherent_tsamp", "incoherent_tsamp"):
                assert isinstance(meta[name], float)
            assert all(
                isinstance(meta[name], str) for name in ("project_name", "sb_id", "output_dir")
            )
            assert datetime.strptime(meta["utc_start"], "%Y/%m/%d %H:%M:%S") == utc
            assert meta["boresight"].split(", ")[1] == "radec"
            assert meta["beams"][row["beam_name"]].split(", ")[1:] == [
                "radec",
                row["ra"],
                row["dec"],
            ]
            assert set(json.loads(meta["beamshape"])) == {"x", "y", "angle"}
    return rows


def row_of(rows, ending):
    (row,) = [row for row in rows if ending in row["png_path"]]
    return row


def test_pics(tmp_path, ranked):
    write_pics(ranked, tmp_path / "clfresult.txt")
    lines = [line.rsplit(" ", 1) for line in (tmp_path / "clfresult.txt").read_text().split("\n")]
    assert [(name, float(score)) for name, score in lines] == ranked.select("path", "score").rows()


class TestCands:
    @pytest.mark.parametrize("packed", [False, True])
    def test_the_ranked_list_has_its_values(self, tmp_path, packed):
        folder = SAMPLES / "pulsarx"
        table = candsift.extract(
            shutil.make_archive(tmp_path / "a", "gztar", folder) if packed else folder
        )
        row = candsift.rank(table).row(
            by_predicate=pl.col("path").str.ends_with("12_00002.ar"), named=True
        )
        assert (row["beam"], row["search_snr"], row["ymw16_distance_pc"]) == (
            "cfbf00012",
            14,
            489.2,
        )
        assert (row["ymw16_max_dm"], row["fold_dm_error"]) == pytest.approx((273.977, 0.0478051))

    @pytest.mark.parametrize(
        ("old", "new", "message"), [("16.1982", "19.1982", ""), ("489.2", "", "line 14 has 15")]
    )
    def test_one_of_another_fold_or_a_damaged_one_is_not_used(
        self, tmp_path, caplog, old, new, message
    ):
        shutil.copy(SAMPLES / "pulsarx" / f"{CANDS.stem}_00002.ar", tmp_path)
        (tmp_path / CANDS.name).write_text(CANDS.read_text().replace(old, new))
        assert candsift.rank(candsift.extract(tmp_path))["search_snr"][0] is None
        assert message in caplog.text

    @given(
        st.sampled_from([" ", "\t", " \t "]), st.sampled_from(["\n", "\r\n", "\n\n"]), st.booleans()
    )
    def test_spacing_and_case_change_nothing(self, space, end, is_upper):
        text = end.join(space.join(line.split()) for line in CANDS.read_text().splitlines())
        again = parse_cands((text.upper() if is_upper else text).encode())
        assert again.select(pl.col(pl.Float64)).equals(
            parse_cands(CANDS.read_bytes()).select(pl.col(pl.Float64))
        )


class TestNewTable:
    def test_values_are_pulsarxs_own(self, tmp_path, ranked):
        write_candyjar(ranked, path := tmp_path / "candidates.csv")
        rows = as_candyjar_reads(path)
        row = row_of(rows, "12_00001")
        assert (row["beam_name"], row["ra"], row["dec"]) == (
            "cfbf00012",
            "18:00:00.00",
            "-10:00:00.00",
        )
        assert (row["utc_start"], row["tobs"], row["pepoch"]) == (
            "2023-02-25T12:00:00",
            130,
            60000.5007585185185,
        )
        assert (row["f0_user"], row["f0_opt"], row["f0_opt_err"]) == (
            8.101000000000001,
            8.099152256011964,
            0.000035442009178,
        )
        assert (row["sn_fft"], row["dist_ymw16"], row["maxdm_ymw16"]) == (20, 491.1, 273.976989)
        assert row_of(rows, "nbin50")["beam_name"] == "ifbf00000"

    def test_the_stored_spin_is_pulsarxs_with_no_cands(self, tmp_path):
        for archive in SAMPLES.glob("pulsarx/beam*.ar"):
            shutil.copy(archive, tmp_path)
        table = candsift.extract(tmp_path)
        write_candyjar(candsift.rank(table), path := tmp_path / "candidates.csv")
        rows = as_candyjar_reads(path)
        for given_row in parse_cands(CANDS.read_bytes()).to_dicts():
            at_start = given_row["f0_new"] - given_row["f1_new"] * 65.536
            row = row_of(rows, f"12_{given_row['id']:05.0f}")
            elapsed_s = (row["pepoch"] - row["mjd_start"]) * 86400
            stored_at_start = row["f0_user"] - row["f1_user"] * elapsed_s
            assert stored_at_start == pytest.approx(at_start, abs=given_row["f0_err"])

    @pytest.mark.parametrize("name", ["topo", "default", "dat_bary", "searchpdd"])
    def test_its_prepfold_button_folds_at_the_injected_topocentric_spin(self, tmp_path, name):
        ranked = candsift.rank(candsift.extract(SAMPLES / f"prepfold/{name}.pfd"))
        write_candyjar(ranked, path := tmp_path / "candidates.csv")
        (row,) = as_candyjar_reads(path)
        assert abs(row["acc_opt"] / row["acc_opt_err"]) > 2  # So the button gives -fd.
        seconds = np.linspace(0, row["tobs"], 20)
        folded = row["f0_at_start"] * seconds + row["f1_opt"] * seconds**2 / 2
        truth = seconds / 0.1234567 - 2e-7 / 0.1234567**2 * seconds**2 / 2
        assert np.std(folded - truth) < 0.005

    def test_an_f1_that_the_button_drops_does_not_move_f0(self, tmp_path, pointing):
        ranked = candsift.rank(pointing.filter(source="A_bright", harmonic="1/1"))
        write_candyjar(ranked, path := tmp_path / "candidates.csv")
        steady = [
            row for row in as_candyjar_reads(path) if abs(row["acc_opt"]) < 2 * row["acc_opt_err"]
        ]
        assert steady
        assert all(row["f0_at_start"] == row["f0_opt"] for row in steady)

    def test_the_dm_goes_with_its_error(self, tmp_path):
        ranked = candsift.rank(candsift.extract(SAMPLES / "hard/wrong_dm.pfd"))
        write_candyjar(ranked, path := tmp_path / "candidates.csv")
        (row,) = as_candyjar_reads(path)
        assert row["dm_user"] == 55
        assert abs(row["dm_opt"] - 60) < 3 * row["dm_opt_err"] < 1

    def test_plots_are_found_and_their_labels_come_back(self, tmp_path, candsift_cli):
        for night, name in (("a", "topo"), ("b", "noise")):
            (tmp_path / night).mkdir()
            shutil.copy(SAMPLES / f"prepfold/{name}.pfd", tmp_path / night / "x.pfd")
        shutil.copy(SAMPLES / "prepfold/odd.pfd", tmp_path / "a")
        candsift_cli("score", "a", "b", "--candyjar", "candidates.csv", "-o", "ranked.csv")
        candsift_cli("plot", "ranked.csv")
        rows = as_candyjar_reads(tmp_path / "candidates.csv")
        assert all((tmp_path / row["png_path"]).is_file() for row in rows)
        lines = [
            f"{row['png_path']},{'T1_CAND' if row['pics_palfa'] > 0.5 else 'NOISE'}" for row in rows
        ]
        (tmp_path / "classes.csv").write_text("\n".join(["png,classification", *lines]))
        table = candsift.extract([tmp_path / "a", tmp_path / "b"])
        assert candsift.attach_labels(table, tmp_path / "classes.csv").y.tolist() == [1, 1, 0]


class TestExistingTable:
    def test_a_second_night_is_added_once(self, tmp_path, ranked, pointing):
        write_candyjar(ranked, path := tmp_path / "candidates.csv")
        before = path.read_text()
        for _ in range(2):
            add_to_candyjar(candsift.rank(pointing), path)
            rows = as_candyjar_reads(path)
            assert path.read_text().startswith(before)
            assert [row["pointing_id"] for row in rows] == [0] * 10 + [1] * 63

    def test_a_concatenated_table_with_comments(self, tmp_path):
        lines = [
            "# tonight, so far",
            *(ROOT / "tests/awkward/candyjar_concatenated.csv").read_text().split(),
        ]
        (path := tmp_path / "candidates.csv").write_text("\n".join(lines))
        for archive in SAMPLES.glob("pulsarx/*.ar"):
            shutil.copy(archive, tmp_path)
        ranked = candsift.rank(candsift.extract(tmp_path))
        for score in (0.75, 0.125):
            add_to_candyjar(ranked.with_columns(score=score), path)
            for old, new in zip(lines, path.read_text().splitlines(), strict=True):
                assert new.startswith(old)
            rows = as_candyjar_reads(path, with_meta=False)
            shown = [row["pics_meerkat_l_sband_combined_best_recall"] for row in rows]
            assert shown == [score, score, 0] + [score] * 8

    def test_a_ragged_table_is_left_as_it_was(self, tmp_path, ranked):
        (path := tmp_path / "candidates.csv").write_text(
            text := "pointing_id,png_path\n0,a,b.png\n"
        )
        with pytest.raises(candsift.CandsiftError, match="line 2: has 3 values"):
            add_to_candyjar(ranked, path)
        assert path.read_text() == text

    def test_a_real_table(self, tmp_path, ranked, outside_data):
        before = pl.read_csv(outside_data / "candyjar/candidates.csv")
        shutil.copyfile(
            outside_data / "candyjar/candidates.csv", path := tmp_path / "candidates.csv"
        )
        add_to_candyjar(
            ranked.with_columns(path=before["png_path"][:10].str.strip_suffix(".png")), path
        )
        after = pl.read_csv(path)
        assert after.drop("candsift_score", "candsift_id").equals(before)
        assert after["candsift_score"][:10].to_list() == ranked["score"].to_list()


def test_a_zap_list_with_no_rfi_in_it_still_suits_presto(tmp_path, ranked):
    write_zaplist(ranked, path := tmp_path / "rfi.zaplist")
    lines = path.read_text().splitlines()
    # get_birdies counts the last line twice and takes one off, so that must be a frequency.
    frequency_hz, width_hz = map(float, lines[-1].split())
    assert frequency_hz - width_hz > 0.5 / 1e-5  # The Nyquist frequency of the fastest searches.
    assert all(line.startswith("#") for line in lines[:-1])
    again = candsift.rank(candsift.extract(ranked["path"]), birdies=candsift.read_birdies(path))
    assert again["flags"].equals(ranked["flags"])
