"""What a file does not give is not made up, and is not held against its candidate."""

import gzip
import io
import json
import math
import re

import numpy as np
import polars as pl
import pytest
from astropy.io import fits
from conftest import ROOT, SAMPLES
from test_psrfits import ARCHIVE, edited

import candsift
from candsift.adapting.injection import measure_injections
from candsift.catalog.barycentre import find_site
from candsift.descriptions import describe
from candsift.features.driver import measure
from candsift.features.refined_fold import refine
from candsift.plots.panels import compute_panels
from candsift.readers.formats import parse

AWKWARD = ROOT / "tests/awkward"


def riptide_without_dm():
    stored = json.loads((SAMPLES / "riptide/candidate_0000.json").read_text())
    stored["params"]["dm"] = stored["tsmeta"]["dm"] = None
    stored["peaks"]["values"]["dtype"] = "object"
    return json.dumps(stored).encode()


def archive_with_dm(dm):
    def change(units):
        units["SUBINT"].header["DM"], units[0].header["CHAN_DM"] = dm, 0.0

    return edited(change)


def dedispersed_archive_without_dm():
    with fits.open(ROOT / "tests/psrchive/dedispersed.ar", memmap=False) as units:
        units["SUBINT"].header["DM"] = units[0].header["CHAN_DM"] = "*"
        units["HISTORY"].data["DM"] = math.nan
        units.writeto(buffer := io.BytesIO(), output_verify="ignore")
    return buffer.getvalue()


def phcx_without_dm():
    paths = sorted((ROOT / "tests/released/1/folds").iterdir())
    best = candsift.rank(candsift.extract(paths))["path"][0]
    with gzip.open(best) as stream:
        return re.sub(rb"<Dm>.*?</Dm>", b"", stream.read())


WITHOUT_DM = {
    "x-rays.json": (AWKWARD / "riptide_no_dm.json").read_bytes,
    "radio.json": riptide_without_dm,
    "dispersed.ar": lambda: archive_with_dm("*"),
    "dedispersed.ar": dedispersed_archive_without_dm,
    "pdmp.phcx": phcx_without_dm,
}


@pytest.fixture(params=WITHOUT_DM)
def without_dm(request, tmp_path):
    (path := tmp_path / request.param).write_bytes(WITHOUT_DM[request.param]())
    return path


def test_an_absent_dm_is_not_made_up(without_dm):
    candidate = candsift.read(without_dm)
    assert math.isnan(candidate.dm)
    row = candsift.rank(candsift.extract(without_dm)).row(0, named=True)
    assert row["dm"] is None
    assert not re.search("nan|DM 0", row["reason"], re.IGNORECASE)
    assert "nan" not in describe(without_dm)["DM"] + describe(without_dm).get("Stored", "")
    assert np.isfinite(compute_panels(refine(candidate), 64, 64).dm_curve).all()


@pytest.mark.parametrize("name", WITHOUT_DM)
def test_a_pulsar_with_no_dm_passes(tmp_path, name):
    (tmp_path / name).write_bytes(WITHOUT_DM[name]())
    assert candsift.rank(candsift.extract(tmp_path / name))["verdict"][0] == "pulsar"


def test_a_source_with_no_dm_is_raised_by_its_repeats(tmp_path):
    (tmp_path / "a.json").write_bytes(riptide_without_dm())
    first = candsift.extract(tmp_path)
    again = first.with_columns(pl.col("mjd") + 30, path=pl.lit("b.json"), id=pl.lit(""))
    ranked = candsift.rank(pl.concat([first, again])).with_columns(score=0.6)
    (score,) = candsift.list_sources(ranked)["score"]
    assert score > 0.6


def test_injections_know_no_more_of_the_dm_than_their_host(without_dm):
    host = candsift.read(without_dm)
    rows = measure_injections(host, [0.3] * 4, [0])
    assert rows
    for name in ("log_dm", "refined_log_dm", "zero_dm_ratio"):
        assert {math.isnan(row[name]) for row in rows} == {math.isnan(measure(host)[name])}


def test_dispersed_sub_bands_give_the_dm_that_the_header_lacks():
    found, stated = measure(parse(archive_with_dm("*"))), measure(candsift.read(ARCHIVE))
    assert found["refined_dm"] == pytest.approx(stated["refined_dm"], abs=0.2)
    assert found["refined_snr"] > 0.9 * stated["refined_snr"]


def test_a_stated_dm_of_0_stays():
    assert parse(archive_with_dm(0.0)).dm == 0


def test_known_pulsars_are_sought_at_any_dm(tmp_path):
    (tmp_path / "a.json").write_bytes(riptide_without_dm())
    table = candsift.extract(tmp_path)

    def rank(frequency_hz):
        lines = f"PSRJ J1840-1000\nRAJ 18:40:00\nDECJ -10:00:00\nDM 45\nF0 {frequency_hz}\nF1 0\n"
        (tmp_path / "a.par").write_text(lines)
        return candsift.rank(table, catalog=candsift.read_catalog(tmp_path / "a.par"))

    assert rank(1 / table["refined_period"][0])["known_pulsar"][0] == "J1840-1000"
    assert "J1840-1000" in rank(1.2345)["nearby_pulsars"][0]


@pytest.mark.parametrize("column", ["log_sweep_widths", "dm", "band_coverage"])
def test_no_reason_shows_nan(pointing, column):
    table = pointing.with_columns(
        pl.lit(math.nan).alias(name) for name in (column, f"refined_{column}")
    )
    assert not candsift.rank(table)["reason"].str.contains("NaN").any()


def test_a_sigproc_time_series():
    path = AWKWARD / "riptide_sigproc.json"
    assert candsift.read(path).telescope == "Parkes"
    reason = candsift.rank(candsift.extract(path))["reason"][0]
    assert "NaN" not in reason
    assert "strongest at DM 60.0" in reason


def test_a_tempo_code_in_an_archive():
    assert parse(edited(lambda units: units[0].header.set("TELESCOP", "7"))).telescope == "Parkes"


def test_sites_are_where_pint_has_them():
    from pint.observatory import get_observatory

    two_letters = "GB AO VL MK PK JB NC EF GM WS FA MW LW HO MO CH LF SH PV SR BO J2 LS"
    names = "jbdfb ncyobs effix atca ata ort nanshan tid43 kat-7 gb140 gb300 gb853 hart gs utr-2"
    for name in [*"134789abcdefghikmrstuvwxyz", *two_letters.split(), *names.split()]:
        place = get_observatory(name).earth_location_itrf()
        assert find_site(name) == pytest.approx((place.lon.deg, place.lat.deg), abs=0.05), name


@pytest.mark.parametrize("name", ["", "2", "5", "6", "Unknown"])
def test_an_ambiguous_site_is_not_guessed(name):
    assert find_site(name) is None
