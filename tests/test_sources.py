"""Nothing new is hidden, known pulsars are named, and sources keep their names over the nights."""

from itertools import permutations

import numpy as np
import polars as pl
import pytest
from astropy.coordinates import SkyCoord
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import RegularGridInterpolator

import candsift
from candsift.catalog.galaxy import MAP_FILE, look_up_max_dm, to_galactic
from candsift.catalog.pulsars import parse_catalog
from candsift.lists.filters import Filters, is_flagged_rfi
from candsift.readers.sky import to_angles, to_unit_vectors
from candsift.tables.columns import SCHEMA

KNOWN = parse_catalog("PSRJ J1200-3000\nRAJ 12:00\nDECJ -30:00\nF0 2.00000000 1\nF1 0\nDM 46.5")


def rank_in_given_order(table, **options):
    return table.select("path").join(candsift.rank(table, **options), "path", maintain_order="left")


class TestNothingNewIsHidden:
    @pytest.mark.parametrize("is_in_the_list", [False, True])
    def test_beside_a_bright_known_pulsar(self, make_folds, is_in_the_list):
        random, nights = np.random.default_rng(0), 60000 + np.arange(5000) / 50
        new = make_folds(np.exp(random.uniform(-2, 5, 5000)), mjd=nights, snr=12)
        table = pl.concat([new, make_folds(2, mjd=nights, snr=300)]) if is_in_the_list else new
        ranked = candsift.rank(table, catalog=KNOWN)
        kept = Filters(new_only=True, one_per_group=False).apply(ranked)
        assert 0.995 * 5000 < len(kept) <= 5000
        assert (
            ranked.filter(
                pl.col("group").is_in(ranked.filter(snr=300)["group"].implode()), snr=12
            ).height
            < 25
        )

    def test_a_harmonic_has_its_own_false_alarm_probability_and_needs_its_peaks(self, make_folds):
        table = make_folds(
            [2, 2 * 3 / 7 * 1.00005, 2 * 5 / 3 * 1.00005], snr=[90, 30, 30], peak_count=[1, 7, 1]
        )
        ranked = rank_in_given_order(table, catalog=KNOWN)
        assert ranked["known_harmonic"].to_list() == ["1/1", "3/7", ""]
        assert ranked["known_chance"][1] > ranked["known_chance"][0]
        assert ranked["possible"][2] == "J1200-3000 × 5/3"
        assert len(Filters(new_only=True, one_per_group=True).apply(ranked)) == 1

    def test_a_harmonic_cannot_be_far_fainter_than_the_fundamental_makes_it(self, make_folds):
        for snr, groups in ((400, 1), (10, 2)):
            assert (
                candsift.rank(make_folds([2, 6.0004], snr=[900, snr]))["group"].n_unique() == groups
            )

    def test_a_new_pulsar_is_not_the_source_of_a_known_one_at_a_ratio_of_it(self, make_folds):
        ranked = rank_in_given_order(
            make_folds([2 * 2 / 7 * 1.00002, 2], snr=[90, 30], peak_count=[1, 2]), catalog=KNOWN
        )
        assert ranked["known_pulsar"].to_list() == ["", "J1200-3000"]
        assert len(Filters(new_only=True).apply(candsift.list_sources(ranked))) == 1

    @pytest.mark.parametrize("source", ["A_bright", "A_faint"])
    def test_in_one_beam_of_the_sample_pointing(self, make_folds, pointing, source):
        random, rfi = np.random.default_rng(1), pointing.filter(label="nonpulsar").drop("path")
        nights = np.arange(1500)
        hz = np.exp(random.uniform(0, 4.5, len(nights)))
        position = pointing.select("ra", "dec", "duration_s").row(0, named=True)
        new = make_folds(
            hz, source, dm=random.uniform(5, 90, len(nights)), mjd=nights + 60000, **position
        )
        others = rfi[np.tile(np.arange(len(rfi)), len(nights))].with_columns(
            mjd=nights.repeat(len(rfi)) + 60000.0
        )
        ranked = candsift.rank(pl.concat([new, others], how="diagonal")).filter(
            pl.col("path") != ""
        )
        assert ranked.filter(is_flagged_rfi()).height <= 2

    @pytest.mark.parametrize("rings", [1, 2, 4, 11])
    @pytest.mark.parametrize("at_neighbour", [0.9, 0.9**4, 0.3])
    def test_in_a_tied_array(self, make_folds, rings, at_neighbour):
        random = np.random.default_rng(rings)
        # The beams lie on a hexagonal grid.
        i, j = np.mgrid[-rings : rings + 1, -rings : rings + 1]
        x, y = (axis[np.abs(i + j) <= rings] for axis in (i + j / 2, j * 3**0.5 / 2))
        tables = []
        for night in range(100):
            at = random.uniform(-0.6, 0.6, 2) * rings
            snr = np.exp(random.uniform(2.3, 6)) * at_neighbour ** (
                (x - at[0]) ** 2 + (y - at[1]) ** 2
            )
            snr += random.standard_normal(len(snr))
            seen = snr > 7
            position = {"ra": 180 + x[seen] / 100, "dec": y[seen] / 100}
            tables.append(make_folds(7 + night, snr=snr[seen], mjd=60000 + night, **position))
        assert candsift.rank(pl.concat(tables)).filter(is_flagged_rfi()).is_empty()

    def test_a_dispersed_pulsar_at_50_hz_is_only_possibly_the_mains(self, make_folds):
        ranked = candsift.rank(make_folds(1 / 0.020003, dm=245, dec=-60))
        assert (ranked["flags"][0], ranked["possible"][0]) == ("", "mains")


