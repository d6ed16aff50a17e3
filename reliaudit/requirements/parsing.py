"""Reading a requirement: a metric, what its brackets mean for that metric, and a limit that it can reach."""

import dataclasses
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from reliaudit import selector
from reliaudit.errors import InputError, NotAvailable, unknown_name
from reliaudit.evaluation.catalogue import Catalogue, built_in_catalogue
from reliaudit.evaluation.estimating import OPTIONS
from reliaudit.evaluation.metric import Metric
from reliaudit.selector import EXAMPLES, KEYWORDS, Item, Limit, Pairs, Written
from reliaudit.table import CALIBRATED, RAW

_LEAST = "min_n"

_Items = dict[str, str | None]


@dataclass(frozen=True, kw_only=True)
class Requirement:
    """A limit on a metric. A name of None, written ``*``, stands for each class or level in turn.

    Attributes
    ----------
    by_class : bool
        Whether it is about a class, ``class_``.
    slice : pairs of attribute and level
        All must hold for a row.
    options : pairs of name and value
        One that the data have as an attribute and its level is a slice after all, which only they can tell.
    min_n : int
        The fewest cases that a class or level must have for ``*`` to take it.
    needs_policy : bool
        Whether the bare model has no such figure.
    verbatim : bool
        Whether ``text`` says all, so that a lone check of it can be shown as the user wrote it.
    """

    text: str
    metric: str
    at_least: bool = True
    limit: float = math.nan
    comparison: str = ""
    by_class: bool = False
    class_: str | None = None
    argument: str | None = ""
    options: Pairs = ()
    slice: tuple[tuple[str, str | None], ...] = ()
    dataset: str | None = None
    stage: str = CALIBRATED
    min_n: int = 0
    needs_policy: bool = False
    verbatim: bool = True


ClassRule = Callable[[Requirement, Catalogue], Requirement]
"""Says what ``class=``, or the lack of it, means for a requirement's metric."""


def stated_class(requirement: Requirement, catalogue: Catalogue) -> Requirement:
    """Refuse a class for a metric that has none, and the lack of one where the metric needs it."""
    name, metric = requirement.metric, catalogue[requirement.metric]
    if requirement.by_class and not metric.has_classes:
        by_class = ", ".join(other for other in catalogue if catalogue[other].has_classes)
        raise InputError(f"{name} has no value for one class. These do: {by_class}.")
    if not requirement.by_class and not metric.has_overall:
        raise InputError(
            f"{name} has a value for each class. Name one, {name}[class=NAME], or all, {name}[class=*]."
        )
    return requirement


def each_class(requirement: Requirement, catalogue: Catalogue) -> Requirement:
    """Where the metric needs a class and none is named, take each in turn."""
    by_class = requirement.by_class or not catalogue[requirement.metric].has_overall
    return stated_class(dataclasses.replace(requirement, by_class=by_class), catalogue)


def parse_requirements(
    texts: str | Iterable[str], catalogue: Catalogue | None = None, class_rule: ClassRule = stated_class
) -> list[Requirement]:
    """Read requirements, refusing any that names no known metric or whose limit the metric cannot reach."""
    requirements = []
    for text in [texts] if isinstance(texts, str) else texts:
        try:
            requirements.append(_parsed(text, catalogue or built_in_catalogue(), class_rule))
        except InputError as error:
            raise faulty(text, error) from None
    return requirements


def parse_subject(
    text: object, catalogue: Catalogue, class_rule: ClassRule = each_class, *, any_figure: bool = False
) -> Requirement:
    """Read a figure as a requirement writes it, but with no limit."""
    if (written := selector.read(text)) is None or written.limit is not None:
        raise InputError(f"Name a metric, as in 'accuracy' or 'sensitivity[class=MEL]'; got {text!r:.200}.")
    return class_rule(_subject(str(text), written, catalogue, any_figure), catalogue)


def faulty(text: object, error: InputError) -> InputError:
    """Say which requirement an error is about."""
    said = error.sentence() if isinstance(error, NotAvailable) else error
    return InputError(f"In the requirement {text!r:.200}: {said}")


