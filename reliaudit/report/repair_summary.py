"""The first screen of ``reliaudit repair``: the verdict after repair, and the one recommendation."""

import dataclasses
from collections.abc import Iterator

from reliaudit.formatting import joined
from reliaudit.outcomes import RepairSummary, Status, worst
from reliaudit.report.items import finding_item, requirement_items
from reliaudit.report.repairs import advice, subject_of, worst_first
from reliaudit.report.section.base import Section
from reliaudit.report.section.repair import ladder_tables
from reliaudit.report.summary import Item, Summary, to_read
from reliaudit.report.view import View
from reliaudit.report.wording.repair import STEPS
from reliaudit.results import Record

_SEVERITIES = ("serious", "warning")


def repair_summary(result: Record | View) -> Summary:
    """Say whether the requirements pass after repair, what to do, and what that costs."""
    view = View.of(result)
    record, repairs = view.record, worst_first(view.record)
    # The source, and figures across several targets, are not repaired.
    unrepaired = [check for check in record.checks if check.dataset not in record.targets]
    status = worst([*(each.status for each in repairs), *(check.status for check in unrepaired)])
    requirements = [*(item for each in repairs for item in _requirements(view, each))]
    requirements += requirement_items(unrepaired)
    warnings = [
        dataclasses.replace(finding_item(found), text=subject_of(view, each) + found.text)
        for severity in _SEVERITIES
        for each in repairs
        for found in each.advice
        if found.severity == severity
    ]
    # Where nothing is changed, what was found before the repair still holds.
    kept = set(record.targets) - {each.dataset for each in repairs if each.fix not in (None, "none")}
    warnings += (finding_item(f) for f in record.findings if f.severity == "serious" and f.dataset in kept)
    hints = (found.hint for each in repairs for found in each.advice if found.hint)
    return Summary(
        title=f"Repair on {joined(record.targets, most=2)}",
        subject=f"It starts from {_start(view)}.",
        status=status,
        verdict=_verdict(record, status, to_read(requirements, warnings) or "the warnings" * bool(warnings)),
        requirements=tuple(sorted(requirements, key=lambda item: item.tag == "pass")),
        findings=tuple(warnings),
        next_step=advice(view, codes=STEPS),
        hints=tuple(dict.fromkeys(hints)),
        details={
            f"{each.dataset}-{each.label}": Section(
                f"{subject_of(view, each)}The fixes", "", tables=ladder_tables(view, each)
            )
            for each in repairs
        },
        notes=tuple(subject_of(view, each) + note for each in repairs for note in each.notes),
        synthetic=record.synthetic,
    )


def _start(view: View) -> str:
    if view.record.command == "audit":
        return f"a policy that was fitted on {view.source}"
    rule = view.record.provenance.get("rule")
    return (
        "the saved policy" if view.has_policy else "the model as it is"
    ) + f", which answers {rule}" * bool(rule)


def _verdict(record: Record, status: Status | None, unread: str) -> str:
    if status is None:
        return "No requirement was set, so nothing is passed or failed."
    if status == "pass":
        repaired = any(each.fix != "none" for each in record.repairs)
        but = f", but read {unread}" * bool(unread)
        return f"It meets the requirements {'once it is repaired' if repaired else 'as it is'}{but}."
    if status == "fail":
        return "It does not meet the requirements, and no repair mends that."
    return "No repair is shown to work. That is not a pass."


def _requirements(view: View, repair: RepairSummary) -> Iterator[Item]:
    """Give the saved policy's checks or, if it has none, those before repair."""
    before = [c for c in view.record.checks if c.dataset == repair.dataset and repair.label in ("", c.class_)]
    when = ", after repair" if repair.checks and repair.fix != "none" else ", before repair"
    items = requirement_items(repair.checks or before)
    for item in items:
        yield dataclasses.replace(
            item, heading=item.heading + when, section="repair" if repair.checks else item.section
        )
    if repair.status not in (None, "pass") and all(item.tag == "pass" for item in items):
        why = "A promise could not be made there." if repair.closed else "It could not be judged."
        yield Item(
            tag=repair.status, heading=f"{subject_of(view, repair)}The repair on {repair.dataset}", text=why
        )
