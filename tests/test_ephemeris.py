"""An ephemeris is tested by using it: on another day, in PINT, and as a catalogue."""

import io
import re
import shlex
import shutil
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from astropy.coordinates import EarthLocation, SkyCoord
from astropy.time import Time
from astropy.utils import iers
from conftest import ROOT, SAMPLES

import candsift
from candsift.candidate import LIGHT_M_PER_S, Candidate, Cube
from candsift.catalog.barycentre import compute_motion, find_site
from candsift.catalog.pulsars import parse_catalog
from candsift.exports.ephemeris import format_par, make_ephemeris
from candsift.exports.refolding import format_follow_up_commands, format_refold_commands
from candsift.features.refined_fold import refine
from candsift.readers.sky import to_unit_vectors

START_MJD, DURATION_S, N_SUBINTS, N_BINS = 58000.3, 1200.0, 32, 64
# The beam points 0.2° from the pulsar.
BEAM = (270.0, -10.2)
ORBIT = "BINARY BT\nPB {}\nA1 {}\nT0 {}\nECC {}\nOM 40\n"
ISOLATED = {
    "slow": "F0 1.4\nF1 -2e-15\n",
    "young": "F0 11.2\nF1 -1.56e-11\n",
    "millisecond": "F0 420.5\nF1 -1e-15\n",
}
BINARIES = {
    "wide": "F0 218.8\n" + ORBIT.format(67.8, 32.3, 57990, 0),
    "black widow": "F0 622.1\n" + ORBIT.format(0.382, 0.089, 58000.2, 0),
    "double neutron star": "F0 44.05\n" + ORBIT.format(0.102, 1.415, 58000.27, 0.088),
}
# The samples' pulsar was injected at these topocentric values.
PERIOD_S, DERIVATIVE = 0.1234567, 2e-7
MODES = ("nosearch", "topo", "dat_bary", "dat_topo", "mask", "ignorechan", "odd", "searchpdd")
FOLDS = [
    *(f"prepfold/{name}.pfd" for name in (*MODES, "normalize", "startend", "default")),
    *(f"pulsarx/{path.name}" for path in sorted(SAMPLES.glob("pulsarx/[abdnz]*_00001.ar"))),
]


@pytest.fixture(scope="module")
def turns_at_parkes():
    """PINT's pulse phase for the text of a .par file, at seconds after an MJD."""
    import pint.logging
    from pint.models import get_model
    from pint.observatory.topo_obs import TopoObs
    from pint.toa import get_TOAs_array

    pint.logging.setup(level="ERROR")
    # PINT's own Parkes would download its clock corrections.
    TopoObs("dish", itrf_xyz=[-4554231.5, 2816759.1, -3454036.3], apply_gps2utc=False)

    def turns(par_text, mjd, seconds):
        days = np.full(len(seconds), int(mjd), float), mjd % 1 + np.asarray(seconds) / 86400
        times = get_TOAs_array(days, "dish", ephem="builtin", include_bipm=False)
        phase = get_model(io.StringIO(par_text)).phase(times, abs_phase=False)
        return np.asarray(phase.int - phase.int[0] + phase.frac - phase.frac[0], float)

    with iers.conf.set_temp("auto_download", False):
        yield turns


def true_par(spin):
    return f"PSRJ J1800-1000\nRAJ 18:00:00\nDECJ -10:00:00\nPEPOCH 58000\nUNITS TDB\n{spin}"


