"""What each part of a policy does: its gate, sets, rule and risk, and other methods in their place."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import scipy  # whose modules load on first use

from reliaudit.arrays import Array
from reliaudit.data.labels import UNLABELLED
from reliaudit.errors import NotAvailable
from reliaudit.evaluation.estimates.gated import RISK, set_sizes
from reliaudit.evaluation.frame import Frame
from reliaudit.evaluation.study import Study
from reliaudit.policy import Decisions, Policy, fitting
from reliaudit.report.wording.policy import text_of
from reliaudit.selective.base import ACCEPT, DEFER
from reliaudit.selector import Selector
from reliaudit.settings import Choice
from reliaudit.stats import Resampler
from reliaudit.table import Row
from reliaudit.uncertainty import Evidence

_ACTIONS = ("accept_rate", "review_rate", "defer_rate")
_OF_ACCEPTED = ("accepted_accuracy", "selective_risk", "accepted_wrong_rate")
_NO_CHANCE_BEYOND = 30  # standard deviations from the mean
_CURVE = np.arange(1, 21) / 20

_CHANCE = "the promise, and the 95% range of coverage by chance alone on cases like the source"
_ALIKE = "if all classes were covered alike, which is not promised"
_UNKNOWN = "the promise; the range of chance needs the rows that the policy was fitted on"

_ZONES = ("rule_out_rate", "unsure_rate", "rule_in_rate")
_PROMISES = ("rule_out_sensitivity", "rule_out_npv", "rule_in_specificity", "rule_in_precision")

_OF_EACH_PART = {
    "calibrator": ("accuracy", "nll", "brier", "ece"),
    "conformal": ("coverage", "set_size", "singleton_rate"),
    "gate": ("accept_rate", "accepted_accuracy", "selective_risk", "defer_rate"),
}


def gate(study: Study) -> Iterator[Row]:
    """Measure the policy's gate, its risk-coverage curve and, given its fitting rows, other gates."""
    if (policy := study.policy) is None:
        return
    fitted = policy.decide(study.fitting["threshold"]) if study.fitting else None
    for dataset in study.datasets:
        yield from dataset.rows((*_ACTIONS, *_OF_ACCEPTED, "aurc", "augrc"))
        yield from dataset.class_rows((*_ACTIONS, "accepted_accuracy", "accepted_wrong_rate"))
        yield from dataset.rows(_on_other_rows(dataset))
        if not len(frame := dataset.measured):
            continue
        if frame.decided.sets is not None:
            yield from _accepting(frame, set_sizes(frame) == 1, gate="singleton")
        if fitted is not None:
            yield from _one_signal_gates(frame, study, policy, fitted)
            yield from _sweeps(frame, study, fitted.risk)
        if frame.labelled:
            yield from _risk_curve(frame)
        for priority in dict.fromkeys(policy.triage.values()):
            has_it = np.array([policy.triage.get(class_) == priority for class_ in frame.classes])
            given = frame.resampler.rate(frame.accepted & has_it[frame.predicted])
            yield frame.row(Selector("accept_rate").given(priority=priority), given)


def _on_other_rows(dataset: Frame) -> Iterator[Selector]:
    """List the figures on the rows that the others leave out. An accepted OOD row is always an error."""
    if dataset.predictions.outside.any():
        yield from (Selector(metric).given(rows="ood") for metric in _ACTIONS)
    if dataset.labelled and (dataset.labels == UNLABELLED).any():
        yield from (Selector(metric).given(rows="unlabelled") for metric in _ACTIONS)
    if dataset.labelled or dataset.predictions.outside.any():
        yield from (Selector(metric).given(rows="all") for metric in (*_ACTIONS, *_OF_ACCEPTED))


