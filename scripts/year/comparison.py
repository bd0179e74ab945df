"""Compare the ranked list and the list of sources with the truth."""

from typing import NamedTuple

import polars as pl

import candsift
from year.commands import read_list
from year.figures import Figure, count_faults
from year.folder import WorkFolder
from year.telescope import FIRST_SIDE_LOBE_DEG

MOST_NOT_LISTED = 0.01
MOST_MERGED = 0.002
MOST_SPLIT = 0.02
MOST_UNNAMED = 0.02
MOST_UNRELATED_NAMED = 0.005
MOST_FALSELY_RAISED = 1e-5

IS_PULSAR = pl.col("kind") == "pulsar"
IS_KNOWN = pl.col("is_known").fill_null(False)
IS_NEW = IS_PULSAR & ~IS_KNOWN
IS_BINARY = pl.col("orbit_days") > 0
IS_FUNDAMENTAL = pl.col("harmonic") == "1/1"
PASSES = pl.col("verdict") == "pulsar"
IS_NAMED = pl.col("status").is_in(["known", "probably_known"])
GIVEN_NAME = (
    pl.when(pl.col("status") == "known").then("known_pulsar").otherwise(pl.col("probably_known"))
)
KINDS_OF_PULSAR = {
    "isolated": ~IS_BINARY,
    "binary": IS_BINARY,
    "in the cluster": pl.col("population") == "cluster",
}

# The columns that the files of faults have, if the lists have them.
_PULSAR_COLUMNS = ("is_known", "population", "family", "f0", "orbit_days", "axis_light_s")
_SOURCE_COLUMNS = ("status", "score", "best_score", "days", "visits", "confirmed", "orbit_hint")
_FIRST_COLUMNS = (
    *("pulsar", "kind", "harmonic", "source", "status", "source_status", "known_pulsar"),
    *("probably_known", "possible", "flags", "score", "source_score", "mjd", "true_period"),
    *("refined_period", "refined_period_error", "true_dm", "refined_dm", "refined_dm_error"),
    *("true_acceleration", "acceleration", "true_snr", "refined_snr"),
)


class Results(NamedTuple):
    """Every candidate with its truth, its row of the ranked list, and columns of its source."""

    rows: pl.DataFrame
    threshold: float


def read_results(work: WorkFolder) -> Results:
    """Join the lists to the truth. `is_best` marks the candidate that stands for each source."""
    threshold = candsift.load_model().threshold
    pulsars = work.read_true_pulsars().select(*_PULSAR_COLUMNS, pulsar="name")
    truth = pl.read_parquet(work.true_candidates).join(pulsars, "pulsar", how="left")
    rows = truth.join(read_list(work.ranked), "file", suffix="_listed")
    if len(rows) != len(truth):
        raise candsift.CandsiftError(
            f"{work.ranked}: lists {len(rows):,} of the {len(truth):,} candidates"
        )

    # A source is found by its best detection, since the two lists might name it differently.
    sources = read_list(work.sources)
    of_source = {f"source_{name}": name for name in _SOURCE_COLUMNS if name in sources.columns}
    sources = sources.select("file", source_name="source", **of_source)
    rows = rows.join(sources, "file", how="left").sort("rank")
    rows = rows.with_columns(is_best=pl.col("source_name").is_not_null())
    columns = pl.col("source_name", *of_source)
    rows = rows.with_columns(
        pl.when("is_best").then(columns).otherwise(columns.drop_nulls().first().over("source"))
    )
    return Results(rows, threshold)


def compare_year(work: WorkFolder) -> list[Figure]:
    """Return the figures. The candidates behind each kind of fault go into a CSV file."""
    results = read_results(work)
    work.faults.mkdir(exist_ok=True)
    figures = [
        *_check_new_pulsars(work, results.rows),
        *_check_known_pulsars(work, results.rows),
        *_check_beside_bright_pulsars(work, results.rows),
        *_check_sources(work, results),
    ]
    pl.DataFrame(figures, infer_schema_length=None).write_csv(work.figures)
    return figures


