"""The review page as a user handles it, in Chromium."""

import polars as pl

HEADER = "path,label,id,labels_version,time,reviewer,comment\n"


class Tab:
    def __init__(self, page, folder):
        self.page, self.folder = page, folder

    def settle(self):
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
        """Of a filter or the order, which a served page has to ask for."""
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

    def text(self, selector):
        return self.page.inner_text(selector)

    def current(self):
        return self.page.evaluate("review.current?.id")

    def listed(self):
        return self.page.evaluate("review.rows.map((row) => row.candidate.id)")

    def labels(self):
        pairs = self.page.evaluate(
            "[...review.book.byKey.keys()].map((key) => [key, review.book.labels(key).join()])"
        )
        return {key: label for key, label in pairs if label}

    def export(self, name="export.csv"):
        with self.page.expect_download() as download:
            self.page.click("#export")
        download.value.save_as(self.folder / name)
        return self.folder / name

    def take(self, path):
        """Import a file, and return the page's message."""
        self.page.evaluate("say('')")
        self.page.set_input_files("#import-file", path)
        self.page.wait_for_function("() => byId('message').textContent")
        return self.settle().text("#message")

    def drag(self, *shares):
        box = self.page.locator("#scatter").bounding_box()
        start, end = (
            (box["x"] + box["width"] * x, box["y"] + box["height"] * y) for x, y in shares
        )
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end)
        return self.change(self.page.mouse.up)


def standing(path):
    """One reviewer's labels in a file, read without candsift."""
    rows = pl.read_csv(path, infer_schema=False).sort("time", maintain_order=True)
    return {key: label for key, label in dict(rows.select("id", "label").rows()).items() if label}
