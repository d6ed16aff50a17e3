"""What the questions about one dataset share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from reliaudit import wording
from reliaudit.arrays import Array
from reliaudit.decision.conclusions import Finding, Severity
from reliaudit.decision.label_free import LabelFree
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.slices import Attribute
from reliaudit.evaluation.study import Study
from reliaudit.stats import Estimate, independent_difference
from reliaudit.table import Row

Answers = Iterator[Finding | Row]

# Differences between shares. Under the first, a difference is of no practical weight, however significant.
MATERIAL, SERIOUS = 0.02, 0.05


@dataclass(frozen=True, eq=False)
class Inquiry:
    """One dataset under examination. ``tail`` is each question's chance of a false finding."""

    study: Study
    dataset: Frame
    tail: float
    label_free: LabelFree | None

    @property
    def name(self) -> str:
        return self.dataset.name

    @property
    def sample(self) -> Frame:
        return self.dataset.measured

    @property
    def source(self) -> Frame:
        return self.study.source.measured

    @cached_property
    def classes(self) -> list[str]:
        """The classes, as sentences name them."""
        return [wording.spoken(name) for name in self.study.classes]

    @cached_property
    def levels(self) -> list[tuple[Attribute, Array]]:
        """Each attribute, with the level of each labelled row."""
        return list(self.study.slicer.levels(self.sample.predictions)) if self.sample.labelled else []

    @cached_property
    def drop(self) -> Estimate:
        """The source's accuracy less this dataset's."""
        return independent_difference(self.source.estimate("accuracy"), self.sample.estimate("accuracy"))

    @property
    def outputs_shifted(self) -> bool:
        test = self.label_free.shift if self.label_free else None
        return test is not None and not isinstance(test, str) and test.p_value < self.tail

    @property
    def promised_coverage(self) -> float:
        conformal = self.study.policy.conformal
        return 1 - float(
            (conformal.settings if conformal else {}).get("alpha", self.study.policy_settings.alpha)
        )

    def above_noise(self, excess: Estimate, tests: int = 1) -> bool:
        """Say whether a difference is above 0, as one of so many that share this question's tail."""
        return excess.value > 0 and excess.bounds(self.tail / tests)[0] > 0

    def finding(self, severity: Severity, kind: str, text: str, evidence: str) -> Finding:
        return Finding(severity=severity, kind=kind, dataset=self.name, text=text, evidence=evidence)


def severity_of(harm: float, before: float = 1.0) -> Severity:
    """Weigh a rise in a share of bad outcomes. Half as many again counts, where they were few ``before``."""
    material = min(max(before / 2, MATERIAL / 4), MATERIAL)
    return "serious" if harm >= SERIOUS else "warning" if harm >= material else "info"