def _write_faults(work: WorkFolder, name: str, rows: pl.DataFrame, first_key: str) -> None:
    rows = rows.select(*_FIRST_COLUMNS, pl.exclude(_FIRST_COLUMNS))
    rows.sort(first_key, "mjd", "file").write_csv(work.faults / f"{name}.csv")


def _select_related(rows: pl.DataFrame, chosen: pl.DataFrame, key: str) -> pl.DataFrame:
    """Return the rows that have the same pulsar, or the same source, as any chosen row."""
    return rows.join(chosen.select(key), key, how="semi")


def _summarise_pulsars(detections: pl.DataFrame) -> pl.DataFrame:
    """Return one row for each pulsar that has a detection that passes."""
    shares_source = pl.col("pulsar").n_unique().over("source") > 1
    has_other_name = (pl.col("status") == "known") & (pl.col("known_pulsar") != pl.col("pulsar"))
    detections = detections.with_columns(is_merged=shares_source | has_other_name)
    pulsars = detections.group_by("pulsar").agg(
        pl.first("kind", *_PULSAR_COLUMNS),
        pl.col("is_merged").any(),
        # A pulsar that is hidden in another's source is not listed, even if that source is new.
        is_listed=(pl.col("is_best") & (pl.col("source_status") == "new")).any(),
        passing=PASSES.sum(),
        passing_nights=pl.col("night").filter(PASSES).n_unique(),
        sources=pl.col("source").filter(PASSES).n_unique(),
        sources_of_fundamental=pl.col("source").filter(PASSES & IS_FUNDAMENTAL).n_unique(),
    )
    return pulsars.filter(pl.col("passing") > 0)


def _check_new_pulsars(work: WorkFolder, rows: pl.DataFrame) -> list[Figure]:
    detections = rows.filter(IS_PULSAR)
    pulsars = _summarise_pulsars(detections)
    new = pulsars.filter(IS_NEW)
    is_lost, is_merged, is_split = ~pl.col("is_listed"), pl.col("is_merged"), pl.col("sources") > 1

    for name, is_fault in (("not_listed", is_lost), ("split", is_split)):
        _write_faults(work, name, _select_related(rows, new.filter(is_fault), "pulsar"), "pulsar")
    of_merged = _select_related(detections, pulsars.filter(is_merged), "pulsar")
    _write_faults(work, "merged", _select_related(rows, of_merged, "source"), "source")

    subsets = KINDS_OF_PULSAR | {"beside a bright pulsar": pl.col("population") == "beside_bright"}
    on_two_nights = pl.col("passing_nights") > 1
    split_subsets = KINDS_OF_PULSAR | {
        "isolated, passing on two nights": ~IS_BINARY & on_two_nights,
        "binary, passing on two nights": IS_BINARY & on_two_nights,
    }
    fundamental_is_split = pl.col("sources_of_fundamental") > 1
    return [
        *count_faults(
            "New pulsars not listed as new", new, is_lost, subsets, {"all": MOST_NOT_LISTED}
        ),
        *count_faults(
            "New pulsars merged with another pulsar", new, is_merged, subsets, {"all": MOST_MERGED}
        ),
        *count_faults("New pulsars split", new, is_split, split_subsets, {"isolated": MOST_SPLIT}),
        *count_faults(
            "New pulsars split, leaving harmonics out", new, fundamental_is_split, KINDS_OF_PULSAR
        ),
        *count_faults(
            "Known pulsars merged with another pulsar",
            pulsars.filter(IS_KNOWN),
            is_merged,
            KINDS_OF_PULSAR,
        ),
    ]


def _check_known_pulsars(work: WorkFolder, rows: pl.DataFrame) -> list[Figure]:
    detections = rows.filter(IS_KNOWN)
    has_own_name = IS_NAMED & GIVEN_NAME.eq(pl.col("pulsar"))
    _write_faults(work, "unnamed", detections.filter(~has_own_name), "pulsar")
    subsets = KINDS_OF_PULSAR | {
        "fundamentals": IS_FUNDAMENTAL,
        "harmonics": ~IS_FUNDAMENTAL,
        "in side lobes": pl.col("offset_deg") > FIRST_SIDE_LOBE_DEG,
        "that pass": PASSES,
    }
    return [
        *count_faults(
            "Known pulsars' detections neither named nor probably known",
            detections,
            ~has_own_name,
            subsets,
            {"all": MOST_UNNAMED},
        ),
        *count_faults(
            "Known pulsars' detections given another's name",
            detections,
            IS_NAMED & ~has_own_name,
            {},
        ),
    ]


