"""A summary in the terminal. All text goes through `Text`, so that no name is read as markup."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from reliaudit.formatting import joined, sentences, visible
from reliaudit.report.cell import Cell, Marked, Tally
from reliaudit.report.section.base import Section
from reliaudit.report.summary import SYNTHETIC, Item, Summary, left_out
from reliaudit.report.tables import MOST_COLUMNS, Table, Tag

STYLES = {
    "pass": "bold green",
    "fail": "bold red",
    "inconclusive": "bold yellow",
    "serious": "bold red",
    "warning": "bold yellow",
    "info": "bold blue",
    "worse": "red",
    "alarm": "bold red",
    "cannot tell": "bold yellow",
    "signal": "bold yellow",
    "recovered": "bold green",
}
_SCREEN_LINES, _FEWEST_REQUIREMENTS, _FINDINGS_ON_A_SCREEN = 28, 2, 3
_MOST_ROWS = 30
_SHORT = {
    "Positives": "Pos.",
    "Average precision": "AP",
    "Threshold": "Thr.",
    "Sensitivity": "Sens.",
    "Specificity": "Spec.",
    "Observed over expected": "O/E",
}


def print_summary(summary: Summary, console: Console, *, details: bool = False) -> None:
    """Print one screen or, with ``details``, all that the summary holds."""
    if details:
        console.print(_spaced(_in_full(summary)), crop=False)
        return
    for shown, count in _ever_less(summary):  # the lines on the files take the rest of the screen
        screen = _spaced(_one_screen(shown, count))
        if len(console.render_lines(screen, console.options.update_width(80))) <= _SCREEN_LINES:
            break
    console.print(screen, crop=False)


def _ever_less(summary: Summary) -> Iterator[tuple[Summary, int]]:
    """Give what to show, with how many of its requirements, leaving out one more thing each time."""
    most = min(len(summary.requirements), _SCREEN_LINES // 2)
    yield summary, most
    summary, fewest = replace(summary, figures={}), min(most, _FEWEST_REQUIREMENTS)
    yield from ((summary, count) for count in range(most, fewest - 1, -1))
    yield (summary := replace(summary, subject="")), fewest
    unexplained = tuple(replace(item, why_open="") for item in summary.requirements)
    yield replace(summary, requirements=unexplained), fewest


def _spaced(blocks: Iterable[list[RenderableType]]) -> Group:
    return Group(*[part for block in blocks if block for part in (Text(), *block)][1:])


def verdict_line(summary: Summary) -> Text:
    """Give the verdict and what it means."""
    word = f"Verdict: {summary.heading}. " if summary.status else f"{summary.heading}. "
    marked = text(f" {SYNTHETIC}" * summary.synthetic, "bold magenta")
    return text(word, STYLES.get(summary.status or "", "bold")) + text(summary.verdict) + marked


def _one_screen(summary: Summary, count: int) -> Iterator[list[RenderableType]]:
    requirements = summary.requirements[:count]
    findings = summary.findings[:_FINDINGS_ON_A_SCREEN]
    yield _opening(summary)
    yield [verdict_line(summary), *listed(_brief(item, why=item is requirements[0]) for item in requirements)]
    said = [section.sentence for section in summary.figures.values() if section.sentence]
    yield [text(first) for first in said[:1]]
    yield [*listed(map(_brief, findings)), *_aside(summary.findings_from)]
    step = ("\n" if "\n" in summary.next_step else " ").join((summary.next_step, *summary.hints[:1])).strip()
    rest = left_out(summary.requirements[len(requirements) :], summary.findings[len(findings) :])
    yield [
        *[text("Next: ", "bold") + _paragraph(step)] * bool(step),
        *_commands(step),
        text(f"--details gives {joined([*rest, 'the figures'])}.", "dim"),
    ]


def _in_full(summary: Summary) -> Iterator[list[RenderableType]]:
    yield _opening(summary)
    yield [verdict_line(summary), *listed(map(_whole, summary.requirements))]
    yield _under("Findings", [*listed(map(_whole, summary.findings)), *_aside(summary.findings_from)])
    yield from map(_section, (*summary.figures.values(), *summary.details.values()))
    yield _under("Notes", listed((Text("-"), text(note)) for note in summary.notes))
    steps = filter(None, (summary.next_step, *summary.hints))
    yield _under("Next", listed((Text("-"), _paragraph(step)) for step in steps))
    yield [*_commands("\n".join((summary.next_step, *summary.hints)))]
    yield [text(SYNTHETIC, "bold magenta")] * summary.synthetic


def _opening(summary: Summary) -> list[RenderableType]:
    return [_lines(text(summary.title, "bold"), text(summary.subject))]


def _brief(item: Item, *, why: bool = False) -> tuple[Text, Text]:
    caution = text(item.caution and f"Caution: {item.caution}", "yellow")
    tag = text(item.tag.upper() if item.heading else item.tag, STYLES.get(item.tag, ""))
    return tag, _lines(text(item.heading, "bold"), text(sentences(item.text, item.why_open * why)), caution)


def _whole(item: Item) -> tuple[Text, Text]:
    tag, said = _brief(item)
    codes = item.codes and f"[{', '.join(item.codes)}]"
    return tag, _lines(said, text(sentences(item.evidence, item.hint, codes or ""), "dim"))


def _section(section: Section) -> list[RenderableType]:
    parts: list[RenderableType] = [_lines(text(section.title, "bold"), _paragraph(section.sentence))]
    for table in section.tables.values():
        parts += [Text(), *printed(table)][2 if table.title == section.title else 0 :]
    return parts


def _aside(words: str) -> list[Text]:
    return [text(words, "dim")] * bool(words)


def _under(heading: str, parts: Iterable[RenderableType]) -> list[RenderableType]:
    body = list(parts)
    return body and [text(heading, "bold"), *body]


def _paragraph(lines: str) -> Text:
    return _lines(*(text(line) for line in lines.splitlines() if not line.startswith(" ")))


def _commands(lines: str) -> Iterator[Text]:
    """An indented line is a command, which must stay on one line to be pasted."""
    return (
        Text(visible(line), no_wrap=True, overflow="ignore")
        for line in lines.splitlines()
        if line.startswith(" ")
    )


def _lines(*parts: Text) -> Text:
    return Text("\n").join(filter(None, parts))


def text(content: object, style: str = "") -> Text:
    """Make a text that is shown as it is."""
    return Text.assemble((visible(content), style))


def listed(items: Iterable[tuple[Text, Text]]) -> Iterator[RenderableType]:
    """Lay out a list of marked items."""
    table = Grid.grid(padding=(0, 1))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for pair in items:
        table.add_row(*pair)
    if table.rows:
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


def printed(table: Table) -> Iterator[RenderableType]:
    """Lay out one of the report's tables. A wide one gives its values alone, so that it fits."""
    wide, shown = len(table.columns) > MOST_COLUMNS, table.shortened(_MOST_ROWS)
    rows = [[each.text if wide and isinstance(each, Cell) else each for each in row] for row in shown.rows]
    yield text(table.title, "bold")
    headings = [_SHORT.get(column, column) if wide else column for column in table.columns]
    yield grid(headings, [rows], keys=(*table.numeric, True).index(True))
    yield from reasons(shown)
    if note := sentences(shown.note, "The report has the intervals." * wide):
        yield text(note, "dim")


def reasons(table: Table) -> Iterator[Text]:
    """Say why a table's missing figures are missing."""
    notes = (cell.note for row in table.rows for cell in row if isinstance(cell, Cell) and cell.missing)
    return (text(f"n/a: {reason}.", "dim") for reason in dict.fromkeys(notes) if reason)


def _entry(given: object) -> Text:
    if isinstance(given, Tag):
        return text(given, STYLES.get(given.lower(), ""))
    if isinstance(given, Marked) and given.mark:
        return text(f"{given.mark} ", STYLES.get(given.mark, "dim")) + _entry(Cell(*given))
    if isinstance(given, Tally):
        return Text.assemble(given.text, (f" ({Cell(*given).text})", "dim"))
    if not isinstance(given, Cell):
        return text(given)
    interval = f" ({given.interval})" if given.interval in given.details else ""
    count = "" if given.n is None or given.missing else f"\nn = {given.n:,}"
    return Text.assemble(sentences(given.text, given.spread), (interval + count, "dim"))
