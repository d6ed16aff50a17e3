"""The reference pages that are made from the code are readable in the repository, and current."""

import runpy
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
GENERATOR = runpy.run_path(str(DOCS / "generate.py"))


@pytest.mark.parametrize("page", GENERATOR["PAGES"], ids=lambda page: page.name)
def test_a_reference_page_is_current(page):
    assert page.read_text(encoding="utf-8") == GENERATOR["current"](page), "run python docs/generate.py"


@pytest.mark.parametrize("word", ["recall", "PPV", "NPV", "AUC", "log loss", "true negative rate"])
def test_the_glossary_has_the_other_names(word):
    assert word in (DOCS / "reference/metrics.md").read_text(encoding="utf-8")
