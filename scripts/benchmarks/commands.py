"""Every command and public function, on one file, a thousand and a hundred thousand.

The files are simulated in fold shapes that training never saw. Before each timing, they and the
tables are dropped from the page cache. The hundred thousand are links to the thousand.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from outside_data import outside

import candsift
from benchmarks.harness import CANDSIFT, drop_from_cache, linked, report, run, seconds
from candsift.cores import count_workers
from candsift.simulation.candidates import Plan, write_simulated
from candsift.simulation.survey import draw_survey

_CATALOG = "catalog/psr_catalog.txt"
_SIZES = (1, 1000, 100_000)
# Each with the least and the most files that it is timed on.
_COMMANDS = {
    "extract files": (1, 100_000),
    "score files": (1, 1000),
    "score -o ranked.csv": (1, 100_000),
    "sources": (1, 100_000),
    "review ranked.csv": (1, 100_000),
    "plot ranked.csv --top 20": (1, 100_000),
    "ephemeris ranked.csv --source {id}": (1, 100_000),
    "info features.h5": (1, 100_000),
    "evaluate features.h5 --labels labels.csv": (1, 100_000),
    "completeness": (1, 100_000),
    "train --adapt": (1, 100_000),
    "select features.h5 --labels labels.csv": (1000, 100_000),
    "train features.h5 --labels labels.csv": (1000, 100_000),
    "study features.h5 --labels labels.csv --repeats 1": (1000, 1000),
    "simulate -n {count}": (1, 1000),
}


def commands(folder: Path) -> None:
    plan = Plan(500, 0.1, partial(draw_survey, held_out=True))
    labels = pl.read_csv(write_simulated(plan, _SIZES[1], folder / "made", count_workers()))
    sources = [folder / "made" / path for path in labels["path"]]
    run([*CANDSIFT, "score", "made", "--catalog", outside(_CATALOG)], folder)  # To compile.
    for count in _SIZES:
        print(f"-- {count:,} files")
        (here := folder / str(count)).mkdir()
        paths = sorted(linked(sources[:count], count, here / "files").glob("*/*"))
        words = labels["label"].gather(np.arange(count) % len(labels))
        pl.DataFrame({"path": list(map(str, paths)), "label": words}).write_csv(here / "labels.csv")

        def cold(work: Callable[[], Any], here: Path = here) -> float:
            for path in (*here.glob("originals/*"), *here.glob("*.*")):
                drop_from_cache(path)
            return seconds(work)

        for command, (least, most) in _COMMANDS.items():
            if least <= count <= most:
                line = [*CANDSIFT, *command.format(count=count, id=labels["id"][0]).split()]
                report(command, f"{cold(partial(run, line, here)):.1f} s")
        for name, work in _functions(here, paths).items():
            if count == 1:
                work()
            report(name, f"{1e3 * cold(work):,.1f} ms")


def _functions(folder: Path, paths: list[Path]) -> dict[str, Callable[[], Any]]:
    """Those that a command merely calls, such as `adapt`, are timed through the command."""
    table, model = candsift.extract(folder / "features.h5"), candsift.load_model()
    read_catalog = partial(candsift.read_catalog, outside(_CATALOG))
    rank = partial(candsift.rank, table, model, catalog=read_catalog(), jobs=count_workers())
    ranked = rank()
    return {
        "read()": lambda: sum(candsift.read(path).dm for path in paths),
        "extract()": partial(candsift.extract, paths),
        "load_model()": candsift.load_model,
        "read_catalog()": read_catalog,
        "Model.score()": partial(model.score, table),
        "rank()": rank,
        "list_sources()": partial(candsift.list_sources, ranked),
        "attach_labels()": partial(candsift.attach_labels, table, folder / "labels.csv"),
        "evaluate()": partial(candsift.evaluate, table, model, labels=folder / "labels.csv"),
        "plot()": lambda: candsift.plot(ranked[0]).savefig(folder / "plot.png"),
    }
