"""Whether a class's probability can be read as its risk.

The calibration slope and intercept come from a logistic regression of the outcome on the claimed log-odds.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import expit, logit, stdtrit

from reliaudit.arrays import Array, in_threads
from reliaudit.errors import NotAvailable
from reliaudit.evaluation.metric import Metric
from reliaudit.metrics.calibration import row_brier
from reliaudit.stats import Estimate

if TYPE_CHECKING:
    from reliaudit.evaluation.frame import Frame


def observed_expected(frame: "Frame") -> list[Estimate]:
    return in_threads(partial(_observed_expected, frame), range(frame.k), len(frame))


def _observed_expected(frame: "Frame", c: int) -> Estimate:
    """Each bound imagines one more group: of the class at no risk, or of another at the highest risk seen."""
    resampler, risks = frame.resampler, np.ascontiguousarray(frame.lazy_probs[:, c])
    if (highest := float(risks.max())) < np.finfo(np.float32).tiny:
        return Estimate(note="every case has a probability of 0")
    rows = resampler.all_rows[:, 0]
    observed, expected = (resampler.sums(values)[:, 0] / rows for values in (frame.labels == c, risks))

    def extremes() -> tuple[Array, Array]:
        imagined = resampler.pull() / (1 - resampler.pull())
        return observed[1:] / (expected[1:] + imagined * highest), (observed[1:] + imagined) / expected[1:]

    return resampler.between(observed / expected, extremes, (0, np.inf))


def _squared_errors(frame: "Frame") -> Array:
    if frame.k != 2:
        raise NotAvailable("is for two classes")
    return row_brier(frame.lazy_probs, frame.labels) / 2


_FEWEST_EVENTS = 10
_MOST_CERTAIN = 1 - 1e-7
_MOST_STEPS = 100
_LARGEST_MOVE = 10.0  # in log-odds: Newton's method overshoots where the fit is saturated


class Risks(NamedTuple):
    """The log-odds that each row gave to something, and whether it happened."""

    log_odds: Array
    happened: Array


def calibration_slope(frame: "Frame", risks: Risks) -> Estimate:
    """Estimate the slope: 1 is ideal, and less means that the probabilities are too extreme."""
    log_odds, happened = risks
    if (
        log_odds[happened].min() >= log_odds[~happened].max()
        or log_odds[happened].max() <= log_odds[~happened].min()
    ):
        raise NotAvailable("has no finite value: the confidence is constant, or separates the outcomes")
    design = np.array([log_odds, np.ones(len(log_odds))]).T  # by column, as numpy is slow along short rows
    return _first_coefficient(frame, *logistic_fit(frame, design, happened))


def calibration_intercept(frame: "Frame", risks: Risks) -> Estimate:
    """Estimate the intercept at slope 1: 0 is ideal, and less means that the probabilities are too high."""
    design = np.ones((len(frame), 1))
    return _first_coefficient(frame, *logistic_fit(frame, design, risks.happened, risks.log_odds))


def logistic_fit(
    frame: "Frame", design: Array, happened: Array, offset: Array | float = 0.0
) -> tuple[Array, Array]:
    """Fit a weighted logistic regression by Newton's method.

    Gives the p coefficients, and how far each row moves them for each unit of its weight, of shape (n, p).
    """
    weighted, coefficients = frame.resampler.weighted, np.zeros(design.shape[1])
    log_odds = np.zeros(len(design)) + offset
    for _ in range(_MOST_STEPS):
        fitted = expit(log_odds)
        residuals = happened - fitted
        inverse = np.linalg.pinv((design.T * weighted(fitted * (1 - fitted))) @ design)
        step = inverse @ (design.T @ weighted(residuals))
        moves = np.dot(design, step)
        if (move := max(moves.max(), -moves.min())) < 1e-7:
            return coefficients, ((inverse @ design.T) * residuals).T
        taken = min(1, _LARGEST_MOVE / move)
        coefficients += step * taken
        log_odds += moves * taken
    raise NotAvailable("its regression does not converge on these rows")


def _overall(figure: Callable[["Frame", Risks], Estimate], frame: "Frame") -> Estimate:
    if frame.k == 2:
        claimed = np.where(frame.top == 1, frame.confidence, 1 - frame.confidence)
        return figure(frame, _risks(frame, claimed, frame.labels == 1)).noted("positive-class (the second)")
    return figure(frame, _risks(frame, frame.confidence, frame.top_right)).noted("top-label")


def _by_class(figure: Callable[["Frame", Risks], Estimate], frame: "Frame") -> list[Estimate]:
    """Set each class's own probability against the rest."""
    estimates, probs = [], frame.lazy_probs
    for c in range(frame.k):
        try:
            estimates.append(figure(frame, _risks(frame, probs[:, c], frame.labels == c)))
        except NotAvailable as reason:
            estimates.append(Estimate(note=str(reason)))
    return estimates


