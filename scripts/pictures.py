"""Draw the docs' plots, source's page and review page: python scripts/pictures.py"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from matplotlib.image import imread, imsave
from outside_data import ROOT
from playwright.sync_api import sync_playwright

import candsift

SAMPLES = ROOT / "data_samples"
IMAGES = ROOT / "docs/images"
# Two candidates of the sample pointing: the tutorial's new pulsar, and narrow-band RFI.
_PLOTTED_FILES = {
    "pulsar": "P0412_beam5_DM12.00_ACCEL_Cand_2.pfd",
    "rfi": "P0412_beam0_DM72.00_ACCEL_Cand_1.pfd",
}


def run_candsift(folder: Path, *arguments: str) -> None:
    """Run a candsift command with this as its working folder."""
    subprocess.run([sys.executable, "-m", "candsift", *arguments], cwd=folder, check=True)


def draw_diagnostic_plots(folder: Path) -> None:
    """Draw the README's plot and the tutorial's two. The folder holds ranked.csv."""
    candsift.plot(SAMPLES / "hard/under_line.pfd").savefig(IMAGES / "sheet.png")
    for name, file in _PLOTTED_FILES.items():
        candidate = candsift.read(folder / "night1" / file)
        run_candsift(folder, "plot", "ranked.csv", "--source", candidate.id)
        # Saving it again compresses it better than `candsift plot` takes the time to.
        imsave(IMAGES / f"{name}.png", imread(folder / f"plots/{file}.png"))


def draw_source_page(folder: Path) -> None:
    """Draw the page of the sample pointing's known pulsar. The folder holds night1."""
    catalog = candsift.read_catalog(SAMPLES / "psrcat.db")
    ranked = candsift.rank(candsift.extract(folder / "night1", jobs=1), catalog=catalog)
    candsift.plot(candsift.list_sources(ranked)[0]).savefig(IMAGES / "source.png", dpi=100)


def capture_review_page(folder: Path) -> None:
    """Take a screenshot of the review page, after labelling a candidate."""
    run_candsift(folder, "review", "ranked.csv")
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
        here = Path(scratch)
        shutil.copytree(SAMPLES / "pointing", here / "night1")
        run_candsift(
            here, "score", "night1", "--catalog", str(SAMPLES / "psrcat.db"), "-o", "ranked.csv"
        )
        draw_diagnostic_plots(here)
        draw_source_page(here)
        capture_review_page(here)
