"""The words for how a target's cases differ from the source's."""

from collections.abc import Mapping
from typing import Any

from reliaudit.formatting import interval, joined, percent, points, sentences
from reliaudit.outcomes import Outcome
from reliaudit.report.wording.entries import Said, Wordings
from reliaudit.report.wording.vocabulary import Vocabulary, slice_in_words

WORDINGS = Wordings()
_MOST_NAMED = 4


@WORDINGS.of(
    "drift",
    meaning="These cases differ from the source's by more than chance, in an attribute such as age or in "
    "the model's features. This is seen without labels, and it does not show that the model does "
    "worse.",
    advice="Look at the model's figures in the subgroups that have become more common. The report also "
    "gives the accuracy that the source would have if its cases had the target's mix of attributes, such as "
    "the same ages. If the target's accuracy is well below that, the attributes do not explain its drop. If "
    "the target has no labels, label a sample, which `reliaudit select` can choose.",
    section="drift",
)
def _drift(found: Outcome, words: Vocabulary) -> Said:
    moved = [found.numbers, *found.numbers.get("others", ())]
    source, reweighted = found.numbers.get("source", "the reference"), found.numbers.get("reweighted", {})
    names = [_named(each) for each in moved[:_MOST_NAMED]]
    names += [f"{len(moved) - _MOST_NAMED} more"] if moved[_MOST_NAMED:] else []
    text = f"The {words.cases} of {found.dataset} differ from those of {source} in {joined(names)}."
    if first := next((each for each in moved if "level" in each), None):
        level = slice_in_words(((first["of"], first["level"]),))
        before, after = percent(first["before"]), percent(first["after"])
        text += f" The share whose {level} is {before} on {source} and {after} on {found.dataset}."
    sizes = ", ".join(f"{each['of']} {each['auroc'].value:.2f}" for each in moved[:_MOST_NAMED])
    return Said(
        sentences(text, _cost(reweighted, source), _unmatched(reweighted)),
        "Each number says how well that one thing tells the two datasets apart, from 0.5 (not at all) to 1 "
        f"(perfectly): {sizes}. Check that both datasets record these in the same way.",
    )


def _cost(reweighted: Mapping[str, Any], source: str) -> str:
    """Say what becomes of the source's accuracy at a target's attributes, if that adds anything."""
    if "expected" not in reweighted:
        return ""
    alike = f"If {source} had the same mix of {joined(reweighted['matched'])}"
    if "drop" not in reweighted:
        before, expected = (percent(reweighted[name].value) for name in ("accuracy", "expected"))
        return f"{alike}, its accuracy would go from {before} to {expected}. That is no forecast."
    if (drop := reweighted["drop"]).low <= 0:
        return ""
    return (
        f"{alike}, the drop of {points(drop.value)} in accuracy would be {interval(reweighted['remaining'])}."
    )


def _named(moved: Mapping[str, Any]) -> str:
    return str(moved["of"]) if "level" in moved else "the model's features"


def _unmatched(reweighted: Mapping[str, Any]) -> str:
    names = joined(reweighted.get("unmatched", ()))
    return names and f"They differ too much in {names} to tell how that affects the accuracy."
