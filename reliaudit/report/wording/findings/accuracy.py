"""The words of the findings on drops, and on a model that does no better than a guess."""

from collections.abc import Mapping, Sequence

from reliaudit.formatting import interval, joined, number, percent, points, sentences
from reliaudit.outcomes import Outcome
from reliaudit.report.wording.entries import Said, Wordings
from reliaudit.report.wording.vocabulary import Vocabulary
from reliaudit.stats import Estimate

WORDINGS = Wordings()


@WORDINGS.of(
    "accuracy_drop",
    meaning="The model is less accurate on a target than on the source. The finding splits the drop in two. "
    "One part arises because the classes that the model finds hard are more common on the target. "
    "The rest arises because the model does worse on cases of the same class.",
    advice="If the class mix is the cause, a new calibration or threshold is usually enough. If the model "
    "does worse within the classes, label some of the target's cases and run a repair. The repair says "
    "whether a fix is enough, or the model needs retraining.",
    section="accuracy",
)
def accuracy_drop(found: Outcome, words: Vocabulary) -> Said:
    drop, mix = found["drop"], found["prevalence"]
    explained = f"{100 * min(max(mix.value, 0), drop.value):.1f} of the {points(drop.value)}"
    causes = {
        "cases": f"Mostly it does worse on the same classes: the class mix explains about {explained}."
        if round(100 * mix.value, 1) > 0
        else "The class mix does not explain that: it does worse on the same classes.",
        "prevalence": f"Most of the drop comes from a different class mix, which explains {explained}.",
        "unknown": f"The class mix explains about {explained}; the data cannot say whether that is the main "
        "cause.",
    }
    beside = ""
    if found["costs"]:
        beside = "With costs, judge by the cost, not by this."
    elif "guess" in found.numbers:
        beside = (
            f"Always answering {words.name(found['guess'])} would score {percent(found['constant'])} there."
        )
    return Said(
        sentences(
            f"Accuracy drops from {percent(found['before'].value)} on {found['source']} to "
            f"{percent(found['after'].value)} on {found.dataset}.",
            "The drop is real, but small." if found["small"] else causes[found["cause"]],
            beside,
        ),
        f"The drop is {interval(drop)}, on {words.size(found['after'])}. With the same class mix, "
        f"{found['source']} would score {percent(found['expected'])}. So the mix accounts for "
        f"{interval(mix)}, and doing worse on the same classes for {interval(found['cases'])}.",
    )


@WORDINGS.of(
    "class_drop",
    meaning="The model finds a smaller share of one class's cases on a target than on the source. A change "
    "in the class mix cannot cause this. If a requirement names the class, a smaller drop is enough "
    "to be reported.",
    advice="If the class matters, set a requirement on its sensitivity, so that a model or fix that misses "
    "the class cannot pass. Then run a repair.",
    section="accuracy",
)
def class_drop(found: Outcome, words: Vocabulary) -> Said:
    name, also = words.name(found.about.class_), moves(found["others"], words)
    return Said(
        f"On {found.dataset} the model recognises {percent(found['after'].value)} of {name} {words.cases}, "
        f"down from {percent(found['before'].value)}." + (also and f" Sensitivity also falls for {also}."),
        f"Sensitivity for {name} is {words.rate(found['after'])}: a drop of {interval(found['drop'])}.",
    )


def moves(shares: Mapping[str, Sequence[float]], words: Vocabulary) -> str:
    """Write "BCC (75.6% to 42.7%) and NEV (86.5% to 61.9%)"."""
    return joined(f"{words.name(c)} ({percent(old)} to {percent(new)})" for c, (old, new) in shares.items())


@WORDINGS.of(
    "scores_shifted",
    meaning="The model still tells the classes apart on a target, but its scores have moved up or down. The "
    "sign of this is that one class's sensitivity fell by 5 percentage points or more while another's rose, "
    "and that the AUROC held. The AUROC counts as held if it fell by under 0.03, and the interval of that "
    "fall rules out a true fall of 0.1.",
    advice="A repair sets a new threshold or calibration from a few labels. If you know the target's class "
    "mix, the repair's fix `align` can move the scores back to look like the source's, with no labels at "
    "all.",
    section="accuracy",
)
def scores_shifted(found: Outcome, words: Vocabulary) -> Said:
    (loser, (was, now)), (winner, rise) = found["sensitivities"].items()
    is_specificity = found["binary"] and loser != found.about.class_
    figure = "specificity" if is_specificity else f"the sensitivity for {words.name(loser)}"
    return Said(
        f"On {found.dataset} the ranking held and the scores shifted: {figure} falls from {percent(was)} to "
        f"{percent(now)}, though the AUROC is {found['after'].value:.3f}, against "
        f"{found['before'].value:.3f} on {found['source']}. A new "
        f"{'threshold' if found['binary'] else 'calibration'} should be enough, without retraining.",
        f"Sensitivity rises for {moves({winner: rise}, words)}. The AUROC's loss is "
        f"{with_interval(found['loss'])}.",
        "reliaudit repair sets it from labels or, with --fixes align --target-mix, from none.",
    )


