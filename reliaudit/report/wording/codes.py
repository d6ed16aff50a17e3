"""Every code that the core words, and the calls that put an outcome into words."""

import dataclasses
from collections.abc import Mapping

from reliaudit.outcomes import Finding, Outcome, RepairSummary
from reliaudit.report.wording import (
    checks,
    comparisons,
    differences,
    labels,
    monitor,
    notes,
    plans,
    policy,
    repair,
)
from reliaudit.report.wording.entries import Said, Wording, Wordings
from reliaudit.report.wording.findings import accuracy, calibration, cases, drift, duplicates, gate
from reliaudit.report.wording.vocabulary import Vocabulary

KINDS: dict[str, tuple[Wordings, ...]] = {
    "Checks": (checks.WORDINGS, labels.WORDINGS),
    "Findings": (
        accuracy.WORDINGS,
        calibration.WORDINGS,
        gate.WORDINGS,
        cases.WORDINGS,
        drift.WORDINGS,
        duplicates.WORDINGS,
    ),
    "Repairs": (repair.WORDINGS,),
    "Differences beyond noise": (differences.WORDINGS,),
    "Notes": (notes.WORDINGS,),
    "Notes on a policy": (policy.WORDINGS,),
    "Comparisons": (comparisons.WORDINGS,),
    "The monitor": (monitor.WORDINGS,),
    "Plans": (plans.WORDINGS,),
}
"""The wordings under each heading of the manual's page of outcomes."""

WORDINGS = {code: each for kind in KINDS.values() for part in kind for code, each in part.items()}


def said(outcome: Outcome, words: Vocabulary, wordings: Mapping[str, Wording] = WORDINGS) -> Said:
    """Put an outcome into words."""
    return wordings[outcome.code].said(outcome, words)


def note_text(note: Outcome | str, class_names: Mapping[str, str] | None = None) -> str:
    """Put a note into words. One that came with the data, or from a plugin, is in words already."""
    return (
        note if isinstance(note, str) else said(note, Vocabulary(class_names or {}, [], "case", "group")).text
    )


def worded(finding: Finding, words: Vocabulary, wordings: Mapping[str, Wording] = WORDINGS) -> Finding:
    """Fill in a finding's text. One that came with its own sentence keeps it."""
    if finding.text:
        return finding
    text, evidence, hint = said(finding.outcome, words, wordings)
    section = finding.section or wordings[finding.kind].section
    return dataclasses.replace(finding, text=text, evidence=evidence, hint=hint, section=section)


def worded_repair(summary: RepairSummary, words: Vocabulary) -> RepairSummary:
    """Fill in the texts of a repair's advice and of its checks."""
    first, *others = advice = [worded(each, words) for each in summary.advice]
    steps = [each.text for each in others if each.kind in repair.STEPS]
    lines = (first.text, *steps, *(each.text for each in others if each.severity != "info"))
    return dataclasses.replace(
        summary,
        advice=tuple(advice),
        lines=lines,
        recommendation=" ".join(lines),
        notes=tuple(each.text for each in others if each.text not in lines),
        checks=tuple(checks.worded_check(check, words) for check in summary.checks),
    )


def manual_entry(code: str) -> str:
    """Give the place of a code's entry within the manual, or nothing for a plugin's code."""
    return f"reference/outcomes.html#{code}" if code in WORDINGS else ""
