"""The model as it is: merged, aggregated and read by a stated rule, with nothing fitted."""

from collections.abc import Sequence
from typing import Any

from reliaudit.arrays import Array, as_floats
from reliaudit.data.labels import class_names
from reliaudit.data.merging import merged_classes
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError
from reliaudit.plugins.registry import Registry
from reliaudit.plugins.state import Named
from reliaudit.policy import answering
from reliaudit.settings import PolicySettings, validated


class AsShipped:
    """What turns a model's outputs into answers before any fitting.

    Parameters
    ----------
    settings : PolicySettings
        Only ``merge``, ``aggregate``, the costs and a rule that needs no fitting are used.
    classes : sequence of str
        The model's classes, before merging.

    Attributes
    ----------
    model_classes, classes : tuple of str
        Before and after merging.
    costs : array of shape (k, k), or None
        True by answered.
    rule : Named or None
        Without one, the answer is the model's own decision if it gave one, and else the likeliest class.

    Examples
    --------
    >>> settings = PolicySettings(merge={"malignant": ["BCC", "MEL"]}, threshold=0.25)
    >>> model = AsShipped(settings, ["BCC", "MEL", "NEV"])
    >>> rows = Predictions(probabilities=[[0.2, 0.1, 0.7]], classes=model.model_classes)
    >>> model.classes, model.raw_answers(rows).tolist()
    (('NEV', 'malignant'), [1])
    """

    head = calibrator = None  # what only a fitted policy has

    def __init__(self, settings: PolicySettings, classes: Sequence[str], registry: Registry | None = None):
        self.merge, self.aggregate = settings.merge, settings.aggregate
        self.model_classes = tuple(classes)
        self.classes = merged_classes(classes, self.merge) if self.merge else self.model_classes
        self.costs = answering.cost_table(settings, self.classes)
        self.rule: Named | None = None
        if choice := answering.rule_choice(settings):
            rule = answering.bound_rule(choice, self.classes, self.costs, registry or Registry())
            self.rule = None if hasattr(rule.component, "fit") else rule

    @property
    def shipped(self) -> "AsShipped":
        """Itself, so that it can stand where a policy does."""
        return self

    @property
    def thresholds(self) -> dict[str, float]:
        """The probability from which each class that has a threshold is answered."""
        return dict(getattr(self.rule, "thresholds_", {}))

    def accepted(self, predictions: Predictions) -> Predictions:
        """Return the predictions merged, aggregated and in this class order. Twice is the same as once."""
        if not isinstance(predictions, Predictions):
            raise InputError(f"Expected reliaudit.Predictions(logits=...); got {type(predictions).__name__}.")
        if self.merge and predictions.classes == class_names(None, len(self.model_classes)):
            predictions = predictions.in_class_order(self.model_classes)  # a frame's columns may name them
        return prepared(predictions, self).in_class_order(self.classes)

    def rule_for(self, predictions: Predictions) -> Named:
        """Give the rule that reads these predictions."""
        return self.rule or (answering.ARGMAX if predictions.answers is None else answering.OWN_ANSWERS)

    def has_raw_answers(self, predictions: Predictions) -> bool:
        """Say whether `raw_answers` mean anything. For a score that only ranks, they take a threshold."""
        rule = self.rule_for(predictions)
        return (
            not predictions.ranks_only
            or rule.name == "own_answers"
            or answering.reads_ranks(rule, predictions)
        )

    def raw_answers(self, predictions: Predictions) -> Array:
        """Give the class index that each row is answered, from its uncalibrated probabilities."""
        predictions = self.accepted(predictions)
        rule = self.rule_for(predictions)
        answering.check_usable(rule, predictions)
        if rule.name == "argmax" or predictions.kind == "top1" or not len(predictions):
            return predictions.predicted
        return answering.answers_of(rule, predictions, predictions.probabilities)[0]

    def describe_rule(self, predictions: Predictions | None = None) -> str:
        """Say what is answered, in words that follow "It answers"."""
        rule = (self.rule or answering.ARGMAX) if predictions is None else self.rule_for(predictions)
        return answering.described(rule)

    def to_json(self) -> dict[str, Any]:
        costs = None if self.costs is None else self.costs.tolist()
        return {
            "classes": list(self.model_classes),
            "merge": {name: list(members) for name, members in self.merge.items()},
            "aggregate": self.aggregate,
            "costs": costs,
            "rule": self.rule and self.rule.to_json(),
        }

    @classmethod
    def from_json(cls, content: dict[str, Any], registry: Registry) -> "AsShipped":
        settings = validated(PolicySettings, {key: content[key] for key in ("merge", "aggregate")}, "model")
        model = cls(settings, class_names(content["classes"], len(content["classes"])))
        if content["costs"] is not None:
            model.costs = as_floats(content["costs"], "costs", ndim=2).reshape(2 * [len(model.classes)])
        if content["rule"] is not None:
            model.rule = Named.from_json(content["rule"], registry, "rule")
        return model


def prepared(predictions: Predictions, settings: PolicySettings | AsShipped) -> Predictions:
    """Merge the classes and aggregate the groups, as the settings say. A split comes after this."""
    predictions = predictions.merged(settings.merge)
    return (
        predictions.aggregated(settings.aggregate) if settings.aggregate and len(predictions) else predictions
    )
