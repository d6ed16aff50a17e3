"""Where the conformal sets miss the true class more often than promised."""

import numpy as np
from scipy.special import betaincinv

from reliaudit import wording
from reliaudit.arrays import Array
from reliaudit.decision.conclusions import Severity
from reliaudit.decision.findings.inquiry import MATERIAL, Answers, Inquiry, severity_of
from reliaudit.stats import Resampler
from reliaudit.wording import percent


def under_coverage(inquiry: Inquiry) -> Answers:
    """Test coverage, overall and in each class.

    A threshold fitted on few rows under-covers by luck, even on the source. So unless the dataset is shown to
    differ from the source, coverage must also be below what luck allows.
    """
    conformal, promise = inquiry.study.policy.conformal, inquiry.promised_coverage
    if conformal is None or not inquiry.sample.labelled:
        return
    estimates = [*inquiry.sample.estimate_by_class("coverage"), inquiry.sample.estimate("coverage")]
    tail, by_class = inquiry.tail / len(estimates), conformal.settings.get("by") == "class"
    differs = inquiry.outputs_shifted or inquiry.above_noise(inquiry.drop)
    floors = np.full(len(estimates), promise) if differs else _unlucky_coverage(inquiry, by_class, tail / 2)
    short = [
        index
        for index, (estimate, floor) in enumerate(zip(estimates, floors, strict=True))
        if estimate.value <= promise - MATERIAL and estimate.bounds(tail if differs else tail / 2)[1] < floor
    ]
    if not short:
        return
    overall, k = estimates[-1], len(inquiry.classes)
    worst, *others = sorted((c for c in short if c < k), key=lambda c: estimates[c].high) or [k]
    unpromised = not (by_class or differs or k in short)
    severity: Severity = "info" if unpromised else severity_of(promise - estimates[worst].value)
    subject = "cases as a whole are" if worst == k else f"{inquiry.classes[worst]} is"
    also = wording.joined([inquiry.classes[c] for c in others])
    yield inquiry.finding(
        severity,
        "coverage",
        f"On {inquiry.name}, {subject} under-covered: the conformal set holds the true class for "
        f"{percent(estimates[worst].value)} of {'them' if worst == k else 'its cases'}, where the aim is "
        f"{100 * promise:g}%." + (also and f" So {'are' if others[1:] else 'is'} {also}."),
        f"Coverage is {wording.rate(estimates[worst])}."
        + ("" if worst == k else f" Over all classes it is {percent(overall.value)}.")
        + ("" if by_class else " This policy promises coverage overall, not for each class."),
    )


def _unlucky_coverage(inquiry: Inquiry, by_class: bool, tail: float) -> Array:
    """Give the true coverage, by class and overall, that a threshold falls below with the chance ``tail``.

    From n rows it is Beta(n + 1 - l, l), l = floor((n + 1) alpha) (Vovk 2012). A group counts as one row.
    """
    rows, k, alpha = inquiry.study.fitting["conformal"], len(inquiry.classes), 1 - inquiry.promised_coverage
    resampler = Resampler(rows.units)
    leverages = np.full(k + 1, resampler.leverage)
    if by_class:
        own = resampler.leverages(rows.labels, k)
        mix = inquiry.sample.counts.actual[0] / len(inquiry.sample)
        leverages = np.r_[own, max(mix**2 @ own, resampler.leverage)]
    sizes = 1 / np.where(leverages > 0, leverages, 1)
    return np.asarray(betaincinv((sizes + 1) * (1 - alpha), (sizes + 1) * alpha, tail))
