"""What reliaudit asks of a fix, and what it hands one."""

import copy
import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from reliaudit.arrays import Array
from reliaudit.data.predictions import Predictions
from reliaudit.errors import NotAvailable
from reliaudit.evaluation.frame import Frame
from reliaudit.outcomes import Outcome
from reliaudit.plugins.state import Named
from reliaudit.policy import Policy
from reliaudit.policy.answering import bound_rule
from reliaudit.policy.fitting import fit_calibrator, fit_rule
from reliaudit.repair.task import RepairTask
from reliaudit.report.wording.policy import text_of
from reliaudit.settings import Choice


@runtime_checkable
class Fix(Protocol):
    """A rung of the repair ladder. The ladder draws its rows, and scores it on others.

    A fix may also have these.

    ``share``
        Its share of the labels where several fixes are stacked: 1 by default, and 0 if it needs none.
    ``check(task)``
        Raises `NotAvailable` with what it lacks, as in "needs features". The advice then names it. So may
        ``fit``.
    ``helps(task)``
        False where there is no point in trying it.

    Attributes
    ----------
    title : str
        Its name in a sentence, such as "isotonic regression".
    part : {"calibrator", "rule", "conformal", "gate"}
        What it replaces. A head counts as the calibrator. Unless other fixes follow with new ones, the
        repaired policy has no conformal sets, and a gate that accepts nothing.
    """

    title: str
    part: str

    def fit(self, policy: Policy, parts: "RepairParts") -> Policy:
        """Return a changed copy of the policy. The same rows must give the same result."""


@dataclass(frozen=True, eq=False)
class RepairParts:
    """The rows that one fix may learn from.

    Attributes
    ----------
    rows : Predictions
        The target rows that were set aside for it, and that are labelled with one of the classes.
    frame : Frame
        The same groups with their rows outside the classes, under the unrepaired policy.
    earlier : Predictions or None
        Other labelled rows: those of the fix before it, or else of the source, if there is one.
    tries : int
        How many candidates share the chance that a promise is broken.

    Examples
    --------
    >>> class Isotonic:
    ...     title, part = "isotonic regression", "calibrator"
    ...
    ...     def fit(self, policy, parts):
    ...         return parts.with_calibrator(policy, "isotonic")
    """

    task: RepairTask
    frame: Frame
    earlier: Predictions | None
    tries: int = 1

    @property
    def rows(self) -> Predictions:
        return self.frame.measured.predictions

    def with_calibrator(
        self, policy: Policy, name: str, *, weights: Array | None = None, **settings: Any
    ) -> Policy:
        """Fit a registered calibrator on ``rows``, with these ``weights`` in place of their own if given."""
        rows = copy.copy(self.rows)
        rows.weights = rows.weights if weights is None else weights
        choice = Choice.model_validate({"name": name, **settings})
        return dataclasses.replace(
            policy, calibrator=fit_calibrator(choice, rows, self.task.study.registry, policy.head)
        )

    def with_rule(self, policy: Policy, name: str, **settings: Any) -> Policy:
        """Set a registered decision rule, fitting it on ``rows`` if it learns."""
        choice, registry = Choice.model_validate({"name": name, **settings}), self.task.study.registry
        rule = bound_rule(choice, policy.classes, policy.costs, registry)
        if hasattr(rule.component, "fit"):
            rule = self.restated(fit_rule(self.shared(rule), policy, [self.rows], registry, []), rule)
        return dataclasses.replace(policy, rule=rule)

    def shared(self, part: Named) -> Choice:
        """Ask for a part like this one, with its share of the chance ``delta`` of breaking a promise."""
        settings = {"name": part.name, **part.settings}
        if "delta" in settings:
            settings["delta"] /= self.tries
        return Choice.model_validate(settings)

    @staticmethod
    def restated(fitted: Named, asked: Named) -> Named:
        """State the confidence that was asked for, since only that survives the choice among candidates."""
        if "delta" not in asked.settings or fitted.name != asked.name:
            return fitted
        fitted.component.delta = asked.settings["delta"]
        return dataclasses.replace(fitted, settings=asked.settings)


class ReadsScores:
    """A fix that needs more than the top class's confidence."""

    def check(self, task: RepairTask) -> None:
        if task.policy.kind == "top1":
            raise NotAvailable("needs every class's score")


def noted(policy: Policy, notes: Iterable[Outcome | str]) -> Policy:
    """Add to a policy's notes."""
    return dataclasses.replace(policy, notes=(*policy.notes, *map(text_of, notes)))