@WORDINGS.of(
    "auroc_drop",
    meaning="This applies where a case can have several labels. For one of the labels, the AUROC is lower "
    "on a target than on the source. The model is therefore worse there at telling the cases that have the "
    "label from those that do not.",
    advice="A new threshold or calibration cannot mend this. Fit the model's last layer again, or retrain "
    "the model, with cases from the target.",
    section="labels",
)
def auroc_drop(found: Outcome, words: Vocabulary) -> Said:
    name = words.name(found.about.class_)
    return Said(
        f"The AUROC for {name} drops from {found['before'].value:.3f} on {found['source']} to "
        f"{found['after'].value:.3f} on {found.dataset}.",
        f"The drop is {with_interval(found['drop'])}, on {words.count(found['after'].n, name)}. A new "
        "threshold or calibration cannot win it back.",
    )


def with_interval(estimate: Estimate) -> str:
    """Give a figure that is no share, such as an AUROC, with its interval."""
    return f"{estimate.value:z.3f} (95% interval {estimate.low:z.3f} to {estimate.high:z.3f})"


@WORDINGS.of(
    "cost_rise",
    meaning="By the costs that you gave for mistakes, the average cost of a case is higher on a target than "
    "on the source.",
    advice="The finding also gives the lowest cost that you could reach with no model, by giving every case "
    "the same answer. Compare the model's cost with that. A repair with the same costs looks for the fix "
    "that lowers the model's cost most.",
    section="accuracy",
)
def cost_rise(found: Outcome, words: Vocabulary) -> Said:
    rise = found["rise"]
    return Said(
        f"The cost per {words.case} rises from {cost(found['before'].value)} on {found['source']} to "
        f"{cost(found['after'].value)} on {found.dataset}. With no model it would be "
        f"{cost(found['constant'])} there.",
        f"The rise lies between {cost(rise.low)} and {cost(rise.high)} (95% interval), on "
        f"{words.size(found['after'])}. A different class mix alone can move it.",
    )


def cost(value: float) -> str:
    return number(value, "number")


@WORDINGS.of(
    "no_skill",
    meaning="The model does little or no better than a guess that never looks at the case. The two are "
    "compared on the cost if you gave costs, on balanced accuracy if you set a threshold, and otherwise on "
    "accuracy. Where a case can have several labels, they are compared on each label's AUROC. The finding "
    "also appears if the model's probabilities predict worse than giving every case the same ones, namely "
    "each class's share of the cases.",
    advice="First check that the right columns were read, in the right class order. If they were, do not "
    "rely on the model there.",
    section="accuracy",
)
def no_skill(found: Outcome, words: Vocabulary) -> Said:
    by_metric = {
        "": _same_scores,
        "accuracy": _no_more_accurate,
        "balanced_accuracy": _no_better_by_class,
        "expected_cost": _no_cheaper,
        "auroc": _no_ranking,
        "nll": _worse_probabilities,
    }
    return by_metric[found.about.metric](found, words)


def _same_scores(found: Outcome, words: Vocabulary) -> Said:
    return Said(
        f"On {found.dataset} the model gives every {words.case} the same scores, so it tells none apart.",
        f"That is on {words.count(found['rows'])}. Check that the right column was read, and that the model "
        "ran.",
    )


def _no_more_accurate(found: Outcome, words: Vocabulary) -> Said:
    verb = "loses to" if found["loses"] else "is little or no more accurate than"
    rare = "It does find the rarer classes, so judge it by sensitivity and precision."
    return Said(
        sentences(
            f"On {found.dataset} the model {verb} a constant guess: always answering "
            f"{words.name(found['guess'])} would be right {percent(found['constant'])} of the time, against "
            f"its {percent(found['figure'].value)}.",
            rare * found["finds_rare_classes"],
        ),
        sentences(
            f"Its lead over that guess is {interval(found['lead'])}, on {words.size(found['figure'])}.",
            _losses(found),
        ),
    )


