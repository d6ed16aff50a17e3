"""The words of a repair's advice: the recommendation, what the saved policy does, and what else to know."""

from collections.abc import Mapping, Sequence

from reliaudit import formatting
from reliaudit.formatting import command, counted, joined, percent, sentences
from reliaudit.outcomes import Outcome, RepairSummary
from reliaudit.report.wording.entries import Said, Wordings
from reliaudit.report.wording.policy import rule_in_words
from reliaudit.report.wording.vocabulary import Vocabulary
from reliaudit.selector import Selector
from reliaudit.stats import Estimate

WORDINGS = Wordings()

STEPS = ("repair_gain", "classes_found", "repair_price", "labels_wanted", "passed_over")
"""The codes that are read together with the recommendation. The others are warnings or notes."""

_PROMISES = {"rule": "operating point", "conformal": "promise of coverage", "gate": "certificate"}
_WHAT_IT_DOES = {
    "temperature plus bias": "That fix changes how readily the model picks each class.",
    "prior correction": "That fix adjusts the probabilities to the new class mix.",
    "score alignment": "That fix moves the scores so that they look like the source's.",
    "a refitted head": "That fix replaces the model's last layer.",
}
_ALIGN = "If you know the class mix there, --fixes align --target-mix does without labels."


def policy_notes(summary: RepairSummary) -> tuple[str, ...]:
    """Give what a repaired policy says of itself: the worded advice that it was saved with."""
    kept = (each.text for each in summary.advice if each.severity != "info" or each.kind == "thin_fit")
    status = f"The requirements' status after repair: {summary.status or 'none declared'}."
    return f"Repaired for {summary.dataset}. {summary.advice[0].text}", status, *kept


def _named(key: Selector, words: Vocabulary) -> str:
    label = words.catalogue.describe(key.metric).label
    label = label if label[:2].isupper() else label[0].lower() + label[1:]
    scope = ", ".join(filter(None, (key.qualifier, key.slice_name)))
    return label + (f" of {words.name(key.class_)}" if key.class_ else "") + (f" [{scope}]" if scope else "")


def _figure(value: float, metric: str, words: Vocabulary) -> str:
    return formatting.figure(value, words.catalogue.describe(metric).unit)


def _moves(key: Selector, values: Sequence[float], words: Vocabulary) -> str:
    return f"{_named(key, words)} from " + " to ".join(_figure(each, key.metric, words) for each in values)


def _share_of_class(share: Estimate, advice: Outcome, words: Vocabulary) -> str:
    """Write "3 of 34 MEL cases". Weighted rows have a share, and no count."""
    name = words.name(advice.about.class_)
    if advice["weighted"]:
        return f"{percent(share.value)} of {name} {words.cases}"
    return f"{round(share.value * share.n):,} of {words.count(share.n, name)}"


def _fitted(advice: Outcome, words: Vocabulary) -> str:
    labels = f"fitted on {words.units(advice['labels'], 'labelled')}"
    return f"{advice['title']}, {labels if advice['labels'] else 'which needs no labels'}"


# The recommendation. Each repair has exactly one of these, and it comes first.


@WORDINGS.of(
    "use_fix",
    meaning="This is the cheapest fix that passes on labelled cases that it was not fitted on. A fix is "
    "cheaper if it needs fewer labels. If you set no requirement, this is the cheapest fix that gives most "
    "of the improvement that any fix gives, and that is no PASS.",
    advice="Read how many of each class's cases the model finds with the fix, and then deploy the saved "
    "policy.",
    section="repair",
)
def _use_fix(advice: Outcome, words: Vocabulary) -> str:
    harmed = advice.numbers.get("harmed", {})
    most = joined(words.name(name) for name, found in harmed.items() if found < 0.5)
    missed = f"most {most}" if most else f"more {joined(map(words.name, harmed))}"
    fix, what_it_does = _fitted(advice, words), _WHAT_IT_DOES.get(advice["title"], "")
    if not harmed:
        return sentences(f"Use {fix}.", what_it_does)
    harm = f"Do not deploy the repair unless you can accept that it misses {missed} {words.cases}."
    return sentences(harm, f"The fix is {fix}.", what_it_does)


