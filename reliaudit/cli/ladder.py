"""A repair in the terminal: a table for each rung, then the advice."""

from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.text import Text

from reliaudit import table
from reliaudit.decision.conclusions import FIXES, Check, RepairSummary
from reliaudit.decision.repair.steps import stage_of, step_of
from reliaudit.report.cell import Cell
from reliaudit.report.console import STYLES, grid, listed, text
from reliaudit.report.overview import SYNTHETIC
from reliaudit.report.repairs import Key, Ladder, heading, ladder
from reliaudit.result import Result
from reliaudit.wording import number

_TITLES = {
    "calibration": "Temperature plus bias",
    "conformal": "Temperature plus bias, then new conformal thresholds on other groups",
    "gate": "A new gate, on further groups",
}
_COLUMNS = {
    "calibration": ("accuracy", "balanced_accuracy", "ece"),
    "conformal": ("coverage", "set_size"),
    "gate": ("accept_rate", "accepted_accuracy"),
}
_COLUMNS_PER_TABLE = 3


def print_repairs(result: Result, console: Console) -> None:
    """Print each target's ladder, the recommendation, and the checks and notes behind it."""
    for summary in result.repairs:
        console.print()
        for part in _summary(result, summary):
            console.print(part)
    if on_source := [check for check in result.checks if check.dataset == result.source]:
        console.print(text(f"\nOn {result.source}, which is not repaired", "bold"), *_checks(on_source))
    if result.synthetic:
        console.print(text(SYNTHETIC, "bold magenta"))


def _summary(result: Result, summary: RepairSummary) -> Iterator[RenderableType]:
    yield text(f"Repair on {summary.dataset}", "bold")
    if summary.draws:
        yield text(
            f"{summary.groups:,} labelled groups. Each fix is fitted on some and scored on the rest: "
            f"means of {summary.draws} draws, with the 95% range to expect of one fit."
        )
    steps = ladder(summary)
    for fix, title in _TITLES.items():
        if keys := _keys(steps, fix, summary):
            yield Text()
            if any(point.fix == fix for point in summary.points):
                yield text(title, "bold")
            yield grid(["Labels", *map(heading, keys)], [_rows(result, steps, fix, keys)])
    yield Text()
    status = text(f"{summary.status.upper()}. ", STYLES[summary.status]) if summary.status else Text()
    yield text("Recommendation: ", "bold") + status + text(summary.recommendation)
    yield from _checks(list(summary.checks))
    yield from listed((Text("-"), text(note)) for note in summary.notes)


def _keys(steps: Ladder, fix: str, summary: RepairSummary) -> list[Key]:
    """Choose a rung's columns: what is required of it, then its usual figures and the least covered class."""
    usual = [(metric, "") for metric in _COLUMNS[fix]]
    if classes := [
        key for key in steps if key[0] == "coverage" and key[1] and not _before(steps, key).missing
    ]:
        usual[1:1] = [min(classes, key=lambda key: _before(steps, key).high)] if fix == "conformal" else []
    named = dict.fromkeys((point.metric, point.class_) for point in summary.points if point.required)
    required = [key for key in named if stage_of(table.Key.parse(key[0]).metric) == fix]
    # Of many, as from class=*, the lowest stand for the rest.
    required.sort(key=lambda key: _before(steps, key).value)
    return [key for key in dict.fromkeys([*required[:2], *usual]) if key in steps][:_COLUMNS_PER_TABLE]


def _before(steps: Ladder, key: Key) -> Cell:
    return steps[key]["none"][0]


def _rows(result: Result, steps: Ladder, fix: str, keys: list[Key]) -> Iterator[list[object]]:
    for shown in ("none", "prior", fix):
        for labels in steps[keys[0]].get(shown, ()):
            stages = step_of(shown, labels, result.policy.kind).stages
            name = "+".join(str(groups) for _, groups in stages) or FIXES[shown]
            yield [name, *(_short(steps[key][shown][labels]) for key in keys)]


def _short(cell: Cell) -> str:
    """Write a figure so that three fit on a line."""
    if not cell.interval or cell.low < 0:
        return str(cell)
    return f"{cell.text} ({number(cell.low, cell.unit)}-{number(cell.high, cell.unit)})"


def _checks(checks: list[Check]) -> Iterator[RenderableType]:
    worst_first = sorted(checks, key=lambda check: check.status == "pass")
    return listed(
        (
            text(each.status.upper(), STYLES[each.status]),
            text(f"{each.requirement} ", "bold") + text(each.reason),
        )
        for each in worst_first
    )
