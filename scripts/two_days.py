"""Measure how often a faint real pulsar is found if it is folded on two days.

Run it as: python scripts/two_days.py. Each real fold is faded twice, with different noise, and the
two are dated a day apart. The list holds nothing but one such pair of each pulsar.
"""

import argparse

import numpy as np
import polars as pl
from hard_cases import Case, Pfd
from outside_data import outside

import candsift
from candsift.features.driver import measure

FADED_SNR = 6.5


def measure_pairs(pfds: list[Pfd], random: np.random.Generator) -> pl.DataFrame:
    """Return a feature table with two rows for each `pair`."""
    rows = []
    for pair, pfd in enumerate(pfds):
        for day in (0, 1):
            numbers = measure(pfd.draw_case(random, Case(FADED_SNR)))
            names = {"pair": pair, "path": f"{pair}_{day}", "format": "pfd"}
            rows.append(numbers | names | {"mjd": 60000.0 + 10 * pair + day})
    return pl.DataFrame(rows)


def find_best_scores(table: pl.DataFrame) -> pl.DataFrame:
    """Return, for each pair, the `best_score` of its folds and the `score` of its source."""
    sources = candsift.list_sources(candsift.rank(table)).join(table.select("path", "pair"), "path")
    return sources.group_by("pair").agg(pl.max("best_score", "score"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    labels = pl.read_csv(outside("real/labels.csv")).filter(label="pulsar")
    paths = [outside("real") / name for name in labels["path"] if ".pfd" in name]
    pfds = [Pfd(path) for path in paths if len(candsift.read(path).subbands)]
    pfds = [pfd for pfd in pfds if pfd.snr > FADED_SNR]
    random = np.random.default_rng(arguments.seed)
    scores = pl.concat(
        find_best_scores(measure_pairs(pfds, random)) for _ in range(arguments.draws)
    )
    threshold = candsift.load_model().threshold
    by_fold, by_source = (scores.select("best_score", "score").to_numpy() >= threshold).mean(axis=0)
    print(f"Of {len(scores)} pairs, a fold passes in {by_fold:.1%}, a source in {by_source:.1%}.")