@WORDINGS.of(
    "unproven_fix",
    meaning="No fix passes yet, and this one is the likeliest to pass once there are more labels.",
    advice="Label more cases at random, and repair once more. The policy with this fix is saved, but it has "
    "not passed.",
    section="repair",
)
def _unproven_fix(advice: Outcome, words: Vocabulary) -> str:
    best = _fitted(advice, words) if advice["title"] else "to change nothing"
    return f"The labelled {words.cases} are too few to tell. The most promising is {best}."


@WORDINGS.of(
    "no_repair_needed",
    meaning="The model or policy that you started from already meets the requirements on the target.",
    section="repair",
)
def _no_repair_needed(advice: Outcome, words: Vocabulary) -> str:
    return "No repair is needed: it meets the requirements as it is."


@WORDINGS.of(
    "no_repair_helps",
    meaning="You set no requirement, and no fix clearly improves a figure without harming a class. That "
    "does not show that the model is good enough.",
    advice="State what the model must achieve, so that there is something to repair it for.",
    section="repair",
)
def _no_repair_helps(advice: Outcome, words: Vocabulary) -> str:
    what = "lowers the cost" if advice["costs"] else "helps and is shown to do no harm"
    return f"Change nothing: no repair clearly {what}."


@WORDINGS.of(
    "too_few_to_repair",
    meaning="There are too few labels to show that any fix works, and too few to show that none does.",
    advice="Label more cases, picked at random, and repair once more.",
    section="repair",
)
def _too_few_to_repair(advice: Outcome, words: Vocabulary) -> str:
    labelled, stuck = words.units(advice["groups"], "labelled"), joined(advice["stuck"])
    return sentences(
        f"With {labelled}, the data are too few to tell whether a repair works.",
        stuck and f"More labels may not settle {stuck}, even for the best fix.",
    )


@WORDINGS.of(
    "only_by_giving_up",
    meaning="The only fixes that meet the requirements do so by giving up a class: they find under half as "
    "many of its cases as before. Where a class is rare, a model that never gives it as the answer has a "
    "high accuracy, but that is no repair.",
    advice="Require a figure for each class, such as its sensitivity, or give costs. Then repair once more.",
    section="repair",
)
def _only_by_giving_up(advice: Outcome, words: Vocabulary) -> str:
    return (
        "No fix is recommended: those that reach that accuracy give up a class, as always answering the "
        "commonest one would. Say what each class must reach, and repair once more."
    )


@WORDINGS.of(
    "retrain",
    meaning="Every fix that was tried fails, even when it is fitted on all the labels and scored on those "
    "same cases, which flatters it.",
    advice="If a fix could not be tried (see `not_tried`), supply what it needs and repair once more. "
    "Otherwise retrain the model with cases from the target.",
    section="repair",
)
def _retrain(advice: Outcome, words: Vocabulary) -> str:
    missed = joined(
        f"{each['requirement']} (at best {_figure(each['best'], each['metric'], words)})"
        for each in advice["missed"]
    )
    evidence = (
        f"Even fitted on all {words.units(advice['groups'], 'labelled')} and scored on those same ones, each "
        f"fails {missed or 'one requirement or another'}."
    )
    if advice["all_tried"]:
        return f"No fix meets the requirements: the model needs retraining. {evidence}"
    return (
        f"No fix that was tried meets the requirements. {evidence} If nothing more can be tried, the model "
        "needs retraining."
    )


