"""The calibration slope and intercept: a logistic regression of the outcome on the claimed log-odds."""

import math
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logit, stdtrit

from reliaudit.arrays import Array
from reliaudit.errors import NotAvailable
from reliaudit.evaluation.metric import Metric
from reliaudit.stats import Estimate

if TYPE_CHECKING:
    from reliaudit.evaluation.frame import Frame

_FEWEST_EVENTS = 10
_MOST_CERTAIN = 1 - 1e-7
_MOST_STEPS = 100
_LARGEST_MOVE = 10.0  # in log-odds: Newton's method overshoots where the fit is saturated


def calibration_slope(frame: "Frame") -> Estimate:
    """Estimate the slope: 1 is ideal, and less means that the probabilities are too extreme."""
    log_odds, happened, meaning = _claims(frame)
    if (
        log_odds[happened].min() >= log_odds[~happened].max()
        or log_odds[happened].max() <= log_odds[~happened].min()
    ):
        raise NotAvailable("has no finite value: the confidence is constant, or separates the outcomes")
    design = np.column_stack([log_odds, np.ones(len(log_odds))])
    return _first_coefficient(frame, design, 0.0, happened).noted(meaning)


def calibration_intercept(frame: "Frame") -> Estimate:
    """Estimate the intercept at slope 1: 0 is ideal, and less means that the probabilities are too high."""
    log_odds, happened, meaning = _claims(frame)
    return _first_coefficient(frame, np.ones((len(log_odds), 1)), log_odds, happened).noted(meaning)


def _claims(frame: "Frame") -> tuple[Array, Array, str]:
    if frame.k == 2:
        claimed = np.where(frame.top == 1, frame.confidence, 1 - frame.confidence)
        happened, meaning = frame.labels == 1, "positive-class (the second)"
    else:
        claimed, happened, meaning = frame.confidence, frame.top_right, "top-label"
    units = frame.resampler.units
    if min(np.count_nonzero(np.bincount(units[side])) for side in (happened, ~happened)) < _FEWEST_EVENTS:
        raise NotAvailable(f"needs {_FEWEST_EVENTS} groups with each outcome")
    return logit(claimed.clip(1 - _MOST_CERTAIN, _MOST_CERTAIN)), happened, meaning


def _first_coefficient(frame: "Frame", design: Array, offset: Array | float, happened: Array) -> Estimate:
    """Fit by Newton's method, and take a t interval from the groups' influence (the sandwich estimate)."""
    coefficients = np.zeros(design.shape[1])
    for _ in range(_MOST_STEPS):
        fitted = expit(design @ coefficients + offset)
        inverse = np.linalg.pinv((design.T * (fitted * (1 - fitted))) @ design)
        step = inverse @ (design.T @ (happened - fitted))
        move = np.abs(design @ step).max()
        if move < 1e-7:
            break
        coefficients += step * min(1, _LARGEST_MOVE / move)
    else:
        raise NotAvailable("its regression does not converge on these rows")
    resampler, value = frame.resampler, float(coefficients[0])
    influence = (design @ inverse[0]) * (happened - fitted)
    by_group = np.bincount(resampler.units, influence)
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
    "calibration_slope": Metric(
        label="Calibration slope",
        meaning="Of a logistic regression on the claimed log-odds. 1 is ideal, and less is too extreme.",
        better=None,
        moved_by="calibrator",
        overall=calibration_slope,
    ),
    "calibration_intercept": Metric(
        label="Calibration intercept",
        meaning="Of that regression with its slope held at 1. 0 is ideal, and less is too high.",
        also_called=("calibration-in-the-large",),
        better=None,
        moved_by="calibrator",
        overall=calibration_intercept,
    ),
}
