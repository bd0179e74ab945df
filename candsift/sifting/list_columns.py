"""Write what sifting has found as the columns of a ranked list, still in the table's order.

docs/commands.md describes each column.
"""

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.candidate import LIGHT_M_PER_S, SECONDS_PER_DAY, Floats
from candsift.catalog.galaxy import look_up_max_dm, to_galactic
from candsift.catalog.pulsars import Catalog
from candsift.sifting.comparing import Comparisons, Doubts
from candsift.sifting.detections import Detections
from candsift.sifting.harmonics import format_ratios, invert_ratios
from candsift.sifting.judging import Judged
from candsift.sifting.known import FIRM, POSSIBLE, PROBABLE, get_names
from candsift.sifting.measurements import Identities, Measurements
from candsift.sifting.nearby_pulsars import describe_nearby_pulsars
from candsift.sifting.source_names import SourceNames
from candsift.tables.columns import FORMER_PATH

Columns = dict[str, pl.Series]
# A bright pulsar can be in doubt with many other candidates, and `possible` must stay readable.
_MOST_POSSIBLE_MATCHES = 3


def make_own_columns(
    identities: Identities, measured: Measurements, judged: Judged, detections: Detections
) -> Columns:
    """Return the columns that depend on each candidate alone."""
    header = measured.header
    numbers = header._asdict()
    # Refined values that an edit overrules are left out, so that the list's readers use the edit.
    for name in header._fields:
        if name.startswith("refined_"):
            numbers[name] = np.where(measured.is_refined, numbers[name], np.nan)
    with np.errstate(all="ignore"):
        acceleration = LIGHT_M_PER_S * (header.refined_period_derivative / header.refined_period)
    days_to_epoch = measured.period_epoch * header.duration_s / SECONDS_PER_DAY
    numbers |= {
        # Rounding comes before sorting, so that S/N decides between scores that look equal.
        "score": judged.scores.round(6),
        "period_epoch_mjd": header.mjd + days_to_epoch,
        "acceleration": np.where(measured.is_refined, acceleration.round(3), np.nan),
    }
    columns = _to_columns(numbers) | {
        "path": identities.path,
        "format": identities.format,
        "real_path": identities.real_path,
        "id": identities.id,
        "verdict": _choose_words(judged.is_pulsar, "pulsar", otherwise="nonpulsar"),
        "reason": judged.reasons,
        "period_frame": _choose_words(
            detections.is_barycentric, "barycentric", otherwise="topocentric"
        ),
    }
    if identities.row is not None:
        columns["row"] = identities.row
    if identities.former_path is not None:
        columns[FORMER_PATH] = identities.former_path
    return columns


def make_comparison_columns(
    compared: Comparisons,
    sources: SourceNames,
    detections: Detections,
    judged: Judged,
    catalog: Catalog | None,
) -> Columns:
    """Return the columns that depend on other candidates, the catalogue or the Galaxy."""
    longitude_deg, latitude_deg = to_galactic(detections.direction)
    galactic_max_dm = look_up_max_dm(longitude_deg, latitude_deg).round(1)
    flags = {
        "multibeam_rfi": compared.multibeam.is_firm,
        "mains": compared.mains.is_firm,
        "recurring_rfi": ~np.isnan(compared.recurrences.false_alarm),
        "birdie": compared.is_birdie,
        "beyond_galaxy": detections.dm > tolerances.BEYOND_GALAXY * galactic_max_dm,
        "unfamiliar": judged.is_unfamiliar,
    }
    numbers = {
        "gl": longitude_deg.round(5),
        "gb": latitude_deg.round(5),
        "galactic_max_dm": galactic_max_dm,
        "source_chance": compared.source_false_alarm,
        "suggested_period": compared.suggested_period_s,
        "recurring_chance": compared.recurrences.false_alarm,
        "recurring_hz": compared.recurrences.frequency_hz,
        "recurring_width_hz": compared.recurrences.width_hz,
    }
    return {
        **_to_columns(numbers),
        **_make_group_columns(compared, detections),
        **_make_known_pulsar_columns(compared, detections, catalog),
        "flags": _join_flags(flags),
        "possible": _describe_possibilities(compared, sources.name, detections, catalog),
        "source": sources.name,
        "source_aliases": sources.aliases,
        "nearby_pulsars": describe_nearby_pulsars(
            detections, judged.scores, compared.matches.is_firm, catalog
        ),
    }


def _make_group_columns(compared: Comparisons, detections: Detections) -> Columns:
    group = compared.group
    is_best = compared.group_best == np.arange(len(group))
    has_frequency = ~np.isnan(detections.frequency_hz)
    return {
        "group": pl.Series(group),
        "group_best": pl.Series(is_best.astype(np.int8)),
        "group_size": pl.Series(np.bincount(group)[group]),
        "group_harmonic": _blank_unless(has_frequency, format_ratios(compared.group_ratio)),
    }


