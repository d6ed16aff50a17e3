"""Building blocks for the terminal. All text goes through `Text`, so that no name is read as markup."""

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import RenderableType
from rich.table import Table as Grid
from rich.text import Text

from reliaudit.report.cell import Cell
from reliaudit.wording import sentences, visible

STYLES = {
    "pass": "bold green",
    "fail": "bold red",
    "inconclusive": "bold yellow",
    "serious": "bold red",
    "warning": "bold yellow",
    "info": "bold blue",
}
_MOST_LISTED = 12


def text(content: object, style: str = "") -> Text:
    """Make a text that is shown as it is."""
    return Text.assemble((visible(content), style))


def listed(items: Iterable[tuple[Text, Text]]) -> Iterator[RenderableType]:
    """Lay out a list of marked items, cut short where it is long."""
    table, pairs = Grid.grid(padding=(0, 1)), list(items)
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for pair in pairs[:_MOST_LISTED]:
        table.add_row(*pair)
    if len(pairs) > _MOST_LISTED:
        table.add_row("", f"and {len(pairs) - _MOST_LISTED:,} more, in the report")
    if pairs:
        yield table


def grid(columns: Sequence[str], groups: Iterable[Iterable[Sequence[object]]], keys: int = 1) -> Grid:
    """Lay out groups of rows, with the first ``keys`` columns to the left."""
    table = Grid(box=box.HORIZONTALS, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for index, name in enumerate(columns):
        table.add_column(text(name), justify="left" if index < keys else "right", overflow="fold")
    for rows in groups:
        for row in rows:
            table.add_row(*map(_entry, row))
        table.add_section()
    return table


def _entry(given: object) -> Text:
    if not isinstance(given, Cell):
        return text(given)
    interval = f" ({given.interval})" if given.interval else ""
    count = "" if given.n is None or given.missing else f"\nn = {given.n:,}"
    return Text.assemble(sentences(given.text, given.spread), (interval + count, "dim"))
