"""The user's own words for the classes and for what is counted."""

import re
from dataclasses import dataclass, field

from reliaudit import formatting
from reliaudit.evaluation.catalogue import Catalogue, built_in_catalogue
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.slices import MISSING, OTHER
from reliaudit.report.wording.entries import Names
from reliaudit.selector import Pairs, Selector
from reliaudit.stats import Estimate


@dataclass(frozen=True)
class Vocabulary(Names):
    """What sentences call one dataset's classes, its rows (``case``) and its groups (``unit``)."""

    classes: list[str]
    case: str
    unit: str
    catalogue: Catalogue = field(default_factory=built_in_catalogue, compare=False)

    @classmethod
    def of(cls, frame: Frame) -> "Vocabulary":
        """Take the words from a dataset's settings. Where each row is a group, a row is the user's unit."""
        vocabulary: Vocabulary = frame.shared(_vocabulary)
        return vocabulary

    @property
    def cases(self) -> str:
        return plural(self.case)

    def unit_of(self, key: Selector) -> formatting.Unit:
        """Give the unit of a figure, which for a difference is not its metric's own."""
        metric = self.catalogue.describe(key.metric)
        return metric.difference_unit if key.option("vs") else metric.unit

    def count(self, rows: float, adjective: str = "") -> str:
        """Write "49 cases", or "49 labelled cases"."""
        return _counted(rows, adjective, self.case)

    def units(self, groups: float, adjective: str = "") -> str:
        """Write "34 patients", or "34 more patients"."""
        return _counted(groups, adjective, self.unit)

    def size(self, estimate: Estimate, adjective: str = "") -> str:
        """Say what a figure rests on."""
        rows = self.count(estimate.n, adjective)
        return rows if estimate.groups in (0, estimate.n) else f"{rows} from {self.units(estimate.groups)}"

    def rate(self, estimate: Estimate) -> str:
        """Give a share with its interval and counts."""
        value, low, high = map(formatting.percent, (estimate.value, estimate.low, estimate.high))
        return f"{value} (95% interval {low} to {high}; {self.size(estimate)})"


def slice_in_words(levels: Pairs) -> str:
    """Write "age is under 40 and sex is male"."""
    return " and ".join(f"{attribute} is {_level_in_words(level)}" for attribute, level in levels)


def _level_in_words(level: str) -> str:
    if level.startswith(">="):
        return f"{level[2:]} or more"
    return {MISSING: "missing", OTHER: "one of its rarest values"}.get(level, level.replace("<", "under "))


def _vocabulary(frame: Frame) -> Vocabulary:
    names, unit = frame.settings.class_names, singular(frame.settings.unit or "")
    classes = [formatting.class_named(class_, names) for class_ in frame.classes]
    if len(frame) and frame.predictions.units.max() + 1 < len(frame):
        return Vocabulary(names, classes, "case", unit or "group", frame.catalogue)
    return Vocabulary(names, classes, unit or "case", unit or "case", frame.catalogue)


def _counted(count: float, adjective: str, noun: str) -> str:
    return formatting.counted(count, *(f"{adjective} {each}".lstrip() for each in (noun, plural(noun))))


_IRREGULAR = {"person": "people", "child": "children", "woman": "women", "man": "men"}


def singular(noun: str) -> str:
    """Users write "patients" as often as "patient"."""
    irregular = {plural: singular for singular, plural in _IRREGULAR.items()}
    return irregular.get(noun) or re.sub(r"(?<=ss|ch|sh)es$|(?<![sui])s$", "", re.sub("ies$", "y", noun))


def plural(noun: str) -> str:
    return (
        _IRREGULAR.get(noun) or re.sub(r"(?<![aeiou])y$", "ie", re.sub(r"(s|x|ch|sh)$", r"\1e", noun)) + "s"
    )
