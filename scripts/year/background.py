"""The year's noise and RFI, as rows of a feature table that have no files.

Folding them all would take too long. So a pool of a few thousand simulated folds is extracted, and
each candidate is a copy of one of its rows, with an ID, date, position, period and DM of its own.
A copy keeps about the same score, so the rate of false positives is known only as well as the pool
tells it.
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator

import candsift
from year import folds
from year.sky import SAME_DM_SCATTER, draw_log_uniform
from year.telescope import BEAMS, DURATION_S, Pointing

POOL_PER_NIGHT = 15
SMALLEST_POOL = 500
CANDIDATES_PER_BEAM = 10
NOISE_FRACTION = 0.75
# A copy's period and DM are within about this fraction of the original's.
LARGEST_CHANGE = 0.15
MAINS_SCATTER = 5e-4
# A copy that must have a given period or DM is made from one of this many nearest rows.
NEAREST_ROWS = 12
EXTRA_AT_BRIGHT_DM = 3

SITE_LINES = 30
LINE_KINDS = ("zero_dm", "false_dm", "narrow_band", "drifting", "comb")
LINE_STABILITIES = (1e-7, 1e-3)
LINE_POINTING_FRACTIONS = (0.003, 0.15)
# These fields have a transmitter of their own, which is seen in one beam on most visits.
FIELDS_WITH_A_LINE = 0.05
FIELD_LINE_SEEN = 0.7
ID_BYTES = 10


def extract_pool(random: Generator, nights: int, pointing: Pointing) -> pl.DataFrame:
    """Return the features of simulated noise and RFI, with each one's `kind` and `true_period`."""
    truth = []
    with tempfile.TemporaryDirectory() as folder:
        for number in range(max(POOL_PER_NIGHT * nights, SMALLEST_POOL)):
            made = folds.fold_noise_or_rfi(random, pointing)
            path = Path(folder, f"{number}.pfd")
            path.write_bytes(made.content)
            truth.append({"path": str(path), "kind": made.kind, "true_period": made.period_s})
        table = candsift.extract([folder], jobs=1)
    pool = pl.DataFrame(truth).join(table, "path", maintain_order="left")
    return pool.filter(pl.col("error").fill_null("") == "")


def plan_background(
    random: Generator, pool: pl.DataFrame, pointings: list[Pointing], bright: pl.DataFrame
) -> pl.DataFrame:
    """Return the truth of each copy. `bright` has the `bright_dm` of each beam's bright pulsar."""
    plan = pl.concat(
        [
            _plan_unrelated(random, pool, pointings),
            _plan_at_bright_dms(random, pool, bright),
            _plan_recurring_rfi(random, pool, pointings),
        ],
        how="diagonal_relaxed",
    )
    originals = pool.select("kind", "true_period", "refined_dm")[plan["pool_row"]]
    # The mains keep their frequency.
    period_factors = np.where(
        originals["kind"] == "mains",
        random.normal(1, MAINS_SCATTER, len(plan)),
        _draw_factors(random, len(plan)),
    )
    periods = originals["true_period"] * period_factors
    dms = originals["refined_dm"] * _draw_factors(random, len(plan))
    return plan.with_columns(
        file=pl.format("background_{}.pfd", pl.int_range(pl.len())),
        kind=originals["kind"],
        true_period=pl.col("true_period").fill_null(periods),
        true_dm=pl.col("true_dm").fill_null(dms),
    )


def _draw_factors(random: Generator, count: int) -> np.ndarray:
    return np.exp(random.uniform(-LARGEST_CHANGE, LARGEST_CHANGE, count))


def _plan_unrelated(
    random: Generator, pool: pl.DataFrame, pointings: list[Pointing]
) -> pl.DataFrame:
    count = CANDIDATES_PER_BEAM * BEAMS * len(pointings)
    is_noise = (pool["kind"] == "noise").to_numpy()
    weights = np.where(
        is_noise, NOISE_FRACTION / is_noise.sum(), (1 - NOISE_FRACTION) / (~is_noise).sum()
    )
    numbers = random.integers(len(pointings), size=count)
    plan = pl.DataFrame(
        {
            "pointing": numbers,
            "field": np.array([each.field for each in pointings])[numbers],
            "beam": random.integers(BEAMS, size=count),
            "pool_row": random.choice(len(pool), count, p=weights),
        }
    )
    # Two copies of a row at one position would be more alike than unrelated signals are.
    return plan.unique(["field", "beam", "pool_row"], keep="first", maintain_order=True).drop(
        "field"
    )


