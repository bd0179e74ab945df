"""Known pulsars are named, harmonics are grouped, RFI is flagged, and verdicts are explained."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from astropy.coordinates import SkyCoord
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st

import candsift
from candsift import CandsiftError
from candsift.catalog.birdies import Birdie
from candsift.catalog.pulsars import choose_catalog, parse_catalog
from candsift.features.registry import FEATURES
from candsift.lists.filters import Filters
from candsift.readers.sky import to_unit_vectors
from candsift.sifting.evidence import QUANTITIES


@pytest.fixture(scope="module")
def make_pulsars(pointing):
    """Return a function that makes rows that the model takes for pulsars, with given values."""
    template = pointing.filter(source="A_bright", harmonic="1/1", beam=0).with_columns(
        period_derivative=0.0,
        topo_period_s=np.nan,
        ra=180.0,
        dec=-30.0,
        mjd=60000.0,
        duration_s=600.0,
    )

    def make(frequency_hz, **columns):
        period = 1 / np.atleast_1d(frequency_hz)
        rows = template[[0] * len(period)].with_columns(period=period, path=np.arange(len(period)))
        return rows.with_columns(
            **{name: np.resize(values, len(period)) for name, values in columns.items()}
        )

    return make


def rank_in_given_order(table, **options):
    return candsift.rank(table, **options).sort(pl.col("path").cast(int))


def make_catalog(*lines):
    return parse_catalog(
        "\n".join(["PSRJ J1200-3000", *lines, "RAJ 12:00", "DECJ -30:00", "DM 46.5"])
    )


@pytest.fixture(scope="module")
def atnf(outside_data):
    return candsift.read_catalog(outside_data / "catalog/psr_catalog.txt")


class TestKnownPulsars:
    def test_real_candidates(self, real, atnf):
        ranked = candsift.rank(real, catalog=atnf).join(
            real.select("path", "harmonic", "true_name", truth="label"), "path"
        )
        named = ranked.filter(pl.col("true_name").is_not_null(), truth="pulsar")
        assert named["known_pulsar"].to_list() == named["true_name"].to_list()
        assert named["known_harmonic"].to_list() == named["harmonic"].to_list()
        # Three files that are labelled as non-pulsars are bright pulsars folded at a ratio a/b.
        # Each is in that pulsar's beam, has its DM, and shows b peaks.
        others = ranked.filter(pl.col("known_pulsar") != "", truth="nonpulsar")
        others = others.join(real.select("path", "refined_peak_count"), "path").sort("known_pulsar")
        assert others.select("known_pulsar", "known_harmonic", "refined_peak_count").rows() == [
            ("J0742-2822", "1/22", 22),
            ("J0835-4510", "23/8", 8),
            ("J1456-6843", "1/13", 13),
        ]

    def test_real_harmonics_group_without_a_catalogue(self, real):
        ranked = candsift.rank(real).join(real.select("path", "harmonic", "true_name"), "path")
        family = ranked.filter(true_name="J1848-0123")
        assert family["group"].n_unique() == 1
        assert family["group_size"][0] == len(family) == 9
        assert family["group_harmonic"].to_list() == family["harmonic"].to_list()

    def test_new_pulsars_in_known_pulsars_beams_are_seldom_called_known(self, real, atnf):
        random = np.random.default_rng(0)
        rows = real.filter(label="pulsar")[np.arange(20_000) % 50]
        rows = rows.with_columns(
            period=pl.col("period") * np.exp(random.uniform(-2, 2, len(rows))),
            mjd=pl.col("mjd") + np.arange(len(rows)) / 100,
        )
        assert (candsift.rank(rows, catalog=atnf)["known_pulsar"] != "").mean() < 0.003

    def test_harmonics_dm_and_distance(self, make_pulsars):
        table = make_pulsars(
            [10, 15, 10, 10, 10.04],
            dm=[46.5, 46.5, 80, 46.5, 46.5],
            dec=[-30, -30, -30, -50, -30],
            mjd=np.arange(5),
            peak_count=[1.0, 2, 1, 1, 1],
        )
        ranked = rank_in_given_order(table, catalog=make_catalog("F0 10", "F1 0"))
        assert ranked["known_harmonic"].to_list() == ["1/1", "3/2", "", "", ""]
        assert 0 < ranked["known_chance"][:2].min() < ranked["known_chance"].max() < 0.002

    @pytest.mark.parametrize(
        ("lines", "frequency_hz", "changes"),
        [
            (["F0 300", "F1 -1e-9", "PEPOCH 59000"], 300 - 0.0864, {}),
            (["P0 0.005", "P1 2.5e-14", "PEPOCH 59000"], 200 - 0.0864, {}),
            (["F0 300", "F1 0", "PB 0.5", "A1 2"], 300 * (1 + 2.8e-4), {}),
            (["F0 300", "F1 0"], 300 * (1 + 9e-5), {"barycentric": 0.0}),
        ],
        ids=["spin-down", "period derivative", "orbit", "the Earth"],
    )
    def test_frequency_is_allowed_to_move(self, make_pulsars, lines, frequency_hz, changes):
        constant = make_catalog(lines[0], "F1 0")
        assert candsift.rank(make_pulsars(frequency_hz), catalog=constant)["known_pulsar"][0] == ""
        ranked = candsift.rank(make_pulsars(frequency_hz, **changes), catalog=make_catalog(*lines))
        assert ranked["known_pulsar"][0] == "J1200-3000"

    @pytest.mark.parametrize("dec", [30.0, np.nan], ids=["sign lost", "unknown"])
    def test_faulty_declination(self, make_pulsars, dec):
        ranked = candsift.rank(make_pulsars(10, dec=dec), catalog=make_catalog("F0 10", "F1 0"))
        assert ranked["known_pulsar"][0] == "J1200-3000"

    def test_ecliptic_position(self):
        catalog = parse_catalog("PSRJ J1\nELONG 250.5\nELAT -20.25\nF0 3")
        sky = SkyCoord(250.5, -20.25, unit="deg", frame="barycentricmeanecliptic").icrs
        assert catalog.pulsars.direction == pytest.approx(
            to_unit_vectors(sky.ra.deg, sky.dec.deg), abs=1e-6
        )

    def test_presto_table_with_a_southern_zero(self):
        text = "#;NAME;PSRJ;RAJ;DECJ;F0;;DM\n;;;(hms);(dms);(Hz);;\n1;B1;J1;06:00;-00:30;2;1e-5;*"
        catalog = parse_catalog(text)
        assert catalog.names == ["J1"]
        assert catalog.pulsars.direction == pytest.approx(to_unit_vectors(90, -0.5))

    def test_catalogue_is_found_by_the_usual_variables(self, samples, monkeypatch):
        assert choose_catalog(None) is None
        monkeypatch.setenv("PSRCAT_DIR", str(samples))
        assert len(choose_catalog(None).names) == 2

    def test_a_bad_value_is_named_and_the_rest_is_used(self, caplog):
        catalog = candsift.read_catalog(ROOT / "tests/awkward/bad_dm.db")
        assert catalog.names == ["J1800-1000", "J1913+2155"]
        assert "bad_dm.db: the DM of J1913+2155 is 'abc+21'" in caplog.text

    def test_other_text_is_no_catalogue(self, samples):
        with pytest.raises(CandsiftError, match=r"truth\.csv: holds no pulsar"):
            candsift.read_catalog(samples / "pointing/truth.csv")


class TestGroups:
    @pytest.fixture(scope="class")
    @classmethod
    def ranked(cls, pointing):
        return (
            candsift.rank(pointing)
            .drop("label", "source")
            .join(pointing.select("path", "label", "source", "kind", "harmonic"), "path")
        )

    def test_each_pulsar_is_one_group_with_its_fundamental_best(self, ranked):
        for _, own in ranked.filter(label="pulsar").group_by("source"):
            assert own["group"].n_unique() == 1
            assert own["group_size"][0] == len(own)
            assert own["group_harmonic"].to_list() == own["harmonic"].to_list()

    def test_rfi_is_flagged_and_pulsars_are_not(self, ranked):
        assert set(ranked.filter(label="pulsar")["flags"]) == {""}
        rfi = ranked.filter(pl.col("kind") != "noise", label="nonpulsar")
        assert rfi["flags"].str.contains("multibeam_rfi").mean() >= 0.8
        assert rfi.filter(kind="mains")["flags"].str.contains("mains").all()

    def test_short_list(self, ranked):
        best = Filters(one_per_group=True, min_score=0.9).apply(ranked.sort("rank"))
        assert sorted(best["source"]) == ["A_bright", "A_faint", "A_fast"]
        assert set(best["harmonic"]) == {"1/1"}

    @given(st.floats(0.2, 200), st.sampled_from([(1, 1), (2, 1), (1, 3), (7, 2), (8, 3), (17, 1)]))
    def test_harmonics_join_and_near_misses_stay_apart(self, make_pulsars, frequency_hz, ratio):
        harmonic = frequency_hz * ratio[0] / ratio[1]
        ranked = rank_in_given_order(
            make_pulsars(
                [frequency_hz, harmonic, harmonic * 1.004],
                snr=[80, 15, 14],
                peak_count=[1, ratio[1], ratio[1]],
            )
        )
        assert ranked["group"][0] == ranked["group"][1] != ranked["group"][2]
        assert ranked["group_harmonic"][1] == "{}/{}".format(*ratio)

    def test_one_pulsar_on_two_nights_is_one_group(self, make_pulsars):
        table = make_pulsars([10, 10, 10], mjd=[60000, 60009, 60009], dec=[-30, -30, 10])
        groups = rank_in_given_order(table)["group"]
        assert groups[0] == groups[1] != groups[2]

    @pytest.mark.parametrize(("beam_deg", "flags"), [(0.15, ""), (100, "multibeam_rfi")])
    def test_bright_pulsar_in_many_beams_is_not_rfi(self, make_pulsars, beam_deg, flags):
        x, y = (0.1 * (axis.ravel() - 2) for axis in np.indices((5, 5)))
        snr = 10 + 500 * np.exp(-(x**2 + y**2) / beam_deg**2)
        ranked = candsift.rank(make_pulsars([7] * 25, ra=180 + x, dec=y - 50, snr=snr))
        assert set(ranked["flags"]) == {flags}
        assert ranked["snr"].is_sorted(descending=True)


class TestBirdies:
    def test_birds_and_zap_lists(self, tmp_path):
        (tmp_path / "b").write_text(
            "Our birdies\n#Freq Width\n10 0.1 2 1 0\nP 1937+21 8\nB 7.5\t0.2\n3;0,5\n"
        )
        assert candsift.read_birdies(tmp_path / "b") == [
            Birdie(10, 0.1, is_barycentric=False),
            Birdie(20, 0.2, is_barycentric=False),
            Birdie(7.5, 0.2, is_barycentric=True),
            Birdie(3, 0.5, is_barycentric=False),
        ]

    def test_bad_line_is_named(self, tmp_path):
        (tmp_path / "b").write_text("10 0.1\n12\n")
        with pytest.raises(CandsiftError, match="line 2"):
            candsift.read_birdies(tmp_path / "b")

    def test_flag(self, make_pulsars):
        ranked = rank_in_given_order(make_pulsars([10.04, 10.07]), birdies=[Birdie(10, 0.1, False)])
        assert ranked["flags"].to_list() == ["birdie", ""]


class TestReasons:
    def test_each_is_whole_sentences_with_the_cause_before_the_doubt(self, pointing):
        for verdict, reason in candsift.rank(pointing).select("verdict", "reason").rows():
            assert re.fullmatch(r"Its? [^,;]*\d[^,;]*\.", reason)
            assert reason.startswith("It is ") == (verdict == "pulsar")
            assert len(reason) <= 220

    def test_a_pulsars_dm_has_the_decimals_of_its_error(self, pointing):
        best = pointing.filter(source="A_bright", harmonic="1/1", beam=0)
        ranked = candsift.rank(best.with_columns(refined_dm=46.5, refined_dm_error=0.2))
        assert "dispersed (DM 46.50 ± 0.20)" in ranked["reason"][0]

    def test_with_no_plain_cause_the_weightiest_feature_is_given_in_its_own_unit(self, pointing):
        faint = pointing.filter(source="A_faint", harmonic="1/1").head(1)
        strict = replace(candsift.load_model(), threshold=1.0)
        ranked = candsift.rank(faint.with_columns(log_cleaned_snr=np.log1p(2.5)), strict)
        assert re.fullmatch(
            r"Its S/N of 2\.5 after RFI cleaning counts most against it "
            r"\(a typical pulsar's is [\d.]+\)\. But it is above the noise \(S/N [\d.]+\)\.",
            ranked["reason"][0],
        )

    def test_nothing_is_claimed_of_features_that_were_not_measured(self, pointing):
        empty = pointing.head(1).with_columns(**dict.fromkeys(FEATURES, np.nan))
        ranked = candsift.rank(empty)
        assert ranked["reason"][0] == "None of the model's features could be measured."

    def test_every_quantity_is_a_feature(self):
        assert set(QUANTITIES) <= set(FEATURES)


class TestMissingColumns:
    def test_a_whole_table_gives_no_warning(self, pointing, caplog):
        candsift.rank(pointing)
        assert caplog.messages == []

    def test_renamed_position_is_reported_once(self, pointing, caplog):
        ranked = candsift.rank(pointing.rename({"ra": "alpha", "dec": "delta"}))
        assert not ranked["flags"].str.contains("multibeam").any()
        (message,) = caplog.messages
        assert "lacks ra, dec" in message
        assert "multibeam_rfi is off" in message

    def test_rows_with_no_position_are_counted(self, pointing, caplog):
        candsift.rank(pointing.with_columns(ra=pl.when(beam=0).then(None).otherwise("ra")))
        (message,) = caplog.messages
        assert message.startswith("9 of 63 candidates have no position")
