"""The words of the findings on the cases themselves: their labels, their subgroups and their number."""

from collections.abc import Mapping

from reliaudit.formatting import interval, joined, p_value, percent, points, sentences
from reliaudit.outcomes import Outcome
from reliaudit.report.wording.entries import Said, Wordings
from reliaudit.report.wording.findings.accuracy import cost, with_interval
from reliaudit.report.wording.vocabulary import Vocabulary, slice_in_words

WORDINGS = Wordings()

_GIVEAWAY = 0.25
_MIX = " Mostly, that subgroup has more of the classes on which the model is weak everywhere."


@WORDINGS.of(
    "outside_classes",
    meaning="At least 2% of a dataset's labelled cases have a label that is none of the model's classes. "
    "Most figures leave those cases out, but in use the model will meet them.",
    advice="Judge the model on all cases, by adding `rows=all` to a requirement. If such a label is one of "
    "the classes under another name, join the two with `--merge`.",
    section="ood",
)
def outside_classes(found: Outcome, words: Vocabulary) -> Said:
    share, (outside, accepted) = found["figure"], found.numbers.get("accepted", (0, 0))
    accuracy = ""
    if "accuracy" in found.numbers:
        known, everyone = map(percent, found["accuracy"])
        accuracy = f"Counting them, accuracy is {everyone}, not {known}."
    return Said(
        sentences(
            f"On {found.dataset}, {found['rows']:,} of {words.count(share.n, 'labelled')} "
            f"({percent(share.value)}{' by weight' * found['weighted']}) belong to none of the model's "
            "classes. It cannot get them right, and most figures leave them out.",
            accuracy,
            f"Of the {words.count(accepted)} that the gate accepts, {outside:,} are outside the classes."
            * bool(outside),
        ),
        sentences(
            *(_answers_to(label, counts, words) for label, counts in found.numbers.get("answers", {}).items())
        ),
    )


def _answers_to(label: str, counts: Mapping[str, int], words: Vocabulary) -> str:
    answers = joined((f"{words.name(class_)} for {count:,}" for class_, count in counts.items()), most=3)
    return f"Of {words.count(sum(counts.values()), words.name(label))}, it answers {answers}."


@WORDINGS.of(
    "cases_absent",
    meaning="A dataset lists cases that it could not supply, such as images whose files are missing. The "
    "model was never run on them, and every figure leaves them out.",
    advice="Get the missing cases. Until then, take the figures to hold only for cases like those present.",
    section="classes",
)
def cases_absent(found: Outcome, words: Vocabulary) -> Said:
    absent, listed = found["absent"], found["listed"]
    most = sorted(absent, key=lambda label: -absent[label] / listed[label])
    shares = (f"{absent[each]:,} of {listed[each]:,} {words.name(each) or 'unlabelled'}" for each in most)
    return Said(
        f"{found.dataset} lacks {sum(absent.values()):,} of the {words.count(sum(listed.values()))} that it "
        "lists. Every figure leaves them out, and the rest need not be a random sample.",
        f"It lacks {joined(shares, most=6)}.",
    )


@WORDINGS.of(
    "worst_slice",
    meaning="In one subgroup the model is clearly less accurate than on the other cases. The test allows "
    "for the fact that, of many subgroups, one will look bad by chance. Where a case can have several "
    "labels, each label's AUROC is compared in place of the accuracy. The finding says so if the subgroup "
    "clearly misses a requirement that all cases together pass.",
    advice="If the subgroup matters, give it a requirement of its own. The finding tells you if the gap "
    "comes mostly from which classes are common in the subgroup. In that case, look at the figures for those "
    "classes.",
    section="subgroups",
)
def worst_slice(found: Outcome, words: Vocabulary) -> Said:
    inside, outside, where = found["inside"], found["outside"], slice_in_words(found.about.slice)
    if found.about.metric == "auroc":
        name = words.name(found.about.class_)
        return Said(
            f"On {found.dataset} the AUROC for {name} is {inside.value:.3f} where {where}, against "
            f"{outside.value:.3f} elsewhere.{_below_limit(found)}",
            f"The gap is {with_interval(found['gap'])}, on {words.count(inside.n, name)} there. Chance does "
            f"not explain it, even with {found['searched']:,} subgroups to pick from.",
        )
    return Said(
        f"On {found.dataset} the model is weakest where {where}: accuracy is {percent(inside.value)} there, "
        f"against {percent(outside.value)} elsewhere.{_below_limit(found)}{_MIX * found['mix_explains']}",
        _search(found, words),
    )


