"""A check in words and counts."""

import dataclasses
import math
from collections.abc import Sequence

from reliaudit import formatting
from reliaudit.evaluation.metric import probability
from reliaudit.formatting import command, joined, sentences
from reliaudit.outcomes import Check, Outcome
from reliaudit.report.wording import labels
from reliaudit.report.wording.entries import Said, Wordings
from reliaudit.report.wording.vocabulary import Vocabulary, slice_in_words

WORDINGS = Wordings()

_OF_ROWS = {
    "known": "",
    "all": "counting those outside the classes",
    "ood": "among those outside the classes",
    "unlabelled": "among those without a label",
}
_OWN = {"classes": "on the classes alone", "mix": "at this sample's own class mix"}
_AGAINST = {"baseline": "the baseline's", "overall": "that of all cases"}
_PARTS = {"head": "refitted head", "calibrator": "calibrator", "rule": "rule for answering"}
_COUNTED_IN_POSITIVES = ("sensitivity", "auroc", "average_precision")
_BACKGROUND = ("also_measured", "sample_mix", "outside_left_out", "model_judged")


def worded_check(check: Check, words: Vocabulary) -> Check:
    """Fill in a check's sentences from its remarks, of which the first is the figure against its limit."""
    if not check.remarks:
        return check
    wordings = WORDINGS | labels.WORDINGS
    figure, *said = (wordings[remark.code].said(remark, words) for remark in check.remarks)
    texts = [*zip(check.remarks[1:], (sentences(each.text, each.evidence) for each in said), strict=True)]
    details = [(remark.code, text) for remark, text in texts if remark.severity == "info"]
    caution = sentences(*(text for remark, text in texts if remark.severity != "info"))
    hint = sentences(*(each.hint for each in said))
    return dataclasses.replace(
        check,
        text=figure.text,
        caution=caution,
        details=sentences(*(text for _, text in details)),
        grounds=sentences(*(text for code, text in details if code not in _BACKGROUND)),
        hint=hint,
        reason=sentences(figure.text, caution, *(text for _, text in details), hint),
    )


def model_in_words(parts: Sequence[str]) -> str:
    """Tell the model as it is from the model with what a policy fitted for it."""
    if fitted := joined(_PARTS[part] for part in parts[1:]):
        return f"the model with the policy's {fitted}"
    return "the model under the policy" if parts else "the model as it is"


# The figure


@WORDINGS.of("measured", meaning="This is the figure that decides the check, beside its limit.")
def _measured(remark: Outcome, words: Vocabulary) -> str:
    unit, limit = words.unit_of(remark.about), f"{remark['limit']:g}"
    if unit in ("share", "points"):
        limit = f"{100 * remark['limit']:g}{'%' if unit == 'share' else ' points'}"
    if remark.about.option("sites") == "new" and not math.isnan(remark.numbers.get("at_worst", math.nan)):
        worst = f"as {'low' if remark['at_least'] else 'high'} as {_value(remark, remark['at_worst'], words)}"
        side = "least" if remark["at_least"] else "most"
        return f"{_stated(remark, words)}. At a new site it could be {worst}; at {side} {limit} is required."
    if remark.about.option("vs") and (remark["limit"] < 0 if remark["at_least"] else remark["limit"] > 0):
        return (
            f"{_stated(remark, words)}; up to {limit.lstrip('-')} "
            f"{'below' if remark['at_least'] else 'above'} is allowed."
        )
    return f"{_stated(remark, words)}; at {'least' if remark['at_least'] else 'most'} {limit} is required."


@WORDINGS.of(
    "also_measured",
    meaning="This is a second figure that you need in order to read the one that was required. An example "
    "is the share of cases that the gate accepts, beside the accuracy on those cases.",
)
def _also_measured(remark: Outcome, words: Vocabulary) -> str:
    return f"{_stated(remark, words, _OWN.get(remark['own'], ''))}."


@WORDINGS.of(
    "limit_says_little",
    meaning="The limit is met, but that proves little. Either giving every case the same answer would meet "
    "it too, or the gate meets it by accepting almost nothing.",
    advice="Add a requirement that cannot be met in that way, such as one on a class's `sensitivity`, or on "
    "`accept_rate`, the share of cases that the gate accepts.",
)
def _limit_says_little(remark: Outcome, words: Vocabulary) -> str:
    return f"{_stated(remark, words)}, so meeting this limit says little."


