"""The review page, driven in real browsers: as a file, and served."""

import http.client
import json
import os
import random
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import polars as pl
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright
from review_page import HEADER, Tab, standing

import candsift
from candsift.labels.events import keep_latest

MARKUP = "<img src=x onerror=alert(1)><!--<script>.pfd"
FORMULA = '=1+1,"x".pfd'
KEYS = {"1": "T1_CAND", "k": "KNOWN_PSR", "r": "RFI", "n": "NOISE", "0": ""}


def program(*names):
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no {names[0]} on PATH")
    return path


def command(*arguments):
    return [sys.executable, "-m", "candsift", *map(str, arguments)]


@pytest.fixture(scope="module")
def nights(tmp_path_factory, samples):
    """A whole pointing, and two nights whose files have the same names and other content."""
    folder = tmp_path_factory.mktemp("nights")
    shutil.copytree(samples / "pointing", folder / "whole")
    shutil.copy(samples / "prepfold/rfi_dm0.pfd", folder / "whole" / MARKUP)
    shutil.copy(samples / "prepfold/events.pfd", folder / "whole" / FORMULA)
    files = sorted(samples.glob("pointing/*.pfd"))
    for night, chosen in (("one", files[:40:2]), ("two", files[1:40:2])):
        (folder / night).mkdir()
        for number, path in enumerate(chosen):
            shutil.copy(path, folder / night / f"cand_{number}.pfd")
    for night in ("whole", "one", "two"):
        scoring = ("score", ".", "--catalog", samples / "psrcat.db", "-o", "ranked.csv")
        for arguments in (scoring, ("review", "ranked.csv")):
            subprocess.run(command(*arguments), cwd=folder / night, check=True)
    return folder


@contextmanager
def server(ranked, folder, *options):
    arguments = command("review", ranked, "--serve", *options)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(arguments, cwd=folder, **pipes) as process:
        try:
            process.address = process.stdout.readline().strip()
            assert process.address, process.stderr.read()
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def chromium():
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def new_tab(chromium, tmp_path):
    """Tabs share one browser's storage, unless one is on another `machine`."""
    contexts, faults = {}, []

    def open_tab(address, machine=0, size=(1280, 720)):
        if machine not in contexts:
            contexts[machine] = chromium.new_context(offline=address.startswith("file:"))
        page = contexts[machine].new_page()
        page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
        tab = Tab(page, tmp_path)
        tab.warnings = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda each: tab.warnings.append(each.type) or each.accept())
        own = ("file:", "blob:", "data:", address.split("?")[0])
        page.on("request", lambda each: each.url.startswith(own) or faults.append(each))
        return tab.open(address)

    yield open_tab
    for context in contexts.values():
        context.close()
    assert not faults


@pytest.fixture(params=["offline", "served"])
def address(request, nights, tmp_path):
    """Of a night's page. Each night's server has a label file of its own."""
    known = {}
    with ExitStack() as servers:

        def of(night):
            if request.param == "offline":
                return (nights / night / "review.html").as_uri()
            if night not in known:
                options = ("--labels", f"{night}.csv", "--reviewer", "Ann")
                started = server(nights / night / "ranked.csv", tmp_path, *options)
                known[night] = servers.enter_context(started).address
            return known[night]

        yield of


@pytest.fixture
def offline(nights):
    return lambda night: (nights / night / "review.html").as_uri()