def _parsed(text: object, catalogue: Catalogue, class_rule: ClassRule) -> Requirement:
    if (written := selector.read(text)) is None or (limit := written.limit) is None:
        bare = isinstance(text, str) and not re.search("[<>≤≥=]", text)
        hint = " A shell takes > and < for itself unless they are in quotes." if bare else ""
        raise InputError(f"Write a metric, then >= or <=, then a number, {EXAMPLES}.{hint}")
    subject = class_rule(_subject(str(text), written, catalogue), catalogue)
    _check_limit(subject.metric, catalogue[subject.metric], limit, "vs" in dict(subject.options))
    return dataclasses.replace(subject, at_least=limit.at_least, limit=limit.value, comparison=str(limit))


def _subject(text: str, written: Written, catalogue: Catalogue, any_figure: bool = False) -> Requirement:
    name = written.metric if written.metric in catalogue else written.metric.casefold().replace("-", "_")
    if name in catalogue and not catalogue[name].judgeable and not any_figure:
        raise InputError(f"{name} has no confidence interval, so it cannot be required or compared.")
    metric = catalogue.measurable(name)
    scope, options, slice_ = _sorted_items(written.items, metric)
    _check_argument(name, metric, scope.get("argument", ""))
    if scope.get("dataset", "") is None:
        raise InputError("Name one dataset. Without any, a requirement applies to every target.")
    stage = _stage(name, metric, scope.get("stage", CALIBRATED))
    return Requirement(
        text=text.strip(),
        metric=name,
        by_class="class" in scope,
        class_=scope.get("class"),
        argument=scope.get("argument", ""),
        options=tuple((option, value or "") for option, value in options.items()),
        slice=tuple(slice_.items()),
        dataset=scope.get("dataset"),
        stage=stage,
        min_n=_least_size(scope.get(_LEAST, "0")),
        needs_policy=metric.needs_policy or ("stage" in scope and stage == CALIBRATED),
    )


def _check_limit(name: str, metric: Metric, limit: Limit, of_difference: bool) -> None:
    (low, high), value = metric.limits, limit.value
    fraction = metric.unit in ("share", "points") or (low, high) == (0, 1)
    if of_difference:
        name, low, high = f"A difference in {name}", low - high, high - low
    if limit.percent and not fraction:
        raise InputError(f"{name} is not a share, so its limit cannot be a percentage. Leave out the %.")
    meant_as_percent = 1 < value <= 100 or (value == 1 and not limit.at_least)
    meant_as_percent |= of_difference and -100 <= value <= -1
    if fraction and high == 1 and not limit.percent and meant_as_percent:
        raise InputError(
            f"{name} lies between {low:g} and 1, so a limit of {limit.number} decides nothing. "
            f"Write {value / 100:g} or {limit.number}%."
        )
    if not (math.isfinite(value) and low <= value <= high):
        raise InputError(f"{name} lies between {low:g} and {high:g}, but the limit is {value:g}.")


def _least_size(given: str | None) -> int:
    if not (given and given.isdecimal()):
        raise InputError(f"{_LEAST} is a number of cases, as in {_LEAST}=30; got {given or '*'!r}.")
    return int(given)


def _sorted_items(items: Sequence[Item], metric: Metric) -> tuple[_Items, _Items, _Items]:
    """Sort the items in brackets into keywords (with the argument), options and attributes."""
    argument = metric.argument and metric.argument.name
    bare = argument if argument and argument not in (item.name.casefold() for item in items) else "class"
    scope: _Items = {}
    options: _Items = {}
    slice_: _Items = {}
    for item in items:
        name = item.name.casefold() or bare
        if not item.is_attribute and name in (*KEYWORDS, _LEAST, argument):
            where = scope
        elif not item.is_attribute and name in (*OPTIONS, *metric.options) and item.value is not None:
            where = options
        else:
            where, name = slice_, item.name
        if name.casefold() in map(str.casefold, where):
            raise InputError(f"{name} is given twice. Write one requirement for each.")
        where[name] = item.value
    if argument and argument in scope:
        scope["argument"] = scope.pop(argument)
    return scope, options, slice_


def _check_argument(name: str, metric: Metric, given: str | None) -> None:
    if (argument := metric.argument) is None:
        return
    if (given == "" and argument.default is None) or (given is None and argument.kind != "class"):
        raise InputError(f"{name} needs one {argument.name}: add {argument.name}=... in its brackets.")


def _stage(name: str, metric: Metric, given: str | None) -> str:
    stage = (given or "*").casefold()
    if stage not in (RAW, CALIBRATED):
        raise unknown_name("stage", stage, (RAW, CALIBRATED))
    if stage == RAW and metric.needs_policy:
        raise InputError(f"{name} comes from the policy, so it has no raw stage. Leave out stage=raw.")
    return stage
