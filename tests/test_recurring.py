"""RFI that recurs across the sky is flagged, and pulsars and coincidences are not."""

import numpy as np
import polars as pl
import pytest

import candsift
from candsift.exports.zaplist import write_zaplist


@pytest.fixture(scope="module")
def make_rows(pointing):
    """Return a function that copies a sample fold's row to other frequencies, RAs and DMs."""

    def make(hz, ra, dm, kind="pulsar"):
        source = pointing.filter(label="pulsar") if kind == "pulsar" else pointing.filter(kind=kind)
        period, ra, dm = np.broadcast_arrays(1 / np.array(hz, float), ra, dm)
        return source.sort("refined_snr")[[-1] * len(period)].with_columns(
            **dict.fromkeys(("period", "refined_period", "topo_period_s"), period),
            **dict.fromkeys(("dm", "refined_dm"), dm.astype(float)),
            ra=ra.astype(float),
            mjd=60000 + ra / 10,
            duration_s=600.0,
            refined_period_derivative=0.0,
        )

    return make


def make_crowd(make_rows, count, seed=0):
    random = np.random.default_rng(seed)
    hz = np.exp(random.uniform(0, 6, count))
    return make_rows(hz, random.integers(1, 90, count) * 4, random.uniform(5, 300, count))


def find_recurring(table):
    return candsift.rank(table).filter(pl.col("flags").str.contains("recurring_rfi"))


def test_one_frequency_far_apart_at_unrelated_dms_whatever_its_score(make_rows, tmp_path):
    line = make_rows([37.3] * 4, [10, 60, 110, 200], [20, 55, 130, 260])
    table = pl.concat([line, make_crowd(make_rows, 500)])
    found = find_recurring(table)
    assert (len(found), set(found["verdict"])) == (4, {"pulsar"})
    assert found["recurring_chance"].max() < 1e-5

    write_zaplist(candsift.rank(table), tmp_path / "ours.zaplist")
    (birdie,) = candsift.read_birdies(tmp_path / "ours.zaplist")
    assert birdie.frequency_hz == pytest.approx(37.3)
    assert 0 < birdie.width_hz < 0.01


def test_a_sub_harmonic_of_the_mains_counts_although_it_wanders(make_rows):
    random = np.random.default_rng(1)
    line = make_rows(
        random.normal(25, 0.015, 30), np.arange(1, 31) * 10, random.uniform(5, 300, 30)
    )
    found = find_recurring(pl.concat([line, make_crowd(make_rows, 1000)]))
    assert (1 / found["period"]).is_between(24.9, 25.1).all()
    assert len(found) >= 25


@pytest.mark.parametrize(
    ("ra", "dm"),
    [([10, 20, 30, 40], 68), (10, [20, 55, 130, 260])],
    ids=["side lobes", "one position"],
)
def test_what_could_be_one_pulsar_is_not_flagged(make_rows, ra, dm):
    assert find_recurring(make_rows([11.19] * 4, ra, dm)).is_empty()


def test_a_pulsar_on_an_undispersed_line_is_not_flagged(make_rows):
    line = make_rows([37.3] * 8, np.arange(1, 9) * 30, 0, "mains")
    found = find_recurring(pl.concat([line, make_rows([37.3], 300, 80)]))
    assert found["dm"].to_list() == [0] * 8


def test_crowding_alone_flags_nothing(make_rows):
    assert find_recurring(make_crowd(make_rows, 20_000)).is_empty()


def test_a_real_surveys_mains_and_none_of_its_pulsars(ghrss):
    found = find_recurring(ghrss.table)
    assert ((1 / found["period"] - 25).abs() < 0.05).sum() > 20
    assert not set(found["path"]) & set(ghrss.table["path"].filter(ghrss.y == 1))