class TestKeepingLabels:
    def test_two_nights_with_the_same_file_names(self, new_tab, address):
        first = new_tab(address("one")).click("#fold").press(*"r" * 10)
        exported = first.export("first.csv")
        assert first.text("#message") == "Wrote 10 labels."
        second = new_tab(address("two"), machine=1).click("#fold").press(*"11111")
        own = second.labels()
        assert "10 added, 0 changed" in second.take(exported)
        second.press("n").reload()
        both = standing(second.export())
        assert len(both) == 16
        assert both.items() > own.items() | standing(exported).items()

        second.press("ArrowUp", "k")
        corrected = second.labels()
        assert "0 added, 0 changed, 16 known already or older" in second.take(
            second.folder / "export.csv"
        )
        assert second.labels() == corrected != both
        assert second.press(*"zzzz").labels() == both
        assert second.text("#message") == "Nothing to undo."

    def test_undo_leaves_another_tabs_newer_label(self, new_tab, address):
        first, second = new_tab(address("one")), new_tab(address("one"))
        key = first.current()
        first.press("r")
        second.press("1")
        first.page.wait_for_timeout(100)
        assert first.press("z").labels() == {key: "T1_CAND"}
        assert "changed elsewhere" in first.text("#message")

    def test_a_random_run_over_two_nights_and_two_tabs(self, new_tab, address):
        """Against a plain model: the last thing done to a candidate stands."""
        draw, truth, files = random.Random(17), {}, []
        tabs = [new_tab(address(night)).click("#fold") for night in ("one", "one", "two")]
        steps, versions = [[] for _ in tabs], {}
        for turn in range(1, 130):
            tab, own = tabs[place := draw.randrange(3)], steps[place]
            action = draw.choices(["label", "undo", "export", "import", "reload"], [9, 4, 1, 2, 1])
            tab.page.bring_to_front()
            if action == ["label"]:
                tab.page.locator("#rows .row").nth(draw.randrange(8)).click()
                key, pressed = tab.settle().current(), draw.choice(list(KEYS))
                tab.press(pressed)
                own.append([key, turn, truth.get(key, ""), versions.get(key)])
                truth[key], versions[key] = KEYS[pressed], turn
            elif action == ["undo"]:
                tab.press("z")
                if own and versions[(step := own.pop())[0]] == step[1]:
                    truth[step[0]], versions[step[0]] = step[2], -turn
                    for earlier in own:
                        earlier[1] = -turn if earlier[1] == step[3] else earlier[1]
            elif action == ["export"]:
                files.append(tab.export(f"{turn}.csv"))
            elif action == ["import"] and files:
                tab.take(draw.choice(files))
            elif action == ["reload"]:
                tab.reload()
                own.clear()
        tabs[0].reload().take(tabs[2].reload().export())
        wanted = {key: label for key, label in truth.items() if label}
        assert len(wanted) > 8
        assert standing(tabs[0].export()) == wanted

    def test_reviewers_who_disagree_are_shown_and_counted(self, new_tab, offline, nights, caplog):
        ann, bo = (new_tab(offline("one"), each).sign(each) for each in ("Ann", "Bo"))
        ann.press("1", "r")
        bo.press("r", "r", "ArrowUp", "ArrowUp").take(ann.export())
        assert "2 labelled, 1 disputed" in bo.text("#counts")
        assert "T1_CAND by Ann" in bo.text("#summary")
        assert len(bo.choose("#label", "disputed").listed()) == 1
        data = candsift.attach_labels(candsift.extract(nights / "one"), bo.export())
        assert len(data.table) == 1
        assert "disagree on 1 candidates" in caplog.text

    def test_the_page_and_python_merge_alike(self, new_tab, offline):
        tab, draw = new_tab(offline("one")), random.Random(3)
        choices = {
            "id": [f"c{number:020}" for number in range(80)],
            "label": ["RFI", "T1_CAND", "pulsar", ""],
            "time": ["", "2027-01-01T00:00:00.000Z", "2027-01-02T00:00:00.000Z"],
            "reviewer": ["", "", "Ann", "ann", "Bo"],
            "comment": ["", "odd"],
        }
        events = [{name: draw.choice(each) for name, each in choices.items()} for _ in range(300)]
        merged = tab.page.evaluate(
            """(events) => { const book = new LabelBook(); book.merge(events);
              return [...book.byKey.keys()].flatMap((key) => book.standing(key)); }""",
            events,
        )
        assert sorted(pl.DataFrame(merged).rows()) == sorted(
            keep_latest(pl.DataFrame(events), "id").rows()
        )

    def test_the_offline_page_warns_of_what_is_not_exported(self, new_tab, offline):
        tab = new_tab(offline("one")).press("r", "r")
        assert tab.text("#kept") == "2 not yet exported"
        assert tab.reload().warnings == ["beforeunload"]
        tab.export()
        assert tab.text("#kept") == "All exported"
        assert len(tab.reload().warnings) == 1

    def test_peoples_own_files(self, new_tab, address, tmp_path):
        tab = new_tab(address("one"))
        (own := tmp_path / "own.csv").write_text(
            "Night 1\r\nFile;Label\r\ncand_1.pfd;yes\r\ncand_2.pfd;?\r\n\r\ncand_3.pfd;No\r\n"
        )
        assert "2 added" in tab.take(own)
        own.write_text("png;classification\nplots/cand_4.pfd.png;rfi\nx.png;UNCAT\n")
        assert "1 added" in tab.take(own)
        assert sorted(tab.labels().values()) == ["RFI", "nonpulsar", "pulsar"]
        assert all(key.startswith("c") and len(key) == 21 for key in tab.labels())
        assert tab.page.get_attribute("#message", "class") == ""
        own.write_text("path,label\ncand_5.pfd,rfi\ncand_6.pfd,banana\n")
        assert tab.take(own) == 'own.csv was not imported: "banana" is not a label.'
        assert len(tab.labels()) == 3

    def test_labels_that_older_pages_kept_are_adopted(self, new_tab, offline, nights):
        tab = new_tab(offline("one"))
        paths = [nights / "one" / f"cand_{number}.pfd" for number in (1, 2)]
        ids = [candsift.read(path).id for path in paths]
        for key in (paths[0], ids[1]):
            tab.page.evaluate("(key) => localStorage.setItem(key, 'RFI')", f"candsift.label.{key}")
        assert standing(tab.reload().export()) == dict.fromkeys(ids, "RFI")

    def test_in_firefox(self, offline, nights, tmp_path):
        from selenium import webdriver
        from selenium.webdriver.support.wait import WebDriverWait

        options = webdriver.FirefoxOptions()
        options.binary_location = program("firefox-esr", "firefox")
        options.add_argument("-headless")
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(tmp_path))
        service = webdriver.FirefoxService(program("geckodriver"))
        with (
            webdriver.Firefox(options, service) as firefox,
            server(nights / "two/ranked.csv", tmp_path, "--labels", "served.csv") as served,
        ):
            wait = WebDriverWait(firefox, 60, poll_frequency=0.05).until

            def until_labelled(count):
                wait(lambda _: f" {count} labelled" in firefox.find_element("id", "counts").text)

            def label(key, count):
                wait(lambda _: firefox.find_element("id", "panels").is_displayed())
                webdriver.ActionChains(firefox).send_keys(key).perform()
                until_labelled(count)

            firefox.get(offline("one"))
            for count, key in enumerate("r1n", 1):
                label(key, count)
            label("z", 2)
            firefox.refresh()
            until_labelled(2)
            firefox.find_element("id", "export").click()
            exported = tmp_path / "labels.csv"
            wait(lambda _: exported.exists() and exported.stat().st_size)
            firefox.get(served.address)
            until_labelled(0)
            label("k", 1)
            firefox.find_element("id", "import-file").send_keys(str(exported))
            until_labelled(3)
        assert sorted(standing(tmp_path / "served.csv").values()) == ["KNOWN_PSR", "RFI", "T1_CAND"]


