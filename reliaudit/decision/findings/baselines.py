"""The model against guesses that never look at the case."""

import numpy as np

from reliaudit import wording
from reliaudit.decision.findings.inquiry import MATERIAL, Answers, Inquiry
from reliaudit.evaluation.frame import Frame
from reliaudit.metrics.calibration import row_nll
from reliaudit.stats import Estimate
from reliaudit.stats.binomial import grouped_rate
from reliaudit.table import RAW, Key, Row
from reliaudit.wording import percent

# The share of a constant guess's errors that a model must be able to avoid, or it is little better.
_LITTLE_BETTER = 0.2


def no_skill(inquiry: Inquiry) -> Answers:
    sample, name = inquiry.sample, inquiry.name
    if not sample.labelled:
        return
    outcomes = sample
    shares = np.bincount(outcomes.labels, minlength=outcomes.k) / len(sample)
    commonest, seen = inquiry.classes[int(shares.argmax())], shares[shares > 0]
    guessed, entropy = outcomes.labels == shares.argmax(), float(abs(seen @ np.log(seen)))
    constant, frequencies = (
        grouped_rate(guessed, sample.predictions.units),
        "answering this dataset's class frequencies",
    )
    yield Row.of(name, RAW, Key("accuracy_no_skill"), constant.noted(f"always answering {commonest}"))
    yield Row(name, RAW, Key("nll_no_skill"), entropy, n=len(sample), note=frequencies)
    yield Row(name, RAW, Key("brier_no_skill"), float(1 - shares @ shares), n=len(sample), note=frequencies)
    if len(seen) < 2:
        return  # nothing beats the constant on a dataset of one class, and that says nothing about the model

    accuracy, nll = sample.estimate("accuracy"), sample.estimate("nll")
    worse_probabilities = nll.value > entropy + MATERIAL and inquiry.above_noise(_excess_nll(sample), 2)
    losses = f"Its NLL is {nll.value:.3f}, against {entropy:.3f} for the class frequencies."
    lead = outcomes.resampler.mean(outcomes.right - guessed.astype(float), (-1, 1))
    # The guess was picked on these rows, as the best of those seen.
    largest_lead = lead.bounds(inquiry.tail / (2 * len(seen)))[1]
    loses = lead.value <= -MATERIAL and largest_lead < 0
    if loses or largest_lead < _LITTLE_BETTER * (1 - constant.value):
        yield inquiry.finding(
            "serious" if loses else "warning",
            "no_skill",
            f"On {name} the model {'loses to' if loses else 'is little or no more accurate than'} a constant "
            f"guess: always answering {commonest} would be right {percent(constant.value)} of the time, "
            f"against its {percent(accuracy.value)}.",
            f"Its lead over that guess is {wording.interval(lead)}, on {wording.size(accuracy)}."
            + (f" {losses}" if worse_probabilities else ""),
        )
    elif worse_probabilities:
        yield inquiry.finding(
            "warning",
            "no_skill",
            f"On {name} the model's probabilities lose to a constant guess: quoting the class frequencies "
            "for every case would predict better.",
            f"{losses} That is on {wording.size(nll)}.",
        )


def _excess_nll(sample: Frame) -> Estimate:
    """Estimate the model's loss less that of the class frequencies in each row's other groups."""
    outcomes, units = sample, sample.predictions.units
    _, cell, own = np.unique(units * outcomes.k + outcomes.labels, return_inverse=True, return_counts=True)
    same_class = np.bincount(outcomes.labels)[outcomes.labels] - own[cell]
    others = len(units) - np.bincount(units)[units]
    excess = row_nll(outcomes.probs, outcomes.labels) + np.log((same_class + 0.5) / (others + outcomes.k / 2))
    return outcomes.resampler.mean(excess, (min(excess.min(), -1), max(excess.max(), 1)))
