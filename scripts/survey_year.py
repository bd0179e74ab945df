"""Sift a simulated year of a survey, and compare the result with the truth.

    python scripts/survey_year.py FOLDER --seed 1
    python scripts/survey_year.py FOLDER --stages sift compare --quick

The year has revisited multibeam pointings, known and new pulsars, binaries, a globular cluster,
harmonics in side lobes, recurring RFI and noise. Every detection of a pulsar is a simulated .pfd
file that `candsift extract` measures. The noise and RFI have no files: they are copies of a few
thousand extracted folds, each with its own ID, date, position, period and DM, in a second table.

Stages, each of which needs only what the earlier ones left in FOLDER:
  observe    writes psrcat.db, folds/, background.parquet and truth/
  extract    runs `candsift extract`
  sift       runs `candsift score` and `candsift sources`, with --catalog
  compare    prints the figures, and writes figures.csv and the offending rows in faults/
  follow-up  runs `candsift ephemeris` on each new pulsar, and observes it again within a month
"""

import argparse
import sys
import time
from pathlib import Path

from year.commands import extract_year, sift_year, sift_year_quickly
from year.comparison import compare_year
from year.figures import format_figures
from year.folder import WorkFolder
from year.follow_up import follow_up_year
from year.observing import observe_year
from year.telescope import NIGHTS_PER_RUN, RUNS_PER_YEAR

STAGES = ("observe", "extract", "sift", "compare", "follow-up")
FULL_YEAR_NIGHTS = 300
MOST_NIGHTS = NIGHTS_PER_RUN * RUNS_PER_YEAR


def run_stage(stage: str, work: WorkFolder, arguments: argparse.Namespace) -> None:
    """Run one stage, and print its figures if it has any."""
    if stage == "observe":
        observe_year(work, arguments.seed, arguments.nights)
    elif stage == "extract":
        extract_year(work)
    elif stage == "sift" and arguments.quick:
        sift_year_quickly(work)
    elif stage == "sift":
        sift_year(work)
    elif stage == "compare":
        print(format_figures(compare_year(work)), flush=True)
    else:
        print(format_figures(follow_up_year(work, arguments.seed)), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the work folder; a full year takes 3 GB")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--nights", type=int, default=FULL_YEAR_NIGHTS, help="the year's size")
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
    parser.add_argument("--quick", action="store_true", help="sift with the API, ranking once")
    arguments = parser.parse_args()
    work = WorkFolder(arguments.folder)
    if not NIGHTS_PER_RUN <= arguments.nights <= MOST_NIGHTS:
        parser.error(f"--nights must be from {NIGHTS_PER_RUN} to {MOST_NIGHTS}")
    if "observe" in arguments.stages:
        if work.root.is_dir() and any(work.root.iterdir()):
            parser.error(f"{work.root} is not empty; give a new folder, or only later --stages")
    elif not work.true_candidates.exists():
        parser.error(f"{work.root} holds no year; run the stage observe first")

    for stage in STAGES:
        if stage in arguments.stages:
            start_s = time.process_time()
            run_stage(stage, work, arguments)
            print(f"{stage} took {time.process_time() - start_s:.0f} s of CPU.", file=sys.stderr)


if __name__ == "__main__":
    main()