def observe(turns_at_parkes, spin, file_format, seed):
    """Fold a pulsar of S/N 25 as a search would: topocentrically, at slightly wrong values."""
    random = np.random.default_rng(seed)
    seconds = (np.arange(N_SUBINTS) + 0.5) / N_SUBINTS * DURATION_S
    turns = turns_at_parkes(true_par(spin), START_MJD, seconds)
    wrong = turns + np.polyval(random.normal(0, 0.03, 3), seconds / DURATION_S)
    # An archive has no F2, so a tight orbit leaves its pulse a little curved.
    folded = np.polynomial.Polynomial.fit(seconds, wrong, 3 if file_format == "pfd" else 2)
    phases = np.arange(N_BINS) / N_BINS + (turns - folded(seconds))[:, None]
    pulse = np.exp(-0.5 * ((phases % 1 - 0.5) / 0.025) ** 2)
    subints = 25 * pulse / np.linalg.norm(pulse) + random.standard_normal(pulse.shape)
    epoch_s = 0.0 if file_format == "pfd" else DURATION_S / 2
    f0, f1, f2 = (folded.deriv(order)(epoch_s) for order in (1, 2, 3))
    return Candidate(
        *(file_format, subints.sum(axis=0), subints, subints[:0], *np.empty((3, 0))),
        period=1 / f0,
        dm=30.0,
        period_derivative=-f1 / f0**2,
        f2=f2,
        ra=BEAM[0],
        dec=BEAM[1],
        mjd=START_MJD,
        duration_s=DURATION_S,
        telescope="Parkes",
        cube=Cube(subints[:, None], np.nan),
    )


def par_of(path, *overrides):
    return format_par(make_ephemeris(refine(candsift.read(path)), *overrides))


def range_in(par_text, case):
    return tuple(
        map(float, re.search(rf"If {case}, search F0 from (\S+) to (\S+)", par_text).groups())
    )


def options_of(commands):
    """Each program's options, by name."""
    lines = {words[0]: words for words in map(shlex.split, commands)}
    return {name: dict(pairwise(words)) for name, words in lines.items()}


def folded_turns(commands, seconds, mjd):
    """The phase by which each program would fold, as its source reads its options."""
    options = options_of(commands)
    presto, pulsarx = options["prepfold"], options["psrfold_fil"]

    def polynomial(f0, f1, f2, epoch_mjd):
        t = seconds - (float(epoch_mjd) - mjd) * 86400
        return float(f0) * t + float(f1) * t**2 / 2 + float(f2) * t**3 / 6

    phases = {
        "prepfold": polynomial(presto["-f"], presto["-fd"], presto.get("-fdd", 0), mjd),
        "psrfold_fil": polynomial(
            pulsarx["--f0"], pulsarx["--f1"], pulsarx.get("--f2", 0), pulsarx["--pepoch"]
        ),
    }
    if "dspsr" in options:
        predictor = dict(line.split(": ") for line in options["printf"] if ": " in line)
        f0 = 1 / float(predictor["PERIOD"])
        f1 = -f0 * float(predictor["ACC"]) / LIGHT_M_PER_S
        phases["dspsr"] = polynomial(f0, f1, 0, predictor["EPOCH"])
    return phases


class TestClosedLoop:
    @pytest.mark.parametrize("file_format", ["pfd", "psrfits"])
    @pytest.mark.parametrize(("seed", "name"), list(enumerate(ISOLATED | BINARIES)))
    def test_pint_finds_the_pulsar_later(self, turns_at_parkes, name, seed, file_format):
        spin = (ISOLATED | BINARIES)[name]
        ephemeris = make_ephemeris(refine(observe(turns_at_parkes, spin, file_format, seed)))
        text = format_par(ephemeris)
        assert not re.search("^F1", text, re.MULTILINE)
        assert ("probably in an orbit" in text) == (name in ("black widow", "double neutron star"))
        low, high = range_in(text, "isolated" if name in ISOLATED else "in an orbit")
        # That is a few of the fold's own Fourier bins, or the widest known orbit.
        assert high - low < (8 / DURATION_S if name in ISOLATED else 0.005 * low)
        for days in (1, 30):
            ours, truth = (
                turns_at_parkes(each, START_MJD + days, [0, 10])[1] / 10
                for each in (text, true_par(spin))
            )
            assert low < ephemeris.barycentric.f0 * truth / ours < high

    @pytest.mark.parametrize("name", ["slow", "millisecond"])
    def test_at_the_true_position_the_error_holds(self, turns_at_parkes, name):
        offsets = []
        for seed in range(6):
            refined = refine(observe(turns_at_parkes, ISOLATED[name], "pfd", seed))
            spin = make_ephemeris(refined, position=(270.0, -10.0)).barycentric
            offsets.append((spin.f0 - float(ISOLATED[name].split()[1])) / spin.f0_error)
        assert 0.3 < np.sqrt(np.mean(np.square(offsets))) < 2

    @pytest.mark.parametrize("name", ["slow", "black widow", "double neutron star"])
    def test_the_commands_fold_the_discovery_data_sharply(self, turns_at_parkes, name):
        spin, seconds = (ISOLATED | BINARIES)[name], np.linspace(0, DURATION_S, 20)
        candidate = observe(turns_at_parkes, spin, "pfd", 0)
        commands = format_refold_commands(make_ephemeris(refine(candidate)), candidate, "a.fil")
        truth = turns_at_parkes(true_par(spin), START_MJD, seconds)
        for program, turns in folded_turns(commands, seconds, START_MJD).items():
            assert np.std(turns - truth) < (0.01 if name == "slow" else 0.03), program


