"""What reliaudit asks of a decision rule."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

from reliaudit.arrays import Array
from reliaudit.errors import InputError, listing, unknown_name
from reliaudit.report.wording.policy import rule_in_words

ZONES = ("rule_out", "unsure", "rule_in")
RULE_OUT, UNSURE, RULE_IN = range(3)


@runtime_checkable
class Rule(Protocol):
    """Chooses each row's answer. It never changes the probabilities.

    A rule may also have these. What ``bind`` and ``fit`` learn goes in attributes that end in ``_``.

    ``bind(classes, costs)``
        Called first, with the class names and the (k, k) costs, true by answered, or None.
    ``fit(probs, labels)``
        Learns from held-out rows, and is handed ``groups`` and ``weights`` if it has those parameters. A rule
        without it is a stated one, and also judges the model as it is.
    ``zones(probs)``
        Each row's index into `ZONES`, or None. An unsure row is never accepted.
    ``describe()``, ``note_``
        The rule in words, and a caveat for the report.
    ``thresholds_``
        A mapping of class name to the probability from which that class is answered.
    ``takes_ranks = True``
        For a score that only ranks the cases, it is handed the columns ``[0, score]`` as ``probs``.
    """

    def choose(self, probs: Array) -> Array:
        """Return class indices of shape (n,) for ``probs`` of shape (n, k). No row depends on another."""


class BuiltInRule:
    """The base of the rules whose words are in the report."""

    @property
    def terms(self) -> dict[str, Any]:
        """What the rule answers, in names and numbers."""
        raise NotImplementedError

    def describe(self) -> str:
        """Put the rule in words."""
        return rule_in_words(self.terms)


def class_index(name: str | None, classes: Sequence[str], what: str) -> int:
    """Find a class by name, in any letter case. No name means the last class of a binary task."""
    if name is None:
        if len(classes) != 2:
            raise InputError(
                f"With {len(classes)} classes, {what} needs the name of one ({listing(classes)}). "
                "Or join them into two with --merge."
            )
        return 1
    index = {each.casefold(): at for at, each in enumerate(classes)}
    index |= {each: at for at, each in enumerate(classes)}
    if (found := index.get(name, index.get(name.casefold()))) is None:
        raise unknown_name(f"class in {what}:", name, classes)
    return found