def _stated(remark: Outcome, words: Vocabulary, scope: str = "") -> str:
    """State a remark's figure, as a sentence without its full stop."""
    key = remark.about
    scopes = (
        f"for {words.classes[-1]}" if remark["label"] and not key.class_ else "",
        f"where {slice_in_words(key.slice)}" if key.slice else "",
        *(_option_in_words(name, value) for name, value in key.without("vs").options),
        scope,
    )
    return ", ".join(filter(None, (_figure_in_words(remark, words), *scopes)))


def _figure_in_words(remark: Outcome, words: Vocabulary) -> str:
    key, estimate = remark.about, remark["estimate"]
    metric, value = words.catalogue.describe(key.metric), _value(remark, estimate.value, words)
    name, argument = key.class_ and words.name(key.class_), key.argument
    if metric.argument is not None and metric.argument.kind == "class":
        argument = words.name(argument)
    detail = f" ({metric.argument.name} {argument})" if metric.argument and argument else ""
    subject = f"{metric.label}{detail}{name and f' for {name}'}"
    if estimate.missing:
        return f"{subject} cannot be measured"
    if against := key.option("vs"):
        side = (
            "equal to"
            if not estimate.value
            else f"{value.lstrip('-')} {'above' if estimate.value > 0 else 'below'}"
        )
        return f"{subject} is {side} {_AGAINST[against]}"
    plain = not key.without("rows").options
    count = (
        f"{round(estimate.value * estimate.n):,} of {estimate.n:,}" if plain and remark["countable"] else ""
    )
    if not (metric.phrase and plain):
        return f"{subject} is {value}{count and f' ({count} {words.cases})'}"
    return metric.phrase.format(
        count=count or f"an estimated {value} of",
        cases=f"{name} {words.cases}".lstrip(),
        noun=words.cases,
        name=name,
        argument=argument,
    ) + (count and f" ({value})")


def _option_in_words(name: str, text: str) -> str:
    match name:
        case "rows":
            return _OF_ROWS[text]
        case "prevalence":
            return f"at a prevalence of {100 * probability(text):g}%"
        case "mix":
            return f"at the {'stated' if text == 'stated' else 'sample'} class mix"
        case "sites":
            return "at a typical site"
    return f"with {name} {text}"


def _value(remark: Outcome, value: float, words: Vocabulary) -> str:
    return formatting.figure(value, words.unit_of(remark.about)).lstrip("+")


@WORDINGS.of(
    "both_sides",
    meaning="The requirement is on a difference. This gives the two figures that were subtracted.",
)
def _both_sides(remark: Outcome, words: Vocabulary) -> str:
    unit, readers = words.catalogue.describe(remark.about.metric).unit, remark["readers"]
    own, other = (formatting.figure(remark[side], unit) for side in ("own", "other"))
    if readers > 1:
        return (
            f"It is {own}, against a mean of {other} for {readers:,} readers. The bounds allow for "
            f"other readers."
        )
    return f"It is {own}, against {other} for {'the baseline' if readers else f'all {words.cases}'}."


@WORDINGS.of(
    "sample_mix",
    meaning="The figure depends on how common each class is. It holds only where the classes are as common "
    "as they are in this sample.",
    advice="If a class is more or less common in your sample than in real use, as when a study recruits "
    "equal numbers of ill and well people, state its real share with `--prevalence`.",
)
def _sample_mix(remark: Outcome, words: Vocabulary) -> str:
    shares = (f"{formatting.percent(share)} {words.name(name)}" for name, share in remark["shares"].items())
    return f"The figure is for this sample's class mix, which includes {joined(shares)}."


# The grounds of the status


@WORDINGS.of(
    "bound",
    meaning="A figure from a sample can be off by chance, so the status goes by a bound on the true figure. "
    "A PASS means that the true figure meets the limit, with 95% confidence. A FAIL means that it misses the "
    "limit, with 95% confidence for all the checks together. The bound looks in one direction only, so it "
    "may differ a little from the end of the figure's 95% interval. In a comparison of several candidate "
    "models, the confidence of a PASS is for all the candidates together.",
)
def _bound(remark: Outcome, words: Vocabulary) -> str:
    side, shared = remark["side"], ", even with several figures tested at once" if remark["shared"] else ""
    return (
        f"Judging by {_basis(remark, words)}{_note(remark)}, the true figure is at "
        f"{'least' if side == 'low' else 'most'} {_value(remark, remark[side], words)}, with 95% "
        f"confidence{shared}."
    )


