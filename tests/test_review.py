"""The review page, driven in a real browser."""

import os
import shutil

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

import candsift

MARKUP = "<img src=x onerror=alert(1)><!--<script>.pfd"
FORMULA = '=1+1,"x".pfd'


@pytest.fixture
def page():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if not (browser := next(found, None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium or Chrome on PATH")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=browser)
        page = chromium.new_page(viewport={"width": 1366, "height": 700}, offline=True)
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog) or dialog.dismiss())
        page.on(
            "request", lambda request: request.url.startswith("http") and faults.append(request)
        )
        yield page
        chromium.close()
    assert not faults


@pytest.fixture
def review(tmp_path, samples, candsift_cli, page):
    shutil.copy(samples / "prepfold/rfi_dm0.pfd", tmp_path / MARKUP)
    shutil.copy(samples / "prepfold/events.pfd", tmp_path / FORMULA)
    candsift_cli(
        "score", samples / "pointing", ".", "--catalog", samples / "psrcat.db", "-o", "ranked.csv"
    )
    candsift_cli("review", "ranked.csv")
    (tmp_path / "laptop").mkdir()
    page.goto((tmp_path / "review.html").rename(tmp_path / "laptop/review.html").as_uri())
    return page


def search(page, text):
    page.fill("#search", text)
    page.keyboard.press("Enter")


def export(page, path):
    with page.expect_download() as download:
        page.click("#export")
    download.value.save_as(path)
    return pl.read_csv(path)


def test_label_undo_reload_export_and_train(review, tmp_path, candsift_cli):
    counts = review.locator("#counts")
    expect(counts).to_have_text("65 of 65 shown, 0 labelled")
    search(review, "onerror")
    expect(review.locator("#name")).to_have_text(MARKUP)
    assert review.locator("img").count() == 0
    review.keyboard.press("r")
    search(review, "=1+1")
    review.keyboard.press("1")

    search(review, "P0412")
    first = review.inner_text("#name")
    review.keyboard.press("n")
    assert review.inner_text("#name") != first
    review.keyboard.press("z")
    expect(review.locator("#name")).to_have_text(first)
    expect(counts).to_contain_text("2 labelled")
    review.keyboard.press("Shift+K")
    review.reload()
    expect(counts).to_contain_text("17 labelled")

    labels = export(review, tmp_path / "laptop/labels.csv")
    assert labels["label"].value_counts().sort("label").rows() == [
        ("KNOWN_PSR", 15),
        ("RFI", 1),
        ("T1_CAND", 1),
    ]
    assert all(path[0] not in "=+-@" and os.path.isfile(path) for path in labels["path"])
    report = candsift_cli("train", "--labels", "laptop/labels.csv", "--adapt").stdout
    assert report.splitlines()[1].split() == ["bundled", "adapted"]
    assert candsift.load_model(tmp_path / "gbdt.joblib").training["adapted_pulsars"] == 16

    review.evaluate("localStorage.clear()")
    review.reload()
    expect(counts).to_contain_text(" 0 labelled")
    review.set_input_files("#import-file", tmp_path / "laptop/labels.csv")
    expect(counts).to_contain_text("17 labelled")
    assert export(review, tmp_path / "again.csv").equals(labels)


def test_groups_sorting_scatter_gallery_and_candyjar(review, tmp_path):
    rows, counts = review.locator("#rows .row"), review.locator("#counts")
    search(review, "J1913+2155")
    expect(rows).to_have_count(1)
    expect(review.locator("#header")).to_contain_text("J1913+2155 × 1/1")
    review.keyboard.press("e")
    expect(rows).to_have_count(15)
    review.keyboard.press("e")

    search(review, "")
    review.click("#list-head >> text=DM")
    dms = [float(text) for text in review.locator("#rows .row > :nth-child(4)").all_inner_texts()]
    assert dms == sorted(dms)
    review.check("#hide-flagged")
    assert "multibeam" not in review.inner_text("#rows")
    review.uncheck("#hide-flagged")

    box = review.locator("#scatter").bounding_box()
    review.mouse.move(box["x"] + 5, box["y"] + 2)
    review.mouse.down()
    review.mouse.move(box["x"] + box["width"] / 3, box["y"] + box["height"] / 2)
    review.mouse.up()
    assert 0 < int(counts.inner_text().split()[0]) < 20
    review.click("#clear-box")
    review.keyboard.press("g")
    expect(review.locator(".card canvas")).to_have_count(18)

    (tmp_path / "jar.csv").write_text(
        "png;classification\r\nplots/P0412_beam0_DM0.00_ACCEL_Cand_1.pfd.png;rfi\r\nx.png;UNCAT\r\n"
    )
    review.set_input_files("#import-file", tmp_path / "jar.csv")
    expect(review.locator("#message")).to_have_text("Imported 1 labels.")


def test_file_that_has_gone_is_still_listed(tmp_path, samples, candsift_cli, page):
    shutil.copy(samples / "prepfold/topo.pfd", tmp_path)
    candsift_cli("score", "topo.pfd", "-o", "ranked.csv")
    (tmp_path / "topo.pfd").unlink()
    candsift_cli("review", "ranked.csv", status=3)
    page.goto((tmp_path / "review.html").as_uri())
    expect(page.locator("#summary")).to_contain_text("No such file")


def test_labels_follow_content_and_version_1s_are_adopted_once(
    tmp_path, samples, candsift_cli, page
):
    def open_night(name):
        shutil.copyfile(samples / f"prepfold/{name}.pfd", tmp_path / "cand_1.pfd")
        candsift_cli("score", "cand_1.pfd", "-o", "ranked.csv")
        candsift_cli("review", "ranked.csv")
        page.goto((tmp_path / "review.html").as_uri())

    open_night("rfi_dm0")
    page.evaluate(
        "(key) => localStorage.setItem(key, 'RFI')", f"candsift.label.{tmp_path}/cand_1.pfd"
    )
    page.reload()
    first = export(page, tmp_path / "labels.csv")
    assert first.select("id", "label").rows() == [
        (candsift.read(tmp_path / "cand_1.pfd").id, "RFI")
    ]
    open_night("topo")
    page.set_input_files("#import-file", tmp_path / "labels.csv")
    expect(page.locator("#message")).to_contain_text("1 are not on this page")
    expect(page.locator("#summary")).not_to_contain_text("RFI")
    assert export(page, tmp_path / "again.csv").equals(first)
