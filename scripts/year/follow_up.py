"""Follow each new source up with its own .par file, as its discoverers would.

Only sources that really are new pulsars are followed up: noise and RFI have no files.
"""

import re
import shutil
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from astropy.coordinates import Angle, angular_separation
from numpy.random import Generator

from candsift import CandsiftError
from candsift.catalog.records import ORBIT_NOTE
from year import folds, telescope
from year.commands import read_list, run_command
from year.comparison import GIVEN_NAME, IS_NAMED, IS_NEW, KINDS_OF_PULSAR, read_results
from year.figures import Figure, count_faults
from year.folder import WorkFolder
from year.sky import Pulsar
from year.telescope import Pointing, Position

# The range in a .par file is said to hold for a month.
DAYS_LATER = (1.0, 30.0)
# Observers try until they see the pulsar clearly.
FAINTEST_SNR = 12.0
MOST_DM_SIGMAS = 3
_RANGE = r"search F0 from ([\d.]+) to ([\d.]+) Hz"


class Par(NamedTuple):
    """What is needed of a .par file. The ranges are of F0, in Hz."""

    position: Position
    epoch_mjd: float
    isolated_range: tuple[float, float]
    binary_range: tuple[float, float]
    dm: float
    dm_error: float
    says_orbit: bool


def follow_up_year(work: WorkFolder, seed: int) -> list[Figure]:
    """Return the figures. Each source's outcome is written to follow_up/outcomes.csv."""
    random = np.random.default_rng(seed)
    rows = read_results(work).rows
    sources = rows.filter("is_best", IS_NEW, source_status="new").sort("file")
    pulsars = {row["name"]: Pulsar(**row) for row in work.read_true_pulsars().iter_rows(named=True)}
    ranked = pl.read_parquet(work.ranked).join(sources.select("source"), "source", how="semi")
    shutil.rmtree(work.follow_up, ignore_errors=True)
    par_folder, fold_folder = work.follow_up / "pars", work.follow_up / "folds"
    par_folder.mkdir(parents=True)
    fold_folder.mkdir()

    outcomes = []
    for number, (source, name) in enumerate(sources.select("source", "pulsar").iter_rows()):
        par_file = par_folder / f"source{number:04d}.par"
        outcome = {"source": source, "par": par_file.stem, "file": f"{par_file.stem}.pfd"}
        try:
            _write_par(ranked.filter(source=source), source, par_file)
        except CandsiftError as error:
            outcomes.append(outcome | {"error": str(error)})
            continue
        fold_file = fold_folder / outcome["file"]
        par = _read_par(par_file)
        outcome |= _compare_with_truth(par, pulsars[name])
        outcome |= _observe_again(random, pulsars[name], par, fold_file)
        outcomes.append(outcome | {"error": ""})

    later_list = work.follow_up / "ranked.parquet"
    catalogues = "--catalog", work.catalogue, "--catalog", par_folder
    run_command("score", fold_folder, *catalogues, "-o", later_list)
    later = read_list(later_list).select(
        "file",
        "status",
        "possible",
        "known_harmonic",
        "score",
        is_named=IS_NAMED,
        par_given=GIVEN_NAME,
    )
    table = sources.select("source", "pulsar", "population", "orbit_days", "harmonic", "case")
    table = table.join(pl.DataFrame(outcomes, infer_schema_length=None), "source")
    return _check_outcomes(work, table.join(later, "file", how="left"))


def _write_par(detections: pl.DataFrame, source: str, par_file: Path) -> None:
    """Run `ephemeris` on one source's rows of the ranked list, which is quicker than on all."""
    short_list = par_file.parent.with_name("one_source.parquet")
    detections.write_parquet(short_list)
    run_command("ephemeris", short_list, "--source", source, "-o", par_file)
    # Pulsars in one beam get the same name, so rename them to tell which file a match is with.
    text = re.sub(r"(?m)^(PSRJ\s+)\S+", rf"\g<1>{par_file.stem}", par_file.read_text())
    par_file.write_text(text)


