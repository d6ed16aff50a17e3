"""The words for a policy: how it answers, what it promises, and what was met in fitting it.

A policy speaks where there is no report, in ``policy.json`` and in ``policy.caveats``. So the packages
below ``report`` may import this one module, and it imports none of them.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

from reliaudit.formatting import class_mix, joined
from reliaudit.outcomes import Outcome
from reliaudit.report.wording.entries import Names, Wordings

WORDINGS = Wordings()

Terms = Mapping[str, Any]
"""What a rule or a certified gate does, in names and numbers."""

_AS_WRITTEN = Names({})
_PARTS = {"rule": "the decision rule", "conformal": "the conformal sets", "gate": "the gate"}


def text_of(remark: Outcome | str, words: Names = _AS_WRITTEN) -> str:
    """Put one of these outcomes into words. A plugin's own sentence stays as it is."""
    if isinstance(remark, str):
        return remark
    say: Callable[..., Any] = WORDINGS[remark.code].say
    return str(say(remark, words))


def rule_in_words(rule: Terms, words: Names = _AS_WRITTEN) -> str:
    """Say what a rule answers, in words that follow "It answers"."""
    cuts = {words.name(class_): value for class_, value in rule.get("thresholds", {}).items()}
    match rule.get("answers"):
        case "likeliest":
            return "the likeliest class"
        case "own":
            return "the model's own decision"
        case "from_threshold":
            return " or ".join(
                f"{name} when its score is at {value:g} or above" for name, value in cuts.items()
            )
        case "least_cost":
            cut = "".join(f" ({name} above {value:.3g})" for name, value in cuts.items())
            return f"the class with the least expected cost{cut}"
        case "for_aims":
            why = "chosen for" if rule["valid"] else "as no threshold was found for"
            return f"{_operating_point(rule, words.name(rule['class']))}, {why} {aims_in_words(rule, words)}"
    return str(rule["text"] or f"by the rule {rule['name']}")


def _operating_point(rule: Terms, name: str) -> str:
    low, high = rule["low"], rule["high"]
    if len(rule["aims"]) > 1:
        out = f"ruled out below {low:.4g}" if math.isfinite(low) else "never ruled out"
        into = f"ruled in from {high:.4g}" if math.isfinite(high) else "never ruled in"
        return f"in three zones ({name} is {out}, {into}, and otherwise unsure)"
    if math.isfinite(low):
        return f"{name} when its score is at {low:.4g} or above"
    return f"{'always' if rule['always'] else 'never'} {name}"


def aims_in_words(rule: Terms, words: Names = _AS_WRITTEN) -> str:
    """Say what an operating point promises."""
    aims = joined(f"a {metric} of at least {100 * aim:g}%" for metric, aim in rule["aims"].items())
    each = "each " * (len(rule["aims"]) > 1)
    return f"{aims} for {words.name(rule['class'])}, {each}{_confidence(rule)}"


def certificate_in_words(gate: Terms, words: Names = _AS_WRITTEN) -> str:
    """Say what a certified gate promises."""
    mistakes = "; ".join(
        f"{words.name(true)} taken for {joined(map(words.name, wrong), 'or')}"
        for true, wrong in gate["confusions"].items()
    )
    errors = f"{100 * gate['limit']:g}% errors{mistakes and f' ({mistakes})'}"
    return f"at most {errors} among accepted cases, {_confidence(gate)}"


def _confidence(terms: Terms) -> str:
    return f"with {100 * (1 - terms['delta']):g}% confidence"


def _place(fitted_on: str) -> str:
    return "the source" if fitted_on == "source" else fitted_on.removeprefix("target:")


# What was met in fitting it


@WORDINGS.of(
    "top_class_only",
    meaning="The predictions hold only each case's answer and its confidence. Calibration and conformal "
    "sets need a score for every class, so the policy has a gate alone.",
    advice="Export the scores of all classes, if the model has them.",
)
def _top_class_only(note: Outcome, words: Names) -> str:
    return "Only the top class's confidence was given, so nothing is calibrated and there are no sets."


