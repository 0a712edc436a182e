"""The HTML report, written by the real command and read in real Chromium, or in Firefox with TEST_BROWSER=firefox."""

import base64
import json
import os
import random
import re
import shutil
import sys
from urllib.parse import urlencode

import pytest
from conftest import ROOT, Folder
from playwright.sync_api import expect, sync_playwright
from servers import ModelServer, Raw, Server, verdict
from test_capture import APP
from test_inputs import picture

from llmreg.render.html.differences import conversation_places
from llmreg.render.html.samples import PageStep

BROWSER = os.environ.get("TEST_BROWSER", "chromium")
PROGRAMS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome", "chrome"),
    "firefox": ("firefox-esr", "firefox"),
}
PROGRAM = next(filter(None, map(shutil.which, PROGRAMS[BROWSER])), None)
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]
pytestmark = pytest.mark.skipif(not PROGRAM, reason=f"no {BROWSER} on PATH")


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def browser(downloads):
    with sync_playwright() as playwright:
        if BROWSER == "firefox":  # this channel drives an ordinary Firefox over WebDriver BiDi
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=PROGRAM, downloads_path=downloads)
        else:
            yield playwright.chromium.launch(executable_path=PROGRAM, args=QUIET, downloads_path=downloads)


@pytest.fixture
def visit(browser):
    """Opens a report. Any script error, breach of the policy or request for something else fails the test."""
    pages, troubles = [], []

    def open_page(folder, fragment="", url=None, **options):
        url = url or (folder.path / "reports/current.html").as_uri()
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("console", lambda message: troubles.append(message.text))
        page.on("request", lambda request: request.url.split("#")[0] == url or troubles.append(request.url))
        page.goto(f"{url}#{fragment}" if fragment else url)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not troubles


def call(name, arguments, result):
    request = {"id": "c", "type": "function", "function": {"name": name, "arguments": arguments}}
    return [{"role": "assistant", "tool_calls": [request]}, {"role": "tool", "tool_call_id": "c", "content": result}]


def conversation(tool, last_words):
    return [
        {"role": "user", "content": "Refund my order."},
        {"role": "assistant", "content": "Which order is it?"},
        {"role": "user", "content": "The blue shoes."},
        *call("get_order", '{"id": 12345678901234567891}', "delivered 12 days ago"),
        *call(tool, '{"amount": 80}', "done"),
        {"role": "assistant", "content": last_words},
    ]