def _one_signal_gates(frame: Frame, study: Study, policy: Policy, fitted: Decisions) -> Iterator[Row]:
    """Set each to accept the share of the source that the policy's gate is set to."""
    share = policy.gate.settings.get("accept") or float(np.mean(fitted.actions == ACCEPT))
    source = Evidence(study.fitting["threshold"], fitted.probs, fitted.sets)
    for signal in ("confidence", "entropy"):
        scorer = study.registry.create("uncertainty", signal)
        try:
            threshold = np.quantile(scorer.score(source), share) if share else -np.inf
        except NotAvailable:
            continue
        yield from _accepting(frame, scorer.score(frame.evidence) <= threshold, gate=signal)


def _sweeps(frame: Frame, study: Study, source_risk: Array) -> Iterator[Row]:
    risk = frame.decided.risk
    for share in study.settings.accept_sweep:
        yield from _accepting(frame, risk <= np.quantile(source_risk, share), accept=share)
    for share in study.settings.review_sweep:
        deferred = frame.resampler.rate(risk > np.quantile(source_risk, share))
        yield frame.row(Selector("defer_rate").given(review=share), deferred)


def _risk_curve(frame: Frame) -> Iterator[Row]:
    risk = frame.decided.risk
    thresholds = np.quantile(risk, _CURVE, method="inverted_cdf", weights=frame.weights)
    for share, threshold in zip(_CURVE.tolist(), thresholds, strict=True):
        errors = frame.resampler.rate(~frame.right, risk <= threshold)
        yield frame.row(Selector("selective_risk").given(coverage=share), errors)


def _accepting(frame: Frame, accepted: Array, **qualifier: object) -> Iterator[Row]:
    other = frame.deciding(dataclasses.replace(frame.decided, actions=np.where(accepted, ACCEPT, DEFER)))
    for metric in ("accept_rate", "accepted_accuracy", "selective_risk"):
        yield frame.row(Selector(metric).given(**qualifier), other.estimate(metric))


def conformal_sets(study: Study) -> Iterator[Row]:
    """Measure coverage and set size, and how far chance alone moves coverage."""
    if study.policy is None:
        return
    for dataset in study.datasets:
        yield from dataset.rows(("coverage", "set_size", "singleton_rate"))
        yield from dataset.class_rows(("coverage",))
        if study.policy.conformal is not None and dataset.labelled:
            yield from _chance(study, dataset.measured)


def promised_alpha(study: Study) -> float:
    """Give the share of cases whose true class the sets may miss."""
    conformal = None if study.policy is None else study.policy.conformal
    return float((conformal.settings if conformal else {}).get("alpha", study.policy_settings.alpha))


def promised_by_class(study: Study) -> bool:
    conformal = None if study.policy is None else study.policy.conformal
    return conformal is not None and conformal.settings.get("by") == "class"


def independent_sizes(study: Study, frame: Frame) -> tuple[Array, Array]:
    """Count the independent rows behind the threshold and behind the test: for each class, then overall."""
    fitting = study.fitting["conformal"]
    fitted = Resampler(fitting.units, weights=fitting.weights)
    by_class = (
        fitted.leverages(fitting.labels, frame.k) if promised_by_class(study) else [fitted.leverage] * frame.k
    )
    leverages = np.r_[by_class, fitted.leverage], np.r_[frame.class_leverages, frame.resampler.leverage]
    # As if a group's rows were copies of each other.
    first, second = (np.rint(1 / np.where(each > 0, each, np.inf)).astype(int) for each in leverages)
    return first, second


def chance_band(fitted: int, tested: int, alpha: float, tail: float = 0.025) -> tuple[float, float]:
    """Give the range of coverage on ``tested`` rows, for a threshold from ``fitted`` exchangeable ones.

    Chance leaves it on each side at most ``tail`` of the time. True coverage is Beta(n + 1 - l, l) with
    l = floor((n + 1) alpha) (Vovk 2012), so the count is beta-binomial.
    """
    left_out = int((fitted + 1) * alpha + 1e-9)
    if not left_out:
        return 1.0, 1.0
    count, shape = scipy.stats.betabinom, (tested, fitted + 1 - left_out, left_out)
    mean, variance = count.stats(*shape)
    reach = _NO_CHANCE_BEYOND * np.sqrt(variance) + 1
    possible = np.arange(max(int(mean - reach), 0), min(mean + reach, tested + 1))
    low, high = possible[count.pmf(possible, *shape).cumsum().searchsorted([tail, 1 - tail])] / tested
    return float(low), float(high)


