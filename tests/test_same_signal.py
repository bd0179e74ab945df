"""Distinct pulsars stay apart, repeats count only when they should, and sources get a status."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import candsift
from candsift.candidate import LIGHT_M_PER_S
from candsift.catalog.pulsars import parse_catalog
from candsift.lists.filters import Filters
from candsift.readers.sky import to_angles

KNOWN_PAR = "PSRJ J1200-3000\nRAJ 12:00\nDECJ -30:00\nF0 2.00000000 1\nF1 0\nDM 145.9 1"
KNOWN = parse_catalog(KNOWN_PAR)


def rank_in_order(table, **options):
    return table.select("path").join(candsift.rank(table, **options), "path", maintain_order="left")


def list_sources(table, **options):
    return candsift.list_sources(candsift.rank(table, **options))


def accelerate(table, accelerations, error):
    """Set the folds' accelerations in m/s², keeping their periods at mid-observation."""
    derivative = pl.Series(accelerations, dtype=pl.Float64) * table["period"] / LIGHT_M_PER_S
    period = table["period"] - derivative * table["duration_s"] / 2
    return table.with_columns(
        period=period,
        refined_period=period,
        period_derivative=derivative,
        refined_period_derivative=derivative,
        refined_period_derivative_error=error * period / LIGHT_M_PER_S,
    )


