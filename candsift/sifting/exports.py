"""Outputs that pipelines already read: PICS's clfresult.txt and CandyJar's candidates.csv."""

import logging
import os
import re
from pathlib import Path

import numpy as np
import polars as pl

from candsift.atomic import replacing
from candsift.candidate import LIGHT_M_PER_S
from candsift.errors import CandsiftError
from candsift.tables.candidate_index import CandidateIndex, Moved
from candsift.tables.columns import ids_in, numbers_in
from candsift.tables.delimited import spreadsheet_safe
from candsift.tables.numerals import number

log = logging.getLogger(__name__)

OUR_COLUMN = "candsift_score"
ID_COLUMN = "candsift_id"
_NO_ID = "None"
# CandyJar shows only four columns as scores. These two are optional, so one may be free.
_OPTIONAL_SCORES = (
    "pics_meerkat_l_sband_combined_best_recall",
    "pics_palfa_meerkat_l_sband_best_fscore",
)
_BEAM_IN_NAME = r"(?i).*(?:[ci]fbf|beam)_?(\d+)"


def write_pics(ranked: pl.DataFrame, path: Path) -> None:
    lines = (
        f"{name} {score or 0:.6f}" for name, score in ranked.select("path", "score").iter_rows()
    )
    with replacing(path) as scratch:
        scratch.write_text("\n".join(lines), encoding="utf-8")


def write_candyjar(ranked: pl.DataFrame, path: Path) -> None:
    """A new candidates.csv. Each plot is looked for beside its candidate."""
    from astropy.coordinates import SkyCoord
    from astropy.time import Time

    sky = SkyCoord(_filled(ranked, "ra", 0), _filled(ranked, "dec", 0), unit="deg")
    mjd = np.clip(_filled(ranked, "mjd", 51544.5), 15020, 1e5)
    hertz = 1 / _filled(ranked, "period", np.inf)
    f1 = -_filled(ranked, "period_derivative", 0) * hertz**2
    fitted = {
        "f0": hertz,
        "f1": f1,
        "acc": -LIGHT_M_PER_S * f1 / np.maximum(hertz, 1e-30),
        "dm": _filled(ranked, "dm", 0),
    }
    beam = ranked["path"].str.replace(r".*/", "").str.extract(_BEAM_IN_NAME)
    beam = beam.cast(pl.Int32, strict=False).fill_null(0)
    scores, snr = _filled(ranked, "score", 0), _filled(ranked, "snr", 0)
    angle = {"sep": ":", "precision": 2, "pad": True}
    rows = pl.DataFrame(
        {
            "pointing_id": np.unique(mjd.round(4), return_inverse=True)[1],
            "beam_id": beam,
            "beam_name": "cfbf" + beam.cast(pl.String).str.zfill(5),
            "source_name": ranked["known_pulsar"].str.replace_all(",", " ").replace("", "unknown"),
            "ra": sky.ra.to_string("hourangle", **angle).tolist(),
            "dec": sky.dec.to_string("deg", **angle).tolist(),
            "gl": sky.galactic.l.deg,
            "gb": sky.galactic.b.deg,
            "mjd_start": mjd,
            # As TAI, which needs no table of leap seconds; the digits are the same.
            "utc_start": Time(mjd, format="mjd", scale="tai", precision=0).isot.tolist(),
            **{
                f"{name}_{kind}": values * (kind != "opt_err")
                for name, values in fitted.items()
                for kind in ("user", "opt", "opt_err")
            },
            "sn_fft": snr,
            "sn_fold": snr,
            "pepoch": mjd,
            "maxdm_ymw16": 0.0,
            "dist_ymw16": 0.0,
            "pics_trapum_ter5": scores,
            "pics_palfa": scores,
            "png_path": [_plot_path(name, path) for name in ranked["path"]],
            "metafile_path": "None",
            "filterbank_path": "None",
            "candidate_tarball_path": "None",
            OUR_COLUMN: scores,
            ID_COLUMN: ids_in(ranked).replace("", _NO_ID),
        }
    )
    rows = rows.with_columns(spreadsheet_safe(rows.select("source_name")))
    with replacing(path) as scratch:
        scratch.write_text(rows.write_csv(quote_style="never"), encoding="utf-8")


