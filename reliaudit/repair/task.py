"""What a repair of one target has to work with, and what it must achieve."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.study import Study
from reliaudit.outcomes import Outcome, Severity
from reliaudit.policy import Policy
from reliaudit.policy.answering import bound_rule
from reliaudit.policy.fitting import deployable
from reliaudit.requirements import PendingCheck
from reliaudit.selector import Selector
from reliaudit.settings import Choice, RepairSettings
from reliaudit.table import RAW

PARTS = ("calibrator", "rule", "conformal", "gate")
"""The parts of a policy that a fix can replace, in the order in which they run. The first has the head."""


@dataclass(frozen=True, eq=False)
class RepairTask:
    """One target to repair.

    Attributes
    ----------
    target : Frame
        All its rows, under what is to be repaired: a policy, or the model as it is.
    required : tuple of PendingCheck
        The requirements on it.
    promised : tuple of str
        The parts whose promise was asked for. A policy for this target must have them fitted on it.
    doubt : Outcome or None
        Why the target's labels cannot stand for its cases, if they cannot. No fix then uses them.
    closed : bool
        Whether a promise had to be given up, so that the gate accepts nothing.
    """

    study: Study
    target: Frame
    required: tuple[PendingCheck, ...]
    settings: RepairSettings
    promised: tuple[str, ...] = ()
    doubt: Outcome | None = None
    closed: bool = False

    @cached_property
    def policy(self) -> Policy:
        """The policy that the fixes start from. It answers as the target's does."""
        assert self.target.policy is not None
        policy = deployable(self.target.policy, self.target.predictions, self.study.registry)
        return dataclasses.replace(policy, notes=())

    @property
    def place(self) -> str:
        return f"target:{self.target.name}"

    @cached_property
    def groups(self) -> int:
        """The groups that have a row labelled with one of the classes."""
        return int(self.target.measured.predictions.units.max()) + 1 if self.target.labelled else 0

    @property
    def trades_freely(self) -> bool:
        """Whether costs or an operating point already say what one class's mistakes are worth."""
        return self.policy.costs is not None or "rule" in self.promised

    @property
    def weighs_classes(self) -> bool:
        """Whether the user has said, in any way, which class's mistakes matter."""
        return self.trades_freely or any(check.key.class_ for check in self.required_of("rule"))

    @cached_property
    def met_by_guessing(self) -> bool:
        """Whether the required accuracy can be had by always answering the commonest class.

        Giving up the other classes would then pass, so no fix is allowed to.
        """
        return not self.weighs_classes and any(
            self.target.estimate(
                check.key.without("rows", "sites", "vs")._replace(metric="accuracy_no_skill")
            ).value
            >= check.requirement.limit
            for check in self.required
            if check.key.metric == "accuracy"
        )

    def outcome(
        self, code: str, severity: Severity = "info", about: Selector | None = None, /, **numbers: Any
    ) -> Outcome:
        """Build one piece of the advice on this target."""
        return Outcome(code, severity, self.target.name, about or Selector(), numbers)

    def part_of(self, check: PendingCheck) -> str | None:
        """Name the last part that can move a check. A new head can also move what the model alone decides."""
        moved_by = None if check.requirement.stage == RAW else check.metric.moved_by
        return "calibrator" if moved_by == "model" else moved_by

    def required_of(self, *parts: str) -> list[PendingCheck]:
        return [check for check in self.required if self.part_of(check) in parts]

    def giving_up(self, part: str) -> "RepairTask":
        """Drop one promise, and close the gate. The requirements on that gate are no longer aimed at."""
        policy = self.policy.closed()
        if part == "rule" and (thresholds := policy.thresholds):
            plain = Choice.model_validate({"name": "threshold", "at": thresholds})
            rule = bound_rule(plain, policy.classes, policy.costs, self.study.registry)
            policy = dataclasses.replace(policy, rule=rule)
        target, on_gate = self.target.under(policy), self.required_of("gate")
        kept = (check for check in self.required if check not in on_gate)
        return dataclasses.replace(
            self,
            target=target,
            required=tuple(dataclasses.replace(check, dataset=target) for check in kept),
            promised=tuple(each for each in self.promised if each not in (part, "gate")),
            closed=True,
        )


def promised_parts(study: Study) -> tuple[str, ...]:
    """List the promises that were asked for: an operating point, a stated coverage and a certificate."""
    policy, settings = study.policy, study.policy_settings
    if policy is None:
        return ()
    asked = {
        "rule": hasattr(policy.rule.component, "promise"),
        "conformal": policy.conformal and (settings.conformal or "alpha" in settings.model_fields_set),
        "gate": hasattr(policy.gate.component, "promise"),
    }
    return tuple(part for part, wanted in asked.items() if wanted)