@WORDINGS.of(
    "calibrator_chosen",
    meaning="You listed several calibrators, and the one with the lowest NLL was kept. Each was scored on "
    "rows of the source's calibration partition that it was not fitted on.",
)
def _calibrator_chosen(note: Outcome, words: Names) -> str:
    tried = "; ".join(f"{name} {loss:.4f}" for name, loss in note["losses"].items())
    return (
        f"The calibrator {note['best']} has the least cross-validated NLL on the calibration partition: "
        f"{tried}."
    )


@WORDINGS.of(
    "classes_pooled",
    meaning="Most classes have too few cases for a conformal threshold of their own, so all classes share "
    "one. The sets then hold the true class as often as promised over all cases, and may do so less often "
    "for any one class.",
    advice="For a promise on each class, label more cases of the source.",
)
def _classes_pooled(note: Outcome, words: Names) -> str:
    return (
        f"The median class has {note['groups']:g} groups in the conformal partition, under {note['least']}, "
        "so the classes are pooled: coverage is promised overall, not for each class."
    )


@WORDINGS.of(
    "signal_left_out",
    meaning="The gate's risk is a sum of signals of uncertainty. One of those cannot be computed from these "
    "predictions, so the risk is made from the others.",
)
def _signal_left_out(note: Outcome, words: Names) -> str:
    return f"The gate leaves out {note['signal']}: {note['reason']}."


@WORDINGS.of(
    "signals_constant",
    meaning="Each signal of uncertainty has the same value for every case of the source, so the gate cannot "
    "tell a risky case from a safe one.",
    advice="Check that the scores are the model's own, and not its answers written as 0 and 1.",
)
def _signals_constant(note: Outcome, words: Names) -> str:
    return "Every risk signal is constant on the source, so the gate treats all cases alike."


@WORDINGS.of(
    "always_unsure",
    meaning="The rule has one threshold to rule a case out and another to rule it in, and nearly every case "
    "lies between them. Such a case is never accepted.",
    advice="Lower one of the two aims, or label more cases.",
)
def _always_unsure(note: Outcome, words: Names) -> str:
    return "The rule is unsure of nearly every case, so the gate accepts nothing."


@WORDINGS.of(
    "aim_out_of_reach",
    meaning="You asked for a threshold that reaches an aim, and the cases that it was fitted on are too few "
    "to promise that aim at any threshold.",
    advice="Label more cases, or lower the aim.",
)
def _aim_out_of_reach(note: Outcome, words: Names) -> str:
    metric, name = note.about.metric, words.name(note.about.class_)
    wanted = f"a {metric} of {100 * note['aim']:g}% for {name} {_confidence(note.numbers)}"
    if note["zones"]:
        instead = f"no case is ruled {'out' if metric == 'sensitivity' else 'in'}"
    else:
        instead = f"{'every' if metric == 'sensitivity' else 'no'} case is answered {name}"
    if metric == "precision":
        return (
            f"No threshold can promise {wanted}: at least {note['needed']:,} flagged cases are needed, even "
            f"with no false alarm among them. So {instead}. Lower the aim, or label more cases."
        )
    reach = f", enough for {math.floor(100 * note['reach'])}%" * bool(note["cases"])
    return (
        f"Too few {'positives' if metric == 'sensitivity' else 'negatives'} to promise {wanted}: "
        f"{note['needed']:,} are needed, and the fitting rows have {note['cases']:,} independent "
        f"ones{reach}. So {instead}."
    )


@WORDINGS.of(
    "certificate_counts",
    meaning="These are the counts on which a certified gate rests. Only one row of each group is counted, "
    "so that the cases are independent.",
)
def _certificate_counts(note: Outcome, words: Names) -> str:
    cases, needed = f"{note['cases']:,} independent held-out cases", note["needed"]
    if note["valid"]:
        return f"Of {cases} it accepted {note['accepted']:,}, {note['wrong']:,} of them wrongly."
    had = f"It had {cases}, and needs {needed:,} even without an error."
    if note["cases"] < needed:
        return had
    return f"{had} Errors among the {needed:,} safest: {note['wrong']:,}. Try more labels or a looser limit."


