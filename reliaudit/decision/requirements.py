"""The grammar of requirements: ``metric[key=value, ...] >= limit``."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from reliaudit.errors import InputError, unknown_name
from reliaudit.evaluation.catalogue import built_in_catalogue
from reliaudit.table import CALIBRATED, RAW

_LONGEST = 1000
_FORM = re.compile(
    r"\s*(?P<metric>[\w-]+)\s*(?:\[(?P<scope>.*)\]\s*)?(?P<sign>[<>]=?|[≤≥])\s*"
    r"(?P<limit>[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)\s*(?P<percent>%\s*)?",
    re.DOTALL,
)
_QUOTED = r""""(?:[^"]|"")*"|'(?:[^']|'')*'"""
_ITEM = re.compile(rf"\s*(?:({_QUOTED}|[^,=\"'][^,=]*)\s*=\s*)?({_QUOTED}|[^,\"'][^,]*)\s*(,|\Z)")
_KEYWORDS = ("class", "dataset", "stage", "slice")
_EXAMPLES = "as in 'accuracy>=0.8', 'sensitivity[class=MEL]>=90%' or 'ece[dataset=phone, sex=female]<=0.1'"


@dataclass(frozen=True, kw_only=True)
class Requirement:
    """A limit on a metric. A name of None, written ``*``, stands for each class or level in turn.

    Attributes
    ----------
    by_class : bool
        Whether it is about a class, ``class_``.
    slice : pairs of attribute and level
        All must hold for a row.
    """

    text: str
    metric: str
    at_least: bool
    limit: float
    comparison: str
    by_class: bool = False
    class_: str | None = None
    slice: tuple[tuple[str, str | None], ...] = ()
    dataset: str | None = None
    stage: str = CALIBRATED


def parse_requirements(texts: Iterable[str]) -> list[Requirement]:
    """Read requirements, refusing any that names no known metric or whose limit the metric cannot reach."""
    requirements = []
    for text in texts:
        try:
            requirements.append(_parsed(text))
        except InputError as error:
            raise faulty(text, error) from None
    return requirements


def faulty(text: object, error: InputError) -> InputError:
    """Say which requirement an error is about."""
    return InputError(f"In the requirement {text!r:.200}: {error}")


def spelled(name: str) -> str:
    """Write a name so that a requirement reads it back, in quotes if it needs them."""
    plain = re.fullmatch(r"[^\s,\"'*](?:[^,]*[^\s,])?", name) and name.casefold() not in _KEYWORDS
    return name if plain else '"' + name.replace('"', '""') + '"'


def _parsed(text: object) -> Requirement:
    if not isinstance(text, str) or len(text) > _LONGEST or not (form := _FORM.fullmatch(text)):
        bare = isinstance(text, str) and not re.search("[<>≤≥=]", text)
        hint = " A shell takes > and < for itself unless they are in quotes." if bare else ""
        raise InputError(f"Write a metric, then >= or <=, then a number, {_EXAMPLES}.{hint}")
    metric = form["metric"].casefold().replace("-", "_")
    if metric not in (known := [name for name, each in built_in_catalogue().items() if each.judgeable]):
        raise unknown_name("metric", form["metric"], known)
    at_least, percent = form["sign"][0] in ">≥", "%" if form["percent"] else ""
    scope, slice_ = _scope(form["scope"])
    _check_scope(metric, scope)
    return Requirement(
        text=text.strip(),
        metric=metric,
        at_least=at_least,
        limit=_limit(metric, form["limit"], bool(percent), at_least),
        comparison=f"{form['sign']}{form['limit']}{percent}",
        by_class="class" in scope,
        class_=scope.get("class"),
        slice=tuple(slice_.items()),
        dataset=scope.get("dataset"),
        stage=(scope.get("stage") or CALIBRATED).casefold(),
    )


def _limit(metric: str, number: str, percent: bool, at_least: bool) -> float:
    low, high = built_in_catalogue()[metric].limits
    fraction = (low, high) == (0, 1)
    if percent and not fraction:
        raise InputError(f"{metric} is not a share, so its limit cannot be a percentage. Leave out the %.")
    limit = round(float(number) / 100, 14) if percent else float(number)
    if fraction and not percent and (1 < limit <= 100 or (limit == 1 and not at_least)):
        raise InputError(
            f"{metric} lies between 0 and 1, so a limit of {number} decides nothing. "
            f"Write {limit / 100:g} or {number}%."
        )
    if not (math.isfinite(limit) and low <= limit <= high):
        raise InputError(f"{metric} lies between {low:g} and {high:g}, but the limit is {limit:g}.")
    return limit


def _scope(text: str | None) -> tuple[dict[str, str | None], dict[str, str | None]]:
    """Sort the items in brackets into keywords and attributes."""
    scope: dict[str, str | None] = {}
    slice_: dict[str, str | None] = {}
    for key, value in () if text is None else _items(text):
        keyword = key.casefold()
        if keyword == "slice":  # as metrics.csv writes it: slice=sex=female
            key, _, value = (part.strip() for part in value.partition("="))
            keyword = ""
        where, name = (scope, keyword) if keyword in _KEYWORDS else (slice_, _unquoted(key))
        if not (name and _unquoted(value)):
            raise InputError(f"Each item in brackets is a name, '=' and a value, {_EXAMPLES}.")
        if name.casefold() in map(str.casefold, where):
            raise InputError(f"{name} is given twice. Write one requirement for each, or {name}=* for all.")
        where[name] = None if value == "*" else _unquoted(value)
    return scope, slice_


def _items(text: str) -> Iterator[tuple[str, str]]:
    position, more = 0, True
    while more:
        if not (item := _ITEM.match(text, position)):
            raise InputError(
                f"Cannot read {text[position:]!r} in the brackets. Separate items with commas, and put a "
                "name that "
                """has a comma in quotes, as in [class="cat, tabby", sex=female]."""
            )
        yield (item[1] or "class").strip(), item[2].strip()
        position, more = item.end(), bool(item[3])


def _unquoted(text: str) -> str:
    return text[1:-1].replace(text[0] * 2, text[0]) if re.fullmatch(_QUOTED, text) else text


def _check_scope(metric: str, scope: dict[str, str | None]) -> None:
    measure = built_in_catalogue()[metric]
    if "class" in scope and not measure.has_classes:
        by_class = ", ".join(name for name, other in built_in_catalogue().items() if other.has_classes)
        raise InputError(f"{metric} has no value for one class. These do: {by_class}.")
    if "class" not in scope and not measure.has_overall:
        raise InputError(
            f"{metric} has a value for each class. Name one, {metric}[class=NAME], or all, {metric}[class=*]."
        )
    if "dataset" in scope and scope["dataset"] is None:
        raise InputError("Name one dataset. Without any, a requirement applies to every target.")
    stage = (scope.get("stage", CALIBRATED) or "*").casefold()
    if stage not in (RAW, CALIBRATED):
        raise unknown_name("stage", stage, (RAW, CALIBRATED))
    if stage == RAW and measure.needs_policy:
        raise InputError(f"{metric} comes from the policy, so it has no raw stage. Leave out stage=raw.")
