"""The words of the findings on probabilities, on conformal sets, and on what calibrating changed."""

import math

from reliaudit.formatting import figure, interval, joined, percent, points, sentences
from reliaudit.outcomes import Outcome
from reliaudit.report.wording.checks import model_in_words
from reliaudit.report.wording.entries import Said, Wordings
from reliaudit.report.wording.findings.accuracy import moves
from reliaudit.report.wording.vocabulary import Vocabulary
from reliaudit.table import RAW

WORDINGS = Wordings()


@WORDINGS.of(
    "overconfidence",
    meaning="On this dataset the model's confidence is higher, on average, than the share of cases that it "
    "gets right. If there is a source to compare with, the gap is also wider on this dataset than on the "
    "source.",
    advice="On this dataset, do not take the model's probabilities as the real chances. Calibrating it on "
    "labelled cases from the dataset usually closes the gap.",
    section="calibration",
)
def overconfidence(found: Outcome, words: Vocabulary) -> Said:
    claimed, gap, against = found["claimed"], found["gap"], ""
    if "source" in found.numbers:
        against = f", against {points(found['before'].value)} on {found['source']}"
    claims = f"it claims {percent(claimed)} on average"
    right = f"is right {percent(claimed - gap.value)} of the time"
    return Said(
        f"On {found.dataset} the model is overconfident{', even after calibration' * found['calibrated']}: "
        + (
            f"{claims} for its likeliest class, which {right}."
            if found["by_rule"]
            else f"{claims}, and {right}."
        ),
        sentences(
            f"That is a gap of {interval(gap)}{against}.",
            "Its accuracy is another figure, since its rule sometimes answers a class that is not the "
            "likeliest." * found["by_rule"],
        ),
    )


@WORDINGS.of(
    "risks_off",
    meaning="In a yes-or-no task, a case's risk is the probability that the model gives the positive class. "
    "The risks of all cases should add up to about the number of positive cases. Here their sum is far "
    "higher or far lower. A model can understate a risk and be overconfident too, when it is too sure of its "
    "negative answers.",
    advice="Do not quote the risks as they are. Calibrate them on labelled cases from that dataset.",
    section="calibration",
)
def risks_off(found: Outcome, words: Vocabulary) -> Said:
    ratio, name = found["ratio"], words.name(found["positive"])
    return Said(
        f"On {found.dataset} the model {'under' if ratio.value > 1 else 'over'}states the risk of {name}: "
        f"there are {ratio.value:.2f} times as many {name} {words.cases} as its probabilities predict.",
        f"The 95% interval of that ratio is {ratio.low:.3f} to {ratio.high:.3f}.",
    )


@WORDINGS.of(
    "coverage",
    meaning="The conformal set, which is the shortlist of classes for a case, holds the true class less "
    "often than it promised. The finding is about one class, or about all cases together.",
    advice="Fit the shortlists again on labelled cases from that dataset. A repair does so if you give it a "
    "requirement on the coverage.",
    section="coverage",
)
def coverage(found: Outcome, words: Vocabulary) -> Said:
    class_, others = found.about.class_, found["others"]
    cases = f"the {words.cases} of {words.name(class_)}" if class_ else f"all {words.cases}"
    also = joined(map(words.name, others))
    return Said(
        f"On {found.dataset}, the shortlist of classes (the conformal set) holds the true one for only "
        f"{percent(found['figure'].value)} of {cases}. The aim is {100 * found['aim']:g}%."
        + (also and f" It also falls short for {also}."),
        sentences(
            f"Coverage is {words.rate(found['figure'])}.",
            class_ and f"Over all classes it is {percent(found['overall'])}.",
            "" if found["by_class"] else "This policy promises coverage overall, not for each class.",
        ),
    )


@WORDINGS.of(
    "stage_differs",
    meaning="A requirement has one status for the model as it is, and another for the model with what the "
    "policy fitted for it, such as a calibrator.",
    advice="Make sure that the one which was judged is the one that you deploy.",
    section="calibration",
)
def stage_differs(found: Outcome, words: Vocabulary) -> Said:
    judged, other = map(model_in_words, ([], found["model"])[:: 1 if found["stage"] == RAW else -1])
    unit = words.catalogue.describe(found.about.metric).unit
    status, other_status = (each.upper() for each in found["statuses"])
    value, other_value = ("unknown" if math.isnan(at) else figure(at, unit) for at in found["values"])
    also = joined(found["others"])
    return Said(
        f"On {found.dataset}, {found['requirement']} depends on which model is deployed: {status} at {value} "
        f"for {judged}, which was judged, but {other_status} at {other_value} for {other}.",
        sentences(
            "The verdict holds only for the one that was judged.",
            also and f"The status also differs for {also}.",
        ),
        "`reliaudit validate`, or stage=raw in a requirement, judges the model as it is.",
    )


@WORDINGS.of(
    "sensitivity_moved",
    meaning="The policy changes the model's answers, so that it finds a clearly larger or smaller share of "
    "one class than the model does as it is.",
    advice="Finding more of one class usually means finding less of another. If you did not mean to make "
    "that trade, state a threshold or costs. Or use a calibrator that never changes which class is the "
    "likeliest, such as temperature scaling.",
    section="accuracy",
)
def sensitivity_moved(found: Outcome, words: Vocabulary) -> Said:
    also = moves(found["others"], words)
    return Said(
        f"On {found.dataset}, {model_in_words(found['model'])} finds {percent(found['after'].value)} of "
        f"{words.name(found.about.class_)} {words.cases}. The model as it is finds "
        f"{percent(found['before'].value)}." + (also and f" The share found also moves for {also}."),
        f"Of {words.size(found['after'], words.name(found.about.class_))}, it now misses {found['lost']:,} "
        f"that were found, and finds {found['gained']:,} that were missed.",
        "" if found["chosen"] else "To choose this trade yourself, give --threshold, --operate or --cost.",
    )