def _plan_at_bright_dms(
    random: Generator, pool: pl.DataFrame, bright: pl.DataFrame
) -> pl.DataFrame:
    pool_dms = pool["refined_dm"].to_numpy()
    rows = []
    for pointing, beam, dm in bright.select("pointing", "beam", "bright_dm").iter_rows():
        nearest = np.argsort(np.abs(pool_dms - dm))[: 4 * NEAREST_ROWS]
        for pool_row in random.choice(nearest, EXTRA_AT_BRIGHT_DM, replace=False):
            rows.append((pointing, beam, int(pool_row), dm * random.normal(1, SAME_DM_SCATTER)))
    return pl.DataFrame(rows, ["pointing", "beam", "pool_row", "true_dm"], orient="row")


def _plan_recurring_rfi(
    random: Generator, pool: pl.DataFrame, pointings: list[Pointing]
) -> pl.DataFrame:
    """Each line keeps its topocentric period. Some are seen all over the sky, some in one field."""
    lines: list[list[tuple[int, int]]] = []
    for _ in range(SITE_LINES):
        fraction = draw_log_uniform(random, *LINE_POINTING_FRACTIONS)
        in_each_beam = draw_log_uniform(random, 0.05, 1)
        is_on = random.random((len(pointings), 1)) < fraction
        is_seen = is_on & (random.random((len(pointings), BEAMS)) < in_each_beam)
        lines.append([(int(pointing), int(beam)) for pointing, beam in np.argwhere(is_seen)])
    for field in sorted({each.field for each in pointings}):
        if random.random() < FIELDS_WITH_A_LINE:
            beam = int(random.integers(BEAMS))
            visits = [each.number for each in pointings if each.field == field]
            lines.append([(each, beam) for each in visits if random.random() < FIELD_LINE_SEEN])

    steady = np.flatnonzero(pool["kind"].is_in(LINE_KINDS))
    pool_periods = pool["true_period"].to_numpy()[steady]
    rows = []
    for line, sightings in enumerate(lines):
        period_s = random.choice(pool_periods) * _draw_factors(random, 1)[0]
        nearest = steady[np.argsort(np.abs(np.log(pool_periods / period_s)))[:NEAREST_ROWS]]
        stability = draw_log_uniform(random, *LINE_STABILITIES)
        periods = period_s * random.normal(1, stability, len(pointings))
        for pointing, beam in sightings:
            rows.append((pointing, beam, int(random.choice(nearest)), periods[pointing], line))
    columns = ["pointing", "beam", "pool_row", "true_period", "rfi_line"]
    return pl.DataFrame(rows, columns, orient="row")


def copy_rows(
    random: Generator, pool: pl.DataFrame, plan: pl.DataFrame, beams: pl.DataFrame, folder: Path
) -> pl.DataFrame:
    """Return the feature table of a plan. Its paths are in `folder`, which need not exist."""
    rows = pool[plan["pool_row"]]
    where = plan.join(beams, ["pointing", "beam"], maintain_order="left")
    to_topocentric = plan["true_period"] / rows["true_period"]
    doppler = np.where(where["is_barycentred"], where["doppler"], 1.0)
    period_factor = to_topocentric * doppler
    dm_factor = np.ones(len(rows))
    old_dms = rows["refined_dm"].to_numpy()
    np.divide(plan["true_dm"].to_numpy(), old_dms, out=dm_factor, where=old_dms > 0)

    # Scaling the derivatives with the period keeps the acceleration, which is a feature too.
    like_period = pl.col(
        "period",
        "period_derivative",
        "refined_period",
        "refined_period_error",
        "refined_period_derivative",
        "refined_period_derivative_error",
    )
    rows = rows.drop("kind", "true_period").with_columns(
        like_period * period_factor,
        pl.col("topo_period_s") * to_topocentric,
        pl.col("dm", "refined_dm", "refined_dm_error") * dm_factor,
        *where.select("ra", "dec", "mjd"),
        barycentric=where["is_barycentred"].cast(pl.Float64),
        path=f"{folder}/" + plan["file"],
        id=pl.Series(["c" + random.bytes(ID_BYTES).hex() for _ in range(len(rows))]),
    )
    return _vary_accelerations(random, rows).with_columns(
        log_period=pl.col("period").log(),
        log_dm=pl.col("dm").clip(0).log1p(),
        refined_log_dm=pl.col("refined_dm").clip(0).log1p(),
    )


def _vary_accelerations(random: Generator, rows: pl.DataFrame) -> pl.DataFrame:
    """Move each refined derivative by about its error, so that two copies do not agree exactly.

    The period at mid-observation stays as it was. So do the features, and therefore the score.
    """
    errors = rows["refined_period_derivative_error"].fill_nan(0).fill_null(0)
    change = errors * random.standard_normal(len(rows))
    return rows.with_columns(
        pl.col("refined_period_derivative") + change,
        pl.col("refined_period") - change * DURATION_S / 2,
    )
