"""The commands take the same inputs, and an option means the same in each."""

import re

import polars as pl
import pytest
import typer
from conftest import SAMPLES

import candsift
from candsift.cli import app
from candsift.labels.files import read_labels_to_show
from candsift.lists.filters import Filters
from candsift.tables import read_table, write_table

CATALOG = SAMPLES / "psrcat.db"
FAST_PULSAR = "16.4ms_19h+20"


@pytest.fixture(scope="module")
def ranked(pointing):
    return candsift.rank(pointing, catalog=candsift.read_catalog(CATALOG))


@pytest.fixture
def night(tmp_path, pointing, ranked):
    write_table(tmp_path / "features.h5", [pointing.select(candsift.tables.columns.SCHEMA.names())])
    write_table(tmp_path / "ranked.csv", [ranked])
    write_table(tmp_path / "sources.csv", [candsift.list_sources(ranked)])
    return tmp_path


def test_commands_that_list_candidates_share_their_options():
    commands = typer.main.get_command(app).commands
    shared = {"inputs", "model", "catalog", "new_only", "unflagged", "min_score", "source", "top"}
    for name in ("score", "sources", "plot", "review"):
        assert {each.name for each in commands[name].params} >= shared | {"output", "jobs"}
    for command in commands.values():
        names = {each.name for each in command.params}
        assert "labels" not in names or names >= {"label_column", "positive", "moved"}


def test_review_and_plot_start_from_the_table_as_score_does(night, candsift_cli):
    options = "--catalog", CATALOG, "--new-only", "--one-per-group", "--min-score", 0.9
    candsift_cli("review", *options)
    shown = re.findall(r'"source":"([^"]+)"', (night / "review.html").read_text())
    assert sorted(shown) == [FAST_PULSAR, "237ms_19h+20"]
    candsift_cli("plot", "--source", FAST_PULSAR)
    assert [path.name[:11] for path in (night / "plots").iterdir()] == ["P0412_beam5"]


def test_filters_keep_the_same_rows_of_a_list_that_was_read_back(night, ranked):
    for options in ({"new_only": True}, {"unflagged": True}, {"unlabelled": True}):
        kept = Filters(**options).apply(read_table(night / "ranked.csv"))
        assert kept["id"].to_list() == Filters(**options).apply(ranked)["id"].to_list()
    bare = ranked.select("path", "score")
    assert Filters(new_only=True, unflagged=True, one_per_group=True).apply(bare).equals(bare)


def test_an_ephemeris_by_the_sources_name_is_of_its_fundamental(night, candsift_cli):
    by_file = candsift_cli("ephemeris", SAMPLES / "pointing/P0412_beam0_DM45.00_ACCEL_Cand_1.pfd")
    by_ranked, by_sources = (
        candsift_cli("ephemeris", listed, "--source", "j1913+2155").stdout
        for listed in ("ranked.csv", "sources.csv")
    )
    assert by_ranked == by_sources
    # The first line names the fold that gives F0.
    assert by_ranked.splitlines()[0] == by_file.stdout.splitlines()[0]
    assert "--source NAME" in candsift_cli("ephemeris", "sources.csv", status=2).stderr


def test_a_name_that_no_source_has_is_refused(ranked):
    with pytest.raises(candsift.CandsiftError, match="no source is named"):
        Filters(sources=["16.4ms"]).apply(ranked)


def test_a_list_shows_labels_that_need_positive_in_our_words(tmp_path, pointing):
    pl.DataFrame({"id": pointing["id"][:3], "is_rfi": [1, 0, None]}).write_csv(tmp_path / "a.csv")
    labels = read_labels_to_show([tmp_path / "a.csv"], "is_rfi", "0")
    shown = dict(candsift.rank(pointing.head(3), labels=labels).select("id", "label").rows())
    assert [shown[each] for each in pointing["id"][:3]] == ["nonpulsar", "pulsar", ""]


def test_info_tells_a_list_from_a_feature_table(night, candsift_cli):
    assert re.search(r"^Sources +\d+$", candsift_cli("info", "sources.csv").stdout, re.MULTILINE)