class TestWhatIsLabelled:
    def test_groups_and_selections(self, new_tab, address):
        tab = new_tab(address("whole")).search("J1913+2155")
        assert len(tab.listed()) == 1
        assert len(tab.press("e").listed()) == 15
        member = tab.press("ArrowDown").current()
        tab.press("1", "e")
        assert "1/15" in tab.text("#rows")
        assert sorted(tab.press("Shift+R").labels().values()) == ["RFI"] * 14 + ["T1_CAND"]
        assert tab.labels()[member] == "T1_CAND"
        assert "mixed" in tab.text("#rows")

        tab.press("z", "z").search("").drag((0.01, 0.01), (0.62, 0.5))
        boxed = set(tab.page.evaluate("review.shown.map((each) => each.id)"))
        assert 0 < len(boxed) < 40
        assert set(tab.press("Shift+R").labels()) <= boxed
        tab.page.select_option("#label-all", "NOISE")
        assert set(tab.settle().labels()) == boxed

    def test_gallery_shows_partial_labels_and_has_pages(self, new_tab, address):
        tab = new_tab(address("whole")).press("g", "r")
        assert "RFI 1/15" in tab.text(".card >> nth=0")
        tab.click("#fold").page.click("#pages >> text=Next")
        assert "Page 2 of 4" in tab.text("#pages")
        tab.page.select_option("#label-all", "NOISE")
        labelled = [key for key, label in tab.settle().labels().items() if label == "NOISE"]
        assert labelled == tab.listed()[18:36]

    def test_working_through_the_unlabelled_by_snr_meets_each_once(self, new_tab, address):
        tab = new_tab(address("whole")).choose("#label", "none").click("#list-head >> text=S/N")
        assert tab.page.get_attribute("[name=snr]", "aria-sort") == "descending"
        listed, met = tab.listed(), []
        while tab.current():
            met.append(tab.current())
            tab.press("n")
        assert met == listed
        assert tab.press("r").labels() == dict.fromkeys(listed, "NOISE")

    def test_stray_keys_and_clicks_label_nothing(self, new_tab, address):
        tab = new_tab(address("whole"))
        for control in ("#verdict", "#label-all", "#comment"):
            tab.page.focus(control)
            assert not tab.press("r", "Escape").labels()
        tab.page.fill("#comment", "")
        tab.page.dblclick("#classes >> text=RFI")
        assert len(tab.settle().labels()) == 1
        for _ in range(5):
            tab.page.keyboard.down("n")
        tab.page.keyboard.up("n")
        assert len(tab.settle().labels()) == 2
        assert tab.search("onerror").press("1", "r").text("#name") == "That is the end of the list."
        assert "T1_CAND" in tab.labels().values()

    def test_filters_and_place_outlast_reloading_and_going_back(self, new_tab, address):
        tab = new_tab(address("whole")).click("#hide-flagged").click("#list-head >> text=DM")
        dms = [
            float(each) for each in tab.page.locator("#rows .row > :nth-child(4)").all_inner_texts()
        ]
        assert dms == sorted(dms)
        assert "multibeam" not in tab.text("#rows")
        before = tab.press("ArrowDown", "ArrowDown").listed(), tab.current()
        assert (tab.reload().listed(), tab.current()) == before
        tab.page.goto("about:blank")
        tab.page.go_back()
        assert (tab.settle().listed(), tab.current()) == before
        assert tab.page.is_checked("#hide-flagged")


