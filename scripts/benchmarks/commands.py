"""Every command and public function, on one file, a thousand and a hundred thousand."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from outside_data import outside

import candsift
from benchmarks.harness import CANDSIFT, files_of, linked, report, run, seconds
from candsift.tables import write_table

_SIZES = (1, 1000, 100_000)
# Each with the least and the most files that it is timed on.
_COMMANDS = {
    "extract files": (1, 100_000),
    "score files -o ranked.csv": (1, 100_000),
    "score features.h5": (1, 100_000),
    "sources features.h5": (1, 100_000),
    "completeness features.h5": (1, 100_000),
    "info features.h5": (1, 100_000),
    "review ranked.csv": (1, 100_000),
    "plot ranked.csv --top 20": (1, 100_000),
    "evaluate features.h5 --labels labels.csv": (1, 100_000),
    "select features.h5 --labels labels.csv": (1000, 100_000),
    "train features.h5 --labels labels.csv": (1000, 100_000),
    "train features.h5 --adapt": (1, 100_000),
    "simulate -n {count}": (1, 1000),
}


def commands(folder: Path) -> None:
    times: dict[str, list[str]] = {}
    for count in _SIZES:
        (here := folder / str(count)).mkdir()
        paths = sorted(map(str, linked(files_of("mixed"), count, here / "files").glob("*/*")))
        # Every tenth label is made wrong, or the classes would part too easily.
        is_pulsar = (candsift.extract(paths)["snr"] > 10) ^ (
            pl.int_range(count, eager=True) % 10 == 9
        )
        write_table(here / "labels.csv", [pl.DataFrame({"path": paths, "label": is_pulsar})])
        for command, (least, most) in _COMMANDS.items():
            words = command.format(count=count).split()
            taken = (
                f"{run([*CANDSIFT, *words], here).wall_s:.1f} s" if least <= count <= most else "-"
            )
            times.setdefault(command, []).append(taken)
        for name, work in _functions(here, paths).items():
            if count == 1:
                work()
            times.setdefault(name, []).append(f"{1e3 * seconds(work, time.perf_counter):,.1f} ms")
    for name, row in times.items():
        report(name[:43], "".join(f"{text:>14}" for text in row))


def _functions(folder: Path, paths: list[str]) -> dict[str, Callable[[], Any]]:
    table, model = candsift.extract(paths), candsift.load_model()
    read_catalog = partial(candsift.read_catalog, outside("catalog/psr_catalog.txt"))
    return {
        "read()": lambda: sum(candsift.read(path).dm for path in paths),
        "extract()": partial(candsift.extract, paths),
        "extract_to_file()": partial(candsift.extract_to_file, paths, folder / "table.csv"),
        "load_model()": candsift.load_model,
        "read_catalog()": read_catalog,
        "Model.score()": partial(model.score, table),
        "rank()": partial(candsift.rank, table, model, catalog=read_catalog()),
        "attach_labels()": partial(candsift.attach_labels, table, folder / "labels.csv"),
    }