def _check_beside_bright_pulsars(work: WorkFolder, rows: pl.DataFrame) -> list[Figure]:
    unrelated = rows.filter(~IS_KNOWN)
    _write_faults(work, "unrelated_named", unrelated.filter(IS_NAMED), "source")
    is_beside = pl.col("bright_pulsar").is_not_null()
    kinds = {
        "new pulsars": IS_PULSAR,
        "noise": pl.col("kind") == "noise",
        "RFI": ~pl.col("kind").is_in(["pulsar", "noise"]),
    }
    at_its_dm = {
        "at its DM": pl.col("at_bright_dm"),
        "new pulsars at its DM": IS_PULSAR & pl.col("at_bright_dm"),
    }
    return [
        *count_faults(
            "Unrelated signals beside a bright pulsar, named or probably known",
            unrelated.filter(is_beside),
            IS_NAMED,
            kinds | at_its_dm,
            {"all": MOST_UNRELATED_NAMED},
        ),
        *count_faults(
            "Unrelated signals elsewhere, named or probably known",
            unrelated.filter(~is_beside),
            IS_NAMED,
            kinds,
        ),
    ]


def _check_sources(work: WorkFolder, results: Results) -> list[Figure]:
    rows, threshold = results
    of_one_pulsar = rows.filter(IS_PULSAR).group_by("source", "pulsar")
    repeats = of_one_pulsar.agg(pl.n_unique("pointing", "night"))
    repeats = repeats.group_by("source").agg(
        true_pointings=pl.max("pointing"), true_nights=pl.max("night")
    )
    sources = rows.filter("is_best").join(repeats, "source", how="left")
    sources = sources.with_columns(pl.col("true_pointings", "true_nights").fill_null(0))

    # A source is rightly raised only if it holds one pulsar from two pointings.
    is_repeated = pl.col("true_pointings") > 1
    is_below = pl.col("source_best_score") < threshold
    is_raised = pl.col("source_score") >= threshold
    falsely_raised = sources.filter(is_below, is_raised, ~is_repeated)
    _write_faults(work, "falsely_raised", _select_related(rows, falsely_raised, "source"), "source")
    called_new = sources.filter(source_status="new")
    _write_faults(work, "falsely_new", called_new.filter(~IS_NEW), "source")

    is_renamed = pl.col("source_name") != pl.col("source")
    _write_faults(
        work, "renamed", _select_related(rows, sources.filter(is_renamed), "source"), "source"
    )

    figures = [
        Figure(
            "Sources raised past the threshold falsely",
            "of all candidates",
            len(falsely_raised),
            len(rows),
            MOST_FALSELY_RAISED,
        ),
        *count_faults(
            "Faint new sources that truly repeat, but stay below the threshold",
            sources.filter(IS_NEW, is_below, is_repeated),
            ~is_raised,
            KINDS_OF_PULSAR,
        ),
        *count_faults("Sources called new that are known pulsars", called_new, IS_KNOWN, {}),
        *count_faults("Sources called new that are noise or RFI", called_new, ~IS_PULSAR, {}),
        *count_faults("Sources that score and sources name differently", sources, is_renamed, {}),
    ]
    if "source_confirmed" in sources.columns:
        is_confirmed = pl.col("source_confirmed").cast(pl.Boolean).fill_null(False)
        is_wrong = is_confirmed != (pl.col("true_nights") > 1)
        wrong = _select_related(rows, called_new.filter(is_wrong), "source")
        _write_faults(work, "wrongly_confirmed", wrong, "source")
        subsets = {"confirmed": is_confirmed, "not confirmed": ~is_confirmed}
        figures += count_faults(
            "New sources with a wrong `confirmed`", called_new, is_wrong, subsets
        )
    return figures
