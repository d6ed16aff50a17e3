"""Building a decision rule from the settings, and running it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from reliaudit import selector
from reliaudit.arrays import Array, extremes
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, listing
from reliaudit.io.costs import read_costs
from reliaudit.plugins.registry import Registry
from reliaudit.plugins.state import Named
from reliaudit.rules import Argmax, OwnAnswers, Threshold
from reliaudit.rules.interface import BuiltInRule
from reliaudit.rules.operating_point import AIMS
from reliaudit.rules.stated import class_costs, table_costs
from reliaudit.settings import Choice, PolicySettings

ARGMAX, OWN_ANSWERS = Named("argmax", {}, Argmax()), Named("own_answers", {}, OwnAnswers())


def rule_choice(settings: PolicySettings) -> Choice | None:
    """Name the rule that the settings ask for, if any. Beside another rule, costs are only measured."""
    if settings.threshold is not None:
        return Choice.model_validate({"name": "threshold", "at": settings.threshold})
    if settings.operate:
        return _operating_point(settings.operate)
    if settings.rule is None and (settings.cost or settings.costs):
        return Choice(name="least_cost")
    return settings.rule


def parse_aim(text: str) -> tuple[str, str | None, float]:
    """Read ``sensitivity[class=MEL]>=0.95`` as its figure, its class if it names one, and its least value."""
    metric, items, limit = selector.read(text) or ("", (), None)
    only_class = [item.name.casefold() for item in items] in ([], [""], ["class"])
    if metric.casefold() not in AIMS or limit is None or not limit.at_least or not only_class:
        raise InputError(
            f"Cannot read the operating point {text!r}. Write it as 'sensitivity[class=NAME]>=0.95', for one "
            f"of {listing(AIMS)}."
        )
    return metric.casefold(), (items[0].value or "*") if items else None, limit.value


def cost_table(settings: PolicySettings, classes: Sequence[str]) -> Array | None:
    """Give the costs, of shape (k, k), true by answered."""
    if isinstance(settings.costs, str):
        return table_costs(read_costs(Path(settings.costs)), classes)
    if settings.costs:
        return table_costs(settings.costs, classes)
    return class_costs(settings.cost, classes) if settings.cost else None


def bound_rule(choice: Choice, classes: Sequence[str], costs: Array | None, registry: Registry) -> Named:
    """Build a rule and tell it the classes and costs. One that has ``fit`` is yet to be fitted."""
    rule = Named.create(registry, "rule", choice.name, choice.settings)
    if hasattr(rule.component, "bind"):
        rule.component.bind(classes, costs)
    return rule


def stated_rule(
    settings: PolicySettings, classes: Sequence[str], costs: Array | None, registry: Registry | None
) -> Named | None:
    """Build the rule that the settings ask for, if it needs no fitting."""
    if (choice := rule_choice(settings)) is None:
        return None
    rule = bound_rule(choice, classes, costs, registry or Registry())
    return None if hasattr(rule.component, "fit") else rule


def check_usable(rule: Named, predictions: Predictions) -> None:
    """Refuse predictions that lack what a rule reads."""
    component = rule.component
    if type(component) is Argmax:
        return
    if isinstance(component, OwnAnswers):
        if predictions.answers is None and predictions.kind != "top1":
            raise InputError(
                "The answer here is the model's own decision, but these predictions come without one. Name "
                "its column with --predicted, or give predicted= in Python."
            )
    elif predictions.kind == "top1":
        raise InputError(f"The rule {rule.name!r} needs every class's score; only the top class's was given.")
    elif isinstance(component, Threshold) and not predictions.ranks_only:
        for name, value in component.thresholds_.items():
            if not 0 <= value <= 1:
                raise InputError(
                    f"The threshold for {name} is {value:g}, but it is compared with a probability, from 0 "
                    "to 1. For a percentage, divide by 100."
                )


def reads_ranks(rule: Named, predictions: Predictions) -> bool:
    """Say whether a rule works on the scale of a score that is no probability."""
    return predictions.ranks_only and getattr(rule.component, "takes_ranks", False)


def answers_of(rule: Named, predictions: Predictions, probs: Array | None) -> tuple[Array, Array | None]:
    """Give each row's answer and, under a rule that can be unsure, its zone."""
    component: Any = rule.component
    if probs is None:
        return predictions.predicted, None
    if type(component) is Argmax:
        return probs.argmax(axis=1), None
    if isinstance(component, OwnAnswers):
        assert predictions.answers is not None
        return predictions.answers, None
    read = predictions.scores.astype(np.float64) if reads_ranks(rule, predictions) else probs
    answers = _indices(component.choose(read), probs.shape, rule, "a class index")
    zones = component.zones(read) if hasattr(component, "zones") else None
    return answers, None if zones is None else _indices(zones, (len(probs), 3), rule, "a zone, 0, 1 or 2,")


def is_built_in(part: Named) -> bool:
    """Tell our rules and gates from a plugin's, whose words are its own even if it derives from ours."""
    return type(part.component).__module__.startswith("reliaudit.")


def terms_of(rule: Named) -> dict[str, Any]:
    """Say what a rule answers, for the report to word. A plugin's rule brings its own words."""
    component = rule.component
    if isinstance(component, BuiltInRule) and is_built_in(rule):
        return component.terms
    text = str(component.describe()) if hasattr(component, "describe") else ""
    return {"name": rule.name, "text": text, "promise": getattr(component, "promise", "")}


def _indices(output: Any, shape: tuple[int, ...], rule: Named, what: str) -> Array:
    indices = np.asarray(output)
    if indices.shape == shape[:1] and indices.dtype.kind in "iub":
        least, most = extremes(indices)
        if least >= 0 and most < shape[1]:
            return indices.astype(np.intp, copy=False)
    raise InputError(f"The rule {rule.name!r} must return {what} for each row.")


def _operating_point(texts: Sequence[str]) -> Choice:
    aims = [parse_aim(text) for text in texts]
    names = {name.casefold(): name for _, name, _ in aims if name}
    if len(names) > 1 or len({figure for figure, _, _ in aims}) < len(aims):
        raise InputError(
            f"An operating point is for one class, with one aim for each figure; got {listing(texts)}. Join "
            "classes with --merge, or weigh them with --cost."
        )
    settings = {figure: least for figure, _, least in aims}
    return Choice.model_validate(
        {"name": "operating_point", "positive": next(iter(names.values()), None), **settings}
    )
