"""The review page, driven in real browsers: as a file, and served."""

import http.client
import json
import random
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import polars as pl
import psutil
import pytest
from playwright.sync_api import expect
from review_page import HEADER, Tab, find_program, launch_chromium, read_current_labels

import candsift
from candsift.labels.events import keep_latest

MARKUP = "<img src=x onerror=alert(1)><!--<script>.pfd"
FORMULA = '=1+1,"x".pfd'
KEYS = {"1": "T1_CAND", "k": "KNOWN_PSR", "r": "RFI", "n": "NOISE", "0": ""}


def make_command(*arguments):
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
            subprocess.run(make_command(*arguments), cwd=folder / night, check=True)
    return folder


@contextmanager
def serve(ranked, folder, *options):
    arguments = make_command("review", ranked, "--serve", *options)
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
    with launch_chromium() as browser:
        yield browser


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
    """A function that returns the address of a night's page.

    Each night's server has a label file of its own.
    """
    known = {}
    with ExitStack() as servers:

        def get_address(night):
            if request.param == "offline":
                return (nights / night / "review.html").as_uri()
            if night not in known:
                options = ("--labels", f"{night}.csv", "--reviewer", "Ann")
                started = serve(nights / night / "ranked.csv", tmp_path, *options)
                known[night] = servers.enter_context(started).address
            return known[night]

        yield get_address


@pytest.fixture
def offline(nights):
    return lambda night: (nights / night / "review.html").as_uri()


