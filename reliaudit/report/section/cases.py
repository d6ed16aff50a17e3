"""The mistakes themselves."""

from reliaudit.formatting import counted, sentences
from reliaudit.outcomes import Mistake
from reliaudit.report.cell import Cell
from reliaudit.report.section.base import Section
from reliaudit.report.section.labels import layout_of
from reliaudit.report.tables import Table
from reliaudit.report.view import View
from reliaudit.storage import file_names


def cases(view: View) -> Section:
    """List the mistakes that the gate accepted, and the most confident of the others."""
    title = "Which cases does it get wrong?"
    lists: dict[tuple[str, str], list[Mistake]] = {
        (name, kind): []
        for name in (*view.focus, *view.record.targets, *view.datasets)
        for kind in ("accepted", "confident")
    }
    for case in view.record.cases:
        lists[case.dataset, case.kind].append(case)
    if not (lists := {key: listed for key, listed in lists.items() if listed}):
        return Section(title, "This needs labelled cases that it gets wrong, in a result that lists them.")
    accepted = [
        f"On {name} the gate accepts {counted(_total(listed), 'wrong answer')}, which no person would see."
        for (name, kind), listed in lists.items()
        if kind == "accepted" and name in view.spoken_of
    ]
    return Section(
        title + view.of_first_run,
        sentences(*accepted) or "These are the mistakes of which it is surest.",
        "Have an expert look at these. Either the model is wrong, or the recorded label is."
        + " Their ids are left out of this report." * (not view.setting("ids", True)),
        tables={f"{kind}-{name}": _table(view, listed) for (name, kind), listed in lists.items()},
    )


def _table(view: View, listed: list[Mistake]) -> Table:
    name, kind, total = listed[0].dataset, listed[0].kind, _total(listed)
    columns: dict[str, list[object]] = {
        "Id": [case.id for case in listed],
        "Truth": [_truth(view, case.truth) for case in listed],
        "Answer": [view.shown(case.answer) for case in listed],
        "Confidence": [
            "" if case.confidence is None else Cell(case.confidence, unit="share") for case in listed
        ],
        "Gate": [case.action * (kind != "accepted") for case in listed],
    }
    columns = {heading: entries for heading, entries in columns.items() if any(entries)}
    others = "other " * view.has_policy
    title = "Accepted and wrong" if kind == "accepted" else f"The most confident {others}mistakes"
    kinds = "accepted wrong" if kind == "accepted" else f"{others}wrong"
    over = layout_of(view).every_task
    note = sentences(
        f"These are the {len(listed):,} that it was surest of, out of {total:,} {kinds} answers{over}."
        * (total > len(listed)),
        f"Every case is in decisions/{file_names(view.datasets)[name]}.csv.",
    )
    return Table(f"{title} on {name}", list(columns), list(zip(*columns.values(), strict=True)), note)


def _total(listed: list[Mistake]) -> int:
    """Count the mistakes that a list was cut from. Each task has a count of its own."""
    return sum({case.class_: case.total for case in listed}.values())


def _truth(view: View, truth: str) -> str:
    return view.shown(truth) + " (outside the classes)" * view.is_outside(truth)
