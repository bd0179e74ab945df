"""A million candidates."""

from pathlib import Path

import numpy as np
import polars as pl
from outside_data import outside

import candsift
from benchmarks.harness import CANDSIFT, extract, files_of, linked, report, run
from candsift.tables import write_table


def million_files(folder: Path) -> None:
    sources = files_of("mixed")
    start = extract(linked(sources, 200, folder / "200"), 2).wall_s
    small = linked(sources, 10_000, folder / "10000")
    few = sorted(extract(small, 2, memory=True) for _ in range(3))[1]
    many = extract(linked(sources, 1_000_000, folder / "million"), 2, memory=True)
    net = (many.wall_s - start) / (1_000_000 - 200) / ((few.wall_s - start) / (10_000 - 200))
    report("10,000 files", f"{few.wall_s:.1f} s, {few.peak_mb:.0f} MB")
    report("1,000,000 files", f"{many.wall_s:.0f} s, {many.peak_mb:.0f} MB")
    report(
        "time a file, against 10,000",
        f"{many.wall_s / few.wall_s / 100:.2f} ×; {net:.2f} × less start-up",
    )
    again = run([*CANDSIFT, "extract", "million"], folder, memory=True)
    report("the same again, all unchanged", f"{again.wall_s:.0f} s, {again.peak_mb:.0f} MB")


def scoring(folder: Path) -> None:
    command = [
        *CANDSIFT,
        "score",
        "--catalog",
        outside("catalog/psr_catalog.txt"),
        "-o",
        "ranked.csv",
    ]
    for layout, beams, per_beam in (("13-beam pointings", 13, 100), ("one pointing", 10**6, 1000)):
        times = []
        for count in (100_000, 1_000_000):
            write_table(folder / "features.h5", [survey_table(count, beams, per_beam)])
            times.append(usage := run(command, folder, memory=True))
            report(f"{count:,} rows, {layout}", f"{usage.wall_s:.1f} s, {usage.peak_mb:.0f} MB")
        report("ten times the rows", f"{times[1].wall_s / times[0].wall_s:.1f} × the time")
        listed = run([*CANDSIFT, "sources", *command[-4:-1], "sources.csv"], folder, memory=True)
        report("sources, of the million", f"{listed.wall_s:.1f} s, {listed.peak_mb:.0f} MB")


def adapting(folder: Path) -> None:
    """The larger table repeats the smaller's rows at other places, and so its files too."""
    run([*CANDSIFT, "simulate", "-n", 2000, "--pulsar-share", 0.02], folder)
    table = candsift.extract(folder / "simulated")
    random = np.random.default_rng(0)
    many = table[random.integers(len(table), size=10**6)].with_columns(
        ra=random.uniform(0, 360, 1000).repeat(1000), dec=random.uniform(-60, 60, 1000).repeat(1000)
    )
    write_table(folder / "features.h5", [many])
    for name, source in (("2,000 files", "simulated"), ("a million rows", "features.h5")):
        usage = run([*CANDSIFT, "train", source, "--adapt"], folder, memory=True)
        report(f"train --adapt, {name}", f"{usage.wall_s:.0f} s, {usage.peak_mb:.0f} MB")


def survey_table(count: int, beams: int = 13, per_beam: int = 100) -> pl.DataFrame:
    """The real candidates' rows, scattered in period, DM, sky and time."""
    random = np.random.default_rng(0)
    real = candsift.extract(outside("real"))
    beam = np.arange(count) // per_beam
    pointing = beam // beams
    centres, offsets = random.uniform(0, 1, (2, count)), random.normal(0, 0.3, (2, count))
    return real[random.integers(len(real), size=count)].with_columns(
        pl.col("period", "refined_period") * np.exp(random.uniform(-1, 1, count)),
        pl.col("dm", "refined_dm") * np.exp(random.uniform(-1, 1, count)),
        path=pl.format(
            "/survey/night/beam_{}/candidate_{}.pfd", pl.Series(beam), pl.int_range(count)
        ),
        id=pl.int_range(count).cast(pl.String).str.zfill(len(real["id"][0])),
        ra=240 + 60 * centres[0, pointing] + offsets[0, beam],
        dec=-50 + 60 * centres[1, pointing] + offsets[1, beam],
        mjd=60000 + 0.01 * pointing,
    )