@WORDINGS.of(
    "too_few_to_tell",
    meaning="The limit lies inside the figure's interval, so the true figure could be on either side of it.",
    advice="Label more cases.",
)
def _too_few_to_tell(remark: Outcome, words: Vocabulary) -> str:
    return (
        f"The data are too few to tell: on {_basis(remark, words)}, the true figure could lie anywhere from "
        f"{_range(remark, words)}{_note(remark)}."
    )


@WORDINGS.of(
    "new_site_range",
    meaning="This is the range in which the figure of a new site is expected to lie, judging by how much "
    "your sites differ.",
)
def _new_site_range(remark: Outcome, words: Vocabulary) -> str:
    return (
        f"Judging by {_basis(remark, words)}, a new site's true figure could lie anywhere from "
        f"{_range(remark, words)}{_note(remark)}. To pass, that whole range must meet the limit."
    )


def _basis(remark: Outcome, words: Vocabulary) -> str:
    key, estimate = remark.about, remark["estimate"]
    if key.option("sites"):
        return formatting.counted(estimate.groups, "site")
    of_one_class = key.class_ and key.metric in _COUNTED_IN_POSITIVES and not key.options
    return words.size(estimate, words.name(key.class_) if of_one_class else "")


def _range(remark: Outcome, words: Vocabulary) -> str:
    return f"{_value(remark, remark['low'], words)} to {_value(remark, remark['high'], words)}"


def _note(remark: Outcome) -> str:
    return f" ({remark['note']})" if remark["note"] else ""


@WORDINGS.of(
    "not_measurable",
    meaning="The figure cannot be computed from these data. The check gives the reason.",
    advice="Supply what the reason asks for, or require another figure.",
)
def _not_measurable(remark: Outcome, words: Vocabulary) -> str:
    return f"Why: {remark['note']}."


@WORDINGS.of(
    "job_failed",
    meaning="A protocol's job for this seed failed, so there are no predictions to judge.",
    advice="Mend the cause and run again. The jobs that finished are in the cache.",
)
def _job_failed(remark: Outcome, words: Vocabulary) -> str:
    return "It could not be judged, since this seed's job failed."


@WORDINGS.of(
    "no_bounds",
    meaning="The figure has a value but no interval, so it can neither pass nor fail.",
    advice="Read the figure's note in `metrics.csv`. If the figure rests on very few groups, such as "
    "patients, label cases from more groups.",
)
def _no_bounds(remark: Outcome, words: Vocabulary) -> str:
    return f"It has no bounds: {remark['note']}."


@WORDINGS.of(
    "cannot_pass",
    meaning="A fault in the data keeps the check from passing, however good its figure is.",
    advice="Read the check's next remark, which names the fault and says how to mend it.",
)
def _cannot_pass(remark: Outcome, words: Vocabulary) -> str:
    return "That gives no PASS." if remark["may_fail"] else "That gives no PASS and no FAIL."


@WORDINGS.of(
    "needs_labels",
    meaning="None of the cases that the check is about has a label. An estimate that is made without labels "
    "can warn you of a problem, but it never gives a PASS.",
    advice="Label a random sample. `reliaudit plan` says how many cases to label, and `reliaudit select` "
    "picks them.",
)
def _needs_labels(remark: Outcome, words: Vocabulary) -> str:
    return f"None of these {words.cases} has a label, and nothing passes without labels."


@WORDINGS.of(
    "mean_lacks_class",
    meaning="The figure is a mean over the classes, and one of them has no labelled case.",
    advice="Add labelled cases of that class. Or, in place of the mean, set a requirement for each of the "
    "other classes.",
)
def _mean_lacks_class(remark: Outcome, words: Vocabulary) -> str:
    names = joined(map(words.name, remark["classes"]), "or")
    return f"It is a mean over classes, and no {words.case} is labelled {names}."


@WORDINGS.of(
    "cannot_count_outside",
    meaning="Some cases belong to none of the model's classes, and the gate accepts them like any others. "
    "This figure cannot count them as errors, so it would make the gate look better than it is.",
    advice="Require a figure that is a plain share of cases instead, such as `accepted_accuracy`, which "
    "does count them. Or write `rows=known` in the requirement, to judge this figure without those cases.",
)
def _cannot_count_outside(remark: Outcome, words: Vocabulary) -> Said:
    return Said(
        "It cannot count the cases outside the classes.", hint="To judge it without them, say rows=known."
    )