@WORDINGS.of(
    "repair_unjudged",
    meaning="The target has no labels, or its labelled cases cannot represent the rest, for example because "
    "they were not drawn at random. Neither the model nor a fix can be judged there, so nothing passes. A "
    "fix that needs no labels may still be saved, untested.",
    advice="Label a random sample of the target's cases, and repair once more.",
    section="repair",
)
def _repair_unjudged(advice: Outcome, words: Vocabulary) -> Said:
    why = (
        "These labelled rows cannot stand for all cases"
        if advice["has_labels"]
        else f"No {words.case} is labelled"
    )
    unjudged = f"{why}, so neither the model nor any fix could be judged."
    if not advice["title"]:
        return Said(f"{unjudged} No fix is recommended.", hint=_ALIGN)
    mix = "It assumes that only the class mix changed." * ("prior" in advice["fixes"])
    return Said(sentences(unjudged, f"You can use {advice['title']}, untested.", mix))


@WORDINGS.of(
    "nothing_to_repair",
    meaning="None of the target's labels is one of the model's classes.",
    advice="Check that the labels are spelled as the classes are.",
    section="repair",
)
def _nothing_to_repair(advice: Outcome, words: Vocabulary) -> str:
    return "Every label is outside the classes, so there is nothing to repair on."


# What the saved policy does


@WORDINGS.of(
    "repair_gain",
    meaning="This is a figure that the fix was chosen to improve, before and after the repair. It is "
    "measured on cases that the saved policy was not fitted on. The repair was also repeated with other "
    "random choices of cases to fit on, and the mean of those repeats is given beside it. If the saved "
    "policy's figure differs from that mean, its choice of cases was a lucky or an unlucky one.",
    advice="Plan with whichever is worse: the saved policy's figure, or the mean of the repeats.",
    section="repair",
)
def _repair_gain(advice: Outcome, words: Vocabulary) -> str:
    key, before, after = advice.about, advice["before"], advice["after"]
    value, low, high = (_figure(each, key.metric, words) for each in (after.value, after.low, after.high))
    change = (
        f"is {value}"
        if before.missing
        else f"goes from {_figure(before.value, key.metric, words)} to {value}"
    )
    measured = f"{_named(key, words)} {change} (95% interval {low} to {high})"
    if "mean" not in advice.numbers:
        return f"On the labelled {words.cases}, {measured}."
    return (
        f"On the {words.cases} held out, {measured}. Over {advice['draws']} different splits of these "
        f"{words.cases}, the mean is {_figure(advice['mean'], key.metric, words)}."
    )


@WORDINGS.of(
    "classes_found",
    meaning="For each class, this is how many of its held-out cases are answered rightly, before the repair "
    "and after it. If there are many classes, only those that fare worst are named.",
    advice="Require the sensitivity of any class that you cannot afford to miss.",
    section="repair",
)
def _classes_found(advice: Outcome, words: Vocabulary) -> str:
    def found(share: Estimate) -> str:
        return percent(share.value) if advice["weighted"] else f"{round(share.value * share.n):,}"

    def change(shares: Mapping[str, Estimate]) -> str:
        before, after = shares["before"], shares["after"]
        was = "" if before.missing else f" (before, {found(before)})"
        return f"{found(after)} of {after.n:,}{was}"

    classes = "; ".join(f"{words.name(name)}, {change(each)}" for name, each in advice["classes"].items())
    others = f"repair.csv has the figures of the {advice['others']:,} other classes." * bool(advice["others"])
    return sentences(f"Cases found in each class: {classes}.", others)


@WORDINGS.of(
    "repair_price",
    meaning="A fix that improves one figure often worsens another. This is the figure that got worse most "
    "clearly, apart from the classes' sensitivities, which are reported separately.",
    advice="If this figure matters to you, put a requirement on it and repair once more.",
    section="repair",
)
def _repair_price(advice: Outcome, words: Vocabulary) -> str:
    return (
        f"In return it takes {_moves(advice.about, [advice['before'].value, advice['after'].value], words)}."
    )