@WORDINGS.of(
    "slice_coverage",
    meaning="In one subgroup the conformal sets hold the true class clearly less often than in the other "
    "cases, and less often than they promise.",
    advice="The sets promise coverage on average, and not in each subgroup. Do not rely on them in this one.",
    section="subgroups",
)
def slice_coverage(found: Outcome, words: Vocabulary) -> Said:
    return Said(
        f"On {found.dataset}, the shortlist of classes (the conformal set) holds the true one for only "
        f"{percent(found['inside'].value)} of the {words.cases} where {slice_in_words(found.about.slice)}, "
        f"against {percent(found['outside'].value)} "
        f"elsewhere.{_below_limit(found)}{_MIX * found['mix_explains']}",
        _search(found, words),
    )


def _below_limit(found: Outcome) -> str:
    return " The requirement passes overall, but this subgroup misses it." * ("limit" in found.numbers)


def _search(found: Outcome, words: Vocabulary) -> str:
    return (
        f"It rests on {words.size(found['inside'])}. The worst of {found['searched']:,} subgroups may look "
        f"worse than it is, but the true gap is at least {points(found['least_gap'])}."
    )


@WORDINGS.of(
    "missingness_leak",
    meaning="Whether an attribute was recorded tells something about the label, as when a form is filled in "
    "only for lesions that were biopsied.",
    advice="If the model takes that attribute as an input, score the cases again with the attribute "
    "withheld. The model's figures may be good only because a missing value gives the label away.",
    section="subgroups",
)
def missingness_leak(found: Outcome, words: Vocabulary) -> Said:
    attribute, also = found["attribute"], joined(found["others"], "or")
    tells = "says much about the label" if found["gap"].value >= _GIVEAWAY else "hints at the label"
    return Said(
        f"On {found.dataset}, whether {attribute} was recorded {tells}. Where it is missing, "
        f"{percent(found['missing'].value)} of the {words.cases} are {words.name(found.about.class_)}, and "
        f"elsewhere {percent(found['present'].value)}. If the model reads that field, its figures may look "
        "too good.",
        sentences(
            f"The gap is {interval(found['gap'])}; {attribute} is missing in {words.size(found['missing'])}.",
            also and f"The same goes for a missing {also}.",
            "Such a pattern will not hold where records are kept differently.",
        ),
    )


@WORDINGS.of(
    "shift",
    meaning="How often the model gives each answer, and how confident it is, differ between a target and "
    "the source. This is seen without labels, so it does not say whether the model got worse.",
    advice="Label a random sample of the target, and judge the model on it.",
    section="label_free",
)
def shift(found: Outcome, words: Vocabulary) -> Said:
    source = found["source"]
    return Said(
        f"The model's outputs on {found.dataset} differ from those on {source}, so figures measured on "
        f"{source} may not carry over.",
        f"About {percent(found['distance'])} of its outputs (an answer, and how sure it is) would have to "
        f"change to match those on {source} ({p_value(found['p_value'])}), judging by "
        f"{words.count(found['rows'])}.",
    )


@WORDINGS.of(
    "assumption",
    meaning="The estimates that are made without labels assume that only the class mix has changed. Here "
    "more has changed: the source's cases would not give outputs like the target's, whatever proportions "
    "their classes were mixed in.",
    advice="Disregard those estimates, and label a random sample of the target.",
    section="label_free",
)
def assumption(found: Outcome, words: Vocabulary) -> Said:
    return Said(
        f"Accuracy on {found.dataset} cannot be known without labels: its {words.cases} differ from "
        f"those of {found['source']} in more than their class mix.",
        f"Whatever the class mix, about {percent(found['distance'])} of the model's outputs would still have "
        f"to change to match those on {found['source']} ({p_value(found['p_value'])}).",
    )


@WORDINGS.of(
    "no_labels",
    meaning="Few or none of a dataset's cases are labelled with one of the model's classes. If there is a "
    "labelled source, the accuracy on this dataset is estimated from the model's confidence alone. The true "
    "accuracy can be far lower.",
    advice="Label a random sample. Nothing passes without labels.",
    section="label_free",
)
def no_labels(found: Outcome, words: Vocabulary) -> Said:
    if "estimates" in found.numbers:
        return _estimated(found, words)
    if "outside" in found.numbers:
        return Said(
            f"No {words.case} in {found.dataset} is of one of the model's classes, so there is no accuracy "
            "to measure.",
            f"Its labels are {joined(map(words.name, found['outside']))}.",
        )
    hint = "" if found["has_source"] else "With --reference, its outputs would be tested for a shift."
    return Said(f"{found.dataset} has no labels among the classes, so nothing can pass there.", hint=hint)