class TestReading:
    def test_search_and_what_is_shown(self, new_tab, address, nights):
        tab = new_tab(address("whole"))
        for text in ("PSR J1913+2155", "psr 1913", "j1913+2155"):
            assert len(tab.search(text).listed()) == 1
        assert tab.page.evaluate("searchWords('PSR B0833−45')") == ["b0833-45"]
        assert tab.page.evaluate("fixed(-0.04, 1)") == "0.0"
        tab.page.wait_for_selector("#header div")
        assert tab.text("#path").startswith(str(nights / "whole"))
        expect(tab.page.locator("#header")).to_contain_text("J1913+2155 × 1/1")
        assert "Galaxy: up to" in tab.text("#header")
        assert "14 other detections" in tab.text("#others")
        tab.page.click("#show-par")
        assert "PEPOCH" in tab.text("#par")

    @pytest.mark.parametrize("size", [(1280, 720), (2560, 1440)])
    def test_nothing_is_cut_off_and_every_axis_has_ticks(self, new_tab, offline, size):
        tab = new_tab(offline("whole"), size=size).click("#fold")
        faults = tab.page.evaluate(
            """() => review.rows.flatMap(({ candidate }) => {
              review.pick(candidate);
              const cut = [...document.querySelectorAll(".row > *, #detail, #header, html")]
                .filter((each) => each.scrollWidth > each.clientWidth + 1);
              const bare = [...document.querySelectorAll("canvas[data-ticks]")]
                .filter((each) => each.dataset.ticks.split(" ").some((count) => count < 2));
              return [...cut, ...bare].map((each) => each.id || each.textContent);
            })"""
        )
        assert not faults

    def test_names_and_comments_stay_text(self, new_tab, address, nights, tmp_path):
        tab = new_tab(address("whole")).sign("@" + MARKUP).search("onerror")
        assert tab.text("#name") == MARKUP
        tab.press("r").search("=1+1").page.fill("#comment", FORMULA + MARKUP)
        tab.press("Enter", "1", "ArrowUp")
        assert f"by @{MARKUP}: {FORMULA}{MARKUP}" in tab.text("#summary")
        assert tab.page.locator("img").count() == 0
        tab.export()
        for path in tmp_path.glob("*.csv"):
            cells = pl.read_csv(path, infer_schema=False).unpivot()["value"].drop_nulls()
            assert not cells.str.contains("^[=+@-]").any()
            assert len(candsift.attach_labels(candsift.extract(nights / "whole"), path).table) == 2
        assert "0 added, 0 changed" in tab.take(tmp_path / "export.csv")

    def test_a_file_that_has_gone_is_still_listed(self, tmp_path, samples, candsift_cli, new_tab):
        shutil.copy(samples / "prepfold/topo.pfd", tmp_path)
        candsift_cli("score", "topo.pfd", "-o", "ranked.csv")
        (tmp_path / "topo.pfd").unlink()
        candsift_cli("review", "ranked.csv", status=3)
        assert "No such file" in new_tab((tmp_path / "review.html").as_uri()).text("#summary")