class TestCatalogue:
    @pytest.fixture(scope="class")
    @classmethod
    def atnf(cls, outside_data):
        return candsift.read_catalog(outside_data / "catalog/psr_catalog.txt")

    def make_detections(self, make_folds, atnf, offsets=0.0, **columns):
        pulsars = atnf.pulsars
        ra, dec = to_angles(pulsars.direction)
        # Each at its own epoch, and alone in its observation.
        mjd = np.nan_to_num(pulsars.epoch_mjd, nan=55000) + np.arange(len(ra)) / 1000
        table = make_folds(
            pulsars.frequency_hz * (1 + offsets), ra=ra, dec=dec, dm=pulsars.dm, mjd=mjd, **columns
        )
        return table.with_columns(name=pl.Series(atnf.names)).filter(pl.col("dm").is_not_nan())

    def test_a_pulsar_that_is_left_out_never_takes_a_neighbours_name(self, make_folds, atnf):
        table = self.make_detections(make_folds, atnf)
        pulsars, wrong = atnf.pulsars, []

        def are_one(name, other_name):
            one, other = atnf.names.index(name), atnf.names.index(other_name)
            ratio = pulsars.frequency_hz[one] / pulsars.frequency_hz[other]
            has_same_dm = abs(pulsars.dm[one] / pulsars.dm[other] - 1) < 0.1
            is_same_or_double = round(max(ratio, 1 / ratio), 2) in (1, 2)
            limit_deg = 1.1 if round(ratio) == 1 else 0.3
            cosine = pulsars.direction[one] @ pulsars.direction[other]
            return has_same_dm and is_same_or_double and cosine > np.cos(np.radians(limit_deg))

        # Pulsars far apart in declination cannot meet, so many are left out at once.
        for start in range(150):
            is_out = np.arange(len(atnf.names)) % 150 == start
            names = np.array(atnf.names)
            rest = type(atnf)(
                names[~is_out].tolist(),
                type(atnf.pulsars)(*(each[~is_out] for each in atnf.pulsars)),
            )
            out = table.filter(pl.col("name").is_in(names[is_out].tolist()))
            named = (
                rank_in_given_order(out, catalog=rest)
                .with_columns(out["name"])
                .filter(pl.col("known_pulsar") != "")
            )
            wrong += named.select(
                "name", "known_pulsar", "known_harmonic", "known_chance"
            ).to_dicts()
        # The catalogue lists some thirty pulsars twice, at nearly one position, DM and period.
        assert [each for each in wrong if not are_one(each["name"], each["known_pulsar"])] == []

    def test_rounded_periods(self, make_folds, atnf, outside_data):
        rows = [
            line.split(";")
            for line in (outside_data / "catalog/psr_catalog.txt").read_text().splitlines()
        ]
        name_column, f0_column, f0_error_column = 3, 24, 25
        halves = {}
        for row in rows[2:]:
            if row[f0_column] == "*" or row[f0_error_column] != "0":
                continue
            frequency_hz = float(row[f0_column])
            period = 1 / frequency_hz
            for decimals in range(2, 6):
                if abs(1 / max(round(period, decimals), 1e-9) - frequency_hz) < 6e-7:
                    half_last_digit = 0.5 * 10**-decimals / period
                    if half_last_digit > 2e-4:
                        halves[row[name_column]] = half_last_digit
                    break
        reach = np.array([halves.get(name, 0) for name in atnf.names])
        table = self.make_detections(
            make_folds, atnf, np.random.default_rng(0).uniform(-reach, reach)
        )
        table = table.filter(pl.col("name").is_in(list(halves)))
        assert len(table) > 250
        assert (
            rank_in_given_order(table, catalog=atnf)["known_pulsar"] == table["name"]
        ).mean() >= 0.97

    def test_bright_fundamentals_in_12_seconds(self, make_folds, atnf):
        phase_offset_turns = np.random.default_rng(0).normal(0, 0.02, len(atnf.names))
        offsets = phase_offset_turns / atnf.pulsars.frequency_hz / 12
        table = self.make_detections(make_folds, atnf, offsets, duration_s=12).filter(
            pl.col("period") < 3
        )
        assert (
            rank_in_given_order(table, catalog=atnf)["known_pulsar"] == table["name"]
        ).mean() >= 0.95

    def test_several_of_any_kind(self, tmp_path, samples):
        (tmp_path / "pars").mkdir()
        (tmp_path / "pars/a.par").write_text(
            "PSR 1800-1000\nRA 18:00:00\nDEC -10:00\nF0 8.5D0 1 2e-9\nDM 60"
        )
        (tmp_path / "ours.csv").write_text(
            "Our finds\n\nName;RA;Dec;Period (ms);DM\n"
            "A;12h30m00s;−10°30′;315,5;20\nB;187,5;-10,5;2,31;\n"
        )
        catalog = candsift.read_catalog(
            samples / "psrcat.db", tmp_path / "pars", tmp_path / "ours.csv"
        )
        assert catalog.names == ["A", "B", "1800-1000", "J1913+2155"]
        assert catalog.pulsars.frequency_hz[:3] == pytest.approx([1 / 0.3155, 1 / 0.00231, 8.5])
        assert catalog.pulsars.direction[:2] == pytest.approx(
            to_unit_vectors([187.5] * 2, [-10.5] * 2)
        )
        assert catalog.source.count(";") == 2

    def test_a_period_column_in_ms_must_say_so(self):
        with pytest.raises(candsift.CandsiftError, match="name it period_ms"):
            parse_catalog("name,ra,dec,period,dm\nA,10,10,315,20")

    def test_an_unnamed_candidate_is_shown_its_neighbours(self, make_folds):
        ranked = rank_in_given_order(
            make_folds([2.5, 2.5], dm=[50, 150], dec=-30.25), catalog=KNOWN
        )
        assert ranked["nearby_pulsars"].unique().sort().to_list() == [
            "",
            "J1200-3000 (0.25°, DM 46.5, P × 0.8)",
        ]


