"""Binding requirements to the classes, slices and datasets that are really there."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from reliaudit import limits
from reliaudit.arrays import Array
from reliaudit.decision.requirements import Requirement, faulty, parse_requirements, spelled
from reliaudit.errors import InputError, unknown_name
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.slices import MISSING, OTHER, Attribute
from reliaudit.evaluation.study import Study
from reliaudit.stats import Estimate
from reliaudit.table import RAW


@dataclass(frozen=True, eq=False)
class Claim:
    """One requirement on one dataset, class and slice.

    Attributes
    ----------
    subject : str
        The metric with its scope, as a requirement would write it.
    rows : array or None
        The slice's positions in the dataset's sample.
    """

    requirement: Requirement
    dataset: Frame
    subject: str
    class_: int | None = None
    rows: Array | None = None

    @property
    def text(self) -> str:
        return self.subject + self.requirement.comparison

    def part_of(self, sample: Frame, positions: Array | None = None) -> Frame:
        """Take the claim's rows and stage from the dataset's sample, or from its rows at ``positions``."""
        if self.rows is not None:
            sample = sample.where(self.rows if positions is None else np.isin(positions, self.rows))
        return sample.raw if self.requirement.stage == RAW else sample

    def estimate(self, part: Frame) -> Estimate:
        """Measure the claim on what `part_of` gave."""
        metric = self.requirement.metric
        return part.estimate(metric) if self.class_ is None else part.estimate_by_class(metric)[self.class_]


def check_requirements(
    texts: Iterable[str],
    *,
    classes: Sequence[str] | None = None,
    datasets: Sequence[str] | None = None,
    attributes: Sequence[str] | None = None,
) -> None:
    """Refuse, before any work, a requirement with a wrong name. None stands for names not yet known."""
    for requirement in parse_requirements(texts):
        named = [
            ("class", requirement.class_, classes),
            ("dataset", requirement.dataset, datasets),
            *(
                ("attribute", name, None if attributes is None else [*attributes, "domain"])
                for name, _ in requirement.slice
            ),
        ]
        try:
            for kind, name, known in named:
                if name is not None and known is not None:
                    _position(kind, name, known)
        except InputError as error:
            raise faulty(requirement.text, error) from None


def claims_of(study: Study, requirements: Sequence[Requirement]) -> list[Claim]:
    """Spell requirements out. One without a dataset holds for each target, or else for the source."""
    claims: dict[tuple[str, str], Claim] = {}
    for requirement in requirements:
        try:
            for claim in _spelled_out(study, requirement):
                claims.setdefault((claim.text, claim.dataset.name), claim)
                limits.enforce("Checks", len(claims), 2 * limits.CLASSES, "Use * on fewer names.")
        except InputError as error:
            raise faulty(requirement.text, error) from None
    return list(claims.values())


def _spelled_out(study: Study, requirement: Requirement) -> Iterator[Claim]:
    datasets = study.targets or (study.source,)
    if requirement.dataset is not None:
        names = [dataset.name for dataset in study.datasets]
        datasets = (study.datasets[_position("dataset", requirement.dataset, names)],)
    classes = study.classes
    chosen: Sequence[int | None] = range(len(classes)) if requirement.by_class else [None]
    if requirement.class_ is not None:
        chosen = [_position("class", requirement.class_, classes)]
    plain = None not in (level for _, level in requirement.slice) and len(chosen) == 1
    for dataset in datasets:
        for items, rows in _slices(study, dataset, requirement):
            for class_ in chosen:
                scope = [] if class_ is None else [f"class={spelled(classes[class_])}"]
                scope += [*items, *([f"stage={RAW}"] if requirement.stage == RAW else [])]
                subject = f"{requirement.metric}[{', '.join(scope)}]" if scope else requirement.metric
                if plain and requirement.text.endswith(requirement.comparison):
                    subject = requirement.text.removesuffix(requirement.comparison)
                yield Claim(requirement, dataset, subject, class_, rows)


def _slices(
    study: Study, dataset: Frame, requirement: Requirement
) -> Iterator[tuple[list[str], Array | None]]:
    """Yield each slice that the requirement names, as its items and its rows."""
    if not requirement.slice:
        yield [], None
        return
    rows, attributes = dataset.measured.predictions, study.slicer.attributes
    codes = {attribute.name: codes for attribute, codes in study.slicer.levels(rows)}
    choices = []
    for name, level in requirement.slice:
        attribute = attributes[_position("attribute", name, [attribute.name for attribute in attributes])]
        own = codes.get(attribute.name, np.full(len(rows), -1))
        levels = np.unique(own[own >= 0]).tolist() if level is None else [_level(attribute, level)]
        key = spelled(attribute.name)
        choices.append(
            [(f"{key}={spelled(attribute.levels[code])}", own == code) for code in levels]
            or [(f"{key}=*", own >= 0)]
        )
    limits.enforce(
        "Slices", int(np.prod([len(c) for c in choices], dtype=float)), limits.SLICES, "Use fewer *."
    )
    for combination in itertools.product(*choices):
        items, masks = zip(*combination, strict=True)
        yield list(items), np.flatnonzero(np.all(masks, axis=0))


def _level(attribute: Attribute, level: str) -> int:
    for special in (MISSING, OTHER):
        if f"({level.casefold()})" == special and level.casefold() not in map(str.casefold, attribute.levels):
            level = special
    return _position(f"level of {attribute.name}:", level, attribute.levels)


def _position(kind: str, name: str, known: Sequence[str]) -> int:
    """Find a name as it is written or else, if that is not ambiguous, in any letter case."""
    for spell in (str, str.casefold):
        matches = [index for index, candidate in enumerate(known) if spell(candidate) == spell(name)]
        if matches and (spell is str or len({known[index] for index in matches}) == 1):
            return matches[0]
    raise unknown_name(kind, name, known)