def _estimated(found: Outcome, words: Vocabulary) -> Said:
    guesses = found["estimates"]
    of = "the accuracy of its likeliest class, not of the rule," if found["ignores_rule"] else "its accuracy"
    mix = ", ".join(f"{words.name(class_)} ({percent(share)})" for class_, share in found["mix"].items())
    return Said(
        f"{found.dataset} has {'few' if found['some_labels'] else 'no'} labels. From confidence alone, {of} "
        f"is guessed at {joined(map(percent, sorted(guesses.values())), 'or')}, against "
        f"{percent(found['before'].value)} on {found['source']}. The truth can be far lower, and nothing "
        "passes on such guesses.",
        sentences(
            f"Each guess is that of another method, on {words.count(found['rows'])}.",
            mix and f"The class mix is guessed at {mix}.",
            "" if found["tested"] else "Their assumption could not be tested.",
        ),
    )


@WORDINGS.of(
    "too_few",
    meaning="There are too few labels to say much. Either the accuracy, or its change from the source, has "
    "a margin of error of over 10 percentage points, or a class has labelled cases from under 10 groups, "
    "such as patients. The model may therefore have faults that no finding shows.",
    advice="Label more cases. `reliaudit plan` says how many your requirements need.",
    section="classes",
)
def too_few(found: Outcome, words: Vocabulary) -> Said:
    if "classes" in found.numbers:
        names = joined(map(words.name, found["classes"]), "or")
        return Said(
            f"The data are too few to say how the model does on {names} in {found.dataset}.",
            f"Each has under {words.units(found['fewest'], 'labelled')}.",
        )
    if "drop" in found.numbers:
        what = "how large the drop is" if found["dropped"] else "whether the model holds up"
        span = (
            f"the change in accuracy from {found['source']} could be anywhere from "
            f"{-100 * found['drop'].high:+.0f} to {-100 * found['drop'].low:+.0f} points"
        )
    else:
        what, low, high = "how good the model is", percent(found["after"].low), percent(found["after"].high)
        span = f"its accuracy could be anywhere from {low} to {high}"
    return Said(f"The data are too few to say {what} on {found.dataset}: {span}.", _accuracies(found, words))


@WORDINGS.of(
    "no_change",
    meaning="No drop in accuracy was found on a target or, if you gave costs, no rise in cost. The finding "
    "says how large a change could still have gone unseen. Where there is no source to compare with, it "
    "means that none of the other findings applies.",
    advice="This is no PASS. State what you need as requirements, and let the verdict judge them.",
    section="accuracy",
)
def no_change(found: Outcome, words: Vocabulary) -> Said:
    name, source, drop = found.dataset, found.numbers.get("source"), found.numbers.get("drop")
    if found.about.metric == "expected_cost":
        most = found["largest_rise"]
        rise = "no higher" if most <= 0 else f"not clearly higher, though it may be by {cost(most)},"
        return Said(
            f"The cost per {words.case} is {rise} on {name} than on {source}.",
            f"It is {cost(found['after'].value)} on {name}, and {cost(found['before'].value)} on {source}.",
        )
    if drop is None:
        text = f"The checks for common faults found nothing on {name}."
    elif drop.high <= 0:
        text = f"Accuracy is no lower on {name} than on {source}."
    elif drop.low > 0:
        text = (
            f"Accuracy may be lower on {name} than on {source}, by up to {points(drop.high)}. Among the many "
            "things that an audit tests, a difference of this size can be noise."
        )
    else:
        text = (
            f"Accuracy is not clearly lower on {name} than on {source}. A drop of up to {points(drop.high)} "
            "could have gone unseen."
        )
    return Said(text, _accuracies(found, words))


def _accuracies(found: Outcome, words: Vocabulary) -> str:
    before = f", and {words.rate(found['before'])} on {found['source']}" if "source" in found.numbers else ""
    return f"Accuracy is {words.rate(found['after'])} on {found.dataset}{before}."
