import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

from reliaudit import report

sync_api = pytest.importorskip("playwright.sync_api")

KINDS = ("shifted", "repaired", "screening", "several_labels", "several_sites", "unlabelled", "five_seeds")
AWKWARD = ("study", "hostile", "many_classes", "many_targets")
OPEN_ALL = "document.querySelectorAll('details').forEach(each => each.open = true)"
BROKEN_IDS = """[...document.querySelectorAll('td')].filter(cell => {
    const range = document.createRange();
    range.selectNodeContents(cell);
    return cell.textContent.startsWith('PAT_') && range.getClientRects().length > 1;
}).map(cell => cell.textContent)"""
# Each figure of the first page's tables, with its headings. The totals of the 2 x 2 table are sums.
CELLS = """[...document.querySelectorAll('.lead td.n')].map(cell => [
    cell.closest('.lead').dataset.lead,
    cell.parentNode.cells[0].firstChild.textContent,
    cell.closest('table').rows[0].cells[cell.cellIndex].firstChild.textContent,
    [...cell.querySelectorAll('b, i, small')].map(part => part.textContent).join(' '),
]).filter(([lead, row, column, text]) => row != 'All' && column != 'All' && text != 'n/a')"""
TEXT_AND_EVIDENCE = """items => items.map(item => {
    item.querySelector('code')?.remove();
    return [item.firstChild.textContent, item.textContent.slice(item.firstChild.textContent.length)];
})"""
METRICS = {
    "Cases of its classes": "labelled_rows",
    "Outside its classes": "ood_rows",
    "Unlabelled": "unlabelled_rows",
    "Positives": "rows",
    "Accuracy": "accuracy",
    "Accuracy, own classes": "accuracy",
    "Accuracy, all cases": "accuracy[rows=all]",
    "Balanced accuracy": "balanced_accuracy",
    "Macro-F1": "macro_f1",
    "Calibration error (ECE)": "ece",
    "Coverage": "coverage",
    "Set size": "set_size",
    "Accepted": "accept_rate",
    "Accepted, all cases": "accept_rate[rows=all]",
    "Accuracy if accepted": "accepted_accuracy",
    "Accuracy if accepted, all cases": "accepted_accuracy[rows=all]",
    "Accepted and wrong": "accepted_wrong_rate",
    "Accepted and wrong, all cases": "accepted_wrong_rate[rows=all]",
    "Sensitivity": "sensitivity",
    "Specificity": "specificity",
    "PPV": "precision",
    "NPV": "npv",
    "AUROC": "auroc",
    "Average precision": "average_precision",
    "Observed over expected": "observed_expected",
}


@pytest.fixture(scope="module")
def tab():
    """One tab for all tests, with a list of its console messages, dialogs, and requests for other files."""
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on the PATH")
    with sync_api.sync_playwright() as playwright:
        page, events = playwright.chromium.launch(executable_path=path).new_page(), []
        page.set_default_timeout(120_000)
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, events.append)
        page.on(
            "request",
            lambda sent: sent.is_navigation_request() or sent.url.startswith("data:") or events.append(sent),
        )
        yield page, events


@pytest.fixture
def page(tab):
    """The tab at a phone's width. Any event in it fails the test."""
    page, events = tab
    events.clear()
    page.emulate_media(media="screen")
    page.set_viewport_size({"width": 390, "height": 800})
    yield page
    assert events == []


@pytest.mark.parametrize("name", KINDS + AWKWARD)
def test_a_report_stands_alone_and_fits_a_phone_and_a_desk(page, saved, tmp_path, name):
    page.goto(shutil.copy(saved(name) / "report.html", tmp_path / "report.html").as_uri())
    page.evaluate(OPEN_ALL)
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert name == "hostile" or page.locator("#verdict h2").bounding_box()["y"] < 400
        assert page.evaluate(BROKEN_IDS) == []
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0 && image.alt)")
    assert page.evaluate("[...document.links].filter(a => !document.getElementById(a.hash.slice(1)))") == []
    assert page.locator("script").count() == 0
    assert "A section failed" not in page.content()
    assert (tmp_path / "report.html").stat().st_size < 2_000_000


@pytest.mark.parametrize("name", KINDS)
def test_the_first_page_has_every_outcome_and_no_command_line(page, saved, request, name):
    result = request.getfixturevalue(name)
    page.goto((saved(name) / "report.html").as_uri())
    assert page.locator("#verdict h2").inner_text().endswith(result.verdict.upper())
    assert not re.search(
        r"--[a-z]|reliaudit [a-z]|\bnan\b|None(?! of)", page.locator(".opening").text_content()
    )
    for number, finding in enumerate(result.findings, start=1):
        item = page.locator(f"#finding-{number}")
        assert item.is_visible() or finding.severity == "info"
        assert item.locator(f'a[href="#{finding.kind}"]').count() == 1


