"""The review page and the diagnostic plots."""

import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import polars as pl
from playwright.sync_api import Page, sync_playwright

from benchmarks.harness import CANDSIFT, files_of, linked, report, run, seconds

_STEP = """async (key) => {
  const started = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
  await new Promise((done) => review.source.getPanels(review.current, done) && done());
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - started;
}"""


def reports(folder: Path) -> None:
    run(
        [*CANDSIFT, "score", linked(files_of("mixed"), 1000, folder / "files"), "-o", "ranked.csv"],
        folder,
    )
    built = run([*CANDSIFT, "review", "ranked.csv"], folder).wall_s
    page_file = folder / "review.html"
    report("review, 1,000 candidates", f"{built:.1f} s, {page_file.stat().st_size / 1e6:.1f} MB")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 700}, offline=True)
        opened = seconds(lambda: page.goto(page_file.as_uri()))
        page.uncheck("#fold")
        report("the page", f"opens in {opened:.2f} s; {_steps(page, 'ArrowDown')}")
    drawn = run([*CANDSIFT, "plot", "ranked.csv", "--top", 300], folder)
    report("plot, 300 plots", f"{drawn.wall_s / 300:.3f} s each; {drawn.cpu_s / 300:.3f} s of CPU")


def served(folder: Path) -> None:
    """A thousand candidates' rows, repeated under other names to make a million."""
    files = linked(files_of("mixed"), 1000, folder / "files")
    run([*CANDSIFT, "score", files, "-o", "ranked.csv"], folder)
    rows, numbers = pl.read_csv(folder / "ranked.csv"), pl.int_range(1, 10**6 + 1)
    rows[np.arange(10**6) % len(rows)].with_columns(
        rank=numbers, group=numbers, source=pl.format("source_{}", numbers // 3)
    ).write_csv(folder / "ranked.csv")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, started = browser.new_page(), time.perf_counter()
        command = [*CANDSIFT, "review", "ranked.csv", "--serve"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            assert server.stdout
            address, listening = server.stdout.readline(), time.perf_counter()
            page.goto(address)
            page.wait_for_selector("#header div")
            opened = time.perf_counter()
            report(
                "a million rows, served",
                f"listens after {listening - started:.1f} s; "
                f"the first panels show {opened - listening:.1f} s later",
            )
            report("moving", _steps(page, "ArrowDown"))
            report("labelling", _steps(page, "n"))
            server.terminate()


def _steps(page: Page, key: str) -> str:
    """Ten a second, which is faster than anyone judges."""
    steps = []
    for _ in range(100):
        page.wait_for_timeout(100)
        steps.append(page.evaluate(_STEP, key))
    return f"a step takes {np.median(steps):.0f} ms, at worst {max(steps):.0f}"