def _chance(study: Study, frame: Frame) -> Iterator[Row]:
    alpha, rows = promised_alpha(study), [*np.bincount(frame.labels, minlength=frame.k).tolist(), len(frame)]
    sizes = independent_sizes(study, frame) if study.fitting else None
    for index in (frame.k, *range(frame.k)):
        if not rows[index]:
            continue
        class_ = (*frame.classes, "")[index]
        band, note = (np.nan, np.nan), _UNKNOWN
        if sizes is not None:
            band = chance_band(sizes[0][index], sizes[1][index], alpha)
            note = f"{_CHANCE}, {_ALIKE}" if class_ and not promised_by_class(study) else _CHANCE
        yield Row(
            frame.name, frame.stage, Selector("coverage_chance", class_), 1 - alpha, *band, rows[index], note
        )


def rule_figures(study: Study) -> Iterator[Row]:
    """Give the costs where there are any, and the zones of a rule that can be unsure."""
    for dataset in study.datasets:
        if dataset.has_costs:
            yield from dataset.raw.rows(["constant_cost"])
            for frame in dataset.stages:
                yield from frame.rows(["expected_cost"])
        if dataset.decisions is not None and dataset.decisions.zones is not None:
            yield from dataset.rows((*_ZONES, *_PROMISES))
            yield from dataset.class_rows(_ZONES)


def error_detection(study: Study) -> Iterator[Row]:
    """Try each uncertainty score, and any policy's own risk, as a detector of wrong predictions."""
    scores = [*map(str, study.settings.uncertainty), *([] if study.policy is None else [RISK])]
    for dataset in study.datasets if study.in_full else ():
        metrics = ("error_auroc", "error_average_precision")
        yield from dataset.rows(Selector(metric, argument=score) for score in scores for metric in metrics)
        if dataset.labelled:
            yield from dataset.rows(["error_rate"])


def alternatives(study: Study) -> Iterator[Row]:
    """Swap each listed calibrator, conformal predictor and gate into the policy, and measure its own part."""
    for kind, metrics in _OF_EACH_PART.items():
        choices = getattr(study.policy_settings, kind)
        if study.policy is None or not study.fitting:
            return
        if len(choices) < 2 or (study.policy.kind == "top1" and kind != "gate"):
            continue
        for choice in choices:
            with fitting.noted_warnings(study.classes) as notes:
                policy = _swapped(study, study.policy, kind, choice, notes)
            for frame in (
                dataset.measured.under(policy) for dataset in study.datasets if len(dataset.measured)
            ):
                rows = list(frame.rows(metrics))
                if kind == "conformal":
                    rows += frame.class_rows(["coverage"])
                rows = [row._replace(key=row.key.given(**{kind: choice})) for row in rows]
                yield rows[0]._replace(note=" ".join(filter(None, (rows[0].note, *map(text_of, notes)))))
                yield from rows[1:]


def _swapped(study: Study, policy: Policy, kind: str, choice: Choice, notes: fitting.Notes) -> Policy:
    rows, settings, registry = study.fitting, study.policy_settings, study.registry
    if kind == "calibrator":
        calibrator = fitting.fit_calibrator(choice, rows["calibration"], registry, policy.head)
        return dataclasses.replace(policy, calibrator=calibrator)
    if kind == "conformal" and policy.calibrator is not None:
        conformal = fitting.fit_conformal(
            choice, settings.alpha, policy.calibrator, rows["conformal"], registry, policy.head
        )
        return dataclasses.replace(policy, conformal=conformal)
    if choice == settings.gate[0]:
        return policy
    own, other = (policy.evidence(rows[name]) for name in ("threshold", "conformal"))
    risk, gate = fitting.fit_gate(choice, settings.signals, own, other, registry, notes)
    return dataclasses.replace(policy, risk=risk, gate=gate)