def _no_better_by_class(found: Outcome, words: Vocabulary) -> Said:
    return Said(
        f"On {found.dataset} the answers are little or no better than a constant guess: with each class "
        f"counting equally they are right {percent(found['figure'].value)} of the time, against its "
        f"{percent(found['constant'])}.",
        sentences(f"Balanced accuracy is {words.rate(found['figure'])}.", _losses(found)),
    )


def _no_cheaper(found: Outcome, words: Vocabulary) -> Said:
    return Said(
        f"On {found.dataset} the model's answers cost {'more' if found['loses'] else 'little or no less'} "
        f"than a constant guess: {cost(found['figure'].value)} a {words.case}, against "
        f"{cost(found['constant'])} for always answering {words.name(found['guess'])}.",
        f"What it saves lies between {cost(found['lead'].low)} and {cost(found['lead'].high)} (95% "
        f"interval), on {words.size(found['figure'])}.",
    )


def _no_ranking(found: Outcome, words: Vocabulary) -> Said:
    name = words.name(found.about.class_)
    return Said(
        f"On {found.dataset} the scores for {name} are little or no better than guessing.",
        f"The AUROC is {with_interval(found['figure'])}, on {words.count(found['figure'].n, name)}. Check "
        "that the right columns were read.",
    )


def _worse_probabilities(found: Outcome, words: Vocabulary) -> Said:
    return Said(
        f"On {found.dataset} the model's probabilities lose to a constant guess: telling every {words.case} "
        "only how common each class is would predict better. That says nothing of its ranking.",
        f"{_losses(found)} That is on {words.size(found['figure'])}.",
    )


def _losses(found: Outcome) -> str:
    if "nll" not in found.numbers:
        return ""
    return (
        f"The error in its probabilities (NLL; lower is better) is {found['nll']:.3f}, against "
        f"{found['constant_nll']:.3f} for quoting only how common each class is."
    )


@WORDINGS.of(
    "harmful_threshold",
    meaning="At your threshold, using the model is clearly worse than flagging every case, or than flagging "
    "none. The comparison weighs cases found against false alarms, and takes the weights from the "
    "threshold. Choosing a threshold t says that finding one case is worth (1 - t) / t false alarms, so at "
    "0.2 it is worth 4. A model can meet its requirements and still do harm in this way.",
    advice="Check that the threshold reflects how many false alarms you would accept to find one case. If "
    "it does, do not use the model at that threshold. The report's decision curve, which plots net benefit "
    "against the threshold, shows any thresholds at which the model helps.",
    section="benefit",
)
def harmful_threshold(found: Outcome, words: Vocabulary) -> Said:
    benefit, lead, at = found["figure"], found["lead"], found["threshold"]
    return Said(
        f"On {found.dataset}, at its threshold of {found['threshold']:.3g} for "
        f"{words.name(found.about.class_)}, using the model is worse than flagging {found['rival']}. Its net "
        f"benefit is {benefit.value:z.3f}, and that of flagging {found['rival']} is "
        f"{benefit.value - lead.value:z.3f}.",
        f"That threshold counts one {words.case} found as worth {(1 - at) / at:.3g} false alarms. The "
        f"difference is {with_interval(lead)}, on {words.size(benefit)}. At another class mix, the result "
        "may differ.",
    )


@WORDINGS.of(
    "mostly_missed",
    meaning="This applies where a case can have several labels. For some of the labels, the model finds "
    "under half of the cases that have the label. A threshold of 0.5 is often too high, even where the "
    "AUROC is good, and these cases will be missed until it is lowered. The finding is serious if under a "
    "tenth of some label's cases are found.",
    advice="Set a threshold for each label, or let an audit choose them for the sensitivity that you need.",
    section="labels",
)
def mostly_missed(found: Outcome, words: Vocabulary) -> Said:
    shares = sorted(found["found"].items(), key=lambda pair: pair[1])
    lowest = joined(f"{percent(share)} of {words.name(label)}" for label, share in shares[:3])
    labels = f"{len(shares)} of the" if len(shares) < found["labels"] else "all"
    return Said(
        f"On {found.dataset} the model misses most positives of {labels} {found['labels']} labels. "
        f"{'At worst it' if shares[3:] else 'It'} finds {lowest}.",
        "That depends on the thresholds, which the AUROC does not judge.",
        "State the thresholds with --threshold, or choose them in an audit with --operate.",
    )
