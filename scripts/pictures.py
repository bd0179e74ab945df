"""Draw the sheets and the review page that the docs show: python scripts/pictures.py"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from matplotlib.image import imread, imsave
from outside_data import ROOT
from playwright.sync_api import sync_playwright

import candsift

SAMPLES, IMAGES = ROOT / "data_samples", ROOT / "docs/images"
# Of the sample pointing: the new pulsar of the tutorial, and a line of interference.
_SHEETS = {
    "pulsar": "P0412_beam5_DM12.00_ACCEL_Cand_2.pfd",
    "rfi": "P0412_beam0_DM72.00_ACCEL_Cand_1.pfd",
}


def run(folder: Path, *arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "candsift", *arguments], cwd=folder, check=True)


def sheets(folder: Path) -> None:
    candsift.plot(SAMPLES / "hard/under_line.pfd").savefig(IMAGES / "sheet.png")
    for name, file in _SHEETS.items():
        run(folder, "plot", "ranked.csv", "--source", candsift.read(folder / "night1" / file).id)
        imsave(IMAGES / f"{name}.png", imread(folder / f"plots/{file}.png"))  # Packed more tightly.


def review_page(folder: Path) -> None:
    run(folder, "review", "ranked.csv")
    html = folder / "review.html"
    html.write_text(html.read_text().replace(str(folder), "/survey"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768}, offline=True)
        page.goto(html.as_uri())
        for key in ("k", "1", "ArrowUp"):
            page.keyboard.press(key)
            page.wait_for_timeout(200)
        page.screenshot(path=IMAGES / "review.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(SAMPLES / "pointing", (here := Path(scratch)) / "night1")
        run(here, "score", "night1", "--catalog", str(SAMPLES / "psrcat.db"), "-o", "ranked.csv")
        sheets(here)
        review_page(here)
