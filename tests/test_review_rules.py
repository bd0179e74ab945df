"""Run the rules that both Python and the review page have on the cases in review_cases.json.

An event there names its candidate by `row`, or gives the `path` of one that matches none. A file's
case has an `offline` outcome only where an offline page knows too little to do as Python does.
"""

import json
import re
from pathlib import Path

import polars as pl
import pytest
from review_page import Tab, launch_chromium

from candsift import CandsiftError
from candsift.labels.events import keep_latest, standardise_time
from candsift.labels.files import match_events, read_labels
from candsift.review.label_import import read_import, standardise_label
from candsift.review.label_log import select_starting_events
from candsift.review.listing import make_review_table, run_query
from candsift.review.page import make_page_settings, write_review

CASES = json.loads(Path(__file__).with_name("review_cases.json").read_text(encoding="utf-8"))
RANKED = pl.DataFrame(CASES["candidates"])
WHOLE = make_review_table(RANKED)
SHOWN = WHOLE.filter(RANKED["isShown"].fill_null(True))
# This folder is not there, and nor are the candidates' files: only their paths matter.
LABEL_FOLDER = Path("/labels")

READ_FILE = """(bytes) => {
  try {
    const book = new LabelBook();
    book.merge(review.source.readImport(new Uint8Array(bytes)).events);
    return { events: book.listAllCurrentEvents() };
  } catch (error) {
    return { error: error.message };
  }
}"""
MERGE = """(events) => {
  const book = new LabelBook();
  book.merge(events);
  return book.listAllCurrentEvents().map((event) => event.label);
}"""
FILTER = """({ changes, events }) => {
  const book = new LabelBook(null, "Ann");
  book.merge(events);
  const settings = { ...DEFAULT_SETTINGS, ...changes };
  const query = makeQuery(settings, book);
  const groups = findGroups(review.page.candidates, query, review.page.searchedColumns);
  const shown = listRows(groups, settings, book).flatMap((row) => row.covers);
  return { query, rows: shown.map((candidate) => candidate.row) };
}"""


def for_each_case(kind):
    return pytest.mark.parametrize("case", CASES[kind], ids=lambda case: case["name"])


def make_events(short_events):
    """Return whole events for the short ones of a case."""
    events = []
    for short in short_events:
        event = {"id": "", "time": "", "reviewer": "", "comment": ""} | short
        if "row" in event:
            candidate = CASES["candidates"][event.pop("row")]
            event |= {"id": candidate["id"], "path": candidate["path"]}
        events.append(event)
    return events


def sort_events(events):
    return sorted(events, key=lambda event: (event["path"], event["reviewer"]))


def check_outcome(outcome, expected):
    if "error" in expected:
        assert expected["error"] in outcome.get("error", "")
    else:
        assert "error" not in outcome
        assert sort_events(outcome["events"]) == sort_events(make_events(expected["events"]))


def encode_file(case):
    return case["text"].encode(case.get("encoding", "utf-8"))


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """One offline page of the cases' candidates, for all the tests."""
    folder = tmp_path_factory.mktemp("rules")
    settings = make_page_settings("cases", len(WHOLE), [], "")
    write_review(SHOWN, WHOLE, folder / "ranked.csv", folder / "review.html", settings, jobs=1)
    with launch_chromium() as browser:
        yield Tab(browser.new_page(), folder).open((folder / "review.html").as_uri()).page


class TestPython:
    def test_times(self):
        assert {text: standardise_time(text) for text in CASES["times"]} == CASES["times"]

    def test_words(self):
        assert {text: standardise_label(text) for text in CASES["words"]} == CASES["words"]

    @for_each_case("files")
    def test_importing(self, case):
        try:
            outcome = read_import(encode_file(case), LABEL_FOLDER, WHOLE)
        except CandsiftError as error:
            outcome = {"error": str(error)}
            assert not re.search(r"imported\.csv", outcome["error"])
        check_outcome(outcome, case)

    @for_each_case("merges")
    def test_merging(self, case):
        current = keep_latest(pl.DataFrame(make_events(case["events"])), "id")
        assert sorted(current["label"]) == case["current"]

    def test_a_page_starts_without_labels_for_another_nights_namesake(self, tmp_path):
        (tmp_path / "jar.csv").write_text(
            "utc,png,classification\n2023-02-26T12:00:00,plots/b.png,RFI\n,plots/c.png,NOISE\n"
        )
        matched = match_events([read_labels(tmp_path / "jar.csv")], WHOLE)
        assert select_starting_events(matched, WHOLE) == make_events([{"row": 3, "label": "NOISE"}])


class TestPage:
    def test_times(self, page):
        times = page.evaluate("(texts) => texts.map(standardiseTime)", list(CASES["times"]))
        assert dict(zip(CASES["times"], times, strict=True)) == CASES["times"]

    def test_words(self, page):
        script = "(texts) => texts.map((text) => standardiseLabel(text, review.page.labelRules))"
        labels = page.evaluate(script, list(CASES["words"]))
        assert dict(zip(CASES["words"], labels, strict=True)) == CASES["words"]

    @for_each_case("files")
    def test_importing(self, page, case):
        check_outcome(page.evaluate(READ_FILE, list(encode_file(case))), case.get("offline", case))

    @for_each_case("merges")
    def test_merging(self, page, case):
        assert sorted(page.evaluate(MERGE, make_events(case["events"]))) == case["current"]


class TestBoth:
    @for_each_case("filters")
    def test_filtering_and_sorting(self, page, case):
        events = make_events(CASES["labelsForFilters"])
        in_page = page.evaluate(FILTER, {"changes": case["settings"], "events": events})
        assert in_page["rows"] == case["rows"]
        assert run_query(SHOWN, in_page["query"]).to_list() == case["rows"]

    def test_an_export_is_read_back_unchanged(self, page):
        script = "(events) => formatLabelFile(events, review.page.labelRules)"
        content = page.evaluate(script, make_events(CASES["exported"])).encode()
        expected = {"events": CASES["exported"]}
        check_outcome(read_import(content, LABEL_FOLDER, WHOLE), expected)
        check_outcome(page.evaluate(READ_FILE, list(content)), expected)
