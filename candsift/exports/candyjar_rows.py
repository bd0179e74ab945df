"""Turn ranked candidates into rows of CandyJar's table, copying what PulsarX's .cands gives."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.candidate import LIGHT_M_PER_S, SECONDS_PER_DAY
from candsift.catalog.barycentre import UNKNOWN_SITE_V_OVER_C, compute_motion
from candsift.catalog.galaxy import to_galactic
from candsift.errors import CandsiftError
from candsift.exports.spin import move_to_middle
from candsift.readers.names import make_plot_name
from candsift.readers.reader import MIDDLE
from candsift.readers.sky import format_sexagesimal, to_unit_vectors
from candsift.sifting.detections import number_observations
from candsift.tables.candidate_index import format_utc, parse_utc
from candsift.tables.cands import find_cands_rows
from candsift.tables.delimited import escape_formulas
from candsift.tables.values import (
    get_ids,
    get_numbers,
    get_period_epochs,
    get_refined_numbers,
    get_texts,
)

OUR_COLUMN = "candsift_score"
ID_COLUMN = "candsift_id"
NOTHING = "None"
_UNREADABLE = r"[,\r\n]|pointing_id|utc_start"
# CandyJar puts the source's name into its folding commands, unquoted.
_UNSAFE_IN_A_COMMAND = r"[^\w.+-]"
_MJD_2000 = 51544.5
# A start must be one that can be written as a date, from 1900 to 2132.
_EARLIEST_MJD, _LATEST_MJD = 15020, 1e5
# CandyJar's folding commands use an acceleration of more than this many errors.
_SIGNIFICANT_ERRORS = 2


def make_candyjar_rows(
    ranked: pl.DataFrame, table: Path, known_utcs: Sequence[str] = ()
) -> pl.DataFrame:
    """Return every column but `metafile_path`, for the CandyJar file at `table`.

    CandyJar fails on an empty number, so an unknown one is 0. A pointing that starts at one of
    `known_utcs` is given that same text.
    """
    ra, dec, cands = _get_filled(ranked, "ra"), _get_filled(ranked, "dec"), find_cands_rows(ranked)
    longitude, latitude = to_galactic(to_unit_vectors(ra, dec))
    mjd = np.clip(_get_filled(ranked, "mjd", _MJD_2000), _EARLIEST_MJD, _LATEST_MJD)
    pointing = number_observations(mjd) - 1
    starts = pl.DataFrame({"mjd": mjd, "pointing": pointing}).select(
        pl.min("mjd").over("pointing")
    )["mjd"]
    utcs = {start: _format_start(start, known_utcs) for start in starts.unique()}
    beam_name = _name_beams(ranked, cands["beam"], pointing)
    scores = _get_filled(ranked, "score")
    own = _compute_fold_values(ranked, mjd)
    rows = pl.DataFrame(
        {
            "pointing_id": pointing,
            "beam_id": beam_name.str.slice(len("cfbf")).cast(pl.Int64),
            "beam_name": beam_name,
            "source_name": _make_readable(
                get_texts(ranked, "known_pulsar").replace("", None).fill_null(cands["source_name"]),
                "unknown",
            ).str.replace_all(_UNSAFE_IN_A_COMMAND, "_"),
            "ra": pl.Series([format_sexagesimal(each / 15, 2) for each in ra], dtype=pl.String),
            "dec": pl.Series([format_sexagesimal(each, 2) for each in dec], dtype=pl.String),
            "gl": longitude,
            "gb": latitude,
            "mjd_start": mjd,
            "utc_start": pl.Series([utcs[start] for start in starts], dtype=pl.String),
            **{
                name: np.where(
                    np.isnan(theirs := get_numbers(cands, _to_cands_name(name))), values, theirs
                )
                for name, values in own.items()
            },
            "pics_trapum_ter5": scores,
            "pics_palfa": scores,
            "png_path": _find_plot_paths(ranked["path"], table),
            "metafile_path": [NOTHING] * len(ranked),
            "filterbank_path": _make_readable(cands["filename"], NOTHING),
            "candidate_tarball_path": [NOTHING] * len(ranked),
            "tobs": _get_filled(ranked, "duration_s"),
            OUR_COLUMN: scores,
            ID_COLUMN: get_ids(ranked).replace("", NOTHING),
        }
    )
    return rows.with_columns(escape_formulas(rows.select("source_name", "filterbank_path")))


def _compute_fold_values(ranked: pl.DataFrame, mjd: np.ndarray) -> dict[str, np.ndarray]:
    """Return the stored fold's values as `_user`, and the refined ones as `_opt`.

    CandyJar's buttons fold at these topocentrically, and its PulsarX button takes them to hold at
    the middle of the observation.
    """
    duration_s, unknown = _get_filled(ranked, "duration_s"), np.zeros(len(ranked))
    to_middle_s = (MIDDLE - get_period_epochs(ranked)) * duration_s
    middle_mjd = mjd + duration_s / 2 / SECONDS_PER_DAY
    doppler, doppler_error = _compute_doppler(ranked, middle_mjd)
    stored_f0, _, stored_f1, _ = move_to_middle(
        get_numbers(ranked, "period"),
        unknown,
        get_numbers(ranked, "period_derivative"),
        unknown,
        to_middle_s,
    )
    f0, f0_error, f1, f1_error = move_to_middle(
        get_refined_numbers(ranked, "period"),
        get_numbers(ranked, "refined_period_error"),
        get_refined_numbers(ranked, "period_derivative"),
        get_numbers(ranked, "refined_period_derivative_error"),
        to_middle_s,
    )
    # The buttons move F0 to the start with any F1, but fold with F1 only if it is significant.
    f1 = np.where(np.abs(f1) <= _SIGNIFICANT_ERRORS * f1_error, 0.0, f1)
    values = {
        "f0_user": stored_f0 * doppler,
        "f0_opt": f0 * doppler,
        "f0_opt_err": np.hypot(f0_error, f0 * doppler_error),
        "f1_user": stored_f1,
        "f1_opt": f1,
        "f1_opt_err": f1_error,
        "acc_user": -LIGHT_M_PER_S * stored_f1 / stored_f0,
        "acc_opt": -LIGHT_M_PER_S * f1 / f0,
        "acc_opt_err": LIGHT_M_PER_S * f1_error / f0,
        "dm_user": get_numbers(ranked, "dm"),
        "dm_opt": get_refined_numbers(ranked, "dm"),
        "dm_opt_err": get_numbers(ranked, "refined_dm_error"),
        "sn_fft": unknown,
        "sn_fold": get_refined_numbers(ranked, "snr"),
        "pepoch": middle_mjd,
        "maxdm_ymw16": unknown,
        "dist_ymw16": unknown,
    }
    # Adding 0 turns −0 into 0.
    return {name: np.nan_to_num(each) + 0.0 for name, each in values.items()}


def _compute_doppler(ranked: pl.DataFrame, middle_mjd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's topocentric frequency over its listed one, and the error of that."""
    is_barycentric = (get_texts(ranked, "period_frame") == "barycentric").to_numpy()
    with np.errstate(all="ignore"):
        doppler = get_numbers(ranked, "period") / get_numbers(ranked, "topo_period_s")
    is_given = is_barycentric & (np.abs(doppler - 1) < tolerances.MOST_DOPPLER)
    doppler = np.where(is_given, doppler, 1.0)
    # A barycentred time series gives no topocentric period, and a list gives no telescope.
    beams = np.column_stack([middle_mjd, get_numbers(ranked, "ra"), get_numbers(ranked, "dec")])
    is_computed = is_barycentric & ~is_given & np.isfinite(beams).all(axis=1)
    beams, beam_of_row = np.unique(beams[is_computed], axis=0, return_inverse=True)
    speeds = [
        compute_motion(mjd, to_unit_vectors(ra, dec)[0], None).v_over_c for mjd, ra, dec in beams
    ]
    doppler[is_computed] = 1 + np.array(speeds)[beam_of_row]
    return doppler, np.where(is_computed, UNKNOWN_SITE_V_OVER_C, 0.0)


