"""Drive the review page as a user would, in Chromium."""

import os
import shutil
from contextlib import contextmanager

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

HEADER = "path,label,id,labels_version,time,reviewer,comment\n"


def find_program(*names):
    """Return the first of these programs on PATH. With none, skip the test, or fail it in CI."""
    for name in names:
        if path := shutil.which(name):
            return path
    stop = pytest.fail if os.environ.get("CI") else pytest.skip
    return stop(f"no {names[0]} on PATH")


@contextmanager
def launch_chromium():
    path = find_program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


class Tab:
    def __init__(self, page, folder):
        self.page, self.folder = page, folder

    def settle(self):
        """Wait until the list is shown and every label is saved."""
        self.page.wait_for_function("() => review.shown && !review.book.pending", polling=5)
        return self

    def open(self, address):
        self.page.goto(address)
        return self.settle()

    def reload(self):
        self.page.reload()
        return self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()
        return self

    def change(self, action):
        """Change a filter or the order, and wait for the new list."""
        self.page.evaluate("window.before = review.groups")
        action()
        self.page.wait_for_function("() => review.groups !== window.before")
        return self.settle()

    def search(self, text):
        self.change(lambda: self.page.fill("#search", text))
        return self.press("Enter")

    def choose(self, control, value):
        return self.change(lambda: self.page.select_option(control, value))

    def click(self, control):
        return self.change(lambda: self.page.click(control))

    def sign(self, name):
        self.page.fill("#reviewer", name)
        return self.press("Enter")

    def get_text(self, selector):
        return self.page.inner_text(selector)

    def get_current_id(self):
        return self.page.evaluate("review.current?.id")

    def list_ids(self):
        return self.page.evaluate("review.rows.map((row) => row.candidate.id)")

    def get_labels(self):
        pairs = self.page.evaluate(
            "review.book.listKeys().map((key) => [key, review.book.listLabels(key).join()])"
        )
        return {key: label for key, label in pairs if label}

    def export(self, name="export.csv"):
        with self.page.expect_download() as download:
            self.page.click("#export")
        download.value.save_as(self.folder / name)
        return self.folder / name

    def import_file(self, path):
        """Import a file, and return the page's message."""
        self.page.evaluate("showMessage('')")
        self.page.set_input_files("#import-file", path)
        self.page.wait_for_function("() => getElement('message').textContent")
        return self.settle().get_text("#message")

    def drag(self, *corners):
        """Drag a box whose corners are given as fractions of the scatter plot's size."""
        box = self.page.locator("#scatter").bounding_box()
        start, end = (
            (box["x"] + box["width"] * x, box["y"] + box["height"] * y) for x, y in corners
        )
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end)
        return self.change(self.page.mouse.up)


def read_current_labels(path):
    """Return one reviewer's current labels in a file, by ID, without using candsift."""
    rows = pl.read_csv(path, infer_schema=False).sort("time", maintain_order=True)
    return {key: label for key, label in dict(rows.select("id", "label").rows()).items() if label}
