"""Measure every figure in the docs again, and redraw their pictures: python scripts/reproduce.py

It takes an hour or two on two cores, and needs the `bench` extra, Chromium and the real
test data ($CANDSIFT_TEST_DATA). Name parts to run only those.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec

from outside_data import ROOT

# Each part's commands, as Python's arguments. {} is a scratch folder.
PARTS = {
    "build": ["scripts/build_model.py"],
    "model": ["scripts/model_card.py", "scripts/hard_cases.py --seed 7"],
    "riptide": ["scripts/riptide_search.py {}", "-m candsift evaluate {} --labels {}/labels.csv"],
    "sources": ["scripts/survey_year.py {} --seed 4", "scripts/two_days.py --draws 20"],
    "training": ["scripts/accuracy.py"],
    "adapting": ["scripts/adapting.py"],
    "sifting": ["-m pytest -q tests/test_sifting.py tests/test_sources.py"],
    "dm-map": ["scripts/build_dm_map.py check"],
    "pictures": ["scripts/pictures.py"],
    "performance": ["scripts/benchmark.py"],
    "pdmp": ["scripts/benchmark.py pdmp"],
}
# Other people's programs, which only one part needs each.
LACKING = {
    "riptide": not find_spec("riptide") and "pip install riptide-ffa",
    "dm-map": not find_spec("mwprop") and "pip install mwprop mpmath",
    "pdmp": not shutil.which("pdmp") and "install conda-forge's psrchive",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    wanted = parser.parse_args().parts or list(PARTS)
    if unknown := set(wanted) - set(PARTS):
        parser.error(f"no part is named {unknown.pop()}")
    for part in (each for each in wanted if not LACKING.get(each)):
        print(f"==== {part}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            for command in PARTS[part]:
                words = [word.replace("{}", folder) for word in command.split()]
                subprocess.run([sys.executable, *words], cwd=ROOT, check=True)
    if left_out := [f"{part} ({LACKING[part]})" for part in wanted if LACKING.get(part)]:
        sys.exit(f"Not measured: {'; '.join(left_out)}")


if __name__ == "__main__":
    main()
