"""Checks and findings, as a first screen lists them."""

from collections.abc import Sequence

from reliaudit.formatting import sentences
from reliaudit.outcomes import Check, Finding, Outcome, overall
from reliaudit.report.summary import Item

_WORST_FIRST = ("fail", "inconclusive", "pass")


def requirement_items(checks: Sequence[Check]) -> tuple[Item, ...]:
    """List each requirement on each dataset, worst first. One that several seeds judged shows its worst."""
    repeats: dict[tuple[str, str, str], list[Check]] = {}
    for check in checks:
        repeats.setdefault((check.requirement, check.dataset, check.class_), []).append(check)
    items = map(_worst_seed, sorted(repeats.values(), key=lambda alike: min(map(_room, alike))))
    return tuple(sorted(items, key=lambda item: (_WORST_FIRST.index(item.tag), not item.caution)))


def finding_item(finding: Finding) -> Item:
    """Give a finding as a first screen lists it."""
    return Item(
        tag=finding.severity,
        text=finding.text,
        evidence=finding.evidence,
        hint=finding.hint,
        codes=(finding.kind,),
        section=finding.section,
        class_=finding.class_,
    )


def _room(check: Check) -> float:
    """Of many passes, a short list shows those that are nearest their limits."""
    return abs(check.value - check.limit) if check.status == "pass" and check.value is not None else 0


def _lead(check: Check) -> float:
    """Give how far a figure lies on the good side of its limit."""
    at_least = not check.remarks or check.remarks[0].numbers.get("at_least", True)
    return 0 if check.value is None else (check.value - check.limit) * (1 if at_least else -1)


def _worst_seed(repeats: list[Check]) -> Item:
    status = overall(tuple(repeats))
    alike = [check for check in repeats if check.status == status]
    check = min(alike, key=lambda check: (not check.caution, _lead(check)))
    how_many = "all" if len(alike) == len(repeats) else f"{len(alike)} of them"
    seeds = f"That is the worst of {len(repeats)} runs ({check.run}); {how_many} give {check.status.upper()}."
    return Item(
        tag=check.status,
        heading=f"{check.requirement} on {check.dataset}",
        text=sentences(check.text, seeds * bool(repeats[1:])),
        evidence=check.details,
        why_open=(check.grounds or check.details) * (status == "inconclusive"),
        caution=check.caution,
        hint=check.hint,
        codes=tuple(remark.code for remark in check.remarks if _worth_explaining(remark)),
        section=check.section,
        class_=check.class_,
    )


def _worth_explaining(remark: Outcome) -> bool:
    return remark.code not in ("measured", "also_measured", "model_judged")
