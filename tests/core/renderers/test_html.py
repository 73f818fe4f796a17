"""The HTML pages, in a real browser."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote_plus

import pytest
from playwright.sync_api import expect, sync_playwright

import benchrun
from helpers import declare_benchmark, make_gold, make_predictions, mark_slow, write_file

CHROMIUM = os.environ.get("BENCHRUN_CHROMIUM") or next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
pytestmark = [
    pytest.mark.skipif(not CHROMIUM, reason="no Chromium on PATH, nor in BENCHRUN_CHROMIUM"),
    pytest.mark.xdist_group("browser"),
]
OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
MARKUP = '</script></template><img src=x onerror="alert(1)"><!--<script>&amp;'
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE_FLAGS)


@pytest.fixture
def open_page(browser):
    """Yield a function that opens a result. Fail on any page error, dialog or request."""
    events = []
    pages = []

    def open_result(result, width=1200, height=800, fragment="", **settings):
        page = browser.new_page(viewport={"width": width, "height": height}, **settings)
        url = Path(write_file("page.html", result.render("html"))).resolve().as_uri()
        for event in ("pageerror", "dialog", "console"):
            page.on(event, lambda payload: events.append(payload))
        page.on("request", lambda request: request.url == url or events.append(request))
        page.goto(f"{url}#{fragment}")
        pages.append(page)
        return page

    yield open_result
    for page in pages:
        page.close()
    assert events == []


def get_case_ids(page):
    return page.locator(".row td:first-child").all_inner_texts()


def test_search_sort_filter_and_open_by_keyboard(open_page):
    cases = make_gold(*"abab" * 15, ward="xy" * 30)
    page = open_page(
        benchrun.score(declare_benchmark(slices=["ward"]), cases, make_predictions(*"a" * 59)),
        height=400,
    )
    status = page.get_by_role("status")
    keys = page.keyboard
    expect(status).to_have_text("1 to 10 of 60 cases")
    assert get_case_ids(page)[:3] == ["c2", "c4", "c6"]  # the worst come first
    page.get_by_role("button", name="Next").press("Enter")
    assert get_case_ids(page)[0] == "c22"
    expect(page.locator(".row").first).to_be_in_viewport()
    page.get_by_label("Search").focus()
    keys.press("Tab")
    keys.type("missing")
    expect(status).to_have_text("1 to 1 of 1 cases")
    keys.press("Home")
    for key in ("Tab", "Tab", "Tab", "Enter", "Enter"):  # past the ward and the case, to the metric
        keys.press(key)
    assert get_case_ids(page)[:3] == ["c1", "c3", "c5"]
    page.get_by_label("ward").first.select_option("y")
    page.get_by_label("Search").fill("C12 found")
    expect(status).to_have_text("1 to 1 of 1 cases")
    assert page.locator(".row td").all_inner_texts()[1:5] == ["0.000", "text 12", "b", "a"]
    page.locator(".row button").press("Space")
    expect(page.locator(".detail")).to_contain_text("text 12")


def make_quiz():
    """250 cases. The last is right, so it is not among the worst, and has long texts."""
    question = "Two lines.\n" + "x " * 1500 + "a fever"
    cases = make_gold(*"B" * 250, options=[["rest", "fluids"]] * 250)
    cases[-1] |= {"text": question, "options": ["rest", "quinine"]}
    replies = [*["The answer is (A)."] * 249, "Think of malaria.\nThe answer is (B)."]
    keys = {"choices": "options", "extract": {"prediction": {"answer": "auto"}}}
    benchmark = declare_benchmark(visible=["text", "options"], labels=["A", "B"], **keys)
    return benchmark, cases, make_predictions(*replies)


def test_saved_report_search_covers_questions_options_and_replies(open_page):
    benchmark, cases, replies = make_quiz()
    benchrun.score(benchmark, cases, replies, output="r.json")
    page = open_page(benchrun.report("r.json"))
    for words in ('"a fever"', "quinine", "MALARIA"):
        page.get_by_label("Search").fill(words)
        page.wait_for_url(f"**search={quote_plus(words)}")
        assert get_case_ids(page) == ["c250"]
    page.locator(".row button").click()
    shown = [cases[-1]["text"], "A. rest\nB. quinine", replies[-1]["answer"]]
    assert page.locator(".passage p").all_inner_texts() == shown
    assert page.locator("mark").all_inner_texts() == ["malaria"]


def test_url_fragment_restores_browser_state(open_page):
    report = benchrun.score(declare_benchmark(), make_gold(*"ab" * 30), make_predictions(*"a" * 60))
    page = open_page(report)
    page.get_by_label("outcome").select_option("lost points")
    page.get_by_label("Search").fill("text")
    page.wait_for_url("**search=text**")
    page.get_by_role("button", name="c4", exact=True).click()
    for _ in range(2):
        page.get_by_role("button", name="case", exact=True).click()
    page.get_by_role("link", name="Metrics").click()

    # The open case has moved to the last page, and stays visible.
    for opened in (page, open_page(report, fragment=page.url.partition("#")[2])):
        assert get_case_ids(opened) == [*(f"c{n}" for n in range(60, 40, -2)), "c4"]
        expect(opened.locator(".detail")).to_contain_text("text 4")
        expect(opened.get_by_label("Search")).to_have_value("text")

    page.evaluate("location.hash = 'cases.open=c59&cases.by.outcome=gone&cases.sort=x'")
    expect(page.get_by_role("status")).to_have_text("51 to 60 of 60 cases")
    expect(page.locator(".detail")).to_be_in_viewport()


def write_leaky_release(**keys):
    question = "\N{PILL} Is a dose of 20 mg of warfarin safe to take with {} every day?"
    write_file("train.jsonl", make_gold("a", text=[question.format("aspirin")], id=["t1"]))
    write_file("test.jsonl", make_gold("a", text=[question.format("ASPIRIN")]))
    splits = {"train": "train.jsonl", "test": "test.jsonl"}
    release = {"plugin": declare_benchmark(), "version": "1", "splits": splits}
    write_file("release.yaml", json.dumps(release | keys))


def test_leakage_evidence_is_side_by_side(open_page):
    write_leaky_release()
    page = open_page(benchrun.check())
    left, right = page.locator(".compared p").all()
    assert "with ASPIRIN every day?" in left.inner_text()
    assert "with aspirin every day?" in right.inner_text()
    assert left.bounding_box()["y"] == right.bounding_box()["y"]
    assert page.locator("mark").all_inner_texts() == ["ASPIRIN", "aspirin"]


def test_pages_omit_private_split_text(open_page):
    write_leaky_release(private=["test"])
    benchmark, cases, replies = make_quiz()
    secrets = ("warfarin", "fever", "quinine", "malaria")
    results = [benchrun.check(), benchrun.score(benchmark, cases, replies, private=True)]
    write_file("test.jsonl", cases)
    runs = [
        benchrun.score(benchmark, "test.jsonl", predicted, meta={"model": name}, show_private=True)
        for name, predicted in (("all", replies), ("most", replies[:-1]))
    ]
    results += [benchrun.score(benchmark, "test.jsonl", replies), benchrun.compare(*runs)]
    for result in results:
        assert [word for word in secrets if word in result.render("html")] == []
        assert [word for word in secrets if word in result.render("json")] == []
    expect(open_page(results[0]).locator(".row").first).to_contain_text("leakage.normalised")
    assert "malaria" in runs[0].render("html")
    expect(open_page(results[2]).locator(".row")).to_have_count(0)


def test_ccip_is_filtered_to_unsafe_plans_and_by_broken_rule(open_page):
    report = benchrun.score("ccip")
    page = open_page(report)
    page.get_by_label("plan").first.select_option("unsafe")
    assert set(get_case_ids(page)) == {
        case.id for case in report.cases if case.metrics["safety"] == 0
    }
    page.get_by_label("broken rule").select_option("unknown intervention")
    assert get_case_ids(page) == ["EX-02-B"]


def test_pair_picker_filters_cases(open_page):
    runs = [
        benchrun.score(
            declare_benchmark(),
            make_gold(*"aaa"),
            make_predictions(*predicted),
            meta={"model": name},
        )
        for name, predicted in (("best", "aaa"), ("good", "aab"), ("poor", "bba"))
    ]
    comparison = benchrun.compare(*runs)
    page = open_page(comparison, fragment="cases.a=poor&cases.b=good&cases.change=B+better")
    assert page.locator(".cases .row td:first-child").all_inner_texts() == ["c1", "c2"]
    page.get_by_label("change").select_option("A better")
    assert page.locator(".cases .row td:first-child").all_inner_texts() == ["c3"]
    assert page.locator('.cases td[data-name="B: good"]').inner_text() == "b"


def test_narrow_viewport_shows_interval_and_p_value(open_page):
    name = "a-model-with-a-long-name-2026-01-31"
    runs = [
        benchrun.score(
            declare_benchmark(),
            make_gold(*"a" * 20),
            make_predictions(*predicted),
            meta={"model": f"{name}-{n}"},
        )
        for n, predicted in enumerate(("a" * 20, "ab" * 10, "abbb" * 5))
    ]
    page = open_page(benchrun.compare(*runs), width=360)
    cells = page.locator('td[data-name="95% interval"], td[data-name="p"]').all()
    assert len(cells) >= 6
    assert max(box["x"] + box["width"] for box in (cell.bounding_box() for cell in cells)) <= 360


def test_html_escapes_user_markup(open_page):
    benchmark = declare_benchmark(slices=["ward"], labels=[MARKUP, "b"], name=MARKUP)
    cases = make_gold(MARKUP, "b", id=[MARKUP, "c2"], ward=[MARKUP, "w"], text=[MARKUP, "t"])
    runs = [
        benchrun.score(benchmark, cases, [{"id": MARKUP, "answer": answer}], meta={"model": answer})
        for answer in ("b", MARKUP)
    ]
    write_file("release.yaml", "plugin: benchmark.yaml\nversion: 1\nsplits: {train: g, test: g}")
    write_file("g", cases)
    for result in (runs[0], benchrun.compare(*runs), benchrun.check()):
        page = open_page(result)
        page.get_by_role("button", name=MARKUP).or_(page.locator(".row button")).first.click()
        assert page.locator("img, script:not([type])").count() == 1  # the page's own
        assert MARKUP in page.title()
        assert MARKUP in page.locator(".rows").first.inner_text()


@pytest.mark.parametrize(
    "plugin", ["ccip", mark_slow("cmesi"), mark_slow("medbench"), mark_slow("triagebench")]
)
def test_case_drawings_fit_narrow_viewport(open_page, plugin):
    page = open_page(benchrun.score(plugin), width=360)
    page.get_by_label("outcome").select_option("lost points")
    page.locator(".row button").first.click()
    assert page.locator(".detail .bad").count() > 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.slow
def test_text_colors_meet_wcag_contrast(open_page, scheme):
    page = open_page(
        benchrun.score(declare_benchmark(), make_gold("a"), make_predictions("a")),
        color_scheme=scheme,
    )

    def get_luminance(name):
        digits = page.evaluate(f"getComputedStyle(document.body).getPropertyValue('--{name}')")[1:]
        channels = bytes.fromhex(digits if len(digits) == 6 else "".join(d * 2 for d in digits))
        linear = (((value / 255 + 0.055) / 1.055) ** 2.4 for value in channels)
        return 0.05 + sum(w * v for w, v in zip((0.2126, 0.7152, 0.0722), linear, strict=True))

    assert (get_luminance("page") > 0.5) == (scheme == "light")
    for foreground in ("text", "faint", "accent", "good", "bad", "doubt"):
        for background in ("page", "card"):
            darker, lighter = sorted((get_luminance(foreground), get_luminance(background)))
            assert lighter / darker >= 4.5, (foreground, background)  # WCAG's level AA


@pytest.mark.slow
def test_browser_paginates_100000_cases(open_page):
    report = benchrun.score(declare_benchmark(), make_gold("a", "b"), make_predictions("a", "a"))
    cases = [replace(report.cases[n % 2], id=f"case-{n}") for n in range(100_000)]
    page = open_page(replace(report, cases=cases))
    expect(page.get_by_role("status")).to_have_text("1 to 10 of 100,000 cases")
    for _ in range(2):
        page.get_by_role("button", name="case", exact=True).click()
    assert get_case_ids(page)[:2] == ["case-99999", "case-99998"]
    page.get_by_label("Search").fill("case-7777")
    expect(page.get_by_role("status")).to_have_text("1 to 10 of 11 cases")
    assert page.evaluate("document.querySelectorAll('*').length") < 1000


def test_search_skips_outcomes_and_ignores_typography(open_page):
    texts = ["Janet\u2019s three\n  ducks", "ten points", "well\u2013known", "plain"]
    gold = make_gold(*"aaaa", text=texts, ward=["x", "x", "x", "icu"])
    page = open_page(
        benchrun.score(declare_benchmark(slices=["ward"]), gold, make_predictions(*"bbbb"))
    )
    searches = {"points": "c2", "well-known": "c3", "icu": "c4", "Janet's": "c1"}
    for query, case_id in (searches | {"\u201cJanet's three ducks\u201d": "c1"}).items():
        page.evaluate("query => browsers[0].updateState({ search: query })", query)
        assert get_case_ids(page) == [case_id], query
    page.locator(".row button").click()
    assert page.locator("mark").all_inner_texts() == [texts[0]]


def test_address_and_copied_link_go_to_last_opened_case(open_page):
    gold = make_gold(*"a" * 30)
    report = benchrun.score(declare_benchmark(), gold, make_predictions(*"b" * 30))
    findings = [benchrun.Finding(check="c", severity="note", message=f"m{n}") for n in range(12)]
    report = replace(report, findings=findings)
    page = open_page(
        report, width=360, height=500, permissions=["clipboard-read", "clipboard-write"]
    )
    for index in (1, 8):
        page.locator('.cases .row td[data-name="gold"]').nth(index).click()  # not the id
    page.evaluate("browsers[1].updateState({ search: 'm1' })")
    shared = open_page(report, width=360, height=500, fragment=page.url.partition("#")[2])
    expect(shared.get_by_role("button", name="c9", exact=True)).to_be_in_viewport()
    page.get_by_role("button", name="Copy link").first.click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()").endswith("page.html#cases.open=c2")


def test_focus_follows_section_link_and_pager(open_page):
    report = benchrun.score(declare_benchmark(), make_gold(*"a" * 30), make_predictions(*"b" * 30))
    page = open_page(report, fragment="cases.search=text")
    page.get_by_role("button", name="Next").first.press("Enter")
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="c11", exact=True)).to_be_focused()
    page.get_by_role("link", name="Inputs").press("Enter")
    page.keyboard.press("Tab")
    assert (
        page.evaluate("document.activeElement.closest('section').firstElementChild.innerText")
        == "Inputs"
    )


def test_lost_points_includes_invalid_and_missing_cases(open_page):
    predictions = make_predictions("a", "b", None)
    page = open_page(benchrun.score(declare_benchmark(), make_gold(*"aaaa"), predictions))
    page.get_by_label("outcome").select_option("lost points")
    assert sorted(get_case_ids(page)) == ["c2", "c3", "c4"]


def test_cases_are_sorted_by_gap_of_selected_pair(open_page):
    metrics = {"f1": {"type": "token_f1", "gold": "level", "prediction": "answer"}}
    benchmark = declare_benchmark(metrics=metrics)
    gold = make_gold("x y", "x y")
    answers = {"p": ("x y", "x y"), "q": ("x z", "z z"), "r": ("z z", "x z")}
    runs = [
        benchrun.score(benchmark, gold, make_predictions(*predicted), meta={"model": name})
        for name, predicted in answers.items()
    ]
    for name, expected_ids in (("q", ["c2", "c1"]), ("r", ["c1", "c2"])):
        page = open_page(benchrun.compare(*runs), fragment=f"cases.a=p&cases.b={name}")
        assert page.locator(".cases .row td:first-child").all_inner_texts() == expected_ids