# What would settle it


@WORDINGS.of(
    "more_labels",
    meaning="This says about how many more labels would settle the check, which means turn it into a PASS "
    "or a FAIL. The number assumes that the true figure is the one seen so far, or the source's where "
    "nothing is labelled yet. It also assumes that you judge only once more.",
    advice="Label that many cases, and then judge once. If you judge again after every few labels until the "
    "check passes, the chance of a false PASS rises above 5%.",
)
def _more_labels(remark: Outcome, words: Vocabulary) -> str:
    outcome = f"would give a {remark['status'].upper()}, with a chance of {remark['chance']:.0%}"
    if source := remark["as_on"]:
        return (
            f"About {words.units(remark['more'], 'labelled')} would be enough to tell, if the figure were as "
            f"on {source}. It may well be worse."
        )
    return (
        f"If the true figure is as seen, about {words.units(remark['more'], 'more labelled')} {outcome}. "
        "That plan is for one more look, so label them all before you judge again."
    )


@WORDINGS.of(
    "more_readers",
    meaning="The model is compared with readers, who are people that answered the same cases. The interval "
    "allows for two kinds of luck: which cases were drawn, and which readers were chosen. More cases reduce "
    "only the first, so no number of cases can be promised to settle the check.",
    advice="Add readers as well as cases, and then judge once.",
)
def _more_readers(remark: Outcome, words: Vocabulary) -> str:
    return f"More {words.cases} alone may not settle it, since the {remark['readers']:,} readers differ too."


@WORDINGS.of(
    "too_close_to_settle",
    meaning="The figure is so near its limit that it would take over a million labels to show which side of "
    "the limit the true figure is on.",
    advice="Improve the model, or decide whether the limit is the right one.",
)
def _too_close_to_settle(remark: Outcome, words: Vocabulary) -> str:
    return "It is so close to the limit that no practical number of labels would settle it."


# Which cases, and which model


@WORDINGS.of(
    "outside_left_out",
    meaning="The figure leaves out the cases whose label is none of the model's classes.",
    advice="To count them as errors, write `rows=all` in the requirement.",
)
def _outside_left_out(remark: Outcome, words: Vocabulary) -> str:
    counts = remark["labels"]
    names = joined(map(words.name, counts), most=3)
    return f"This leaves out {words.count(sum(counts.values()))} outside the classes ({names})."


@WORDINGS.of(
    "with_outside_cases",
    meaning="This is what the figure becomes when the cases whose label is none of the model's classes "
    "count as errors.",
    advice="If the model will meet such cases, write `rows=all` in the requirement.",
)
def _with_outside_cases(remark: Outcome, words: Vocabulary) -> Said:
    stated = f"Counting the {words.cases} outside the classes, it is {_value(remark, remark['value'], words)}"
    if remark.severity == "info":
        return Said(f"{stated}.")
    return Said(
        f"{stated}, which misses the limit.",
        hint="To count the cases outside the classes in a requirement, add rows=all to it.",
    )


@WORDINGS.of(
    "unlabelled_left_out",
    meaning="Some cases have no label, so the figure rests on the labelled ones. It holds for the others "
    "only if the labelled cases were drawn at random, or with known weights.",
)
def _unlabelled_left_out(remark: Outcome, words: Vocabulary) -> str:
    unlabelled = words.count(remark["rows"], "unlabelled")
    return (
        f"The weights stand in for {unlabelled}." if remark["stood_for"] else f"It leaves out {unlabelled}."
    )


@WORDINGS.of(
    "missing_as_errors",
    meaning="Some cases have no score, or were chosen for labelling and then left blank or deleted. They "
    "are seldom the easy ones, so the check passes only if it would still pass with all of them counted as "
    "errors.",
    advice="Label or score them. If in real use a case without a score is referred, for example to a "
    "specialist, name the class that this counts as with `--refer-unscored`. To judge only the cases with "
    "both a score and a label, write `rows=known` in the requirement.",
)
def _missing_as_errors(remark: Outcome, words: Vocabulary) -> Said:
    counted = f"If {_missing(remark, words)} count as errors"
    figure = (
        "cannot be measured"
        if math.isnan(remark["value"])
        else f"is {_value(remark, remark['value'], words)}"
    )
    if remark.severity == "info":
        return Said(f"{counted}, the figure {figure}.")
    refer = command("--refer-unscored", remark["refer"])
    return Said(
        f"{counted}, the figure {figure}. A PASS needs that to meet the limit too.",
        hint=sentences(
            f"If a case without a score is referred, say as which class: {refer}."
            * bool(remark["unscored"] and not remark["referred_as"]),
            "Label the rest of the worklist. Its weights must add up to the rows of the file."
            * bool(remark["blank"] or remark["deleted"]),
            "To judge the other cases alone, add rows=known to the requirement.",
        ),
    )