@WORDINGS.of(
    "class_harmed",
    meaning="The saved policy finds clearly fewer cases of a class than were found before. A repair makes "
    "that trade only where requirements, costs or a stated class mix ask for it.",
    advice="If the class matters, require its sensitivity and repair once more.",
    section="repair",
)
def _class_harmed(advice: Outcome, words: Vocabulary) -> Said:
    others = joined(map(words.name, advice["others"]))
    return Said(
        sentences(
            f"The repair finds {_share_of_class(advice['after'], advice, words)}, where "
            f"{_share_of_class(advice['before'], advice, words).split()[0]} were found before.",
            others and f"It also finds fewer of {others}.",
        ),
        f"The sensitivity is now {words.rate(advice['after'])}.",
        _protect(advice, words),
    )


@WORDINGS.of(
    "class_missed",
    meaning="Even after the repair, under half of a class's held-out cases are found.",
    advice="If the class matters, require its sensitivity and repair once more.",
    section="repair",
)
def _class_missed(advice: Outcome, words: Vocabulary) -> Said:
    others = joined(map(words.name, advice["others"]))
    return Said(
        sentences(
            f"After the repair it finds only {_share_of_class(advice['after'], advice, words)}.",
            others and f"It also misses most of {others}.",
        ),
        f"The sensitivity is {words.rate(advice['after'])}.",
        _protect(advice, words),
    )


def _protect(advice: Outcome, words: Vocabulary) -> str:
    key, name = advice.about, words.name(advice.about.class_)
    if advice["label"]:
        key = Selector("sensitivity" if name == words.classes[-1] else "specificity", advice["label"])
    limit = command("--require", f"{key.written()}>=0.8")
    return f"To rule out repairs that miss {name}, add a limit such as {limit}. It may be out of reach."


@WORDINGS.of(
    "harm_not_ruled_out",
    meaning="The fix changes some answers for a class. That class has too few held-out cases to rule out "
    "that the fix lowers its sensitivity.",
    advice="Label more cases of that class.",
    section="repair",
)
def _harm_not_ruled_out(advice: Outcome, words: Vocabulary) -> str:
    classes = joined(f"{words.name(name)} ({count:,})" for name, count in advice["cases"].items())
    return f"The {words.cases} are too few to rule out a fall in the sensitivity of {classes}."


# Why not another fix, and what it would take


@WORDINGS.of(
    "labels_wanted",
    meaning="This says roughly how many more labels it should take to show whether a fix works. If there "
    "are two classes, what counts is the number of labelled cases of the rarer one, and it takes about 45 "
    "of them. With more classes, the same holds for the rarest class that a requirement names.",
    advice="Pick the cases at random, or with known weights. Label them all, and then repair once. "
    "Repairing again after every few labels, until it passes, makes a false PASS more likely.",
    section="repair",
)
def _labels_wanted(advice: Outcome, words: Vocabulary) -> Said:
    ask = f"Label about {words.units(advice['more'], 'more' * bool(advice['groups']))}, picked at random"
    if advice.about.class_:
        ask += f", to have about {advice['positives']:,.0f}{' more' * bool(advice['groups'])} that are "
        ask += words.name(advice.about.class_)
    return Said(f"{ask}. Then repair once more.", hint="reliaudit select picks the cases to label.")


@WORDINGS.of(
    "passed_over",
    meaning="This fix would gain more than the recommended one. It was not chosen because it lowers a "
    "class's sensitivity, or because the labels are too few to rule that out.",
    advice="If you accept that trade, say so by giving costs, or a requirement on each class's sensitivity.",
    section="repair",
)
def _passed_over(advice: Outcome, words: Vocabulary) -> Said:
    falls = joined(_moves(Selector("sensitivity", c), means, words) for c, means in advice["falls"].items())
    gain = _moves(advice.about, advice["means"], words)
    unsure = f"it is not shown to keep the sensitivity of {joined(map(words.name, advice['unsure']))}"
    harm = f"also {falls}" if falls else unsure
    return Said(
        f"Passed over: {advice['title']}. On average it takes {gain}, but {harm}.",
        hint="To make that trade, give --cost, or --require what each class must reach.",
    )


