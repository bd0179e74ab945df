"""Lists work as users keep them: several together, joined, sorted, edited and typed into."""

import json
import re
import shutil

import numpy as np
import polars as pl
import pytest
from conftest import ROOT, SAMPLES
from typer.testing import CliRunner

import candsift
from candsift import outputs
from candsift.cli import COMMANDS, app
from candsift.cli.ranked_inputs import RankingRequest, load_ranked_list
from candsift.lists.files import write_ranked
from candsift.lists.filters import Filters
from candsift.lists.joining import join_lists
from candsift.plots.beam_map import BeamMaps
from candsift.review.listing import REVIEW_COLUMNS, make_review_table, run_query
from candsift.sifting.source_labels import add_labels
from candsift.tables import read_table
from candsift.tables.values import use_refined_values

RELEASED = ROOT / "tests/released"
FORMATS = ("csv", "tsv", "json", "jsonl", "parquet")
FAST, SLOW, PULSARX = "16.4ms_19h+20", "237ms_19h+20", "123ms_18h-10"


@pytest.fixture(autouse=True)
def beside_the_samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("pointing", "pulsarx"):
        (tmp_path / name).symlink_to(SAMPLES / name)


@pytest.fixture(scope="module")
def ranked(pointing):
    return candsift.rank(pointing, catalog=candsift.read_catalog(SAMPLES / "psrcat.db"))