def add_to_candyjar(ranked: pl.DataFrame, path: Path, moved: Moved = ()) -> None:
    """Add our score to each row whose plot names a candidate. No one else's value is changed."""
    text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    names, *rows = [line.split(",") for line in text.split("\n") if line.strip(", \t")] or [[]]
    places = {name.strip().lower(): place for place, name in enumerate(names)}
    if "png_path" not in places or any(len(row) != len(names) for row in rows):
        raise CandsiftError(
            f"{path}: exists, but is not a CandyJar table: it needs a first line with png_path, "
            "and the same number of commas on every line"
        )
    index, scores = CandidateIndex(ranked, moved), _filled(ranked, "score", 0)
    found = [
        _candidate_of(
            dict(zip(places, (row[i].strip(' "') for i in places.values()), strict=True)),
            index,
            path,
        )
        for row in rows
    ]
    unmatched = found.count(None)
    if rows and len(ranked) and unmatched == len(rows):
        raise CandsiftError(
            f"{path}: no png_path in it matches one of the candidates, "
            "so it was left as it was. If they have moved, give --moved OLD=NEW"
        )
    if unmatched:
        log.warning("%s: %d rows match no one candidate, and got no new score.", path, unmatched)

    ids = ids_in(ranked).replace("", _NO_ID).to_list()
    for name in (*_our_columns(places, rows, path), ID_COLUMN):
        values, nothing = (ids, _NO_ID) if name == ID_COLUMN else (scores, "NaN")
        if name not in places:
            places[name] = len(names)
            names.append(name)
            rows = [[*row, nothing] for row in rows]  # CandyJar fails on an empty number.
        for row, candidate in zip(rows, found, strict=True):
            if candidate is not None:
                row[places[name]] = str(values[candidate])
    with replacing(path) as scratch:
        lines = (",".join(row) + "\n" for row in [names, *rows])
        scratch.write_text("".join(lines), encoding="utf-8", errors="surrogateescape")


def _candidate_of(row: dict[str, str], index: CandidateIndex, table: Path) -> int | None:
    if row.get(ID_COLUMN, _NO_ID) not in (_NO_ID, ""):
        fits = index.with_id(row[ID_COLUMN])
    else:
        fits = index.at_path(row["png_path"], table.parent, number(row.get("mjd_start", "")))
    return fits[0] if fits and index.are_one(fits) else None


def _filled(ranked: pl.DataFrame, name: str, placeholder: float) -> np.ndarray:
    """CandyJar fails on an empty number."""
    values = numbers_in(ranked, name)
    return np.where(np.isnan(values), placeholder, values)


def _our_columns(places: dict[str, int], rows: list[list[str]], path: Path) -> list[str]:
    """Our own column, and those of CandyJar's that hold our scores or are free to."""
    ours = [
        name
        for name, place in places.items()
        if name.startswith("pics_")
        and OUR_COLUMN in places
        and all(row[place] == row[places[OUR_COLUMN]] for row in rows)
    ] or [name for name in _OPTIONAL_SCORES if name not in places][:1]
    if ours:
        log.info("%s: CandyJar shows our score as %s.", path, ours[0])
    else:
        log.warning(
            "%s: all four scores that CandyJar shows are taken; ours is in %s.", path, OUR_COLUMN
        )
    return [*ours, OUR_COLUMN]


def _plot_path(candidate: str, table: Path) -> str:
    """prepfold adds .png to the name, and PulsarX puts it in place of .ar."""
    plot = os.path.relpath(candidate.removesuffix(".ar") + ".png", table.parent)
    if re.search(r"[,\r\n]|pointing_id|utc_start", plot):
        raise CandsiftError(
            f"{candidate}: CandyJar cannot read a path with a comma, pointing_id or utc_start in it"
        )
    return "./" + plot if plot[0] in '=+-@\t"' else plot