def _risks(frame: "Frame", claimed: Array, happened: Array) -> Risks:
    units = frame.resampler.units
    if min(np.count_nonzero(np.bincount(units[side])) for side in (happened, ~happened)) < _FEWEST_EVENTS:
        raise NotAvailable(f"needs {_FEWEST_EVENTS} groups with each outcome")
    return Risks(logit(claimed.clip(1 - _MOST_CERTAIN, _MOST_CERTAIN)), happened)


def _first_coefficient(frame: "Frame", coefficients: Array, influences: Array) -> Estimate:
    """Take a t interval from the groups' influence (the sandwich estimate)."""
    resampler, value, influence = frame.resampler, float(coefficients[0]), influences[:, 0]
    by_group = np.bincount(resampler.units, resampler.weighted(influence))
    squares = by_group**2
    # Few groups may carry most of the influence; Satterthwaite's rule counts how many do.
    freedom = max(min(3 * squares.sum() ** 2 / (squares**2).sum(), resampler.groups) - 2, 2)
    error = math.sqrt(squares.sum() * (1 + 2 / freedom))
    # Influence is skewed, and a sample often lacks the group that pulls hardest. Each bound adds half of one.
    lowest, highest = value + float(by_group.min()) / 2, value + float(by_group.max()) / 2

    def bounds(tail: float) -> tuple[float, float]:
        margin = error * float(stdtrit(freedom, 1 - tail))
        return lowest - margin, highest + margin

    draws = value + resampler.sums(influence)[1:, 0]
    return Estimate.within(bounds, value, resampler.n, resampler.groups, draws)


METRICS = {
    "observed_expected": Metric(
        label="Observed over expected",
        meaning="The number of cases that truly have the class, divided by the number that the model "
        "expects, which is the sum of its probabilities for that class. The ideal is 1. Above 1, "
        "the probabilities are too low.",
        also_called=("O/E", "O:E ratio"),
        better=None,
        span=(0, np.inf),
        moved_by="calibrator",
        by_class=observed_expected,
    ),
    "brier_binary": Metric(
        label="Binary Brier score",
        meaning="The mean squared difference between the predicted probability of a class and the truth, "
        "which is 1 if the case has that class and 0 if not. It is the Brier score as clinical "
        "papers give it for two classes.",
        better="lower",
        span=(0, 1),
        moved_by="calibrator",
        overall=lambda frame: frame.resampler.mean(_squared_errors(frame), (0, 1)),
        row_values=_squared_errors,
    ),
    "calibration_slope": Metric(
        label="Calibration slope",
        meaning="A measure of whether the probabilities are too extreme. The ideal is 1. Below 1, the high "
        "probabilities are too high and the low ones too low. It is the slope of a logistic "
        "regression that predicts what truly happened from the log-odds that the model gave it.",
        better=None,
        moved_by="calibrator",
        overall=partial(_overall, calibration_slope),
        by_class=partial(_by_class, calibration_slope),
    ),
    "calibration_intercept": Metric(
        label="Calibration intercept",
        meaning="A measure of whether the probabilities are too high or too low on the whole. The ideal is "
        "0, and below 0 they are too high. It is the amount that would have to be added to every "
        "case's log-odds to make the probabilities right on average.",
        also_called=("calibration-in-the-large",),
        better=None,
        moved_by="calibrator",
        overall=partial(_overall, calibration_intercept),
        by_class=partial(_by_class, calibration_intercept),
    ),
}