class TestSamples:
    @pytest.mark.parametrize("name", FOLDS)
    def test_the_injected_spin_is_within_three_errors(self, name):
        candidate = candsift.read(SAMPLES / name)
        ephemeris = make_ephemeris(refine(candidate), "GBT")
        spin, middle_mjd = ephemeris.barycentric, ephemeris.observation.utc_mjd(0.5)
        topocentric = PERIOD_S + DERIVATIVE * (middle_mjd - 60000.5) * 86400
        assert spin.f0_error < 1e-4
        # The Doppler shift is prepfold's.
        assert abs(spin.f0 - (1 - 8.92e-5) / topocentric) < 3 * spin.f0_error
        assert abs(spin.f1 + DERIVATIVE / PERIOD_S**2) < 3 * spin.f1_error
        assert (ephemeris.epoch_mjd - middle_mjd) * 86400 == pytest.approx(-125, abs=3)

    @pytest.mark.parametrize("name", ["par", "timing"])
    def test_a_fold_with_polycos_is_dated_at_its_start(self, name):
        candidate = candsift.read(SAMPLES / f"prepfold/{name}.pfd")
        ephemeris = make_ephemeris(refine(candidate))
        spin = ephemeris.barycentric
        assert abs(spin.f0 - (1 - 8.92e-5) / PERIOD_S) < 3 * spin.f0_error
        assert (ephemeris.epoch_mjd - 60000.5) * 86400 == pytest.approx(-125, abs=3)
        assert "does not measure the acceleration" in format_par(ephemeris)
        assert all(
            "FOLDED_WITH" in each for each in format_refold_commands(ephemeris, candidate, "")
        )

    def test_one_subint_has_no_acceleration(self):
        text = par_of(ROOT / "tests/psrchive/one_row.ar", "GBT")
        assert "does not measure the acceleration" in text
        low, high = range_in(text, "isolated")
        assert low < 2 * (1 - 8.92e-5) / (PERIOD_S + DERIVATIVE * 65) < high < low + 0.01

    def test_presto_reads_every_comment_as_a_comment(self):
        assert max(map(len, par_of(SAMPLES / "prepfold/topo.pfd").splitlines())) < 79

    def test_photon_events_have_no_dm(self):
        assert not re.search("^DM", par_of(SAMPLES / "prepfold/events.pfd"), re.MULTILINE)

    def test_the_motion_is_astropys_and_the_epoch_prepfolds(self):
        place = EarthLocation.from_geodetic(*find_site("Parkes"))
        with iers.conf.set_temp("auto_download", False):
            speed = SkyCoord(100, -20, unit="deg").radial_velocity_correction(
                obstime=Time(58000.3, format="mjd"), location=place
            )
        ours = compute_motion(
            58000.3, to_unit_vectors(np.array(100), np.array(-20))[0], find_site("pks")
        )
        # astropy adds the Sun's and the Earth's time dilation, which TDB has taken out.
        assert ours.v_over_c * 299792458 == pytest.approx(speed.to_value("m/s") - 4.65, abs=0.3)
        fold = candsift.read(SAMPLES / "prepfold/default.pfd")
        direction = to_unit_vectors(np.array(fold.ra), np.array(fold.dec))[0]
        arrival = compute_motion(fold.mjd, direction, find_site("GBT"))
        assert (arrival.bary_mjd - fold.bary_mjd) * 86400 == pytest.approx(0, abs=3)


