"""What a repair concludes, as plain data for ``results.json``. None stands for a missing number."""

from dataclasses import dataclass

from reliaudit.decision.conclusions import Check, Status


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
class Rung:
    """How to show one fix's points.

    ``after`` has the titles of the fixes that it stands on, and ``splits``, for each number of labels, the
    groups that each fix took. ``figures`` are the metrics and classes that say most about it.
    """

    fix: str
    title: str
    after: tuple[str, ...] = ()
    figures: tuple[tuple[str, str], ...] = ()
    splits: tuple[tuple[int, ...], ...] = ()


@dataclass(frozen=True, kw_only=True)
class Change:
    """One figure on the saved policy's held-out groups: before, and under that policy with its interval."""

    metric: str
    class_: str = ""
    before: float | None = None
    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int = 0


@dataclass(frozen=True, kw_only=True)
class RepairSummary:
    """The ladder of fixes on one target, and what to do.

    Attributes
    ----------
    recommendation : str
        The advice as one text. ``lines`` has it in its parts.
    fix, labels : str or None, int or None
        The recommended rung, if any, and the labelled groups that it was fitted on.
    status : {"pass", "fail", "inconclusive"} or None
        The requirements' after repair. It is never "pass" or None where the gate is ``closed``.
    checks, changes
        The saved policy's requirements and figures, on the groups that it was not fitted on.
    closed : bool
        Whether a promise that was asked for could not be made on the target, so that the gate accepts nothing.
    fitting_groups : dict of fix to tuple of str
        The groups (or else ids, or row numbers from 1) that the saved policy was fitted on.
    groups, more_groups : int, int or None
        The labelled groups that there are, and about how many more would settle an open answer.
    gain, harm : pair of metric and class, or None
        The figure that the repair aims at, and the sensitivity that its fixes put most at risk.

    Examples
    --------
    >>> RepairSummary(dataset="phone", recommendation="Keep the source policy.", fix="none").closed
    False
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
    lines: tuple[str, ...] = ()
    rungs: tuple[Rung, ...] = ()
    changes: tuple[Change, ...] = ()
    closed: bool = False
    fitting_groups: dict[str, tuple[str, ...]] | None = None
    gain: tuple[str, str] | None = None
    harm: tuple[str, str] | None = None
