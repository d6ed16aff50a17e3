"""A comparison of two models, in words."""

import math
from collections.abc import Sequence
from typing import Any

from reliaudit import formatting
from reliaudit.errors import listing
from reliaudit.formatting import counted, joined
from reliaudit.outcomes import Outcome
from reliaudit.report.wording.entries import Wordings
from reliaudit.report.wording.policy import rule_in_words
from reliaudit.report.wording.vocabulary import Vocabulary
from reliaudit.selector import Selector

WORDINGS = Wordings()


@WORDINGS.of(
    "better_model",
    meaning="One model is better on the deciding figure. The whole 95% interval of the difference between "
    "the two models favours that one, so it does not include 0.",
    advice="Read the other figures too, since a model can win overall by doing better on one class and "
    "worse on another.",
)
def _better_model(found: Outcome, words: Vocabulary) -> str:
    values, winner, difference = _values(found, words), found["winner"], found["difference"]
    return (
        f"{found['names'][winner]} is better on {_subject(found.about, words)}: {values[winner]} against "
        f"{values[1 - winner]} on {formatting.size(difference)}, a difference of "
        f"{_gap(found, words, math.copysign(1, difference.value))}."
    )


@WORDINGS.of(
    "no_better_model",
    meaning="The data cannot tell which model is better on the deciding figure. They may still differ.",
    advice="Read the interval for how large a difference is still possible. If you label more cases, label "
    "them all before you compare again.",
)
def _no_better_model(found: Outcome, words: Vocabulary) -> str:
    (first, second), values, subject = found["names"], _values(found, words), _subject(found.about, words)
    seen = (
        f"{first} has {values[0]} and {second} {values[1]} on {formatting.size(found['difference'])}, a "
        f"difference of {_gap(found, words, 1)}."
    )
    if words.catalogue.describe(found.about.metric).better is None:
        return f"Neither more nor less is better for {subject}: {seen}"
    if "more" in found.numbers:
        seen += (
            f" If that is real, about {words.units(found['more'], 'more labelled')} would show it, with a "
            f"chance of {found['chance']:.0%}."
        )
    return f"The data cannot tell which is better on {subject}: {seen}"


@WORDINGS.of(
    "cannot_compare",
    meaning="A fault in the data would keep any requirement from passing, so neither model is called better.",
    advice="Read the comparison's next remark, which names the fault and says how to mend it.",
)
def _cannot_compare(found: Outcome, words: Vocabulary) -> str:
    return "Neither model can be called better on these cases."


@WORDINGS.of(
    "better_by_class",
    meaning="The deciding figure has a value for each class or label. This lists the classes or labels on "
    "which each model is clearly better. A model is better overall if it wins on some and loses on none.",
)
def _better_by_class(found: Outcome, words: Vocabulary) -> str:
    subject, total = _subject(found.about, words), found["total"]
    wins = (
        f"{name} is better on {subject} for {len(won)} of {total}: {joined(map(formatting.spoken, won))}."
        for name, won in zip(found["names"], found["wins"], strict=True)
        if won
    )
    return " ".join(wins) or f"The data cannot tell which is better on {subject}, for any of the {total}."


@WORDINGS.of(
    "also_better",
    meaning="These are other figures than the deciding one, on which the named model is clearly better. "
    "That model need not be the overall winner. The chance that any of these claims is false is at most 5%.",
)
def _also_better(found: Outcome, words: Vocabulary) -> str:
    name = found["name"]
    opening = {"winner": "It is also", "loser": f"But {name} is"}.get(found["role"], f"{name} is")
    subjects = (_subject(Selector.parse(*cells), words) for cells in found["figures"])
    return f"{opening} better on {joined(subjects)}."


@WORDINGS.of(
    "rows_not_compared",
    meaning="A comparison leaves out the rows that were trained on, those without a label, and those whose "
    "label is outside the classes.",
)
def _rows_not_compared(note: Outcome, words: Vocabulary) -> str:
    outside = listing(f"{label} ({count:,})" for label, count in note["labels"].items())
    reason = {
        "seen": "in a train or validation partition",
        "outside": f"labelled outside the classes, but for figures with rows=all: {outside}",
        "unlabelled": "without a label",
    }[note["why"]]
    return f"Left out: {counted(note['rows'], 'row')} {reason}."


@WORDINGS.of(
    "paired_in_order",
    meaning="One of the files has no ids, so its rows are taken to be in the same order as the other's.",
    advice="Give both files an id column.",
)
def _paired_in_order(note: Outcome, words: Vocabulary) -> str:
    return "Without ids for both models, the rows were paired in the order given."


@WORDINGS.of("model_rule", meaning="This says how one of the compared models turns its scores into answers.")
def _model_rule(note: Outcome, words: Vocabulary) -> str:
    who = f"{note.dataset}, under its policy," if note["fitted"] else note.dataset
    return f"{who} answers {rule_in_words(note['rule'], words)}."


def _values(found: Outcome, words: Vocabulary) -> Sequence[str]:
    return [formatting.figure(value, _unit(found, words)) for value in found["values"]]


def _unit(found: Outcome, words: Vocabulary) -> Any:
    return words.catalogue.describe(found.about.metric).unit


def _subject(key: Selector, words: Vocabulary) -> str:
    label = formatting.in_sentence(words.catalogue.describe(key.metric).label)
    scope = ", ".join(filter(None, (key.class_, key.slice_name)))
    return label + (key.qualifier and f" ({key.qualifier})") + (scope and f" for {scope}")


def _gap(found: Outcome, words: Vocabulary, sign: float) -> str:
    difference, share = found["difference"], _unit(found, words) in ("share", "points")
    numbers = (sign * difference.value, *sorted((sign * difference.low, sign * difference.high)))
    value, low, high = (f"{100 * number:z.1f}" if share else f"{number:z.3f}" for number in numbers)
    return f"{value}{' points' if share else ''} (95% interval {low} to {high})"
