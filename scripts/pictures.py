"""Draw the sheets and the review page that the docs show: python scripts/pictures.py"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from outside_data import ROOT
from playwright.sync_api import sync_playwright

import candsift

SAMPLES, IMAGES = ROOT / "data_samples", ROOT / "docs/images"
# Of the sample pointing: the new pulsar of the tutorial, and a line of interference.
_SOURCE, _RFI = "16.4ms_19h+20", "P0412_beam0_DM72.00_ACCEL_Cand_1.pfd"


def sheets() -> None:
    ranked = candsift.rank(candsift.extract(SAMPLES / "pointing"))
    for name, candidate in {
        "sheet": SAMPLES / "hard/under_line.pfd",
        "pulsar": ranked.filter(source=_SOURCE),
        "rfi": ranked.filter(path=str(SAMPLES / "pointing" / _RFI)),
    }.items():
        candsift.plot(candidate).savefig(IMAGES / f"{name}.png", dpi=80)


def review_page() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        shutil.copytree(SAMPLES / "pointing", Path(folder, "night1"))
        command = ["review", "night1", "--catalog", str(SAMPLES / "psrcat.db")]
        subprocess.run([sys.executable, "-m", "candsift", *command], cwd=folder, check=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768}, offline=True)
        page.goto(Path(folder, "review.html").as_uri())
        for key in ("k", "1", "ArrowUp"):
            page.keyboard.press(key)
            page.wait_for_timeout(200)
        page.screenshot(path=IMAGES / "review.png")


if __name__ == "__main__":
    sheets()
    review_page()