@pytest.mark.parametrize("name", KINDS)
def test_every_number_on_the_first_page_is_in_metrics_csv(page, saved, request, name):
    result, folder = request.getfixturevalue(name), saved(name)
    page.goto((folder / "report.html").as_uri())
    table = pd.read_csv(folder / "metrics.csv", dtype={"seed": str, "class": str}).fillna({"class": ""})
    seeds = table[table["seed"].str.isdigit() & table["slice"].isna()]
    means = seeds.groupby(["dataset", "class", "metric", "stage"])[["value", "low", "high", "n"]].mean()
    means["sd"] = seeds.groupby(["dataset", "class", "metric", "stage"])["value"].std()
    judged = means.groupby(level=[0, 1, 2]).head(1).droplevel("stage")  # "calibrated" comes before "raw"

    cells = page.evaluate(CELLS)
    assert len(cells) > 10
    for lead, row, column, text in cells:
        figure = judged.loc[key_of(result, lead, row, column)]
        assert not strays(text, numbers_of(figure)), (lead, row, column, text)

    # A sentence may quote a dataset's figures, but no point of a curve. Findings are the first seed's.
    quoted = pd.concat([judged.reset_index(), seeds[seeds["stage"] == result.stage]])
    quoted = quoted[~quoted["metric"].str.contains(r"\[(?:\d|\w+=\d|gate=)")]
    stated = [95, *(c.limit * factor for c in result.checks for factor in (1, 100)), len(result.checks)]
    known = [*numbers_of(quoted), *stated]
    for text in page.locator(".lead > p:not(.notes)").all_text_contents():
        assert not strays(text, known), text

    # A check's bounds and plan, and the differences that a finding tests, are in results.json.
    stored = json.loads((folder / "results.json").read_text(encoding="utf-8"))
    for kind in ("check", "finding"):
        own = [*leaves(stored[f"{kind}s"])]
        for text, evidence in page.locator(f".item[id^={kind}] p").evaluate_all(TEXT_AND_EVIDENCE):
            assert not strays(text, known), text
            assert not strays(evidence, [*known, *own, *(100 * abs(each) for each in own)]), evidence


def key_of(result, lead, row, column):
    """Name the row of metrics.csv that a cell stands for, going by its headings alone."""
    if lead == "sites":
        metric = METRICS[row]
        name = {"Pooled": f"{metric}[sites=pooled]", "At a new site": f"{metric}[sites=new]"}
        return "all targets", "1", name.get(column, f"i_squared[{metric}]")
    if lead == "labels":
        return result.targets[0], row, METRICS[column]
    if row.startswith("Answered"):
        return report.View(result).focus[0], column.split()[1], f"answered[{row.split()[1]}]"
    return column, "1" if lead == "binary" else "", METRICS[row]


def numbers_of(rows):
    figures = np.ravel([rows[column] for column in ("value", "low", "high", "sd")])
    return [*figures, *(100 * abs(figures)), *np.ravel([np.round(rows["n"]), rows["value"] * rows["n"]])]


def strays(text, known):
    """List the numbers in a text that no known one rounds to."""
    text = re.sub(r"(class|seed|section|all|F)\s?\d+|\d+ runs|[<>] ?[\d.]+", "", text)
    known = np.abs(np.array(known, dtype=float))
    return [
        found[0]
        for found in re.finditer(r"\d+(?:,\d{3})*(?:\.(\d+))?", text)
        if not (
            abs(known - float(found[0].replace(",", "")))
            <= (0.5001 * 0.1 ** len(found[1]) if found[1] else 1e-6)
        ).any()
    ]


def leaves(stored):
    if isinstance(stored, dict | list):
        for each in stored.values() if isinstance(stored, dict) else stored:
            yield from leaves(each)
    elif isinstance(stored, int | float):
        yield stored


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
    page.goto("about:blank")
    page.set_content(plain._repr_html_())
    frame = page.frame_locator("iframe")
    frame.locator("nav a").last.click()
    sync_api.expect(frame.locator("[data-name=run]")).to_be_in_viewport()


def test_a_repaired_page_has_the_verdicts_before_and_after(page, saved, repaired):
    (repair,) = repaired.repairs
    page.goto((saved("repaired") / "report.html").as_uri())
    assert (repaired.verdict, repair.status) == ("fail", "pass")
    assert [page.locator(f"#{name} h2").inner_text() for name in ("verdict", "repaired")] == [
        "Before repair: ✕FAIL",
        "After repair: ✓PASS",
    ]
    warnings = [each.text for each in repair.advice if each.severity != "info"]
    assert all(text in page.locator("#repaired").inner_text() for text in (repair.checks[0].text, *warnings))
