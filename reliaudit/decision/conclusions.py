"""What an audit concludes, as plain data for ``results.json``. None stands for a missing number."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["pass", "fail", "inconclusive"]
Severity = Literal["serious", "warning", "info"]

FIXES = {
    "none": "no repair",
    "prior": "prior correction",
    "calibration": "temperature plus bias",
    "conformal": "temperature plus bias, with new conformal thresholds",
    "gate": "a new gate, on top of the cheaper fixes",
}
"""The ladder of fixes in rising cost, with what to call each."""


@dataclass(frozen=True, kw_only=True)
class Check:
    """One requirement, judged on one dataset. ``low`` and ``high`` are its one-sided bounds."""

    requirement: str
    dataset: str
    status: Status
    limit: float
    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int = 0
    groups: int = 0
    more_groups: int | None = None
    reason: str = ""
    run: str = ""
    metric: str = ""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A plain sentence, and the figures that back it."""

    severity: Severity
    kind: str
    dataset: str
    text: str
    evidence: str = ""


@dataclass(frozen=True, kw_only=True)
class RepairPoint:
    """One metric on held-out target groups, after a fix fitted on ``labels`` labelled groups.

    The value is the mean over the draws, and ``n`` the held-out rows that a typical draw's figure rests on.
    ``required`` marks a figure that a requirement names.
    """

    fix: str
    labels: int
    metric: str
    class_: str = ""
    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int = 0
    required: bool = False


@dataclass(frozen=True, kw_only=True)
class RepairSummary:
    """The ladder of fixes on one target, and what to do.

    ``fix`` and ``labels`` are the recommended rung, if any, and ``status`` is the requirements' after repair.
    ``checks`` judge that rung's saved policy on the groups it was not fitted on. ``groups`` counts the
    labelled groups there are, and ``more_groups`` about how many more would settle an open answer.
    """

    dataset: str
    recommendation: str
    points: tuple[RepairPoint, ...] = ()
    notes: tuple[str, ...] = ()
    fix: str | None = None
    labels: int | None = None
    status: Status | None = None
    checks: tuple[Check, ...] = ()
    more_groups: int | None = None
    groups: int = 0
    draws: int = 0


def overall(checks: tuple[Check, ...]) -> Status | None:
    """Give the worst status among the checks, or None where there are none."""
    order: tuple[Status, ...] = ("fail", "inconclusive", "pass")
    return next((status for status in order if any(check.status == status for check in checks)), None)
