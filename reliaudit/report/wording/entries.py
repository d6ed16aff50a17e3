"""How one code is put into words, and what the manual says of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from reliaudit.formatting import class_named
from reliaudit.outcomes import Outcome

if TYPE_CHECKING:
    from reliaudit.report.wording.vocabulary import Vocabulary


@dataclass(frozen=True)
class Names:
    """What the user calls the classes."""

    class_names: Mapping[str, str]

    def name(self, class_: str) -> str:
        """Name a class, or a label outside the classes."""
        return class_named(class_, self.class_names)


class Said(NamedTuple):
    """An outcome in words: what it means, the figures that back it, and a hint for whoever runs the tool."""

    text: str
    evidence: str = ""
    hint: str = ""


Say = Callable[[Outcome, "Vocabulary"], Said | str]
_Say = TypeVar("_Say", bound=Say)


@dataclass(frozen=True)
class Wording:
    """The words for one code.

    Attributes
    ----------
    say : callable
        Takes an `Outcome` and the user's `Vocabulary`, and gives a sentence, or a `Said`.
    meaning : str
        For the manual: what the code means.
    advice : str
        For the manual: what to do about it.
    section : str
        The report's section that holds the evidence.
    """

    say: Say
    meaning: str = ""
    advice: str = ""
    section: str = ""

    def said(self, outcome: Outcome, words: "Vocabulary") -> Said:
        """Put an outcome into words."""
        said = self.say(outcome, words)
        return Said(said) if isinstance(said, str) else said


class Wordings(dict[str, Wording]):
    """The wordings of one kind of outcome, by code."""

    def of(self, code: str, *, meaning: str, advice: str = "", section: str = "") -> Callable[[_Say], _Say]:
        """Mark the function that words a code."""

        def add(say: _Say) -> _Say:
            self[code] = Wording(say, meaning, advice, section)
            return say

        return add