class TestServer:
    def test_what_was_shown_as_saved_outlasts_kill_9(self, new_tab, nights, tmp_path):
        (tmp_path / "labels.csv").write_text("path,label\ncand_3.pfd,pulsar\n")
        with server(nights / "one/ranked.csv", tmp_path) as served:
            tab = new_tab(served.address).choose("#label", "none").press(*"rn1")
            shown = tab.labels()
        assert served.returncode == -9
        key = tab.current()
        tab.press("r")
        expect(tab.page.locator("#message")).to_contain_text("the server does not answer")
        assert (tab.current(), tab.labels(), len(shown)) == (key, shown, 4)
        assert (tmp_path / "labels.csv").read_text().startswith(HEADER)
        with server(nights / "one/ranked.csv", tmp_path) as served:
            assert new_tab(served.address).labels() == shown

    def test_a_file_with_no_labels_yet_can_be_given(self, nights, tmp_path, candsift_cli):
        with server(nights / "one/ranked.csv", tmp_path):
            candsift_cli("sources", nights / "one", "--labels", "labels.csv", "--unlabelled")

    def test_it_answers_only_its_own_page(self, nights, tmp_path):
        with server(nights / "one/ranked.csv", tmp_path) as served:
            parts = urlsplit(served.address)
            sockets = psutil.Process(served.pid).net_connections()
            assert [each.laddr.ip for each in sockets] == ["127.0.0.1"]
            advice = next(line for line in served.stderr if "ssh" in line)
            assert f"-L {parts.port}:127.0.0.1:{parts.port}" in advice

            def status(path, sent=None, **headers):
                connection = http.client.HTTPConnection(parts.netloc)
                headers["Content-Type"] = "application/json"
                method, body = ("GET", None) if sent is None else ("POST", json.dumps(sent))
                connection.request(method, path, body, headers)
                return connection.getresponse().status

            event = dict.fromkeys(("id", "time", "reviewer", "comment"), "")
            events, token = [event | {"path": "x.pfd", "label": "RFI"}], f"?{parts.query}"
            for path, sent in (("/", None), ("/panels/0", None), ("/labels", events)):
                assert status(path, sent) == status(path + token + "x", sent) == 403
                assert status(path + token, sent, Host="other.example") == 403
                for origin in ("http://other.example", "null", "http://127.0.0.1:1"):
                    assert status(path + token, sent, Origin=origin) == 403
            assert (tmp_path / "labels.csv").read_text() == HEADER
            assert status("/" + token, Host="localhost:8000") == status("/panels/0" + token) == 200
            for path in ("/panels/20", "/panels/../ranked.csv", "/labels.csv", "/static/review.js"):
                assert status(path + token) == 404
            assert status("/labels" + token, [{"label": 1}]) == status("/list" + token, {}) == 400
            assert status("/labels" + token, events) == 200

    def test_a_long_list_comes_in_batches_and_none_is_skipped(self, new_tab, nights, tmp_path):
        rows = pl.read_csv(nights / "one/ranked.csv")[[0] * 2100].drop("real_path", strict=False)
        numbers = pl.int_range(1, 2101)
        ids = "c" + numbers.cast(pl.String).str.zfill(20)
        rows.with_columns(rank=numbers, group=numbers, id=ids).write_csv(tmp_path / "long.csv")
        with server("long.csv", tmp_path) as served:
            tab = new_tab(served.address).choose("#label", "none")
            tab.page.evaluate("review.pick(review.rows.at(-1).candidate)")
            tab.settle().change(lambda: tab.page.keyboard.press("r"))
            assert tab.current() == f"c{2001:020}"
            assert "2001 to 2100 of 2100" in tab.text("#batches")