class TestCommands:
    @staticmethod
    def refold(name, raw_file=None):
        candidate = candsift.read(SAMPLES / f"prepfold/{name}.pfd")
        raw_file = candidate.raw_file if raw_file is None else raw_file
        return format_refold_commands(make_ephemeris(refine(candidate)), candidate, raw_file)

    @pytest.mark.parametrize("name", ["topo", "default", "searchpdd", "dat_topo"])
    def test_each_program_is_given_the_injected_topocentric_spin(self, name):
        seconds = np.linspace(0, 115, 20)
        truth = seconds / PERIOD_S - DERIVATIVE / PERIOD_S**2 * seconds**2 / 2
        for program, turns in folded_turns(self.refold(name), seconds, 60000.5).items():
            assert np.std(turns - truth) < 0.005, program

    def test_psrfits_and_the_number_of_bins(self):
        candidate = candsift.read(SAMPLES / "prepfold/topo.pfd")
        for raw_file, is_psrfits in (("a.fits", True), ("a.sf", True), ("a.fil", False)):
            follow_up = format_follow_up_commands(candidate, "a.par", raw_file)
            for presto, pulsarx, *_ in (self.refold("topo", raw_file), follow_up):
                assert ("--psrfits" in pulsarx) == is_psrfits
                assert "-b 64 --nbinplan 0.1 64 " in pulsarx
                assert " -nosearch " in presto or " -nodmsearch " in presto

    def test_only_prepfold_is_given_a_time_series_or_events(self):
        presto, *others = self.refold("dat_bary")
        assert presto.endswith("dbary.dat")
        assert "-topo" not in presto
        f0 = float(options_of([presto])["prepfold"]["-f"])
        assert f0 == pytest.approx((1 - 8.92e-5) / PERIOD_S, rel=3e-5)
        assert not any(".dat" in command for command in others)
        (presto,) = self.refold("events")
        assert presto.endswith("xray.events")

    def test_a_part_of_a_file_is_folded_again_as_that_part(self):
        options = options_of(self.refold("startend"))
        start, end = float(options["prepfold"]["-start"]), float(options["prepfold"]["-end"])
        fold = candsift.read(SAMPLES / "prepfold/startend.pfd")
        assert start * 131.07 == pytest.approx((fold.mjd - 60000.5) * 86400, abs=3)
        assert float(options["psrfold_fil"]["--frac"]) == start < end < 1

    def test_a_fold_is_never_given_as_the_raw_data(self):
        assert self.refold("topo", "cand.pfd")[0].endswith("RAW_DATA.fil")

    def test_names_stay_text_and_tempo2_is_named(self, tmp_path, candsift_cli):
        shutil.copytree(SAMPLES / "pulsarx", tmp_path / "night")
        (cands,) = tmp_path.glob("night/beam_*.cands")
        cands.write_text(cands.read_text().replace("psr.fil", "-$(reboot); x.fil"))
        done = candsift_cli("ephemeris", *tmp_path.glob("night/beam_*1.ar"), "-o", "it's new.par")
        assert "not known" not in done.stderr
        assert "tempo2" in done.stderr
        commands = [shlex.split(line) for line in done.stdout.splitlines()]
        assert [words[0] for words in commands] == ["prepfold", "psrfold_fil", "printf", "dspsr"]
        assert all(words[-1] == "./-$(reboot); x.fil" for words in commands if words[0] != "printf")
        follow_up = [shlex.split(line) for line in done.stderr.splitlines() if "NEW_DATA" in line]
        assert [words[2] for words in follow_up] == ["it's new.par"] * 3
        assert candsift.read_catalog(tmp_path / "it's new.par").names == ["J1800-1000"]


