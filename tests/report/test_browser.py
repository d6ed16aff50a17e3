import shutil

import pytest

from reliaudit import report

sync_api = pytest.importorskip("playwright.sync_api")

RESULTS = ("plain", "study", "hostile", "many_classes", "many_targets")
OPEN_ALL = "document.querySelectorAll('details').forEach(each => each.open = true)"


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on the PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """A page that fails the test on any console message, dialog, or request beyond the file itself."""
    page, events = browser.new_page(viewport={"width": 390, "height": 800}), []
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, events.append)
    page.on(
        "request",
        lambda sent: sent.is_navigation_request() or sent.url.startswith("data:") or events.append(sent),
    )
    yield page
    page.close()
    assert events == []


@pytest.mark.parametrize("name", RESULTS)
def test_report_stands_alone_and_fits_a_phone(page, saved, tmp_path, name):
    page.goto(shutil.copy(saved(name) / "report.html", tmp_path / "report.html").as_uri())
    page.evaluate(OPEN_ALL)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0 && image.alt)")
    assert page.locator("img").count() == len(list(saved(name).glob("figures/*.svg")))
    assert page.locator("script").count() == 0
    assert (tmp_path / "report.html").stat().st_size < 2_000_000
    page.set_viewport_size({"width": 1280, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 1280


def test_first_screen_holds_the_verdict_a_finding_and_both_accuracies(page, saved, study):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto((saved("study") / "report.html").as_uri())
    accuracies = [report.View(study).get(name, "accuracy").text for name in ("source", "phone")]
    for part, words in (
        (".synthetic", "Synthetic data"),
        ("#verdict h2", "FAIL"),
        ("#findings .item", study.findings[0].text),
        *(("#headline td", accuracy) for accuracy in accuracies),
    ):
        box = page.locator(part, has_text=words).first.bounding_box()
        assert box["y"] + box["height"] < 800, part


def test_names_are_shown_as_they_were_written(page, saved, hostile):
    page.goto((saved("hostile") / "report.html").as_uri())
    page.evaluate(OPEN_ALL)
    assert page.title() == f"Reliability audit: the model on {hostile.targets[0]}"
    cells = set(page.locator("td").all_text_contents())
    assert {name.replace("\x1b", r"\x1b") for name in hostile.classes} <= cells


def test_print_shows_the_folded_tables_whole(page, saved):
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 inside the report's margins
    page.goto((saved("study") / "report.html").as_uri())
    page.emulate_media(media="print")
    assert page.evaluate("[...document.querySelectorAll('table')].every(table => table.checkVisibility())")
    assert page.evaluate("document.documentElement.scrollWidth") == 688


def test_notebook_frame_holds_the_report_and_its_links_stay_inside(page, plain):
    page.set_content(plain._repr_html_())
    frame = page.frame_locator("iframe")
    frame.locator("nav a").last.click()
    sync_api.expect(frame.locator("[data-name=run]")).to_be_in_viewport()