# Where its promises hold


@WORDINGS.of(
    "certificate",
    meaning="The policy's gate was asked to keep the errors among accepted cases under a limit. This says "
    "whether it could promise that.",
    advice="Rely on the promise only for cases like those that the gate was fitted on. If there is no valid "
    "threshold, label more cases or loosen the limit.",
)
def _certificate(note: Outcome, words: Names) -> str:
    promise = certificate_in_words(note.numbers, words)
    if note["valid"]:
        return (
            f"On the rows that it was fitted on, the gate is certified for {promise}. That holds only for "
            "cases like them."
        )
    return f"The certified gate found no valid threshold for {promise}, so it accepts nothing."


@WORDINGS.of(
    "certificate_from_elsewhere",
    meaning="The policy was repaired for one dataset, and still has a gate that was certified on another.",
    advice="Repair it again, so that the gate is certified where it will be used.",
)
def _certificate_from_elsewhere(note: Outcome, words: Names) -> str:
    return (
        f"The gate's certificate does not hold on {_place(note['meant_for'])}: it was certified on "
        f"{_place(note['place'])}. Far more than {100 * note['limit']:g}% of the cases that it accepts may "
        "be wrong. Do not rely on 'accept': run `reliaudit repair` again."
    )


@WORDINGS.of(
    "certificate_without_outside",
    meaning="When this gate was certified, cases that belong to none of the model's classes were not "
    "counted. If the model meets such cases, more of what the gate accepts may be wrong than it promises.",
    advice="Fit the policy again.",
)
def _certificate_without_outside(note: Outcome, words: Names) -> str:
    return "The certificate left out cases outside the classes. Fit again to count them as errors."


@WORDINGS.of(
    "accepts_nothing",
    meaning="The policy sends every case for review. It still gives each case an answer.",
    advice="To have a gate fitted, repair the policy with a requirement on `accepted_accuracy`.",
)
def _accepts_nothing(note: Outcome, words: Names) -> str:
    return "The gate is closed: it accepts nothing."


@WORDINGS.of(
    "rule_promise",
    meaning="The policy's threshold was chosen to reach an aim, such as a sensitivity. That promise does "
    "not carry over to another device, site or population.",
    advice="Validate the policy on labelled cases from wherever else you use it.",
)
def _rule_promise(note: Outcome, words: Names) -> str:
    promise = note["rule"].get("promise") or aims_in_words(note["rule"], words)
    return f"The rule promises {promise}, but only on cases like those of {_place(note['place'])}."


@WORDINGS.of(
    "parts_from_elsewhere",
    meaning="The policy was repaired for one dataset, but some of its parts were fitted on another.",
    advice="Do not rely on those parts there, or repair again with a requirement on each.",
)
def _parts_from_elsewhere(note: Outcome, words: Names) -> str:
    parts = joined(_PARTS[part] for part in note["parts"])
    return f"Nothing is promised on {_place(note['place'])} by what was fitted elsewhere: {parts}."


@WORDINGS.of(
    "aligned_scores",
    meaning="The policy moves the scores so that they look as the source's would at a class mix that you "
    "stated. No labels were used to check that mix.",
    advice="Align again when the mix changes.",
)
def _aligned_scores(note: Outcome, words: Names) -> str:
    return (
        f"Its scores were aligned without labels, assuming {class_mix(note['mix'], words.class_names)}. A "
        "class that is more common than that is missed more often."
    )


@WORDINGS.of(
    "synthetic_policy",
    meaning="The cases that the policy was fitted on were made up, as in a demonstration.",
    advice="Do not use it on real cases.",
)
def _synthetic_policy(note: Outcome, words: Names) -> str:
    return "This policy was fitted on synthetic data."
