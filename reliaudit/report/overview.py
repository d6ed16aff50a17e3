"""What opens the report and fills the terminal: the verdict, and the source beside each target."""

from collections.abc import Sequence
from dataclasses import dataclass

from reliaudit.decision.conclusions import Check, Status, overall
from reliaudit.record import Record
from reliaudit.report.cell import Cell, cell_of
from reliaudit.report.names import label, unit_of
from reliaudit.report.tables import Table
from reliaudit.report.view import View
from reliaudit.wording import counted, joined, sentences

SYNTHETIC = "Synthetic data: these figures say nothing about any real device, site or population."
HEADLINE = {
    "accuracy": "answers that are right",
    "balanced_accuracy": "the same, with every class counting equally",
    "macro_f1": "few misses and few false alarms, in every class",
    "ece": "gap between confidence and accuracy; lower is better",
    "coverage": "shortlists of classes that hold the true one",
    "set_size": "classes on the shortlist; lower is better",
    "accept_rate": "cases that pass with no person looking",
    "accepted_accuracy": "accepted answers that are right",
}
# What to call a rise and a fall. More coverage or more accepted cases need be no better.
_CHANGES = {"ece": ("worse", "better")} | dict.fromkeys(
    ("coverage", "set_size", "accept_rate"), ("higher", "lower")
)
_WIDEST_RANGE = 0.4


@dataclass(frozen=True)
class Judged:
    """One requirement on one dataset, shown by its worst seed."""

    check: Check
    measured: Cell
    reason: str


def judged(record: Record) -> list[Judged]:
    """List the requirements, worst first."""
    repeats: dict[tuple[str, str], list[Check]] = {}
    for check in record.checks:
        repeats.setdefault((check.requirement, check.dataset), []).append(check)
    order: tuple[Status, ...] = ("fail", "inconclusive", "pass")
    return sorted(map(_worst, repeats.values()), key=lambda each: order.index(each.check.status))


def verdict_sentence(record: Record) -> str:
    """Say what the verdict means."""
    statuses = [each.check.status for each in judged(record)]
    if not statuses:
        return "No requirement (such as --require 'accuracy>=0.8') was set, so nothing is passed or failed."
    failed, unsettled = statuses.count("fail"), statuses.count("inconclusive")

    def some(count: int) -> str:
        return "the requirement" if len(statuses) == 1 else f"{count} of {len(statuses)} requirements"

    if failed:
        rest = f"The data cannot settle {unsettled} more." if unsettled else ""
        return sentences(f"The model does not meet {some(failed)}.", rest)
    if unsettled:
        return f"The data cannot show whether the model meets {some(unsettled)}. That is not a pass."
    met = "the requirement" if len(statuses) == 1 else f"all {len(statuses)} requirements"
    return f"The model meets {met}, with room for sampling error."


def requirements_table(title: str, checks: Sequence[Check]) -> Table:
    """Give every check, seed by seed, with the bounds that decided it."""
    rows = [
        (check.requirement, sentences(check.dataset, check.run), check.status.upper(), _measured(check))
        for check in checks
    ]
    note = "Each range runs between the two one-sided bounds that decided the outcome."
    return Table(title, ("Requirement", "Dataset", "Outcome", "Measured"), rows, note)


def headline_metrics(view: View) -> list[str]:
    """List the headline metrics that any dataset has."""
    return [metric for metric in HEADLINE if view.having(metric)]


def headline_table(view: View, datasets: Sequence[str]) -> Table:
    """Set the datasets side by side."""
    rows = [
        (label(metric), *(_headline(view, name, metric) for name in datasets))
        for metric in headline_metrics(view)
    ]
    cases = ("Cases", *(Cell(_cases(view, name), unit="count") for name in datasets))
    return Table(
        "The source beside each target",
        ("Measure", *datasets),
        [cases, *rows],
        f"Figures are after calibration. {reading_note(view)}",
    )


def against_source(view: View, dataset: str, metric: str) -> str:
    """Say in a word how a target differs from the source, if that is beyond chance."""
    cell = view.get(dataset, metric)
    comparisons = len(HEADLINE) * len(view.record.targets)
    if side := cell.minus(view.get(view.source, metric)).side(comparisons=comparisons):
        return _CHANGES.get(metric, ("better", "worse"))[side < 0]
    return "too few" if cell.unit == "share" and cell.high - cell.low > _WIDEST_RANGE else ""


def reading_note(view: View) -> str:
    """Say what the ranges beside the figures are."""
    if len(view.seeds) == 1:
        return "Ranges are 95% intervals."
    return (
        f"Means of {len(view.seeds)} seeds; ± is the standard deviation across them. "
        "Ranges are sampling error: the seeds' 95% intervals, averaged."
    )


def subject(view: View) -> str:
    """Say what was tested on what."""
    record = view.record
    tested = (
        f"tested there and on {joined(record.targets)}" if record.targets else "tested on other cases of it"
    )
    parts = [counted(len(record.classes), "class", "classes")]
    parts += [counted(len(view.seeds), "seed")] * (len(view.seeds) > 1)
    parts += [f"{len(view.variants)} variants, of which {view.variant} is the main one"] * (
        len(view.variants) > 1
    )
    return f"Calibrated on {record.source}, {tested}. {', '.join(parts)}."


def _cases(view: View, dataset: str) -> float:
    return view.get(dataset, "accept_rate").n or 0


def _headline(view: View, dataset: str, metric: str) -> Cell:
    cell = view.get(dataset, metric)
    note = "" if metric == "ece" and not cell.missing else cell.note  # only its definition
    return cell._replace(n=None if cell.n == _cases(view, dataset) else cell.n, note=note)


def _worst(repeats: list[Check]) -> Judged:
    status = overall(tuple(repeats))
    alike = [check for check in repeats if check.status == status]
    check = alike[0]
    seeds = f"So in {len(alike)} of {len(repeats)} seeds; shown is {check.run}." if repeats[1:] else ""
    return Judged(check, _measured(check), sentences(check.reason, seeds))


def _measured(check: Check) -> Cell:
    return cell_of(check, unit_of(check.metric))
