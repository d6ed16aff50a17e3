"""What a question about one dataset is handed."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.study import Study
from reliaudit.outcomes import Check, Finding, Outcome, Severity
from reliaudit.selector import Selector
from reliaudit.stats import Estimate

Answers = Iterator[Outcome]

# Differences between shares. Under the first, a difference is of no practical weight, however significant.
MATERIAL, SERIOUS = 0.02, 0.05

_Question = TypeVar("_Question", bound=Callable[..., Any])


@dataclass(frozen=True, eq=False, kw_only=True)
class FindingContext:
    """One dataset, as a function that was registered with ``register_findings`` is asked about it.

    The function yields a `Finding` for each thing that it finds. All such functions, on all datasets, share
    one 5% chance of a false finding: claim a difference only if it is `beyond_noise`.

    Attributes
    ----------
    dataset : Frame
        All its rows. ``dataset.estimate("accuracy")`` gives a figure; ``dataset.reference`` is the source.
    checks : tuple of Check
        The requirements that were judged on it.
    named : frozenset of str
        The classes that a requirement names, on any dataset.
    tail : float
        This function's share of that chance, on this dataset.

    Examples
    --------
    >>> def lopsided(context):
    ...     low, _ = context.dataset.estimate_by_class("predicted_share")[0].bounds(context.tail)
    ...     if low > 0.9:
    ...         yield context.finding("warning", f"On {context.dataset.name} it nearly always answers alike.")
    """

    study: Study
    dataset: Frame
    kind: str
    checks: tuple[Check, ...] = ()
    named: frozenset[str] = frozenset()
    tail: float = math.nan

    def beyond_noise(self, excess: Estimate, tests: int = 1) -> bool:
        """Say whether a figure is surely above 0, as one of so many ``tests`` that share the `tail`."""
        return excess.value > 0 and excess.bounds(self.tail / tests)[0] > 0

    def finding(
        self,
        severity: Severity,
        text: str,
        evidence: str = "",
        *,
        section: str = "",
        class_: str = "",
        kind: str = "",
    ) -> Finding:
        """Build a finding on this dataset. Its kind is the function's registered name, unless given."""
        return Finding(
            severity=severity,
            kind=kind or self.kind,
            dataset=self.name,
            text=text,
            evidence=evidence,
            section=section,
            class_=class_,
            about=Selector(class_=class_),
        )

    # The rest serves the built-in questions.

    def outcome(self, severity: Severity, about: Selector, code: str = "", /, **numbers: Any) -> Outcome:
        """Build a finding that the report words. Its code is the question's name, unless given."""
        return Outcome(code or self.kind, severity, self.name, about, numbers)

    def difference(self, code: str, side: int, about: Selector, **numbers: Any) -> Outcome:
        """Record that a figure surely lies above (1) or below (-1) what it was set against."""
        return self.outcome("info", about, code, **{"side": side, "stage": self.dataset.stage, **numbers})

    @property
    def name(self) -> str:
        return self.dataset.name

    @property
    def measured(self) -> Frame:
        return self.dataset.measured

    @property
    def source(self) -> Frame:
        assert self.dataset.reference is not None
        return self.dataset.reference.measured

    def both(self, key: Selector) -> dict[str, Any]:
        """Give a figure ``before``, on the ``source``, and ``after``, here."""
        source = self.dataset.reference
        assert source is not None
        return {"source": source.name, "before": source.estimate(key), "after": self.dataset.estimate(key)}


def asked_if(
    *conditions: Callable[[FindingContext], bool], shares: int = 1
) -> Callable[[_Question], _Question]:
    """Mark where a question applies, and so takes its ``shares`` of the error budget."""

    def mark(question: _Question) -> _Question:
        vars(question).update(conditions=conditions, shares=shares)
        return question

    return mark


def labelled(context: FindingContext) -> bool:
    return context.dataset.labelled


def has_source(context: FindingContext) -> bool:
    return context.dataset.reference is not None


def compared(context: FindingContext) -> bool:
    """Say whether the dataset and its source both have labels."""
    return labelled(context) and has_source(context) and context.source.labelled


def deployed(context: FindingContext) -> bool:
    """Say whether the model is meant for this dataset. Beside a target, the source is only background."""
    return context.dataset is not context.study.source or not context.study.targets


def by_accuracy(context: FindingContext) -> bool:
    return context.study.main_metric == "accuracy"


def by_ranking(context: FindingContext) -> bool:
    return context.study.main_metric == "auroc"


def has_policy(context: FindingContext) -> bool:
    return context.dataset.decisions is not None


def has_sets(context: FindingContext) -> bool:
    return context.dataset.decisions is not None and context.dataset.decisions.sets is not None


def has_attributes(context: FindingContext) -> bool:
    return bool(context.study.slicer.attributes)


def has_outside_rows(context: FindingContext) -> bool:
    return bool(context.dataset.predictions.outside.any())


def has_costs(context: FindingContext) -> bool:
    return context.dataset.has_costs


def answers_by_rule(frame: Frame) -> bool:
    """Say whether a rule answers other than the likeliest class. It then gives up accuracy on purpose."""
    return bool((frame.predicted != frame.top).any())


def auroc_of(frame: Frame) -> Selector:
    """Name the figure of how well the scores rank."""
    return Selector("auroc", frame.classes[frame.positive]) if frame.k == 2 else Selector("macro_auroc")


def severity_of(harm: float, before: float = 1.0) -> Severity:
    """Weigh a rise in a share of bad outcomes. Half as many again counts, where they were few ``before``."""
    material = min(max(before / 2, MATERIAL / 4), MATERIAL)
    return "serious" if harm >= SERIOUS else "warning" if harm >= material else "info"