class TestDistinctPulsars:
    @pytest.mark.parametrize("dm_error", [0.2, 3.0])
    @pytest.mark.parametrize("snr", [[60, 20], [20, 60]])
    def test_a_neighbour_at_twice_a_known_pulsars_frequency_is_new(self, make_folds, snr, dm_error):
        catalog = parse_catalog("PSRJ J1715-4034\nRAJ 17:15:41\nDECJ -40:34\nP0 2.072153\nDM 254 5")
        table = make_folds(
            [1 / 2.072153, 1 / 1.036067],
            ra=[258.92, 259.18],
            dec=[-40.57, -41.19],
            dm=[254, 246],
            mjd=[60000, 60001],
            snr=snr,
            refined_dm_error=dm_error,
        )
        assert sorted(list_sources(table, catalog=catalog)["status"]) == ["known", "new"]
        assert len(Filters(new_only=True).apply(list_sources(table, catalog=catalog))) == 1
        assert len(list_sources(table)) == 2

    def test_terzan_5_c_and_q(self, make_folds):
        table = make_folds([1 / 8.436095e-3, 1 / 2.812e-3], dm=[237.0, 234.5], mjd=[60000, 60001])
        catalog = parse_catalog("PSRJ C\nRAJ 12:00\nDECJ -30:00\nP0 0.008436095\nP1 -6e-19\nDM 237")
        assert len(list_sources(table)) == len(list_sources(table, catalog=catalog)) == 2

    def test_close_pairs_at_one_position(self, make_folds):
        random, count = np.random.default_rng(0), 300
        hz = 1 / random.uniform(0.03, 0.3, count)
        offsets = random.uniform(3e-4, 3e-3, count) * random.choice([-1, 1], count)
        dm = random.uniform(100, 400, count)
        other_dm = dm * (1 + random.uniform(0.03, 0.08, count) * random.choice([-1, 1], count))
        errors = random.uniform(0.05, 0.7, 2 * count)
        table = make_folds(
            np.concatenate([hz, hz * random.choice([1, 2], count) * (1 + offsets)]),
            dm=np.concatenate([dm, other_dm]) + random.normal(0, errors),
            refined_dm_error=errors,
            ra=np.tile(np.arange(count) % 30 * 12.0, 2),
            dec=np.tile(np.arange(count) // 30 * 10.0 - 45, 2),
            mjd=60000 + np.arange(2 * count) / 10,
        )
        assert len(table) - candsift.rank(table)["source"].n_unique() <= 3

    @pytest.mark.parametrize("known_fraction", [0, 0.5, 0.9])
    def test_the_whole_catalogue(self, make_folds, outside_data, known_fraction):
        atnf = candsift.read_catalog(outside_data / "catalog/psr_catalog.txt")
        pulsars, random = atnf.pulsars, np.random.default_rng(0)
        ra, dec = to_angles(pulsars.direction)
        mjd = 60000 + random.permutation(len(ra)) / 10
        elapsed_s = np.nan_to_num(mjd - pulsars.epoch_mjd) * 86400
        hz = pulsars.frequency_hz + pulsars.frequency_derivative * elapsed_s
        table = make_folds(hz, ra=ra, dec=dec, dm=pulsars.dm, mjd=mjd)
        table = table.with_columns(name=pl.Series(atnf.names)).filter(pl.col("dm").is_not_nan())
        is_known = random.random(len(ra)) < known_fraction
        known = type(atnf)(
            np.array(atnf.names)[is_known].tolist(),
            pulsars._make(values[is_known] for values in pulsars),
        )
        ranked = rank_in_order(table, catalog=known if is_known.any() else None)
        ranked = ranked.with_columns(table["name"]).filter(pl.col("source").is_duplicated())
        merged = ranked.group_by("source").agg(
            "name",
            ratio=pl.max("period") / pl.min("period"),
            dm_ratio=pl.max("dm") / pl.min("dm"),
            dec_range=pl.max("dec") - pl.min("dec"),
        )
        # The catalogue lists some pulsars twice, at nearly one position, DM and period.
        is_listed_twice = (
            ((pl.col("ratio") - pl.col("ratio").round()).abs() < 0.01)
            & (pl.col("ratio") < 2.1)
            & (pl.col("dm_ratio") < 1.1)
            & (pl.col("dec_range") < pl.when(pl.col("ratio") < 1.5).then(1.1).otherwise(0.3))
        )
        # Two pulsars of one cluster differ in their letter, and are never one listed twice.
        is_lettered = (
            pl.col("name").list.eval(pl.element().str.contains(r"\d[A-Za-z]+$")).list.all()
        )
        assert merged.filter(~is_listed_twice | is_lettered)["name"].to_list() == []

    def test_two_in_doubt_name_each_other(self, make_folds):
        table = make_folds([2, 2.002], mjd=[60000, 60030])
        first, second = list_sources(table).select("source", "possible").rows()
        assert (first[1], second[1]) == (f"{second[0]} × 1/1", f"{first[0]} × 1/1")

    @settings(max_examples=15)
    @given(st.floats(0.3, 500), st.floats(-3e-3, 3e-3), st.floats(0, 3), st.floats(0.01, 300))
    def test_the_order_of_the_nights_does_not_matter(self, make_folds, hz, offset, dm_offset, days):
        counts = {
            len(list_sources(make_folds([hz, hz * (1 + offset)], dm=[50, 50 + dm_offset], mjd=mjd)))
            for mjd in ([60000, 60000 + days], [60000 + days, 60000])
        }
        assert len(counts) == 1


class TestOrbits:
    @pytest.mark.parametrize(
        ("hours", "accelerations", "n_sources"),
        [
            (0.25, [50, 50], 1),
            (0.25, [-50, -50], 2),
            (0.25, [0, 0], 2),
            (0.015, [600, 600], 2),
            (240, [3, -5], 1),
            (240, [3, 2000], 2),
        ],
        ids=["as measured", "wrong sign", "none", "too soon", "days later", "too strong"],
    )
    def test_a_change_of_45_km_per_s(self, make_folds, hours, accelerations, n_sources):
        hz = 200 * (1 - np.array([0, 45e3]) / LIGHT_M_PER_S)
        table = make_folds(hz, mjd=[60000, 60000 + hours / 24], duration_s=50)
        assert len(list_sources(accelerate(table, accelerations, error=0.5))) == n_sources

    def test_no_orbit_changes_a_period_by_half_a_per_cent(self, make_folds):
        assert len(list_sources(make_folds([200, 201], mjd=[60000, 60010]))) == 2


class TestKnownPulsars:
    @pytest.mark.parametrize(
        ("a", "b", "snr"), [(2, 1, 30), (19, 1, 43), (23, 1, 22), (23, 8, 128)]
    )
    def test_a_harmonic_in_the_pulsars_own_beam(self, make_folds, a, b, snr):
        table = make_folds(2 * a / b * (1 + 1e-5), dm=145.6, snr=snr, peak_count=b)
        ranked = candsift.rank(table, catalog=KNOWN)
        assert ranked.select("status", "known_harmonic").row(0) == ("known", f"{a}/{b}")

    @pytest.mark.parametrize(("f1", "status"), [("", "probably_known"), ("F1 -1e-15", "new")])
    def test_only_an_untimed_pulsar_may_have_an_unlisted_orbit(self, make_folds, f1, status):
        catalog = parse_catalog(f"PSRJ A\nRAJ 12:00\nDECJ -30:00\nF0 200.00000 1\nDM 46.5\n{f1}")
        assert candsift.rank(make_folds(200.08), catalog=catalog)["status"][0] == status

    def test_others_at_its_position_and_dm_are_seldom_even_probably_known(self, make_folds):
        random, nights = np.random.default_rng(1), 60000 + np.arange(5000) / 50
        new = make_folds(np.exp(random.uniform(-2, 5, 5000)), mjd=nights, snr=12, dm=145.9)
        table = pl.concat([new, make_folds(2, mjd=nights, snr=300, dm=145.9)])
        statuses = candsift.rank(table, catalog=KNOWN).filter(snr=12)["status"]
        assert (statuses != "new").mean() < 0.005

    def test_the_catalogue_does_not_split_a_real_pulsars_two_harmonics(self, ghrss, outside_data):
        atnf = candsift.read_catalog(outside_data / "catalog/psr_catalog.txt")
        table = ghrss.table.filter(pl.col("ra").is_between(296, 298), pl.col("dm") < 35)
        source = list_sources(table, catalog=atnf).filter(verdict="pulsar")
        assert source.select("detections", "status", "probably_known").rows() == [
            (2, "probably_known", "J1947-43")
        ]
        # Each fold has one peak, so they are the 2nd and the 7th harmonics of this period.
        assert source["suggested_period"][0] == pytest.approx(1.2667, abs=1e-4)


class TestRepeats:
    @pytest.fixture
    def faint(self, pointing):
        """Return a function that repeats one faint, rejected fold after each of these delays."""
        noise = pointing.filter(pl.col("refined_dm") > 10, kind="noise")
        best = noise[int(candsift.load_model().score(noise).argmax())].drop("label", "source")

        def repeat(*days):
            ids = [f"c{number:020x}" for number in range(len(days))]
            return best[[0] * len(days)].with_columns(
                mjd=60000 + pl.Series(days, dtype=pl.Float64),
                id=pl.Series(ids),
                path=pl.Series(ids),
            )

        return repeat

    def test_only_another_day_raises_the_score(self, faint):
        (minutes,), (days,) = (list_sources(faint(0, gap)).to_dicts() for gap in (24 / 1440, 1))
        assert (minutes["epochs"], minutes["days"], days["days"]) == (2, 1, 2)
        assert minutes["score"] == minutes["best_score"]
        assert days["score"] > 10 * days["best_score"]

    def test_a_days_repeats_count_once(self, faint):
        once, thrice = (list_sources(faint(0, *gaps)) for gaps in ([1], [1, 1.02, 1.04]))
        assert thrice["chance"][0] >= once["chance"][0]

    @pytest.mark.parametrize(("label", "is_raised"), [("RFI", False), ("T1_CAND", True)])
    def test_never_against_a_label(self, faint, tmp_path, label, is_raised):
        table = faint(0, 1)
        table[1].select("id", label=pl.lit(label)).write_csv(tmp_path / "labels.csv")
        (source,) = list_sources(table, labels=tmp_path / "labels.csv").to_dicts()
        assert (source["score"] > source["best_score"], source["status"]) == (is_raised, "labelled")

    def test_not_with_an_acceleration_that_no_orbit_has(self, faint):
        sources = list_sources(accelerate(faint(0, 1), [-909, 9882], error=100))
        assert sources["score"].to_list() == sources["best_score"].to_list()
        assert sources["orbit_hint"].max() == 0


class TestColumns:
    def test_days_visits_and_confirmation(self, make_folds):
        hour = 1 / 24
        table = pl.concat(
            [
                make_folds(7.1, mjd=60000 + hour * np.arange(4) / 4),
                make_folds(13.3, dm=90, mjd=[60000, 60030]),
                make_folds(29.7, dm=20, mjd=60060, dec=-30.2),
                make_folds(53.9, dm=20, mjd=60090, dec=-50),
            ]
        )
        sources = list_sources(table).sort("period", descending=True)
        assert sources.select("epochs", "days", "visits", "confirmed").rows() == [
            (4, 1, 6, 0),
            (2, 2, 6, 1),
            (1, 1, 6, 0),
            (1, 1, 1, 0),
        ]
        assert sources["position"][2] == "12:00:00.0 -30:12:00.0"
        assert sources["detection_paths"].str.count_matches("/").to_list() == [3, 1, 0, 0]

    @pytest.mark.parametrize("mjd", [[60000, 60000], [60000, 60005]], ids=["one day", "two days"])
    @pytest.mark.parametrize(("peaks", "suggested"), [([1, 1], 0.2), ([1, 2], None)])
    def test_a_fundamental_that_was_never_folded(self, make_folds, mjd, peaks, suggested):
        table = make_folds([10, 15], snr=[40, 30], peak_count=peaks, mjd=mjd)
        assert list_sources(table)["suggested_period"].to_list() == [pytest.approx(suggested)]

    def test_every_status_is_in_the_lists_and_the_summaries(
        self, make_folds, tmp_path, candsift_cli
    ):
        table = make_folds(
            [2, 2 * 29 * 1.00004, 7.37, 11.9, 50, 17.3],
            dm=[145.9, 145.9, 30, 60, 1, 90],
            mjd=60000 + np.arange(6),
            duration_s=30,
        )
        table.drop("label", "source").write_csv(tmp_path / "features.csv")
        table[2].select("id", label=pl.lit("T1_CAND")).write_csv(tmp_path / "labels.csv")
        (tmp_path / "a.par").write_text(KNOWN_PAR)
        for command, noun in (("score", "group"), ("sources", "source")):
            options = "--catalog", "a.par", "--labels", "labels.csv", "-o", f"{command}.csv"
            for _ in range(2):  # The list can be replaced, so its new cells are known as ours.
                summary = candsift_cli(command, "features.csv", *options).stderr
            statuses = pl.read_csv(tmp_path / f"{command}.csv").sort("dm", "period")["status"]
            expected = "flagged labelled new new probably_known known"
            assert statuses.to_list() == expected.split()
            assert (
                f"Found 1 known pulsar, 1 probably known {noun}, 1 already labelled {noun}, "
                f"1 RFI-flagged {noun}; that leaves 2 new {noun}s to look at."
            ) in summary