def _to_cands_name(name: str) -> str:
    name = name.replace("_opt_err", "_err").replace("_opt", "_new").replace("_user", "_old")
    return {"sn_fft": "s/n", "sn_fold": "s/n_new"}.get(name, name)


def _format_start(mjd: float, known: Sequence[str]) -> str:
    alike = (
        utc
        for utc in known
        if abs(parse_utc(utc) - mjd) * SECONDS_PER_DAY < tolerances.SAME_OBSERVATION_S
    )
    return next(alike, None) or format_utc(mjd)


def _name_beams(ranked: pl.DataFrame, given: pl.Series, pointing: np.ndarray) -> pl.Series:
    """Take each beam's name from the .cands or the file's name, or else number it by position."""
    names = (
        given.replace("", None).fill_null(ranked["path"].str.replace(r".*/", "")).str.to_lowercase()
    )
    parts = names.str.extract_groups(r".*(?<kind>[ci]fbf|beam)_?(?<number>\d{1,9})").struct.unnest()
    parts = parts.with_columns(
        pointing=pointing, ra=_get_filled(ranked, "ra"), dec=_get_filled(ranked, "dec")
    )
    number = pl.col("number").cast(pl.Int64)
    by_position = pl.struct("ra", "dec").rank("dense") + number.max().fill_null(-1)
    number = number.fill_null(by_position.over("pointing")).cast(pl.String).str.zfill(5)
    kind = pl.col("kind").replace("beam", None).fill_null("cfbf")
    return parts.select(kind + number).to_series()


def _find_plot_paths(candidates: pl.Series, table: Path) -> pl.Series:
    """Return the folding program's own plot where it exists, or else the one that `plot` writes."""
    uses, paths = Counter(os.path.basename(path).lower() for path in candidates), []
    for candidate in candidates:
        is_shared = uses[os.path.basename(candidate).lower()] > 1
        ours = [
            f"{table.parent}/plots/{make_plot_name(candidate, crc)}.png"
            for crc in (True, is_shared)
        ]
        choices = f"{candidate}.png", f"{os.path.splitext(candidate)[0]}.png", *ours
        plot = os.path.relpath(next(filter(os.path.isfile, choices), ours[-1]), table.parent)
        if re.search(_UNREADABLE, plot):
            raise CandsiftError(
                f"{candidate}: CandyJar cannot read a path with a comma, pointing_id or utc_start"
            )
        paths.append("./" + plot if plot[0] in '=+-@\t"#' else plot)
    return pl.Series(paths, dtype=pl.String)


def _make_readable(texts: pl.Series, placeholder: str) -> pl.Series:
    return texts.str.replace_all(_UNREADABLE, " ").replace("", None).fill_null(placeholder)


def _get_filled(ranked: pl.DataFrame, name: str, placeholder: float = 0.0) -> np.ndarray:
    return np.nan_to_num(get_numbers(ranked, name), nan=placeholder)