@WORDINGS.of(
    "missing_referred",
    meaning="You stated with `--refer-unscored` that in real use a case without a score is referred, for "
    "example to a specialist. The figure therefore counts each such case as answered with the class that "
    "you named.",
)
def _missing_referred(remark: Outcome, words: Vocabulary) -> str:
    return f"This counts {_missing(remark, words)}."


@WORDINGS.of(
    "missing_left_out",
    meaning="The figure leaves out the cases that have no score, and those that were chosen for labelling "
    "but got no label.",
    advice="Do not take the figure to hold for such cases. They are often harder than the rest.",
)
def _missing_left_out(remark: Outcome, words: Vocabulary) -> str:
    return f"This leaves out {_missing(remark, words)}."


def _missing(remark: Outcome, words: Vocabulary) -> str:
    unscored, blank, deleted = remark["unscored"], remark["blank"], remark["deleted"]
    by_class = joined(f"{n:,} {words.name(name) if name else 'unlabelled'}" for name, n in unscored.items())
    referred = f", referred as {words.name(remark['referred_as'])}" if remark["referred_as"] else ""
    parts = (
        f"the {words.count(sum(unscored.values()))} without a score ({by_class}{referred})" * bool(unscored),
        f"the {words.count(blank)} left blank in the worklist" * bool(blank),
        f"the {words.count(deleted)} or so that the worklist's weights lack" * bool(deleted),
    )
    return joined(filter(None, parts))


@WORDINGS.of(
    "too_small_to_judge",
    meaning="These classes or slices have fewer cases than the minimum that the requirement sets with "
    "`min_n`. They were skipped, so the status says nothing about them.",
    advice="If one of them matters, label more of its cases.",
)
def _too_small_to_judge(remark: Outcome, words: Vocabulary) -> str:
    names = (
        " where ".join(
            filter(None, (each["class"] and words.name(each["class"]), slice_in_words(each["slice"])))
        )
        for each in remark["skipped"]
    )
    return f"Not judged, with under {words.count(remark['least'])}: {joined(names)}."


@WORDINGS.of(
    "class_without_cases",
    meaning="A class has no labelled case, so the check says nothing about that class.",
    advice="If the class matters, collect and label cases of it.",
)
def _class_without_cases(remark: Outcome, words: Vocabulary) -> str:
    names = joined(map(words.name, remark["classes"]), "or")
    return f"No {words.case} here is labelled {names}, so it says nothing of those."


@WORDINGS.of(
    "judged_on_test_rows",
    meaning="On the source, a requirement is judged on the test partition alone. The other rows were used "
    "to fit the policy, and to certify its gate if you asked for that.",
)
def _judged_on_test_rows(remark: Outcome, words: Vocabulary) -> str:
    return f"It rests on the {remark['rows']:,} test rows of {remark.dataset}, on which nothing was fitted."


@WORDINGS.of(
    "model_judged",
    meaning="This says whether the check judged the model as it is, or together with parts that a policy "
    "fitted for it, such as a calibrator. The status holds only for the one that was judged.",
    advice="Deploy the one that was judged.",
)
def _model_judged(remark: Outcome, words: Vocabulary) -> str:
    return f"This judges {model_in_words(remark['parts'])}."


@WORDINGS.of(
    "other_model_differs",
    meaning="The check would get one status for the model as it is, and another for the model with the "
    "parts that a policy fitted for it, such as a calibrator.",
    advice="Deploy the one that was judged. To judge the model as it is, write `stage=raw` in the "
    "requirement, as in `accuracy[stage=raw]>=0.8`.",
)
def _other_model_differs(remark: Outcome, words: Vocabulary) -> str:
    return (
        f"This verdict is only for {model_in_words(remark['parts'])}: "
        f"{model_in_words(remark['other_parts'])} would get {remark['status'].upper()}, at "
        f"{_value(remark, remark['value'], words)}."
    )
