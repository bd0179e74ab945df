"""Reproduce the speed and memory figures in docs/performance.md: python scripts/benchmark.py

It needs the `bench` extra, Chromium, and the real test data ($CANDSIFT_TEST_DATA). `pdmp` needs
PSRCHIVE, and is run only if it is named.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks import commands, extraction, reports, scale, selection, startup

BENCHMARKS = {
    "first-release": extraction.beside_version_1,
    "pdmp": extraction.beside_pdmp,
    "cores": extraction.two_cores,
    "shapes": extraction.shapes,
    "startup": startup.startup,
    "commands": commands.commands,
    "reports": reports.reports,
    "served": reports.served,
    "timer": extraction.timer_beside_psrfits,
    "adapt": scale.adapting,
    "score": scale.scoring,
    "million": scale.million_files,
    "relief": selection.relief,
    "kfrg": selection.kfrg,
    "study": selection.study,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}")
    for name in parser.parse_args().names or [name for name in BENCHMARKS if name != "pdmp"]:
        print(f"== {name}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            BENCHMARKS[name](Path(folder))


if __name__ == "__main__":
    main()