class TestSources:
    @settings(max_examples=12)
    @given(st.floats(0.2, 600), st.floats(0, 359), st.floats(-80, 80))
    def test_nights_in_any_order_keep_the_name_or_say_so(self, make_folds, hz, ra, dec):
        nights = [
            make_folds(hz * (1 + 8e-5 * n), mjd=60000 + n, ra=ra + n / 10, dec=dec)
            for n in range(3)
        ]
        ((name, aliases),) = (
            candsift.rank(pl.concat(nights)).select("source", "source_aliases").unique().rows()
        )
        for some in ([nights[0]], nights[:2]):
            assert set(candsift.rank(pl.concat(some))["source"]) == {name}
        for some in ([nights[2]], nights[:0:-1]):
            assert set(candsift.rank(pl.concat(some))["source"]) <= {name, *aliases.split(";")}

    def test_two_pulsars_that_would_share_a_name_do_not(self, make_folds):
        both = make_folds([1.4, 1.4], dm=[30, 120], mjd=[60000, 60001])
        for order in permutations((0, 1)):
            first, second = candsift.rank(both[list(order)]).sort("mjd")["source"]
            assert (first, second[:-6]) == ("714ms_12h-30", "714ms_12h-30_")

    def test_a_binary_and_a_faint_detection_join_and_hint_at_the_orbit(self, make_folds):
        swings = np.array([-3e-4, 3e-4, 1e-4])
        binary = make_folds(
            115.38 * (1 + swings),
            mjd=[60000, 60001, 60002],
            dm=238,
            ra=[180, 180.1, 180],
            snr=[30, 10, 10],
            barycentric=1,
            refined_period_error=1e-8,
        )
        faint = make_folds(115.38, "A_narrow", mjd=60003, dm=238, snr=6, refined_period_error=1e-8)
        ranked = candsift.rank(pl.concat([binary, faint, make_folds(115.4, dm=238, mjd=60000)]))
        assert set(ranked["verdict"]) == {"pulsar", "nonpulsar"}
        assert ranked["source"].n_unique() == 2

        source = candsift.list_sources(candsift.rank(pl.concat([binary, faint]))).row(0, named=True)
        assert [
            source[name] for name in ("detections", "epochs", "beams", "snr", "orbit_hint")
        ] == [4, 4, 2, 30, 1]
        assert source["period_spread"] == pytest.approx(6e-4, rel=0.01)
        assert source["ra"] == pytest.approx(180 + 0.1 * 10 / 56, abs=1e-4)

    def test_terzan_5_n_folded_in_both_frames_is_one_source(self, outside_data):
        ranked = candsift.rank(candsift.extract(outside_data / "real-prepfold"))
        own = ranked.filter(pl.col("period").is_between(0.0086, 0.0087))
        assert (len(own), own["period_frame"].n_unique(), own["source"].n_unique()) == (5, 2, 1)

    def test_a_faint_signal_that_is_seen_again_rises(self, pointing):
        noise = pointing.filter(pl.col("refined_dm") > 10, kind="noise")
        again = noise.sort("snr").head(1).with_columns(mjd=pl.col("mjd") + 7, path=pl.lit("/again"))
        first = candsift.list_sources(candsift.rank(pl.concat([noise, again]))).row(0, named=True)
        assert first["epochs"] == 2
        assert first["score"] > 10 * first["best_score"]
        assert first["chance"] < 0.01

    def test_a_real_surveys_recurring_rfi_does_not_rise(self, ghrss):
        sources = candsift.list_sources(candsift.rank(ghrss.table))
        rejected = sources.filter(verdict="nonpulsar")
        assert (rejected["epochs"] > 1).sum() > 50
        assert rejected["score"].max() < sources.filter(verdict="pulsar")["score"].min()
        assert rejected["orbit_hint"].max() == 0

    def test_labels_are_shown_and_can_be_left_out(self, make_folds, tmp_path, candsift_cli):
        table = make_folds([3, 3, 5.11, 7.37], mjd=[60000, 60001, 60000, 60000])
        table.select(*SCHEMA).write_csv(tmp_path / "features.csv")
        table[[0, 2]].select("id", label=pl.Series(["T1_CAND", "RFI"])).write_csv(
            tmp_path / "labels.csv"
        )
        options = "features.csv", "--labels", "labels.csv"
        done = candsift_cli("score", *options, "--unlabelled", "-o", "ranked.csv")
        assert "1 new detection of sources that are labelled as pulsars" in done.stderr
        left = pl.read_csv(tmp_path / "ranked.csv").sort("period", descending=True)
        assert left.select("mjd", "label").rows() == [(60001, "T1_CAND"), (60000, None)]
        for _ in range(2):
            candsift_cli("sources", *options, "-o", "sources.csv")
        sources = pl.read_csv(tmp_path / "sources.csv").sort("period", descending=True)
        assert sources.select("detections", "label").rows() == [
            (2, "T1_CAND"),
            (1, "RFI"),
            (1, None),
        ]

        # A label that is typed into the list is the user's own, and is not written over.
        left.with_columns(label=pl.lit("NOISE")).write_csv(tmp_path / "ranked.csv")
        candsift_cli("score", *options, "-o", "ranked.csv", status=2)