def run(words):
    done = CliRunner().invoke(app, f"{words} -j 1", catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def load_rows(*files, columns=None):
    inputs = [str(file) for file in files]
    request = RankingRequest(inputs=inputs, jobs=1, accepts_lists=True, list_columns=columns)
    return load_ranked_list(request).rows


def collect_groups(*lists):
    """Return each group as the set of its files' names."""
    paths = (rows.group_by("group").agg("path")["path"].to_list() for rows in lists)
    return {frozenset(group) for groups in paths for group in groups}


def read_page_candidates(folder):
    text = (folder / "review.html").read_text()
    return json.JSONDecoder().raw_decode(text.partition('"candidates":')[2])[0]


class TestSeveralLists:
    @pytest.mark.parametrize("releases", ["11", "22", "33", "13", "31", "23"])
    @pytest.mark.parametrize("form", ["two inputs", "cat", "one header", "sorted"])
    def test_each_keeps_its_own_groups(self, tmp_path, releases, form):
        files = [
            RELEASED / releases[0] / "ranked_pointing.csv",
            RELEASED / releases[1] / "ranked_pulsarx.csv",
        ]
        expected = collect_groups(*map(pl.read_csv, files))
        (header, *first), (second_header, *second) = (
            file.read_text().splitlines() for file in files
        )
        lines = {
            "cat": [*first, second_header, *second],
            "one header": first + second,
            "sorted": sorted(first + second, key=lambda line: line.split(",")[5]),
        }
        if form in lines:
            files = [tmp_path / "both.csv"]
            files[0].write_text("\n".join([header, *lines[form]]))
        rows = load_rows(*files)
        assert collect_groups(rows) == expected
        assert rows["rank"].to_list() == list(range(1, 74))
        assert len(Filters(one_per_group=True).apply(rows)) == len(expected)
        assert (
            collect_groups(make_review_table(load_rows(*files, columns=REVIEW_COLUMNS))) == expected
        )

    @pytest.mark.parametrize("extension", FORMATS)
    def test_in_every_format(self, tmp_path, ranked, extension):
        first, second = tmp_path / f"a.{extension}", RELEASED / f"3/ranked_pulsarx.{extension}"
        write_ranked(ranked, first)
        expected = collect_groups(ranked, read_table(second))
        assert collect_groups(load_rows(first, second)) == expected
        if extension != "parquet":
            first.write_bytes(first.read_bytes() + second.read_bytes())
            assert collect_groups(load_rows(first)) == expected

    def test_the_page_keeps_every_pulsar(self, tmp_path):
        shutil.copy(RELEASED / "3/ranked_pointing.csv", "a.csv")
        shutil.copy(RELEASED / "3/ranked_pulsarx.csv", "b.csv")
        run("review a.csv b.csv --one-per-group --min-score 0.9")
        shown = read_page_candidates(tmp_path)
        assert {each["source"] for each in shown} == {"J1913+2155", FAST, SLOW, PULSARX}
        assert len({each["group"] for each in shown}) == 4

    def test_the_served_page_collapses_only_one_lists_groups(self):
        table = make_review_table(
            load_rows(*RELEASED.glob("3/ranked_*.csv"), columns=REVIEW_COLUMNS)
        )
        query = {"conditions": [], "words": [], "labels": {}, "keys": [], "invert": True}
        order = run_query(table, query | {"collapse": True, "sort": "rank", "descending": False})
        assert len(table["source"].gather(order).rle()) == table["source"].n_unique()

    @pytest.mark.parametrize("release", "123")
    def test_no_two_rows_of_different_lists_share_a_group_however_few_are_left(self, release):
        first, second = (
            read_table(RELEASED / release / f"ranked_{name}.csv")
            for name in ("pointing", "pulsarx")
        )
        for row in second.unique("group").iter_slices(1):
            for other in first.filter(group=row["group"][0]).iter_slices(1):
                pair = pl.concat([row, other], how="diagonal_relaxed")
                assert join_lists([pair])["group"].n_unique() == 2

    @pytest.mark.parametrize("release", "123")
    def test_one_list_keeps_its_values_however_it_is_filtered(self, release):
        whole = read_table(RELEASED / release / "ranked_pointing.csv")
        for seed in range(10):
            part = whole.sample(len(whole) - 6 * seed, shuffle=True, seed=seed)
            assert join_lists([part]).equals(part.sort("rank"))

    def test_one_list_with_a_fast_changing_period_is_not_taken_for_several(self, pointing):
        rfi = pointing.filter(kind="mains").sort("snr")[[-1, -1]]
        # Both have a period of 10 s at mid-observation, but one starts at 5 s.
        period_s, derivative = pl.Series([10.0, 5.0]), pl.Series([0.0, 10 / rfi["duration_s"][0]])
        rfi = rfi.with_columns(
            period=period_s,
            refined_period=period_s,
            period_derivative=derivative,
            refined_period_derivative=derivative,
            path=pl.Series(["a.pfd", "b.pfd"]),
        )
        ranked = candsift.rank(rfi)
        assert ranked["group"].n_unique() == 1
        assert join_lists([ranked])["group"].n_unique() == 1

    def test_a_list_twice_or_beside_an_empty_one_loses_and_doubles_nothing(self, tmp_path, ranked):
        write_ranked(pl.concat([ranked, ranked]), tmp_path / "twice.csv")
        for extension in ("csv", "json"):
            write_ranked(ranked.clear(), tmp_path / f"empty.{extension}")
        rows = load_rows("empty.csv", "empty.json", "twice.csv")
        assert (len(rows), collect_groups(rows)) == (len(ranked), collect_groups(ranked))

    def test_lists_are_found_by_a_pattern_and_may_have_any_line_terminator(self, tmp_path, ranked):
        ranked.write_csv(tmp_path / "night1.csv", line_terminator="\r")
        shutil.copy(RELEASED / "3/ranked_pulsarx.csv", "night2.csv")
        assert len(load_rows("night?.csv", columns=REVIEW_COLUMNS)) == 73

    def test_candidates_beside_a_list_are_scored(self):
        rows = load_rows(RELEASED / "3/ranked_pulsarx.csv", SAMPLES / "prepfold/noise.pfd")
        assert (rows["score"].count(), rows["group"].n_unique()) == (11, 5)

    @pytest.mark.parametrize("change", [{"dm": 300.0}, {"ra": 294.0}, {"period": 0.01649}])
    @pytest.mark.parametrize("is_joined", [False, True])
    def test_one_short_name_for_two_signals(self, ranked, change, is_joined):
        one = use_refined_values(ranked.filter(source=FAST)).drop("^refined_.*$")
        other = one.with_columns(**change, mjd=60500.0, id=pl.lit("c" + "0" * 20), path=pl.lit("b"))
        rows = join_lists([pl.concat([one, other])] if is_joined else [one, other])
        assert rows["group"].n_unique() == rows["source"].n_unique() == 2
        with pytest.raises(candsift.CandsiftError, match="could be"):
            Filters(sources=[FAST]).apply(rows)
        assert Filters(sources=[f"{FAST}_000000"]).apply(rows)["path"].to_list() == ["b"]

    def test_one_pulsar_in_two_nights_lists_keeps_its_name(self, ranked):
        again = ranked.with_columns(mjd=60500.0, path="again/" + pl.col("path"))
        both = pl.concat([ranked, again])
        assert len(Filters(sources=[FAST]).apply(join_lists([both]))) == 2
        assert len(collect_groups(join_lists([both]))) == 2 * len(collect_groups(ranked))
        moved = pl.concat([ranked, again.with_columns(dm=300.0, refined_dm=300.0, id=pl.lit(""))])
        names = candsift.list_sources(moved)["source"]
        assert names.str.starts_with(FAST).sum() == 2

    def test_sources_are_listed_from_lists_that_were_read_back(self):
        lists = [pl.read_csv(file) for file in RELEASED.glob("3/ranked_*.csv")]
        sources = candsift.list_sources(pl.concat(lists, how="diagonal_relaxed"))
        expected = pl.concat(
            pl.read_csv(file)["source"] for file in RELEASED.glob("3/sources_*.csv")
        )
        assert sources["source"].sort().equals(expected.sort())

    def test_a_label_stays_with_its_group_in_a_list_with_no_sources(self):
        table = make_review_table(load_rows(RELEASED / "1/ranked_pointing.csv"))
        own = pl.Series(["KNOWN_PSR"] + [None] * (len(table) - 1))
        labelled = add_labels(table, own).filter(label="KNOWN_PSR")
        assert labelled["row"].equals(table.filter(group=table["group"][0])["row"])

    def test_beam_maps_are_those_of_the_rows_own_list(self, pointing, ranked):
        elsewhere = ranked.with_columns(mjd=60500.0, path="again/" + pl.col("path"))
        alone, together = BeamMaps(ranked).of(0), BeamMaps(join_lists([ranked, elsewhere])).of(0)
        np.testing.assert_array_equal(np.sort(alone.snr), np.sort(together.snr))
        by_beam = [candsift.rank(beam) for beam in pointing.partition_by("beam")]
        assert BeamMaps(join_lists(by_beam)).of(0) is None


@pytest.mark.parametrize(("column", "value"), [("period", 0.5), ("dm", 300.0)])
def test_an_edit_in_a_table_holds_in_all_that_is_made_of_it(pointing, ranked, column, value):
    row = pointing.filter(id=ranked.filter(source=FAST)["id"][0])
    edited = candsift.rank(row.with_columns(pl.lit(value).alias(column)))
    for view in (
        use_refined_values(edited),
        candsift.list_sources(edited),
        make_review_table(edited),
    ):
        assert view.select(column, "snr").row(0) == (value, row["snr"][0])
    assert edited.select("refined_period_error", "refined_dm_error").row(0) == (None, None)


class TestAListOfSources:
    @pytest.fixture(params=["released", "new"])
    def sources(self, request, tmp_path, ranked):
        if request.param == "new":
            write_ranked(candsift.list_sources(ranked), tmp_path / "sources.csv")
        else:
            shutil.copy(RELEASED / "3/sources_pointing.csv", "sources.csv")

    def test_its_plot_is_a_page_with_the_reason(self, tmp_path, sources):
        run("plot sources.csv --source J1913+2155")
        assert [path.name for path in (tmp_path / "plots").iterdir()] == ["0001_J1913+2155.png"]
        figure = candsift.plot(load_rows("sources.csv")[0])
        assert any(re.match(r"It is .*DM", text.get_text()) for text in figure.texts)

    def test_its_page_gives_the_reason(self, tmp_path, sources, ranked):
        run(f"review sources.csv --source {FAST}")
        (shown,) = read_page_candidates(tmp_path)
        assert shown["reason"] == ranked.filter(source=FAST)["reason"][0]


@pytest.mark.parametrize("extension", FORMATS)
@pytest.mark.parametrize("respell", [str.upper, lambda name: name.replace("_", " ").title()])
def test_a_lists_header_can_be_in_any_letter_case(tmp_path, ranked, extension, respell):
    for rows in (ranked, candsift.list_sources(ranked)):
        ours, theirs = tmp_path / f"ours.{extension}", tmp_path / f"theirs.{extension}"
        write_ranked(rows, ours)
        write_ranked(rows.rename(respell), theirs)
        assert read_table(theirs).select(rows.columns).equals(read_table(ours).select(rows.columns))
        assert len(Filters(sources=[FAST]).apply(load_rows(theirs, columns=REVIEW_COLUMNS))) == 1


class TestWhatIsTypedIntoAList:
    @pytest.fixture(params=["ranked", "sources"])
    def labelled_list(self, request, ranked):
        """Return a list that has one label of ours in its first row, and its kind."""
        rows = add_labels(ranked, pl.Series(["T1_CAND"] + [None] * (len(ranked) - 1)))
        if request.param == "ranked":
            return rows, outputs.RANKED_LIST
        return candsift.list_sources(rows), outputs.SOURCE_LIST

    @pytest.mark.parametrize("extension", FORMATS)
    def test_in_a_cell(self, tmp_path, labelled_list, extension):
        (rows, kind), path = labelled_list, tmp_path / f"list.{extension}"
        for untouched in (rows, rows.clear(), rows.sort("dm")):
            write_ranked(untouched, path)
            assert not outputs.check_replaceable(path, kind, force=False)
        for row, column, text in [
            (-1, "label_note", "look again"),
            (0, "label_note", "T1_CAND from its own review; ask Ann"),
            (0, "label", "T1"),
            (0, "label", ""),
            (-1, "label", "RFI"),
            (-1, "verdict", "maybe"),
            (-1, "flags", "radar"),
            (-1, "possible", "the Crab?"),
            (-1, "dm", "56 or so"),
        ]:
            cells = rows[column].cast(pl.String).scatter(row % len(rows), text)
            write_ranked(rows.with_columns(cells), path)
            assert not outputs.is_of_kind(path, kind), (column, text)

    @pytest.mark.parametrize("added", ["{},my note", "{}\n# my note", "{}\n,,,my note"])
    def test_outside_the_cells(self, tmp_path, labelled_list, added):
        (rows, kind), path = labelled_list, tmp_path / "list.csv"
        write_ranked(rows, path)
        *lines, last = path.read_text().splitlines()
        path.write_text("\n".join([*lines, added.format(last)]))
        assert not outputs.is_of_kind(path, kind)

    def test_a_list_that_a_spreadsheet_only_saved_is_still_ours(self, tmp_path, labelled_list):
        (rows, kind), path = labelled_list, tmp_path / "list.csv"
        rows.write_csv(path, separator=";", include_bom=True, line_terminator="\r\n")
        assert outputs.is_of_kind(path, kind)

    def test_the_command_refuses(self, tmp_path, ranked):
        write_ranked(ranked.with_columns(label_note=pl.lit("mine")), tmp_path / "ranked.csv")
        assert CliRunner().invoke(app, "score pulsarx -o ranked.csv").exit_code == 2
        assert "mine" in (tmp_path / "ranked.csv").read_text()


def test_every_source_that_is_named_is_kept(tmp_path):
    shutil.copy(RELEASED / "3/pointing.h5", "features.h5")
    both = f"--source {FAST} --source {SLOW}"
    for command in ("score", "sources"):
        assert set(pl.read_csv(run(f"{command} {both}").encode())["source"]) == {FAST, SLOW}
    run(f"review {both}")
    assert {each["source"] for each in read_page_candidates(tmp_path)} == {FAST, SLOW}
    run(f"plot {both} --one-per-group")
    assert len(list((tmp_path / "plots").iterdir())) == 2
    with pytest.raises(candsift.CandsiftError, match="no source is named 'J0000'"):
        run(f"score --source J0000 {both}")


class TestAListWithNoHeader:
    CAUSE_AND_WAY_OUT = r"part\.csv: .*header line is missing.*grep, tail.*head -n 1"

    @pytest.fixture(params=["ranked", "sources"])
    def part(self, request, tmp_path):
        _, *rows = (RELEASED / f"3/{request.param}_pointing.csv").read_text().splitlines()
        (tmp_path / "part.csv").write_text("\n".join(rows))
        shutil.copy(RELEASED / "3/pointing.h5", "features.h5")

    @pytest.mark.parametrize(
        "words",
        [
            *(
                f"{command} part.csv"
                for command in COMMANDS
                if command not in ("simulate", "extract")
            ),
            "ephemeris part.csv --source J1913+2155",
            "train part.csv --adapt",
            *(
                f"{command} features.h5 --labels part.csv"
                for command in ("score", "review", "train")
            ),
        ],
    )
    def test_every_command_refuses_it(self, part, words):
        error = CliRunner().invoke(app, words).exception
        assert isinstance(error, candsift.CandsiftError)
        assert re.search(self.CAUSE_AND_WAY_OUT, str(error))

    @pytest.mark.parametrize("words", ["extract part.csv -o new.h5", "score part.csv pulsarx"])
    def test_where_candidates_are_expected_it_is_an_unreadable_input(
        self, part, candsift_cli, words
    ):
        assert re.search(self.CAUSE_AND_WAY_OUT, candsift_cli(*words.split(), status=3).stderr)

    @pytest.mark.parametrize("name", ["1/ranked", "2/ranked", "3/ranked", "3/sources"])
    def test_it_is_recognised_however_it_lost_the_header(self, tmp_path, name):
        file = RELEASED / f"{name}_pointing.csv"
        header, *rows = file.read_text().splitlines()
        table = pl.read_csv(file)
        for text in (
            rows[-1],
            "\n".join([*rows, header]),
            "\n".join(["Night 1, for Ann", "", *rows]),
            "\n".join(f"night1.csv:{row}" for row in rows),
            "\n".join(rows).replace(".pfd", ".zap"),
            "\n".join(rows).replace(",pulsar,", ",maybe,", 1),
            table.write_csv(include_header=False, separator="\t", quote_style="always"),
            table.write_csv(include_header=False, separator=";", decimal_comma=True),
        ):
            (tmp_path / "part.csv").write_text(text)
            with pytest.raises(candsift.CandsiftError, match=self.CAUSE_AND_WAY_OUT):
                read_table(tmp_path / "part.csv")

    @pytest.mark.parametrize(
        "text",
        [
            "a.pfd,pulsar\nb.pfd,nonpulsar",
            "1,a.pfd,0.9,pulsar\n2,b.pfd,0.1,nonpulsar",
            "1,0.9,pulsar,12.5\n2,0.1,nonpulsar,3.5",
            "n,p,label,file\n1,0.9,pulsar,a.pfd\n2,0.1,nonpulsar,b.pfd",
        ],
    )
    def test_other_tables_are_still_read(self, tmp_path, text):
        (tmp_path / "mine.csv").write_text(text)
        assert len(read_table(tmp_path / "mine.csv")) == 2


def test_a_list_below_a_title_keeps_its_scores_and_needs_no_catalogue(tmp_path):
    text = (RELEASED / "3/ranked_pointing.csv").read_text()
    (tmp_path / "titled.csv").write_text(f"Night 1\n{text}")
    run("review titled.csv --new-only --one-per-group --min-score 0.9")
    assert {each["source"] for each in read_page_candidates(tmp_path)} == {FAST, SLOW}
