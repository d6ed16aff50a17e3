"""Spelling a requirement's scope out: one check for each dataset, class and slice that is really there."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from reliaudit import limits
from reliaudit.errors import InputError, unknown_name
from reliaudit.evaluation import sites
from reliaudit.evaluation.catalogue import Catalogue
from reliaudit.evaluation.estimating import OPTIONS
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.metric import Metric
from reliaudit.evaluation.mix import depends_on_mix
from reliaudit.evaluation.slices import MISSING, OTHER, Attribute
from reliaudit.evaluation.study import Study
from reliaudit.requirements.parsing import Requirement, faulty, parse_subject
from reliaudit.selector import Pairs, Selector
from reliaudit.stats import Estimate
from reliaudit.table import RAW

Shown = Callable[[Selector], Selector]


@dataclass(frozen=True, eq=False)
class PendingCheck:
    """One requirement on one dataset, class and slice.

    Attributes
    ----------
    subject : str
        The metric with its scope, as a requirement would write it.
    label : str
        The name of its task, which stands in the place of the class where there is one.
    pool : name and datasets, optional
        For a figure across sites that are several datasets. ``dataset`` is then the first of them.
    skipped : tuple of Selector
        The classes and slices of its requirement that are too small to be judged, by its ``min_n``.
    """

    requirement: Requirement
    dataset: Frame
    subject: str
    key: Selector
    label: str = ""
    pool: tuple[str, tuple[Frame, ...]] | None = None
    skipped: tuple[Selector, ...] = ()

    @property
    def text(self) -> str:
        return self.subject + self.requirement.comparison

    @property
    def where(self) -> str:
        """The name of the dataset, or of the pool."""
        return self.dataset.name if self.pool is None else self.pool[0]

    @property
    def metric(self) -> Metric:
        return self.dataset.catalogue[self.key.metric]

    @property
    def frames(self) -> tuple[Frame, ...]:
        """The datasets, at the stage that is judged."""
        datasets = (self.dataset,) if self.pool is None else self.pool[1]
        return tuple(each.raw if self.requirement.stage == RAW else each for each in datasets)

    @property
    def frame(self) -> Frame:
        return self.frames[0]

    @property
    def stage(self) -> str:
        return self.frame.stage

    @property
    def on_accepted_cases(self) -> bool:
        """Whether cases outside the classes must count, since the gate lets them through like any other."""
        rate = self.metric.rate
        of_true_class = bool(self.key.class_) and (rate is None or rate.by == "truth")
        return (
            self.metric.moved_by == "gate"
            and not of_true_class
            and not self.key.option("rows")
            and any(frame.shared(_has_outside_rows) for frame in self.frames)
        )

    @property
    def keys(self) -> tuple[Selector, ...]:
        """Its own figure, and then each other that must meet the limit for it to hold for everyone."""
        counts_outside = self.on_accepted_cases and self.metric.rate is not None
        return (self.key, self.key.given(rows="all")) if counts_outside else (self.key,)

    def estimate(self, key: Selector | None = None, frames: Sequence[Frame] = ()) -> Estimate:
        """Measure its own figure or another, on its own datasets or on others in their place."""
        key, frames = key or self.key, frames or self.frames
        return sites.across(frames, key) if key.option("sites") else frames[0].estimate(key)


def check_requirements(
    requirements: Iterable[Requirement],
    *,
    classes: Sequence[str] | None = None,
    datasets: Sequence[str] | None = None,
    attributes: Sequence[str] | None = None,
) -> None:
    """Refuse, before any work, a requirement with a wrong name. None stands for names not yet known."""
    attributes = None if attributes is None else [*attributes, "domain"]
    for requirement in requirements:
        named = [
            ("class", requirement.class_, classes),
            ("dataset", requirement.dataset, datasets),
            *(("attribute", name, attributes) for name, _ in requirement.slice),
            *(
                (f"choice of {name}", value, OPTIONS.get(name))
                for name, value in requirement.options
                if attributes is not None and name not in map(str.casefold, attributes)
            ),
        ]
        with blaming(requirement):
            for kind, name, known in named:
                if name is not None and known is not None:
                    position_of(kind, name, known)


def parse_figure(
    text: str, catalogue: Catalogue, classes: Sequence[str], *, any_figure: bool = False
) -> list[Selector]:
    """Read a figure as a requirement writes it, less the limit. One that needs a class gives a key for each.

    ``any_figure`` also lets through one whose range is no confidence interval.
    """
    return keys_of(parse_subject(text, catalogue, any_figure=any_figure), catalogue, classes)


def keys_of(subject: Requirement, catalogue: Catalogue, classes: Sequence[str]) -> list[Selector]:
    """Spell out a figure that is not tied to a dataset."""
    levels = tuple((name, level) for name, level in subject.slice if level is not None)
    if subject.dataset is not None or subject.stage == RAW or len(levels) < len(subject.slice):
        raise InputError(
            f"{subject.text!r} names a figure, so it takes no dataset, stage or * for an attribute."
        )
    return [key._replace(slice=levels) for key in _figures(subject, catalogue, classes)]


def pending_checks(
    study: Study, requirements: Sequence[Requirement], shown: Shown = lambda key: key
) -> list[PendingCheck]:
    """Spell requirements out. One without a dataset holds for each target, or else for the source.

    ``shown`` gives the name that a figure of this study has in a check's text.
    """
    pending: dict[tuple[str, str, Selector], PendingCheck] = {}
    for requirement in requirements:
        with blaming(requirement):
            for check in _spelled_out(study, _with_options_settled(study, requirement), shown):
                pending.setdefault((check.text, check.where, check.key), check)
                limits.enforce("Checks", len(pending), 2 * limits.CLASSES, "Use * on fewer names.")
    return list(pending.values())


@contextlib.contextmanager
def blaming(requirement: Requirement) -> Iterator[None]:
    """Name the requirement in any `InputError`."""
    try:
        yield
    except InputError as error:
        raise faulty(requirement.text, error) from None


def _with_options_settled(study: Study, requirement: Requirement) -> Requirement:
    """Take an option for a slice where the data have an attribute of its name, with such a level."""
    options, slice_ = [], list(requirement.slice)
    for name, value in requirement.options:
        try:
            _level(_attribute(study, name), value)
            slice_.append((name, value))
        except InputError:
            known = OPTIONS.get(name, [value])
            options.append((name, known[position_of(f"choice of {name}", value, known)]))
    return dataclasses.replace(requirement, options=tuple(options), slice=tuple(slice_))


def _spelled_out(study: Study, requirement: Requirement, shown: Shown) -> Iterator[PendingCheck]:
    if requirement.needs_policy and study.policy is None:
        raise InputError("It is about a policy, and there is none. Give one with --policy, or run an audit.")
    metric = study.catalogue[requirement.metric]
    figures = _figures(requirement, study.catalogue, study.classes)
    lone = len(figures) == 1 and None not in (requirement.argument, *dict(requirement.slice).values())
    as_written = lone and requirement.verbatim and requirement.text.endswith(requirement.comparison)
    for name, frames in _datasets(study, requirement).items():
        pool = (name, frames) if frames[1:] else None
        pending = []
        for levels in _slices(study, frames, requirement):
            for key in (figure._replace(slice=levels) for figure in figures):
                subject = _subject(shown(key), requirement, metric)
                if as_written:
                    subject = requirement.text.removesuffix(requirement.comparison)
                pending.append(
                    PendingCheck(requirement, frames[0], subject, at_mix(frames[0], key), study.label, pool)
                )
        yield from _large_enough(pending, requirement.min_n)


def at_mix(frame: Frame, key: Selector) -> Selector:
    """Put a figure that depends on the class mix at the stated one, unless it names a mix of its own."""
    stated, classes = frame.settings.prevalence, frame.classes
    if not stated or key.option("mix") or key.option("prevalence") or not depends_on_mix(frame, key):
        return key
    by_bayes = "prevalence" in frame.catalogue[key.metric].options and not (key.slice or key.option("rows"))
    if by_bayes and len(stated) == 1 and (key.class_ in stated or len(classes) == 2):
        ((name, share),) = stated.items()
        return key.given(prevalence=share if name == key.class_ else 1 - share)
    return key.given(mix="stated")


def _large_enough(pending: Sequence[PendingCheck], least: int) -> list[PendingCheck]:
    """Leave out the checks on too few cases, unless that would leave none and so pass anything."""
    sizes = [check.estimate().n for check in pending]  # which also lets a metric refuse its options
    small = [n < least and not _lacks_labels(check, least) for check, n in zip(pending, sizes, strict=True)]
    if all(small):
        return list(pending)
    skipped = tuple(check.key for check in itertools.compress(pending, small))
    kept = (check for check, is_small in zip(pending, small, strict=True) if not is_small)
    return [dataclasses.replace(check, skipped=skipped) for check in kept]


def _lacks_labels(check: PendingCheck, least: int) -> bool:
    """Say whether a slice has cases enough, and only too few of them have labels."""
    part = check.frame.sliced(check.key.slice)
    return len(part) >= least > len(part.measured) * part.labelled


def _datasets(study: Study, requirement: Requirement) -> dict[str, tuple[Frame, ...]]:
    datasets = study.targets or study.datasets
    if requirement.dataset is not None:
        names = [dataset.name for dataset in study.datasets]
        datasets = (study.datasets[position_of("dataset", requirement.dataset, names)],)
    if "sites" in dict(requirement.options):
        return sites.pools(datasets)
    return {dataset.name: (dataset,) for dataset in datasets}


def _figures(requirement: Requirement, catalogue: Catalogue, classes: Sequence[str]) -> list[Selector]:
    return [
        Selector(requirement.metric, class_, argument=argument, options=requirement.options)
        for class_ in _classes(classes, requirement)
        for argument in _arguments(classes, requirement, catalogue[requirement.metric], class_)
    ]


def _classes(classes: Sequence[str], requirement: Requirement) -> Sequence[str]:
    if not requirement.by_class:
        return [""]
    if requirement.class_ is None:
        return classes
    return [classes[position_of("class", requirement.class_, classes)]]


def _arguments(classes: Sequence[str], requirement: Requirement, metric: Metric, class_: str) -> list[str]:
    if requirement.argument is None:
        return [other for other in classes if other != class_]
    if requirement.argument and metric.argument is not None and metric.argument.kind == "class":
        return [classes[position_of("class", requirement.argument, classes)]]
    return [requirement.argument]


def _slices(study: Study, frames: Sequence[Frame], requirement: Requirement) -> Iterator[Pairs]:
    """Yield each slice that the requirement names. Without any, that is all rows."""
    choices = []
    for name, level in requirement.slice:
        attribute = _attribute(study, name)
        levels = _levels_in(frames, attribute) if level is None else [_level(attribute, level)]
        choices.append([(attribute.name, level) for level in levels])
    limits.enforce("Slices", math.prod(map(len, choices)), limits.SLICES, "Use fewer *.")
    return itertools.product(*choices)


def _levels_in(frames: Sequence[Frame], attribute: Attribute) -> list[str]:
    """List the levels that any case has, labelled or not: a subgroup without labels must not drop out."""
    found = {
        level
        for frame in frames
        for level in frame.slicer.levels_present(
            frame.predictions.subset(~frame.predictions.outside), attribute
        )
    }
    return [level for level in attribute.unpooled.levels if level in found] or [MISSING]


def _subject(key: Selector, requirement: Requirement, metric: Metric) -> str:
    if requirement.stage == RAW:
        key = key.given(stage=RAW)
    return key.written(metric.argument.name if metric.argument else "")


def _has_outside_rows(frame: Frame) -> bool:
    return bool(frame.predictions.outside.any())


def _attribute(study: Study, name: str) -> Attribute:
    attributes = study.slicer.attributes
    return attributes[position_of("attribute", name, [attribute.name for attribute in attributes])]


def _level(attribute: Attribute, level: str) -> str:
    levels = attribute.unpooled.levels
    for special in (MISSING, OTHER):
        if f"({level.casefold()})" == special and level.casefold() not in map(str.casefold, levels):
            level = special
    return levels[position_of(f"level of {attribute.name}:", level, levels)]


def position_of(kind: str, name: str, known: Sequence[str]) -> int:
    """Find a name as it is written or else, if that is not ambiguous, in any letter case."""
    for spell in (str, str.casefold):
        matches = [index for index, candidate in enumerate(known) if spell(candidate) == spell(name)]
        if matches and (spell is str or len({known[index] for index in matches}) == 1):
            return matches[0]
    raise unknown_name(kind, name, known)