def juror(request):
    return verdict(request.model != "harsh", f"{request.model} has its reasons")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A run with a case in every list, a jury and a scorecard."""
    llmreg = Folder(tmp_path_factory.mktemp("shop"))
    steady = {"steady": ["ok first", "ok second", "ok third"], "edited": "ok", "judged": "ok, gladly"}
    before = steady | {
        "broke": "😀 Returns are ok within 30 days.",
        "fixed": "No idea.",
        "reworded": {"output": "It is ok to swap.", "retrieved": ["returns", "sizes"]},
        "agent": {"messages": conversation("refund", "All ok, your money is on its way.")},
        "lost": "ok",
        "gone": "ok",
    }
    documents = [{"id": "returns", "text": "Thirty days. " * 30 + "Keep the receipt."}, {"id": "swaps"}]
    after = steady | {
        "broke": "😀 Returns are refused within 14 days.",
        "fixed": "That is ok.",
        "reworded": {"output": "It is ok to exchange.", "retrieved": documents},
        "agent": {"messages": conversation("voucher", "All ok, your voucher is on its way.")},
        "lost": "ok",
        "new": "ok",
    }
    models = {"large": (0.02, 20), "small": (0.004, 20), "tiny": (0.001, 8)}
    for name, (cost, passes) in models.items():
        rows = [{"id": f"q{n}", "output": "ok" if n < passes else "no", "cost": cost} for n in range(20)]
        llmreg.rows(f"{name}.jsonl", rows)

    def write(outputs, expected, server):
        llmreg.record({name: value for name, value in outputs.items() if name != "lost" or outputs is before})
        special = {
            "broke": {"expected": "Yes, for 30 days.", "tags": ["refunds"]},
            "edited": {"expected": expected},
            "judged": {"checks": [{"name": "warm", "judge": "The reply is warm."}]},
        }
        cases = [{"id": name, "input": f"About {name}?"} | special.get(name, {}) for name in outputs]
        checks, questions = [{"contains": "ok"}], [{"id": f"q{n}", "input": "q"} for n in range(20)]
        top = {
            "targets": {"t": {"recorded": "out.jsonl"}} | {name: {"recorded": f"{name}.jsonl"} for name in models},
            "judges": [server.model(f"openai/{name}") for name in ("kind", "fair", "harsh")],
            "suites": {
                "s": {"target": "t", "cases": cases, "checks": checks, "thresholds": {"min_pass_rate": 0.95}},
                "models": {"target": list(models), "cases": questions, "checks": checks, "margin": 0.2},
            },
        }
        llmreg.suite({"recorded": "out.jsonl"}, cases, top)

    with ModelServer() as server:
        server.respond = juror
        write(before, "within a week", server)
        llmreg("run", code=None)
        llmreg("baseline")
        write(after, "within a month", server)
        llmreg("run", "--html", code=1)
    return llmreg


def names(page):
    return page.locator(".case-link")


def test_the_verdict_comes_first_and_then_the_groups_in_order(shop, visit):
    page = visit(shop)
    expect(page).to_have_title("llmreg: fail")
    expect(page.locator("#headline")).to_have_text(shop.report["diff"]["headline"])
    titles = ["Newly failing 1", "Newly passing 1", "Expectation changed 1", "Errors 1", "Also failing 12"]
    expect(page.locator("main h2")).to_contain_text([*titles, "Added 1", "Output changed 2", "Other", "Removed 1"])
    passing, *lists, _removed, _disagreeing = page.locator(".tile b").all_inner_texts()
    assert passing.endswith(f" of {sum(map(int, lists))}")
    expect(page.locator("#expectation_changed del")).to_have_text("week")
    expect(page.locator("#expectation_changed ins")).to_have_text("month")
    expect(page.locator("#errored .column div.error")).to_contain_text("lost")


def test_baseline_current_and_expected_stand_side_by_side_with_changed_words_marked(shop, visit):
    columns = visit(shop).locator("#newly_failing .column")
    expect(columns).to_contain_text(["are ok within 30 days", "are refused within 14 days", "Yes, for 30 days."])
    expect(columns.locator("del")).to_have_text(["ok", "30"])
    expect(columns.locator("ins")).to_have_text(["refused", "14"])
    assert len({column.bounding_box()["y"] for column in columns.all()}) == 1


def test_filters_combine_and_survive_a_reload(shop, visit):
    page = visit(shop)
    for name, value, cases in [
        ("status", "output_changed", "2 cases"),
        ("status", "error", "1 case"),
        ("suite", "models", "60 cases"),
        ("tag", "refunds", "1 case"),
        ("target", "tiny", "20 cases"),
    ]:
        page.select_option(f"#filter-{name}", value)
        expect(page.locator("#shown")).to_have_text(cases)
        page.select_option(f"#filter-{name}", "")
    page.fill("#filter-text", "KEEP THE RECEIPT")
    page.select_option("#filter-suite", "s")
    page.reload()
    expect(names(page)).to_have_text(["s/reworded on t"])
    page.select_option("#filter-status", "fail")
    expect(page.locator(".empty")).to_be_visible()


def test_a_case_has_a_link_that_shows_each_juror(shop, visit):
    address = names(visit(shop, "text=judged")).get_attribute("href")
    votes = visit(shop, address[1:]).locator(".votes li")
    expect(votes).to_contain_text([f"{name} has its reasons" for name in ("kind", "fair", "harsh")])
    expect(votes.locator(".badge")).to_have_text(["pass", "pass", "fail"])
    expect(visit(shop, "case=unheard-of").locator(".empty")).to_contain_text("no such case")
    expect(visit(shop, "case=gone").locator("main")).to_contain_text("not in this run")


def test_conversations_tool_calls_and_documents(shop, visit):
    page = visit(shop, "case=agent")
    expect(page.locator(".aligned .unchanged")).to_have_text("1 unchanged call · get_order")
    expect(page.locator(".findings del")).to_have_text(["refund", "money"])
    expect(page.locator(".findings ins")).to_have_text(["voucher", "voucher"])
    current = page.locator(".sample").first
    expect(current.locator(".bubble.user .text")).to_have_text(["Refund my order.", "The blue shoes."])
    expect(current.locator(".step .text").first).to_have_text('{"id": 12345678901234567891}')
    expect(current.locator(".step")).to_contain_text(["delivered 12 days ago", "voucher"])
    retrieved = visit(shop, "case=reworded").locator(".sides .documents")
    expect(retrieved.locator("del, ins")).to_have_text(["sizes", "swaps"])
    retrieved.locator("summary").click()
    expect(retrieved.get_by_text("Keep the receipt.")).to_be_visible()


def test_thresholds_scorecard_and_history(shop, visit):
    page = visit(shop, "view=rates")
    expect(page.locator("summary")).to_have_text(re.compile(r"\d+ rates of 100%"))
    expect(page.locator("tr", has_text="min_pass_rate").locator(".badge")).to_have_text("fail")
    page.get_by_role("link", name="Scorecard").click()
    dots = page.get_by_label("Quality against cost").locator(".dot")
    expect(dots).to_contain_text(["large", "small", "tiny"])
    large, small, tiny = (dot.bounding_box() for dot in dots.all())
    assert tiny["x"] < small["x"] < large["x"] and large["y"] == small["y"] < tiny["y"]
    expect(page.locator("main")).to_contain_text(shop.report["scorecards"][0]["conclusion"])
    page.get_by_role("link", name="History").click()
    expect(page.get_by_label("Pass rate by run").locator(".dot")).to_have_count(2)


def test_the_keyboard_reaches_everything(shop, visit):
    page = visit(shop)
    for key in "jjjk":
        page.keyboard.press(key)
    expect(page.locator(":focus")).to_have_text("s/fixed on t")
    page.keyboard.press("Enter")
    expect(page.locator("h2:focus")).to_have_text("s/fixed on t")
    page.keyboard.press("k")
    expect(page.locator("h2:focus")).to_have_text("s/broke on t")
    page.keyboard.press("Escape")
    expect(page.locator("a:focus")).to_have_text("s/broke on t")
    page.keyboard.press("5")
    expect(page.locator("#tabs [aria-current=true]")).to_have_text("Run")
    page.keyboard.type("/about judged")
    page.keyboard.press("Enter")
    expect(page.locator(":focus")).to_have_text("s/judged on t")
    page.keyboard.press("?")
    expect(page.locator("#keys")).to_be_visible()


def test_the_theme_follows_the_system_until_it_is_switched(shop, visit):
    def background(page):
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light, dark = (visit(shop, color_scheme=scheme) for scheme in ("light", "dark"))
    if BROWSER == "chromium":  # Firefox cannot be told what the system prefers
        assert background(light) != background(dark)
    before = background(dark)
    dark.keyboard.press("t")
    dark.reload()
    assert background(dark) != before


def test_nothing_overflows_a_narrow_screen(shop, visit):
    page = visit(shop, "case=agent", viewport={"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for tab in page.locator("#tabs a").all():
        tab.click()
        expect(tab).to_have_attribute("aria-current", "true")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_served_page_asks_for_nothing_and_gives_its_verdict_without_scripts(shop, visit):
    content = shop.read("reports/current.html").encode()
    with Server(lambda request: Raw(body=content, headers={"content-type": "text/html"})) as artifacts:
        page = visit(shop, url=f"{artifacts.url}/current.html")
        expect(names(page).first).to_be_visible()
        assert [request.path for request in artifacts.take()] == ["/current.html"]
    policy = page.locator("meta[http-equiv=Content-Security-Policy]").get_attribute("content")
    assert policy.startswith("default-src 'none';") and "unsafe" not in policy
    expect(visit(shop, java_script_enabled=False).locator("h1")).to_have_text("llmreg fail")


def test_every_sample_is_shown_and_so_is_the_changed_prompt(llmreg, server, visit):
    cases, checks = [{"id": "a", "input": "q"}], [{"contains": "yes"}]
    server.respond = lambda request: "yes" if "kind" in request.system else "no"
    llmreg.suite(server.model(system="Be kind to all."), cases, checks=checks)
    llmreg("baseline")
    llmreg.suite(server.model(system="Be curt to all."), cases, checks=checks)
    llmreg("run", code=1)
    llmreg("view", "--no-open")
    page = visit(llmreg)
    page.locator("#changes summary").click()
    expect(page.locator("#changes").locator("del, ins")).to_have_text(["kind", "curt"])
    names(page).click()
    drawn = len(llmreg.results["a"]["samples"])
    expect(page.locator(".sample h3")).to_have_text([*(f"Sample {n + 1}" for n in range(drawn)), "5 samples"])
    expect(page.get_by_text("drawn to confirm")).to_have_count(drawn - 1)


def test_markup_and_controls_stay_text_wherever_they_come_from(llmreg, server, visit):
    markup = f'</script><!--<script><img src="{server.url}/seen"><b>$data</b>&amp;'
    text, spelt = f"{markup}\0\x1b[31m\u202eend", rf"{markup}\x00\x1b[31m\u202eend"
    server.respond = lambda request: verdict(False, text)
    messages = [{"role": "user", "content": text}, *call(text, text, text), {"role": "assistant", "content": text}]
    llmreg.record({text: {"messages": messages, "retrieved": [{"id": text, "text": text}]}})
    llmreg.rows("cases.jsonl", [{"id": text, "input": text, "expected": text, "note": text, "tags": [markup]}])
    checks = [{"name": markup, "judge": markup}]
    llmreg.suite({markup: {"recorded": "out.jsonl"}}, "cases.jsonl", {"judges": [server.model()]}, checks=checks)
    llmreg("run", "--html", code=1)
    server.take()
    page = visit(llmreg)
    page.select_option("#filter-tag", markup)
    names(page).click()
    for place in (".bubble .text", ".tool", ".step-text .text", ".documents summary", ".votes .text", ".facts .text"):
        expect(page.locator(place).first).to_contain_text(spelt)
    for fragment in ("", "view=rates", "view=history", "view=run", urlencode({"case": text}), urlencode({"tag": text})):
        page.goto(f"{page.url.split('#')[0]}#{fragment}")
        page.reload()
        assert "</script><!--<script><img" in page.text_content("main")
        assert not re.search("[\0\x1b\u202e]", page.inner_text("body"))
        assert (page.locator("script").count(), page.locator("img, :not(.tile a) > b").count()) == (2, 0)
    assert not server.take()


def test_long_answers_are_folded_around_the_change(llmreg, visit):
    words = [f"w{n}" for n in range(150_000)]
    same = " ".join(words)
    llmreg.recorded({"edit": f"{same} old end", "rewrite": same}, [{"contains": "w1"}])
    llmreg("baseline", "--repeats", 1)
    llmreg.record({"edit": f"{same} new end", "rewrite": " ".join(reversed(words))})
    llmreg("run", "--html")
    page = visit(llmreg)
    assert len(page.inner_text("main")) < 20_000
    edit = page.locator(".case", has_text="s/edit")
    expect(edit.locator("del, ins")).to_have_text(["old", "new"])
    edit.get_by_role("button", name="unchanged characters").first.click()
    expect(edit).to_contain_text("w9999 w10000")


def test_ten_thousand_cases_are_drawn_only_as_they_are_needed(llmreg, visit):
    llmreg.rows("out.jsonl", [{"id": f"c{n}", "output": f"answer {n}."} for n in range(10_000)])
    llmreg.rows("cases.jsonl", [{"id": f"c{n}", "input": "q"} for n in range(10_000)])
    llmreg.suite({"recorded": "out.jsonl"}, "cases.jsonl", checks=[{"contains": "ok"}])
    llmreg("run", "--html", code=1)
    page = visit(llmreg)
    expect(page.locator("#shown")).to_have_text("10,000 cases")
    expect(names(page)).to_have_count(15)
    names(page).last.focus()
    page.keyboard.press("j")
    expect(names(page).nth(15)).to_be_focused()
    page.fill("#filter-text", "answer 9999.")
    expect(names(page)).to_have_text(["s/c9999"])


def test_labels_are_given_blind_kept_across_a_reload_and_imported(llmreg, server, visit, downloads):
    server.respond = lambda request: verdict(False, "the judge's secret")
    llmreg.record({"007": "First answer.", "plain": "Second answer.", "left": "Third answer."})
    judged = {"checks": [{"name": "warm", "judge": "The reply is warm."}]}
    cases = [{"id": "007", "input": "q"} | judged, {"id": "plain", "input": "q"}, {"id": "left", "input": "q"}]
    llmreg.suite({"recorded": "out.jsonl"}, cases, {"judges": [server.model()]})
    llmreg("run", "--html", code=1)
    page = visit(llmreg, "view=label")
    assert not re.search("fail|secret", page.inner_text("body") + page.title())
    first, second = (page.locator(".question", has_text=text) for text in ("First answer.", "Second answer."))
    expect(first).to_contain_text("The reply is warm.")
    first.get_by_role("button", name="Pass").click()
    first.get_by_label("Comment").press_sequentially("'tis just 1/2 warm\nüber")
    second.get_by_role("button", name="Fail").click()
    page.get_by_label("Your name").fill("Ada")
    page.reload()
    expect(page.locator("#progress")).to_contain_text("2 of 3 answers labelled")
    expect(first.locator("[aria-pressed=true]")).to_have_text("Pass")
    page.get_by_role("button", name="Save labels").click()
    for _ in range(200):  # Playwright reports no download in Firefox, so the folder is watched
        saved = [path for path in downloads.iterdir() if path.suffix in ("", ".jsonl") and path.stat().st_size]
        if saved:
            break
        page.wait_for_timeout(100)
    shutil.copy(saved[0], llmreg.path / "llmreg-labels.jsonl")
    assert "Added 2 labels" in llmreg("review", "--import", "llmreg-labels.jsonl").out
    llmreg("review", "--export", "label.html")
    assert not re.search("secret|recorded|First answer", llmreg.read("label.html").split('id="data"')[1].split("<")[0])
    page = visit(llmreg, url=(llmreg.path / "label.html").as_uri())
    expect(page.locator(".question .column")).to_have_text(["Third answer."])
    llmreg("review", "--by", "Bo", stdin="cpretty fine\np")
    labels = {row["case"]: row for row in map(json.loads, llmreg.read("labels.jsonl").splitlines())}
    assert {case: (row["check"], row["label"], row.get("comment"), row["by"]) for case, row in labels.items()} == {
        "007": ("warm", "pass", "'tis just 1/2 warm\nüber", "Ada"),
        "plain": ("human", "fail", None, "Ada"),
        "left": ("human", "pass", "pretty fine", "Bo"),
    }


def test_the_search_and_the_place_in_the_list_are_kept(shop, visit):
    page = visit(shop, viewport={"width": 1000, "height": 400})
    page.evaluate("scrollTo(0, 2000)")
    page.fill("#filter-text", "Q1")
    expect(page.locator("mark").first).to_be_in_viewport()
    page.get_by_role("link", name="Also failing").click()
    expect(page.locator("#shown")).to_have_text("10 cases")
    names(page).nth(2).click()
    expect(page.locator("#place")).to_have_text("Also failing: 3 of 10")
    page.reload()
    page.keyboard.press("j")
    expect(page.locator("#place")).to_have_text("Also failing: 4 of 10")
    page.keyboard.press("Escape")
    expect(names(page).nth(3)).to_be_focused()
    page.select_option("#filter-status", "")
    page.fill("#filter-text", "blue shoes")
    expect(page.locator(".found mark")).to_have_text("blue shoes")


def test_targets_stand_side_by_side_where_they_disagree(shop, visit):
    page = visit(shop, "view=scorecard")
    expect(page.locator(".disagreements tbody tr")).to_have_count(12)
    page.locator(".disagreements a").first.click()
    expect(page.locator("#targets h4")).to_have_text(["large pass", "small pass", "tiny fail"])
    expect(page.locator("#targets .column > .text")).to_have_text(["ok", "ok", "no"])


@pytest.fixture(scope="module")
def changes(tmp_path_factory):
    """Small changes that are easy to miss, and a classifier."""
    llmreg = Folder(tmp_path_factory.mktemp("changes"))

    def outputs(amount, space, order, seats, label):
        lookups = [message for n in range(9) for message in call("look", f'{{"n": {n}}}', "found")]
        booking = json.dumps({"passenger": "Ada Lovelace", "route": ["LHR", "JFK"], "price": {"amount": amount}})
        messages = [{"role": "user", "content": "Book."}, *lookups, *call("book", booking, "done")]
        return {
            "argument": {"messages": [*messages, {"role": "assistant", "content": "ok"}]},
            "space": f"ok{space}",
            "order": {"output": "ok", "retrieved": order},
            "field": json.dumps({"note": "ok", "seats": seats}),
            "fraud": label,
            "billing": "billing",
        }

    def write(recorded):
        llmreg.record(recorded)
        classified = [{"name": "intent", "classify": "{{ expected }}"}]
        special = {name: {"expected": name, "checks": classified} for name in ("fraud", "billing")}
        cases = [{"id": name, "input": f"About {name}?"} | special.get(name, {}) for name in recorded]
        llmreg.suite({"recorded": "out.jsonl"}, cases)

    write(outputs(80, "", ["a", "b", "c"], 3, "fraud") | {"gone": "Goodbye."})
    llmreg("baseline")
    write(outputs(90, "\n", ["b", "a", "c"], 1, "billing"))
    llmreg("run", "--html", code=None)
    return llmreg


def test_a_case_opens_with_what_differs(changes, visit):
    page = visit(changes, "case=argument")
    expect(page.locator(".aligned .unchanged")).to_contain_text("9 unchanged calls")
    expect(page.locator(".findings").locator("del, ins")).to_have_text(["80", "90"])
    expect(page.locator(".findings ins")).to_be_in_viewport()
    for case, marked in {"space": ["↵"], "order": ["a", "b", "b", "a"], "field": ["3", "1", "3", "1"]}.items():
        page.evaluate("name => { location.hash = `case=${name}` }", case)
        expect(page.locator(".findings").locator("del, ins")).to_have_text(marked)
    page.evaluate("location.hash = 'case=gone'")
    expect(page.locator("main .text")).to_have_text(["About gone?", "Goodbye."])


def test_a_phone_shows_every_figure_and_the_confusion_matrix(changes, visit):
    page = visit(changes, "view=rates", viewport={"width": 390, "height": 800})
    expect(page.locator(".matrix td.fail")).to_have_text(["0 → 1"])
    for view in ("Rates", "History"):
        page.get_by_role("link", name=view).click()
        expect(page.locator("#tabs [aria-current=true]")).to_have_text(view)
        assert page.evaluate(
            "[...document.querySelectorAll('td')].every(td => td.getBoundingClientRect().right <= 390)"
        )


def test_what_was_sent_is_shown_and_an_image_only_if_it_is_unchanged(llmreg, server, visit):
    for name in ("red", "green", "blue"):
        llmreg.write(f"evals/{name}.png", picture(name))
    llmreg.write("evals/huge.png", picture("black") + bytes(4 * 2**20))
    files = ["red.png", "green.png", "blue.png", "huge.png"]
    case = {"id": "a", "input": "What is this?", "files": files, "vars": {"tone": "warm"}, "context": "A shop."}
    llmreg.suite(server.model(system="Be brief."), [case], prompt="In a {{ tone }} tone: {{ input }}")
    (llmreg.path / "test_suite.yaml").rename(llmreg.path / "evals/test_suite.yaml")
    llmreg("run", "--case", "a", code=None)
    llmreg.write("evals/green.png", picture("yellow"))
    (llmreg.path / "evals/blue.png").unlink()
    llmreg("view")
    assert base64.b64encode(picture("yellow")).decode() not in llmreg.read("reports/current.html")
    page = visit(llmreg, "case=a")
    expect(page.locator("#sent .text")).to_have_text(["Be brief.", "In a warm tone: What is this?"])
    expect(page.locator(".facts img")).to_have_js_property("naturalWidth", 8)
    expect(page.locator(".facts .attachments p")).to_contain_text(
        ["has changed", "no longer there", "larger than 4 MB"]
    )
    expect(page.locator(".facts dd > .text")).to_have_text(["What is this?", "warm", "A shop."])
    # A later run of more cases is neither shown in an older report's history nor taken for it.
    shutil.copy(llmreg.path / "reports/current.json", llmreg.path / "old.json")
    llmreg.suite(server.model(), [{"id": name, "input": name} for name in "ab"])
    (llmreg.path / "test_suite.yaml").replace(llmreg.path / "evals/test_suite.yaml")
    llmreg("run", code=None)
    llmreg("view", "old.json")
    page.reload()
    page.get_by_role("link", name="History").click()
    expect(page.locator("tbody tr")).to_have_text([re.compile("this run")])


def test_steps_stand_beside_those_of_the_old_version_with_the_edit_to_blame(llmreg, server, visit):
    llmreg.env["OPENAI_BASE_URL"] = f"{server.url}/v1"
    server.respond = lambda request: "lost" if request.system == "Draft badly." else request.said
    llmreg.write("app.py", APP)
    target = {
        "command": [sys.executable, "-S", "app.py"],
        "capture": True,
        "deterministic": True,
        "depends_on": ["app.py"],
    }
    llmreg.suite(target, [{"id": "a", "input": "orders"}], checks=[{"contains": "orders"}])
    llmreg.git("init", "-q")
    llmreg.git("add", "-A")
    llmreg.git("commit", "-qm", "A version")
    llmreg.edit("app.py", '"Draft."', '"Draft badly."')
    llmreg("run", "--against", "HEAD", code=1)
    llmreg("blame", code=None)
    llmreg("view")
    page = visit(llmreg)
    expect(page.locator("#blame ins")).to_contain_text("Draft badly.")
    page.locator("#changes summary").click()
    expect(page.locator("#changes .lines-changed ins")).to_contain_text("Draft badly.")
    names(page).click()
    expect(page.locator(".culprit ins")).to_contain_text("Draft badly.")
    expect(page.locator(".aligned h4")).to_have_text(["Old version (HEAD)", "Now"])
    expect(page.locator(".aligned .unchanged")).to_contain_text("1 unchanged step")
    expect(page.locator(".aligned ins").first).to_have_text("Draft badly.")
    page.get_by_role("link", name="History").click()
    expect(page.locator("tbody tr")).to_contain_text("+ edits")


def test_a_report_of_traces_has_the_verdict_and_figures_of_monitor(llmreg, visit):
    shutil.copy(ROOT / "tests/traces/openinference.jsonl", llmreg.path / "traces.jsonl")
    checks, rules = [{"not_contains": "guarantee"}], {"min_pass_rate": 0.1, "max_error_rate": 0.5}
    llmreg.recorded({"a": "x"}, checks, thresholds=rules)
    found = llmreg("monitor", "traces.jsonl", "--format", "json").json
    llmreg("view")
    page = visit(llmreg, url=(llmreg.path / "reports/monitor.html").as_uri())
    expect(page.locator("#headline")).to_have_text(found["headline"])
    names(page).first.click()
    expect(page.locator("main .facts")).to_contain_text("llmreg add --from traces.jsonl --trace")
    page.get_by_role("link", name="Rates").click()
    expect(page.locator("main h2").first).to_have_text(f"Graded {found['traces']} of {found['traces']} traces")


def test_every_step_is_paired_once_and_in_order():
    chance = random.Random(0)

    def conversation():
        texts = ({"arguments": chance.choice("xy"), "result": chance.choice("12")} for _ in range(chance.randrange(9)))
        return [PageStep(chance.choice(["tool", "tool", "user"]), each, chance.choice("ab")) for each in texts]

    for _ in range(300):
        sides = conversation(), conversation()
        places = list(conversation_places(*sides, of_tools=True))
        for side, steps in enumerate(sides):
            calls = [at for at, step in enumerate(steps) if step.kind == "tool"]
            assert [pair[side] for pair in places if pair[side] is not None] == calls
        assert all(sides[0][old].name == sides[1][new].name for old, new in places if None not in (old, new))
