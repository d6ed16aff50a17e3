"""What a study aims at, and what that takes."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from reliaudit import selector
from reliaudit.arrays import checked_number
from reliaudit.errors import InputError
from reliaudit.evaluation.catalogue import Catalogue
from reliaudit.outcomes import Outcome
from reliaudit.requirements import Requirement, parse_requirements
from reliaudit.requirements.parsing import parse_subject
from reliaudit.selector import Selector


class Aim(NamedTuple):
    """A PASS of the requirement with the chance ``power`` or, with ``width``, an interval of its figure."""

    requirement: Requirement
    expected: float | None
    power: float
    width: float | None = None

    def within_reach(self, expected: float) -> bool:
        """Whether enough labels would get there, if this is the true figure."""
        limit = self.requirement.limit
        return self.width is not None or (expected > limit if self.requirement.at_least else expected < limit)

    def remark(self, code: str, class_: str = "", **numbers: Any) -> Outcome:
        """Build a remark on this aim's figure."""
        about = Selector(self.requirement.metric, class_, options=self.requirement.options)
        return Outcome(code, about=about, numbers=numbers)

    def reached(self, expected: float) -> Outcome:
        """Say what the labels buy, if this is the true figure."""
        if self.width is None:
            return self.remark("then_passes", expected=expected, power=self.power)
        return self.remark("then_this_wide", expected=expected, width=self.width)


@dataclass(frozen=True, kw_only=True)
class Need:
    """The labels that one requirement, or one interval, takes.

    Attributes
    ----------
    requirement : str
        The requirement that was planned for.
    width : float or None
        The width of the 95% interval, if that is the aim and not a PASS.
    expected : float or None
        The true figure that the plan assumes.
    groups : int or None
        How many to label, drawn at random. None where that cannot be said, and ``text`` says why.
    cases_of_class : int or None
        How many of the requirement's class must be among them.
    counted : int or None
        For a rate: the cases that it is a share of, such as the accepted ones.
    possible : bool
        False where no practical number of labels would do.
    text : str
        The plan in words.
    remarks : tuple of Outcome
        What the text states, each as a ``code`` and its ``numbers``.
    """

    requirement: str
    width: float | None = None
    expected: float | None = None
    groups: int | None = None
    cases_of_class: int | None = None
    counted: int | None = None
    possible: bool = True
    text: str = ""
    remarks: tuple[Outcome, ...] = ()


@dataclass(frozen=True, kw_only=True, repr=False)
class Plan:
    """What `plan` found.

    Attributes
    ----------
    groups : int or None
        How many groups to label: the most that any of the ``needs`` takes. It is None unless each of them has
        a number.
    cases_of_class : int or None
        The most cases of a required class that any of the ``needs`` takes.
    power : float
        The chance of a PASS that was planned for.
    needs : tuple of Need
        What each requirement, or each interval, takes.
    notes : tuple of str
        What the plan assumes.
    """

    power: float
    needs: tuple[Need, ...]
    notes: tuple[str, ...] = ()

    @property
    def groups(self) -> int | None:
        numbers = [need.groups for need in self.needs if need.groups is not None]
        return max(numbers) if len(numbers) == len(self.needs) else None

    @property
    def cases_of_class(self) -> int | None:
        return max((need.cases_of_class for need in self.needs if need.cases_of_class), default=None)

    def __repr__(self) -> str:
        return f"<Plan: {' '.join(need.text for need in self.needs)}>"

    def to_json(self) -> dict[str, Any]:
        """Give what ``reliaudit plan --json`` prints."""
        fields = TypeAdapter(Plan).dump_python(self, mode="json")
        return {"groups": self.groups, "cases_of_class": self.cases_of_class, **fields}


def aims_of(
    texts: list[str], expect: Any, power: float, width: float | None, catalogue: Catalogue
) -> list[Aim]:
    """Read what is to be planned for. With a ``width``, a figure needs no limit."""
    if not texts:
        raise InputError("There is nothing to plan for. Give a requirement, such as 'accuracy>=0.8'.")
    expected = list(expect) if np.ndim(expect) else [expect] * len(texts)
    if len(expected) != len(texts):
        raise InputError(f"Give one expected figure, or one for each of the {len(texts)} requirements.")
    aims = []
    for text, value in zip(texts, expected, strict=True):
        if width is not None and (written := selector.read(text)) and written.limit is None:
            requirement = parse_subject(text, catalogue)
        else:
            (requirement,) = parse_requirements([text], catalogue)
            aims.append(Aim(requirement, value, power))
        low, high = catalogue[requirement.metric].limits
        if "vs" in dict(requirement.options):
            low, high = low - high, high - low
        if value is not None:
            checked_number(f"expect, for {requirement.metric},", value, low, high, inclusive=True)
        if width is not None:
            checked_number(f"width, for {requirement.metric},", width, 0, high - low)
            subject = requirement.text.removesuffix(requirement.comparison)
            aims.append(Aim(dataclasses.replace(requirement, text=subject), value, power, width))
    return aims


def checked_shares(prevalence: Any, aims: Sequence[Aim]) -> dict[str, float]:
    """Name a bare share after the one class that is required, or else leave its name empty."""
    given = {} if prevalence is None else prevalence if isinstance(prevalence, Mapping) else {"": prevalence}
    named = {aim.requirement.class_ for aim in aims if aim.requirement.class_ is not None}
    if "" in given and (len(named) > 1 or len(given) > 1):
        raise InputError("Say which class has which prevalence, as in MEL=0.1.")
    shares = {str(name) or next(iter(named), ""): share for name, share in given.items()}
    for name, share in shares.items():
        checked_number(f"The prevalence of {name}" if name else "prevalence", share, 0, 1)
    if sum(shares.values()) > 1 + 1e-6:
        raise InputError(f"The prevalences add up to {sum(shares.values()):g}, which is more than all cases.")
    return shares