def _make_known_pulsar_columns(
    compared: Comparisons, detections: Detections, catalog: Catalog | None
) -> Columns:
    matches, is_firm = compared.matches, compared.matches.is_firm
    names, aliases, cosine = [], [], np.full(len(is_firm), np.nan)
    if catalog:
        names = catalog.names
        aliases = [catalog.aliases.get(name, "") for name in names]
        pulsar_direction = catalog.pulsars.direction[matches.pulsar[is_firm]]
        beam_direction = detections.direction[is_firm]
        # A match further off than any side lobe is one whose declination had lost its sign.
        direct = (beam_direction * pulsar_direction).sum(axis=1)
        mirrored = (beam_direction * [1, 1, -1] * pulsar_direction).sum(axis=1)
        is_out_of_reach = direct < detections.side_lobe_cosine[is_firm]
        cosine[is_firm] = np.where(is_out_of_reach, mirrored, direct)
    numbers = {
        "known_chance": np.where(is_firm, matches.false_alarm, np.nan),
        "known_separation_deg": np.degrees(np.arccos(cosine.clip(-1, 1))).round(4),
    }
    return _to_columns(numbers) | {
        "known_pulsar": compared.known_pulsar,
        "known_alias": get_names(aliases, matches.get_pulsars(FIRM)),
        "known_harmonic": _blank_unless(is_firm, format_ratios(matches.ratio)),
        "probably_known": get_names(names, matches.get_pulsars(PROBABLE)),
    }


def _describe_possible_matches(
    compared: Comparisons, source_names: pl.Series, detections: Detections, catalog: Catalog | None
) -> pl.Series:
    """Return the known pulsars and other sources that each candidate may be, or null."""
    matches, doubts = compared.matches, compared.doubts

    def describe(rows: np.ndarray, names: pl.Series, ratios: np.ndarray) -> pl.DataFrame:
        text = names + " × " + format_ratios(ratios)
        return pl.DataFrame({"row": rows, "name": names, "text": text})

    rows = np.flatnonzero(np.isin(matches.certainty, [POSSIBLE, PROBABLE]))
    pulsar_names = get_names(catalog.names if catalog else [], matches.pulsar[rows])
    # A seed names the other in return only if both could be pulsars, or noise would fill the cell.
    is_mutual = detections.is_pulsar_like[doubts.row] & detections.is_pulsar_like[doubts.seed]
    mutual = Doubts._make(values[is_mutual] for values in doubts)
    possible = pl.concat(
        [
            describe(rows, pulsar_names, matches.ratio[rows]),
            describe(doubts.row, source_names.gather(doubts.seed), doubts.ratio),
            describe(mutual.seed, source_names.gather(mutual.row), invert_ratios(mutual.ratio)),
        ]
    )
    by_row = (
        possible.unique(["row", "name"], keep="first", maintain_order=True)
        .group_by("row")
        .agg(pl.col("text").head(_MOST_POSSIBLE_MATCHES).str.join(";"))
    )
    texts = pl.repeat(None, len(source_names), dtype=pl.String, eager=True)
    return texts.scatter(by_row["row"], by_row["text"])


def _describe_possibilities(
    compared: Comparisons, source_names: pl.Series, detections: Detections, catalog: Catalog | None
) -> pl.Series:
    """Return the column `possible`: the matches, harmonics and flags that are not firm."""
    harmonics = _describe_possible_matches(compared, source_names, detections, catalog)
    flags = _join_flags(
        {"multibeam_rfi": compared.multibeam.is_possible, "mains": compared.mains.is_possible}
    )
    both = pl.concat_str([harmonics, flags.replace("", None)], separator=";", ignore_nulls=True)
    return pl.select(both).to_series()


def _join_flags(flags: dict[str, np.ndarray]) -> pl.Series:
    """Return the names of each row's flags, separated by semicolons."""
    # There are few combinations of flags, so each is joined once and the rows look theirs up.
    combinations: list[list[str]] = [[]]
    combination_of_row = np.zeros(len(next(iter(flags.values()))), int)
    for name, is_set in flags.items():
        combination_of_row[is_set] += len(combinations)
        combinations += [[*names, name] for names in combinations]
    return pl.Series([";".join(names) for names in combinations]).gather(combination_of_row)


def _to_columns(numbers: dict[str, Floats]) -> Columns:
    return {name: pl.Series(values, nan_to_null=True) for name, values in numbers.items()}


def _choose_words(condition: np.ndarray, word: str, *, otherwise: str) -> pl.Series:
    words = pl.when(pl.Series(condition)).then(pl.lit(word)).otherwise(pl.lit(otherwise))
    return pl.select(words).to_series()


def _blank_unless(is_shown: np.ndarray, texts: pl.Series) -> pl.Series:
    return texts.zip_with(pl.Series(is_shown), pl.Series([""]))