class TestGalaxy:
    @given(st.floats(0, 360), st.floats(-89, 89))
    def test_coordinates_are_astropys(self, ra, dec):
        ours = SkyCoord(*to_galactic(to_unit_vectors([ra], [dec])), unit="deg", frame="galactic")
        assert ours.separation(SkyCoord(ra, dec, unit="deg")).arcsec < 0.1

    def test_the_map_has_mwprops_values(self):
        longitudes, latitudes, dms = np.array([(30, 0, 1447.4), (30, 5, 334.5), (100, 40, 38.1)]).T
        assert look_up_max_dm(longitudes, latitudes) == pytest.approx(dms, rel=0.05)

    def test_the_map_is_interpolated_as_scipy_would(self):
        table = np.loadtxt(MAP_FILE, delimiter=",")
        log_dms = np.log(np.column_stack([table[:, 1:], table[:, 1]]))
        scipys = RegularGridInterpolator((table[:, 0], np.arange(0, 361, 5)), log_dms)
        random = np.random.default_rng(0)
        longitudes = np.append(random.uniform(0, 360, 1000), [0, 360, 0, 360])
        latitudes = np.append(random.uniform(-90, 90, 1000), [-90, -90, 90, 90])
        expected = np.exp(scipys((latitudes, longitudes)))
        assert look_up_max_dm(longitudes, latitudes) == pytest.approx(expected, rel=1e-9)

    def test_an_unknown_position_has_no_coordinates_and_no_dm(self):
        longitude, latitude = to_galactic(to_unit_vectors([np.nan], [np.nan]))
        assert np.isnan([longitude, latitude, look_up_max_dm(longitude, latitude)]).all()

    def test_a_dm_beyond_the_galaxy_is_flagged_but_not_dropped(self, make_folds):
        ranked = rank_in_given_order(make_folds([3, 5], dm=[46.5, 300]))
        assert ranked["flags"].to_list() == ["", "beyond_galaxy"]
        assert ranked["score"].n_unique() == 1
        assert len(Filters(unflagged=True).apply(ranked)) == 2