class TestKeepingLabels:
    def test_two_nights_with_the_same_file_names(self, new_tab, address):
        first = new_tab(address("one")).click("#fold").press(*"r" * 10)
        exported = first.export("first.csv")
        assert first.get_text("#message") == "Wrote 10 labels."
        second = new_tab(address("two"), machine=1).click("#fold").press(*"11111")
        own = second.get_labels()
        assert "10 added, 0 changed" in second.import_file(exported)
        second.press("n").reload()
        both = read_current_labels(second.export())
        assert len(both) == 16
        assert both.items() > own.items() | read_current_labels(exported).items()

        second.press("ArrowUp", "k")
        corrected = second.get_labels()
        assert "0 added, 0 changed, 16 known already or older" in second.import_file(
            second.folder / "export.csv"
        )
        assert second.get_labels() == corrected != both
        assert second.press(*"zzzz").get_labels() == both
        assert second.get_text("#message") == "Nothing to undo."

    def test_undo_leaves_another_tabs_newer_label(self, new_tab, address):
        first, second = new_tab(address("one")), new_tab(address("one"))
        key = first.get_current_id()
        first.press("r")
        second.press("1")
        first.page.wait_for_timeout(100)
        assert first.press("z").get_labels() == {key: "T1_CAND"}
        assert "changed elsewhere" in first.get_text("#message")

    def test_a_random_run_over_two_nights_and_two_tabs(self, new_tab, address):
        """Compare the page with a plain model, in which the last change to a candidate counts."""
        draw, truth, files = random.Random(17), {}, []
        tabs = [new_tab(address(night)).click("#fold") for night in ("one", "one", "two")]
        steps, versions = [[] for _ in tabs], {}
        for turn in range(1, 130):
            index = draw.randrange(3)
            tab, own = tabs[index], steps[index]
            action = draw.choices(["label", "undo", "export", "import", "reload"], [9, 4, 1, 2, 1])
            tab.page.bring_to_front()
            if action == ["label"]:
                tab.page.locator("#rows .row").nth(draw.randrange(8)).click()
                key, pressed = tab.settle().get_current_id(), draw.choice(list(KEYS))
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
                tab.import_file(draw.choice(files))
            elif action == ["reload"]:
                tab.reload()
                own.clear()
        tabs[0].reload().import_file(tabs[2].reload().export())
        wanted = {key: label for key, label in truth.items() if label}
        assert len(wanted) > 8
        assert read_current_labels(tabs[0].export()) == wanted

    def test_reviewers_who_disagree_are_shown_and_counted(self, new_tab, offline, nights, caplog):
        ann, bo = (new_tab(offline("one"), each).sign(each) for each in ("Ann", "Bo"))
        ann.press("1", "r")
        bo.press("r", "r", "ArrowUp", "ArrowUp").import_file(ann.export())
        assert "2 labelled, 1 disputed" in bo.get_text("#counts")
        assert "T1_CAND by Ann" in bo.get_text("#summary")
        assert len(bo.choose("#label", "disputed").list_ids()) == 1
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
              return book.listAllCurrentEvents(); }""",
            events,
        )
        assert sorted(pl.DataFrame(merged).rows()) == sorted(
            keep_latest(pl.DataFrame(events), "id").rows()
        )

    def test_the_offline_page_warns_of_what_is_not_exported(self, new_tab, offline):
        tab = new_tab(offline("one")).press("r", "r")
        assert tab.get_text("#kept") == "2 not yet exported"
        assert tab.reload().warnings == ["beforeunload"]
        tab.export()
        assert tab.get_text("#kept") == "All exported"
        assert len(tab.reload().warnings) == 1

    def test_peoples_own_files(self, new_tab, address, tmp_path):
        tab = new_tab(address("one"))
        (own := tmp_path / "own.csv").write_text(
            "Night 1\r\nFile;Label\r\ncand_1.pfd;yes\r\ncand_2.pfd;?\r\n\r\ncand_3.pfd;No\r\n"
        )
        assert "2 added" in tab.import_file(own)
        own.write_text("png;classification\nplots/cand_4.pfd.png;rfi\nx.png;UNCAT\n")
        assert "1 added" in tab.import_file(own)
        assert sorted(tab.get_labels().values()) == ["RFI", "nonpulsar", "pulsar"]
        assert all(key.startswith("c") and len(key) == 21 for key in tab.get_labels())
        assert tab.page.get_attribute("#message", "class") == ""
        own.write_text("path,label\ncand_5.pfd,rfi\ncand_6.pfd,banana\n")
        assert tab.import_file(own) == 'own.csv was not imported: "banana" is not a label.'
        assert len(tab.get_labels()) == 3

    def test_labels_with_no_time_clash_only_if_their_meanings_differ(
        self, new_tab, address, tmp_path
    ):
        tab, own = new_tab(address("one")), tmp_path / "own.csv"
        for label, outcome in [
            ("T1_CAND", "1 added"),
            ("T2_CAND", "1 changed"),
            ("T1_CAND", "1 known"),
            ("RFI", "1 were left out, because they contradict"),
        ]:
            own.write_text(f"path,label\ncand_1.pfd,{label}\n")
            assert outcome in tab.import_file(own)
        assert list(tab.get_labels().values()) == ["T2_CAND"]

    def test_events_that_release_0_2_kept_in_the_browser_are_read(self, new_tab, offline):
        tab = new_tab(offline("one"))
        key, time = tab.get_current_id(), "2026-12-01T00:00:00.000Z"
        event = {"path": "x.pfd", "label": "RFI", "id": key, "time": time}
        entry = {"event": event | {"reviewer": "Ann", "comment": ""}, "isOut": False}
        stored = [f"candsift.event.{key}\nAnn", json.dumps(entry | {"wasOut": False})]
        tab.page.evaluate("([name, entry]) => localStorage.setItem(name, entry)", stored)
        assert tab.reload().get_labels() == {key: "RFI"}
        assert tab.get_text("#kept") == "1 not yet exported"

    def test_labels_that_older_pages_kept_are_adopted(self, new_tab, offline, nights):
        tab = new_tab(offline("one"))
        paths = [nights / "one" / f"cand_{number}.pfd" for number in (1, 2)]
        ids = [candsift.read(path).id for path in paths]
        for key in (paths[0], ids[1]):
            tab.page.evaluate("(key) => localStorage.setItem(key, 'RFI')", f"candsift.label.{key}")
        assert read_current_labels(tab.reload().export()) == dict.fromkeys(ids, "RFI")

    def test_in_firefox(self, offline, nights, tmp_path):
        from selenium import webdriver
        from selenium.webdriver.support.wait import WebDriverWait

        options = webdriver.FirefoxOptions()
        options.binary_location = find_program("firefox-esr", "firefox")
        options.add_argument("-headless")
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(tmp_path))
        service = webdriver.FirefoxService(find_program("geckodriver"))
        with (
            webdriver.Firefox(options, service) as firefox,
            serve(nights / "two/ranked.csv", tmp_path, "--labels", "served.csv") as served,
        ):
            wait = WebDriverWait(firefox, 60, poll_frequency=0.05).until

            def wait_until_labelled(count):
                wait(lambda _: f" {count} labelled" in firefox.find_element("id", "counts").text)

            def label(key, count):
                wait(lambda _: firefox.find_element("id", "panels").is_displayed())
                webdriver.ActionChains(firefox).send_keys(key).perform()
                wait_until_labelled(count)

            firefox.get(offline("one"))
            for count, key in enumerate("r1n", 1):
                label(key, count)
            label("z", 2)
            firefox.refresh()
            wait_until_labelled(2)
            firefox.find_element("id", "export").click()
            exported = tmp_path / "labels.csv"
            wait(lambda _: exported.exists() and exported.stat().st_size)
            firefox.get(served.address)
            wait_until_labelled(0)
            label("k", 1)
            firefox.find_element("id", "import-file").send_keys(str(exported))
            wait_until_labelled(3)
        assert sorted(read_current_labels(tmp_path / "served.csv").values()) == [
            "KNOWN_PSR",
            "RFI",
            "T1_CAND",
        ]


class TestWhatIsLabelled:
    def test_groups_and_selections(self, new_tab, address):
        tab = new_tab(address("whole")).search("J1913+2155")
        assert len(tab.list_ids()) == 1
        assert len(tab.press("e").list_ids()) == 15
        member = tab.press("ArrowDown").get_current_id()
        tab.press("1", "e")
        assert "1/15" in tab.get_text("#rows")
        assert sorted(tab.press("Shift+R").get_labels().values()) == ["RFI"] * 14 + ["T1_CAND"]
        assert tab.get_labels()[member] == "T1_CAND"
        assert "mixed" in tab.get_text("#rows")

        tab.press("z", "z").search("").drag((0.01, 0.01), (0.62, 0.5))
        boxed = set(tab.page.evaluate("review.shown.map((each) => each.id)"))
        assert 0 < len(boxed) < 40
        assert set(tab.press("Shift+R").get_labels()) <= boxed
        tab.page.select_option("#label-all", "NOISE")
        assert set(tab.settle().get_labels()) == boxed

    def test_gallery_shows_partial_labels_and_has_pages(self, new_tab, address):
        tab = new_tab(address("whole")).press("g", "r")
        assert "RFI 1/15" in tab.get_text(".card >> nth=0")
        tab.click("#fold").page.click("#pages >> text=Next")
        assert "Page 2 of 4" in tab.get_text("#pages")
        tab.page.select_option("#label-all", "NOISE")
        labelled = [key for key, label in tab.settle().get_labels().items() if label == "NOISE"]
        assert labelled == tab.list_ids()[18:36]

    def test_working_through_the_unlabelled_by_snr_meets_each_once(self, new_tab, address):
        tab = new_tab(address("whole")).choose("#label", "none").click("#list-head >> text=S/N")
        assert tab.page.get_attribute("[name=snr]", "aria-sort") == "descending"
        listed, met = tab.list_ids(), []
        while tab.get_current_id():
            met.append(tab.get_current_id())
            tab.press("n")
        assert met == listed
        assert tab.press("r").get_labels() == dict.fromkeys(listed, "NOISE")

    def test_stray_keys_and_clicks_label_nothing(self, new_tab, address):
        tab = new_tab(address("whole"))
        for control in ("#verdict", "#label-all", "#comment"):
            tab.page.focus(control)
            assert not tab.press("r", "Escape").get_labels()
        tab.page.fill("#comment", "")
        tab.page.dblclick("#classes >> text=RFI")
        assert len(tab.settle().get_labels()) == 1
        for _ in range(5):
            tab.page.keyboard.down("n")
        tab.page.keyboard.up("n")
        assert len(tab.settle().get_labels()) == 2
        assert (
            tab.search("onerror").press("1", "r").get_text("#name")
            == "That is the end of the list."
        )
        assert "T1_CAND" in tab.get_labels().values()

    def test_filters_and_current_row_outlast_reloading_and_going_back(self, new_tab, address):
        tab = new_tab(address("whole")).click("#hide-flagged").click("#list-head >> text=DM")
        dms = [
            float(each) for each in tab.page.locator("#rows .row > :nth-child(4)").all_inner_texts()
        ]
        assert dms == sorted(dms)
        assert "multibeam" not in tab.get_text("#rows")
        before = tab.press("ArrowDown", "ArrowDown").list_ids(), tab.get_current_id()
        assert (tab.reload().list_ids(), tab.get_current_id()) == before
        tab.page.goto("about:blank")
        tab.page.go_back()
        assert (tab.settle().list_ids(), tab.get_current_id()) == before
        assert tab.page.is_checked("#hide-flagged")


class TestReading:
    def test_search_and_what_is_shown(self, new_tab, address, nights):
        tab = new_tab(address("whole"))
        for text in ("PSR J1913+2155", "psr 1913", "j1913+2155"):
            assert len(tab.search(text).list_ids()) == 1
        assert tab.page.evaluate("splitSearchWords('PSR B0833−45')") == ["b0833-45"]
        assert tab.page.evaluate("formatNumber(-0.04, 1)") == "0.0"
        tab.page.wait_for_selector("#header div")
        assert tab.get_text("#path").startswith(str(nights / "whole"))
        expect(tab.page.locator("#header")).to_contain_text("J1913+2155 × 1/1")
        assert "Galaxy: up to" in tab.get_text("#header")
        assert "14 other detections" in tab.get_text("#others")
        tab.page.click("#show-par")
        assert "PEPOCH" in tab.get_text("#par")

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
        assert tab.get_text("#name") == MARKUP
        tab.press("r").search("=1+1").page.fill("#comment", FORMULA + MARKUP)
        tab.press("Enter", "1", "ArrowUp")
        assert f"by @{MARKUP}: {FORMULA}{MARKUP}" in tab.get_text("#summary")
        assert tab.page.locator("img").count() == 0
        tab.export()
        for path in tmp_path.glob("*.csv"):
            cells = pl.read_csv(path, infer_schema=False).unpivot()["value"].drop_nulls()
            assert not cells.str.contains("^[=+@-]").any()
            assert len(candsift.attach_labels(candsift.extract(nights / "whole"), path).table) == 2
        assert "0 added, 0 changed" in tab.import_file(tmp_path / "export.csv")

    def test_a_file_that_has_gone_is_still_listed(self, tmp_path, samples, candsift_cli, new_tab):
        shutil.copy(samples / "prepfold/topo.pfd", tmp_path)
        candsift_cli("score", "topo.pfd", "-o", "ranked.csv")
        (tmp_path / "topo.pfd").unlink()
        candsift_cli("review", "ranked.csv", status=3)
        assert "No such file" in new_tab((tmp_path / "review.html").as_uri()).get_text("#summary")


class TestServer:
    def test_what_was_shown_as_saved_outlasts_kill_9(self, new_tab, nights, tmp_path):
        (tmp_path / "labels.csv").write_text("path,label\ncand_3.pfd,pulsar\n")
        with serve(nights / "one/ranked.csv", tmp_path) as served:
            tab = new_tab(served.address).choose("#label", "none").press(*"rn1")
            shown = tab.get_labels()
        assert served.returncode == -9
        key = tab.get_current_id()
        tab.press("r")
        expect(tab.page.locator("#message")).to_contain_text("the server does not answer")
        assert (tab.get_current_id(), tab.get_labels(), len(shown)) == (key, shown, 4)
        assert (tmp_path / "labels.csv").read_text().startswith(HEADER)
        with serve(nights / "one/ranked.csv", tmp_path) as served:
            assert new_tab(served.address).get_labels() == shown

    def test_a_file_with_no_labels_yet_can_be_given(self, nights, tmp_path, candsift_cli):
        with serve(nights / "one/ranked.csv", tmp_path):
            candsift_cli("sources", nights / "one", "--labels", "labels.csv", "--unlabelled")

    def test_it_answers_only_its_own_page(self, nights, tmp_path):
        with serve(nights / "one/ranked.csv", tmp_path) as served:
            parts = urlsplit(served.address)
            sockets = psutil.Process(served.pid).net_connections()
            assert [each.laddr.ip for each in sockets] == ["127.0.0.1"]
            advice = next(line for line in served.stderr if "ssh" in line)
            assert f"-L {parts.port}:127.0.0.1:{parts.port}" in advice

            def request_status(path, sent=None, **headers):
                connection = http.client.HTTPConnection(parts.netloc)
                headers["Content-Type"] = "application/json"
                method, body = ("GET", None) if sent is None else ("POST", json.dumps(sent))
                connection.request(method, path, body, headers)
                return connection.getresponse().status

            event = dict.fromkeys(("id", "time", "reviewer", "comment"), "")
            events, token = [event | {"path": "x.pfd", "label": "RFI"}], f"?{parts.query}"
            for path, sent in (("/", None), ("/panels/0", None), ("/labels", events)):
                assert request_status(path, sent) == request_status(path + token + "x", sent) == 403
                assert request_status(path + token, sent, Host="other.example") == 403
                for origin in ("http://other.example", "null", "http://127.0.0.1:1"):
                    assert request_status(path + token, sent, Origin=origin) == 403
            assert (tmp_path / "labels.csv").read_text() == HEADER
            assert (
                request_status("/" + token, Host="localhost:8000")
                == request_status("/panels/0" + token)
                == 200
            )
            for path in ("/panels/20", "/panels/../ranked.csv", "/labels.csv", "/static/review.js"):
                assert request_status(path + token) == 404
            assert (
                request_status("/labels" + token, [{"label": 1}])
                == request_status("/list" + token, {})
                == 400
            )
            assert request_status("/labels" + token, events) == 200

    def test_a_long_list_comes_in_batches_and_none_is_skipped(self, new_tab, nights, tmp_path):
        rows = pl.read_csv(nights / "one/ranked.csv")[[0] * 2100].drop("real_path", strict=False)
        numbers = pl.int_range(1, 2101)
        ids = "c" + numbers.cast(pl.String).str.zfill(20)
        rows.with_columns(rank=numbers, group=numbers, id=ids).write_csv(tmp_path / "long.csv")
        with serve("long.csv", tmp_path) as served:
            tab = new_tab(served.address).choose("#label", "none")
            tab.page.evaluate("review.pick(review.rows.at(-1).candidate)")
            tab.settle().change(lambda: tab.page.keyboard.press("r"))
            assert tab.get_current_id() == f"c{2001:020}"
            assert "2001 to 2100 of 2100" in tab.get_text("#batches")