def _read_par(path: Path) -> Par:
    lines = path.read_text().splitlines()
    words = {line.split()[0]: line.split()[1:] for line in lines if not line.startswith("#")}
    values = {key: rest[0] for key, rest in words.items()}
    comments = " ".join(line.removeprefix("# ") for line in lines if line.startswith("#"))

    def find_range(condition: str) -> tuple[float, float]:
        found = re.search(f"{condition}, {_RANGE}", comments)
        if not found:
            raise ValueError(f"{path}: has no comment like '{condition}, {_RANGE}'")
        return float(found[1]), float(found[2])

    position = Position(Angle(values["RAJ"], "hourangle").deg, Angle(values["DECJ"], "deg").deg)
    ranges = find_range("If isolated"), find_range("If in an orbit")
    # The error follows the value and tempo's flag.
    dm_error = float(words["DM"][2]) if len(words["DM"]) > 2 else np.nan
    dm, says_orbit = float(values["DM"]), ORBIT_NOTE in comments
    return Par(position, float(values["PEPOCH"]), *ranges, dm, dm_error, says_orbit)


def _compare_with_truth(par: Par, pulsar: Pulsar) -> dict[str, Any]:
    """Return how far the file's DM and position are from the pulsar's."""
    separation = angular_separation(*np.radians([*par.position, *pulsar.position]))
    return {
        "dm_offset": par.dm - pulsar.dm,
        "dm_error": par.dm_error,
        "position_offset_deg": float(np.degrees(separation)),
        "says_orbit": par.says_orbit,
    }


def _observe_again(random: Generator, pulsar: Pulsar, par: Par, file: Path) -> dict[str, Any]:
    """Write a later fold, with the beam at the .par file's position. Return its truth."""
    days_later = random.uniform(*DAYS_LATER)
    mjd = par.epoch_mjd + days_later
    pointing = Pointing(
        number=0,
        night=int(mjd - telescope.FIRST_MJD),
        field=0,
        mjd=mjd,
        centre=par.position,
        is_barycentred=random.random() < telescope.BARYCENTRED_NIGHTS,
        motion=telescope.compute_motions(np.array([mjd]))[0],
    )
    snr = max(pulsar.snr, FAINTEST_SNR)
    made = folds.fold_pulsar(random, pulsar, Fraction(1), snr, pointing, par.position)
    file.write_bytes(made.content)
    lowest_hz, highest_hz = par.binary_range if pulsar.is_binary else par.isolated_range
    return {
        "days_later": days_later,
        "later_case": made.case,
        "true_hz": pulsar.compute_apparent_hz(pointing.compute_barycentric_mjd(pulsar.position)),
        "lowest_hz": lowest_hz,
        "highest_hz": highest_hz,
    }


def _check_outcomes(work: WorkFolder, table: pl.DataFrame) -> list[Figure]:
    # A pulsar that was split has several .par files, and may match any of them.
    owners = table.select(par_given="par", pulsar_given="pulsar")
    table = table.join(owners, "par_given", how="left").with_columns(
        is_in_range=pl.col("true_hz").is_between("lowest_hz", "highest_hz").fill_null(False),
        is_matched=pl.col("is_named") & pl.col("pulsar_given").eq_missing(pl.col("pulsar")),
    )
    table.sort("par").write_csv(work.follow_up / "outcomes.csv")
    is_outside, is_unmatched = ~pl.col("is_in_range"), ~pl.col("is_matched").fill_null(False)
    work.faults.mkdir(exist_ok=True)
    table.filter(is_outside | is_unmatched).sort("par").write_csv(work.faults / "follow_up.csv")

    subsets = KINDS_OF_PULSAR | {"best detection is the fundamental": pl.col("harmonic") == "1/1"}
    is_dm_off = pl.col("dm_offset").abs() > MOST_DM_SIGMAS * pl.col("dm_error")
    figures = [
        *count_faults("New sources with no .par file", table, pl.col("error") != "", {}),
        *count_faults("Later frequency outside the .par file's range", table, is_outside, subsets),
        *count_faults("Later detection not matched to its .par file", table, is_unmatched, subsets),
        *count_faults(f"DM more than {MOST_DM_SIGMAS} errors from the truth", table, is_dm_off, {}),
        *count_faults(
            "Isolated pulsars said to be in an orbit",
            table.filter(KINDS_OF_PULSAR["isolated"]),
            pl.col("says_orbit"),
            {},
        ),
    ]
    pl.DataFrame(figures).write_csv(work.follow_up / "figures.csv")
    return figures
