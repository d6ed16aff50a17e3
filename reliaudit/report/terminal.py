"""The result in a terminal. All text goes through `Text`, so that no name is read as markup."""

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from reliaudit.record import Record
from reliaudit.report import overview
from reliaudit.report.cell import Cell
from reliaudit.report.variants import variants_of
from reliaudit.report.view import View
from reliaudit.report.wording import label, sentences, visible
from reliaudit.table import RAW

_STYLES = {
    "pass": "bold green",
    "fail": "bold red",
    "inconclusive": "bold yellow",
    "serious": "bold red",
    "warning": "bold yellow",
    "info": "bold blue",
}
_MOST_LISTED = 12
_TARGETS_PER_TABLE = 2
_ACROSS_SEEDS = ("accuracy", "macro_f1", "ece", "coverage", "accept_rate")


def print_result(record: Record, console: Console) -> None:
    """Print the verdict, the findings, the headline figures, seeds, variants, repairs and notes."""
    view = View(record)
    blocks = (_opening, _verdict, _findings, _headline, _seeds, _variants, _repairs, _notes)
    for block in blocks:
        if parts := list(block(view)):
            console.print()
            for part in parts:
                console.print(part)


def _opening(view: View) -> Iterator[RenderableType]:
    yield _text(f"Reliability audit: {view.record.name}", "bold")
    yield _text(overview.subject(view))
    if view.record.synthetic:
        yield _text(overview.SYNTHETIC, "bold magenta")


def _verdict(view: View) -> Iterator[RenderableType]:
    verdict, sentence = view.record.verdict, overview.verdict_sentence(view.record)
    yield _text(
        f"Verdict: {verdict.upper() if verdict else 'none'}. ", _STYLES.get(verdict or "", "")
    ) + _text(sentence)
    yield from _listed(
        (
            _text(each.check.status.upper(), _STYLES[each.check.status]),
            _text(f"{each.check.requirement} on {each.check.dataset}", "bold")
            + Text("\n")
            + _text(each.reason or each.measured),
        )
        for each in overview.judged(view.record)
    )


def _findings(view: View) -> Iterator[RenderableType]:
    if not view.record.findings:
        return
    yield _text(f"Findings{view.of_first_run}", "bold")
    yield from _listed(
        (
            _text(finding.severity, _STYLES[finding.severity]),
            Text("\n").join(filter(None, (_text(finding.text), _text(finding.evidence, "dim")))),
        )
        for finding in view.record.findings
    )


def _headline(view: View) -> Iterator[RenderableType]:
    targets = view.record.targets
    for start in range(0, len(targets) or 1, _TARGETS_PER_TABLE):
        datasets = (view.source, *targets[start : start + _TARGETS_PER_TABLE])
        table = overview.headline_table(view, datasets)
        raw = [
            (f"{label(metric)}, raw", *(view.get(d, metric, stage=RAW)._replace(n=None) for d in datasets))
            for metric in ("accuracy", "macro_f1", "ece")
        ]
        yield _grid(table.columns, [table.rows, raw])
        for name in datasets[1:]:
            if worse := [
                label(m) for m in overview.HEADLINE if overview.against_source(view, name, m) == "worse"
            ]:
                yield _text(f"Worse on {name}, beyond sampling error: {', '.join(worse)}.")
        gaps = (cell.note for row in table.rows for cell in row if isinstance(cell, Cell) and cell.missing)
        yield from (_text(f"n/a: {reason}.", "dim") for reason in dict.fromkeys(gaps) if reason)
    ranges = (
        "Ranges are 95% intervals."
        if len(view.seeds) == 1
        else (
            f"Means of {len(view.seeds)} seeds. Ranges are sampling error: the seeds' 95% intervals, averaged."
        )
    )
    yield _text(f"Figures are after calibration unless raw. {ranges}", "dim")


def _seeds(view: View) -> Iterator[RenderableType]:
    if len(view.seeds) == 1:
        return
    yield _text(f"Across seeds {', '.join(view.seeds)}", "bold")
    groups = [
        [
            (name, label(metric), _with_spread(cell), view.get(name, metric, seed="mean").interval)
            for metric in _ACROSS_SEEDS
            if not (cell := view.get(name, metric)).missing
        ]
        for name in view.datasets
    ]
    yield _grid(("Dataset", "Measure", "Mean ±SD", "95% t interval"), groups, keys=2)


def _variants(view: View) -> Iterator[RenderableType]:
    if len(view.variants) == 1:
        return
    variants = variants_of(view)
    for name in view.labelled:
        yield _text(f"Variants on {name}: raw macro-F1", "bold")
        rows = [
            (
                each.name,
                each.baseline,
                len(each.view.seeds),
                _with_spread(each.view.get(name, "macro_f1", stage=RAW)),
                f"{each.difference(name, 'macro_f1')}{'*' * abs(each.side(name, 'macro_f1'))}"
                if each.baseline
                else "",
            )
            for each in variants
        ]
        yield _grid(("Variant", "Against", "Seeds", "Mean ±SD", "Paired difference"), [rows], keys=2)
    yield _text("* Beyond both sampling error and the spread across seeds.", "dim")


def _repairs(view: View) -> Iterator[RenderableType]:
    for repair in view.record.repairs:
        yield _text(f"Repair on {repair.dataset}", "bold")
        yield _text(repair.recommendation)


def _notes(view: View) -> Iterator[RenderableType]:
    if view.record.notes:
        yield _text("Notes", "bold")
        yield from _listed((Text("-"), _text(note)) for note in view.record.notes)
    if view.record.synthetic:
        yield _text(overview.SYNTHETIC, "bold magenta")


def _text(text: object, style: str = "") -> Text:
    return Text.assemble((visible(text), style))


def _with_spread(cell: Cell) -> str:
    return sentences(cell.text, cell.spread)


def _listed(items: Iterable[tuple[Text, Text]]) -> Iterator[RenderableType]:
    grid, pairs = Grid.grid(padding=(0, 1)), list(items)
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for pair in pairs[:_MOST_LISTED]:
        grid.add_row(*pair)
    if len(pairs) > _MOST_LISTED:
        grid.add_row("", f"and {len(pairs) - _MOST_LISTED:,} more, in the report")
    if pairs:
        yield grid


def _grid(columns: Sequence[str], groups: Iterable[Iterable[Sequence[object]]], keys: int = 1) -> Grid:
    grid = Grid(box=box.HORIZONTALS, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for index, name in enumerate(columns):
        grid.add_column(_text(name), justify="left" if index < keys else "right", overflow="fold")
    for rows in groups:
        for row in rows:
            grid.add_row(*map(_entry, row))
        grid.add_section()
    return grid


def _entry(given: object) -> Text:
    if not isinstance(given, Cell):
        return _text(given)
    interval = f" ({given.interval})" if given.interval else ""
    count = "" if given.n is None or given.missing else f"\nn = {given.n:,}"
    return Text.assemble(given.text, (interval + count, "dim"))
