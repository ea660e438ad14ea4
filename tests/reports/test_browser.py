"""The page and the email in Chromium."""

import pytest
from playwright.sync_api import sync_playwright

from pipeline.analysis.history import compare_with_history
from reports.digest import Digest
from reports.mail.letters import report_letter
from reports.page import render_page
from tests.reports.results import finding, group, many_groups, odd_result, result

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
NIGHTS = {
    "many groups": lambda: compare_with_history(
        result(*many_groups(300), group("local", "/x", [finding(None, saving_tokens=9e8)], priced=False)),
        [result(*many_groups(30), group("agent-5", "/agent/5", [finding(123456.0, id="x")]), day=-1)],
    ),
    "healthy": lambda: result(group()),
    "empty": result,
    "markup in labels": odd_result,
    "long labels": lambda: odd_result("W" * 5000),
}
OVERFLOWING = """() => [...document.body.querySelectorAll("*")]
    .filter(element => element.getBoundingClientRect().right > document.documentElement.clientWidth + 0.5)
    .map(element => element.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def browser(program):
    chromium = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.mark.parametrize("name", NIGHTS)
def test_it_fits_and_needs_nothing(name, browser, tmp_path):
    night = Digest(NIGHTS[name]())
    page, events = browser.new_page(), []
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(str(error)))
    page.on("request", lambda request: events.append(request.url))
    for document in (render_page(night, "store"), report_letter(night, b"").html):
        (tmp_path / "report.html").write_text(document, encoding="utf-8")
        events.clear()
        page.goto((tmp_path / "report.html").as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(folded => folded.open = true)")
        for width in (320, 390, 780, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(OVERFLOWING) == [], width
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("script, img, iframe").count() == 0
        assert events == [(tmp_path / "report.html").as_uri()]
    page.close()


def test_it_is_dark_on_request_but_never_on_paper(browser):
    page = browser.new_page(color_scheme="dark")
    page.set_content(render_page(Digest(result(group()))))
    background = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(background) == "rgb(19, 20, 23)"
    page.emulate_media(media="print")
    assert page.evaluate(background) == "rgb(255, 255, 255)"