@WORDINGS.of(
    "prior_may_harm",
    meaning="The fix `prior` adjusts the probabilities to a class mix that it estimates without labels. It "
    "is not offered here, either because more than the class mix has changed, or because it would "
    "lower a class's sensitivity.",
    advice="Label some cases. Or, if you know the target's class mix, state it with `--target-mix` and use "
    "the fix `align`.",
    section="repair",
)
def _prior_may_harm(advice: Outcome, words: Vocabulary) -> Said | str:
    if not advice.about.class_:
        return (
            "Prior correction may do harm: it assumes that only the class mix changed, and these outputs "
            "show that more did."
        )
    unsure = f"is not shown to keep the {_named(advice.about, words)}"
    effect = f"takes the {_moves(advice.about, advice['shares'], words)}" if advice["seen"] else unsure
    return Said(
        f"Prior correction may do harm: on the source's {words.cases} it {effect}.",
        hint="To make that trade, --require an accuracy or give --cost.",
    )


@WORDINGS.of(
    "alignment_harms",
    meaning="The fix `align` moves the target's scores so that they look like the source's. With it, the "
    "model finds a smaller share of one class's cases than it did before, and a smaller share than it finds "
    "on the source. So the class mix that you stated is wrong, or the scores have changed in more ways than "
    "moving up or down.",
    advice="Check the class mix that you stated against the target's labels, and prefer a fix that is "
    "fitted on those labels.",
    section="repair",
)
def _alignment_harms(advice: Outcome, words: Vocabulary) -> str:
    change = _moves(advice.about, [advice["before"].value, advice["after"].value], words)
    return f"Score alignment would take the {change}. The stated class mix may be wrong."


@WORDINGS.of(
    "not_tried",
    meaning="A fix could not be tried, because the data lack something that it needs.",
    advice="Supply what the message asks for, such as the model's features, before you conclude that the "
    "model needs retraining.",
    section="repair",
)
def _not_tried(advice: Outcome, words: Vocabulary) -> str:
    titles = advice["titles"]
    return f"Not tried: {joined(titles)}, {'each of ' * (len(titles) > 1)}which {advice['need']}."


@WORDINGS.of(
    "budgets_not_tried",
    meaning="`--budgets` lists the numbers of labelled groups to fit each fix on. Some of those numbers "
    "were skipped, because they would leave under a third of the labelled groups to test the fix on.",
    advice="To try them, label more cases.",
    section="repair",
)
def _budgets_not_tried(advice: Outcome, words: Vocabulary) -> str:
    return (
        f"Budgets of {joined(f'{labels:,}' for labels in advice['budgets'])} were not tried: "
        f"{words.units(advice['groups'], 'labelled')} are too few both to fit on so many and to test the fit."
    )


# What to know of the saved policy


@WORDINGS.of(
    "gate_closed",
    meaning="You asked for a promise: a limit on the errors among accepted cases (a certified gate), a "
    "threshold that reaches an aim (an operating point), or a coverage of the conformal sets. The target's "
    "labels were not enough to make that promise, and the one that was made on the source does not hold on "
    "the target. The saved policy's gate therefore accepts no case, so a person must look at each.",
    advice="Label more cases, or loosen the promise.",
    section="repair",
)
def _gate_closed(advice: Outcome, words: Vocabulary) -> str:
    few = f"Its {words.units(advice['groups'], 'labelled')} are too few."
    why = advice["why"] or (few if advice["groups"] else "That takes random labels from it.")
    return (
        f"The gate accepts nothing, as no {_PROMISES[advice['part']]} could be had on {advice.dataset} and "
        f"the source's does not hold there. {why}"
    )