class TestAsACatalogue:
    @staticmethod
    def named(table, text, days):
        later = table.with_columns(mjd=pl.col("mjd") + days)
        return candsift.rank(later, catalog=parse_catalog(text))["known_pulsar"].to_list()

    def test_each_real_pulsar_matches_its_own_a_year_later(self, real):
        pulsars = real.filter(label="pulsar")
        for row in pulsars.iter_slices(1):
            text = par_of(row["path"][0])
            assert self.named(row, text, 365) == parse_catalog(text).names, row["path"][0]
        assert len(pulsars) == 50

    @pytest.mark.parametrize(
        "par", sorted(ROOT.glob("tests/released/3/*.par")), ids=lambda p: p.stem
    )
    @pytest.mark.parametrize("days", [30, 365])
    def test_a_file_with_a_folds_f1_still_matches(self, par, days):
        (fold,) = [*SAMPLES.glob(f"*/{par.stem}.*[rd]"), *ROOT.glob(f"tests/*/{par.stem}.ar")]
        assert re.search("^F1 +-?[1-9]", par.read_text(), re.MULTILINE)
        assert self.named(candsift.extract(fold), par.read_text(), days) != [""]

    def test_so_does_another_programs(self, pointing):
        row = pointing.filter(source="A_bright", harmonic="1/1", beam=0)
        text = "PSRJ J1913+2155\nRAJ 19:13:10\nDECJ 21:55\nF0 1.4 1 1e-5\nDM 46.3\nPEPOCH 60412\n"
        for f1 in ("F1 4e-8 1 3e-8", "F1 4e-7 1 3e-8", "P1 -2e-8 1 1e-8"):
            assert self.named(row, text + f1, 30) == ["J1913+2155"]

    def test_only_a_binary_matches_on_the_other_side_of_its_orbit(self, pointing):
        for source, expected in (("A_bright", 0), ("A_fast", 1)):
            row = pointing.filter(source=source, harmonic="1/1").top_k(1, by="snr")
            swung = row.with_columns(pl.col("period", "refined_period") * (1 + 1e-3))
            swung = swung.with_columns(log_period=pl.col("period").log())
            assert len(self.named(swung, par_of(row["path"][0]), 3)[0]) == 10 * expected

    def test_pulsars_of_one_beam_do_not_replace_each_other(self):
        candidate = candsift.read(SAMPLES / "prepfold/topo.pfd")
        texts = [
            format_par(make_ephemeris(refine(replace(candidate, period=period_s))))
            for period_s in (0.2, 0.3, 0.3)
        ]
        known = "PSRJ J1800-1000\nRAJ 18:00\nDECJ -10:00\nF0 1\n"
        for parts in (texts, [known, *texts]):
            found = parse_catalog("".join(parts))
            assert len(set(found.names)) == len(parts) - 1
            assert {round(hz, 1) for hz in found.pulsars.frequency_hz} >= {5.0, 3.3}


class TestOutput:
    def test_only_an_unedited_file_of_the_same_pulsar_is_replaced(self, tmp_path, candsift_cli):
        def write(name, *options, status=0):
            return candsift_cli("ephemeris", SAMPLES / name, "-o", "a.par", *options, status=status)

        write("prepfold/topo.pfd")
        write("prepfold/default.pfd")
        text = (tmp_path / "a.par").read_text()
        assert text == par_of(SAMPLES / "prepfold/default.pfd")
        assert "another pulsar" in write("prepfold/events.pfd", status=2).stderr
        (tmp_path / "a.par").write_text(edited := text + "F1 -1e-15\n")
        assert "edited" in write("prepfold/default.pfd", status=2).stderr
        assert (tmp_path / "a.par").read_text() == edited
        write("prepfold/events.pfd", "--force")
        assert (tmp_path / "a.par").read_text() == par_of(SAMPLES / "prepfold/events.pfd")

    def test_two_sources_are_refused(self, candsift_cli):
        done = candsift_cli("ephemeris", SAMPLES, "--source", "a", "--source", "b", status=2)
        assert "one source" in done.stderr

    def test_a_file_with_no_position_needs_one(self, tmp_path, candsift_cli):
        data = (SAMPLES / "prepfold/topo.pfd").read_bytes()
        (tmp_path / "a.pfd").write_bytes(data.replace(b"18:00:00.0000", b"Unknown\0\0\0\0\0\0"))
        assert "a.pfd: gives no position" in candsift_cli("ephemeris", "a.pfd", status=1).stderr
        done = candsift_cli("ephemeris", "a.pfd", "--position", "270", "-10:00")
        assert "RAJ     18:00:00.000" in done.stdout
