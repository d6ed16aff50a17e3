"""Views of a result: the HTML report, its plots and tables, and the terminal's summary."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reliaudit.report import plots as plots
    from reliaudit.report.building import sections as sections
    from reliaudit.report.cell import Cell as Cell
    from reliaudit.report.section import Section as Section
    from reliaudit.report.tables import Table as Table
    from reliaudit.report.terminal import print_result as print_result
    from reliaudit.report.view import View as View
    from reliaudit.report.writing import notebook_html as notebook_html
    from reliaudit.report.writing import write as write

# Every registry reads this package's list of sections, so pandas and matplotlib wait until they are needed.
_HOMES = {
    "Cell": "cell",
    "Section": "section",
    "Table": "tables",
    "View": "view",
    "notebook_html": "writing",
    "print_result": "terminal",
    "sections": "building",
    "write": "writing",
}

__all__ = ["Cell", "Section", "Table", "View", "plots", "print_result", "sections"]


def __getattr__(name: str) -> Any:
    if name == "plots":
        return importlib.import_module(f"{__name__}.plots")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