@WORDINGS.of(
    "parts_dropped",
    meaning="The saved policy has no conformal sets, or sends every case for review. The former sets and "
    "gate were fitted on other cases, and on the probabilities from before the repair, so their promises "
    "would not hold here. The repair did not fit new ones. The policy still gives every case an answer.",
    advice="If you use the sets or the gate, put a requirement on them. They are then fitted and tested.",
    section="repair",
)
def _parts_dropped(advice: Outcome, words: Vocabulary) -> Said:
    lost = ["gives no shortlists"] * advice["sets"] + [f"sends every {words.case} to a person"] * advice[
        "gate"
    ]
    old = joined(["shortlists"] * advice["sets"] + ["gate"] * advice["gate"])
    wanted = command("--require", "accepted_accuracy>=0.9" if advice["gate"] else "coverage>=0.85")
    return Said(
        f"The repaired policy {joined(lost)}, since the old {old} had been set up for the model before its "
        "repair.",
        hint=f"To have the {old} fitted anew, add a limit such as {wanted}.",
    )


@WORDINGS.of(
    "mix_assumed",
    meaning="The fix `align` moved the target's scores so that they look as the source's would at the class "
    "mix that you stated. If a class is really more common than you stated, the fix mistakes its extra "
    "cases for scores that are too high, and lowers them. The model then misses more of that class.",
    advice="Take the mix from records that do not depend on the model. Check the result on labels, and align "
    "again when the mix changes.",
    section="repair",
)
def _mix_assumed(advice: Outcome, words: Vocabulary) -> str:
    mix = formatting.class_mix(advice["mix"], words.class_names)
    return (
        f"The fix assumes {mix} on {advice.dataset}. If a class is really more common than that, the model "
        "will miss more of its cases."
    )


@WORDINGS.of(
    "new_rule",
    meaning="The repair changed the rule that turns probabilities into answers, for example by moving the "
    "threshold.",
    advice="Deploy the saved policy, or the same rule, in place of your former one.",
    section="repair",
)
def _new_rule(advice: Outcome, words: Vocabulary) -> str:
    return f"It answers {rule_in_words(advice['rule'], words)}."


@WORDINGS.of(
    "needs_features",
    meaning="The repair fitted a new last layer for the model, and the saved policy holds it. That layer "
    "works on the model's features, which are the numbers that the network computes just before its last "
    "layer.",
    advice="Save the features with the scores wherever the policy is applied.",
    section="repair",
)
def _needs_features(advice: Outcome, words: Vocabulary) -> str:
    return f"The policy needs each {words.case}'s {advice['features']:,} features."


@WORDINGS.of(
    "new_sets",
    meaning="The repair fitted the conformal sets again, and this is the coverage that they promise. Each "
    "class gets its own threshold if there are enough labels, or if a requirement asks for that. If "
    "you required a coverage, the sets aim a little higher, so that the requirement can pass.",
    section="repair",
)
def _new_sets(advice: Outcome, words: Vocabulary) -> str:
    scope = "for each class" if advice["by_class"] else "overall, and not for each class"
    room = "That leaves room above the requirement." * (advice["alpha"] < advice["usual"])
    return sentences(f"The new sets promise a coverage of {percent(1 - advice['alpha'])} {scope}.", room)


@WORDINGS.of(
    "thin_fit",
    meaning="A part of the saved policy, such as its calibrator or its gate, warned that it had too few "
    "cases to be fitted on, or lacked something that it needs.",
    advice="Label more cases.",
    section="repair",
)
def _thin_fit(advice: Outcome, words: Vocabulary) -> str:
    return str(advice["note"])


@WORDINGS.of(
    "outside_not_repaired",
    meaning="Some of the target's labels are none of the model's classes. No fix teaches the model a new "
    "class.",
    advice="Keep such cases from the model, or retrain it with their classes.",
    section="repair",
)
def _outside_not_repaired(advice: Outcome, words: Vocabulary) -> str:
    return (
        f"No repair can answer the {counted(advice['rows'], 'row')} labelled outside the classes. Those rows "
        "count only in figures that are on all cases, or on the cases that the gate accepts."
    )
