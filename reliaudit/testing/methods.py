"""Checks of the parts of a policy: calibrators, rules, conformal sets and gates."""

import copy
import inspect
import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from reliaudit.arrays import Array, pick, safe_log, softmax
from reliaudit.errors import ThinDataWarning
from reliaudit.testing.contract import Contract, overconfident

_COVERAGE_TRIALS, _NEW_ROWS = 16, 1000


def check_calibrator(calibrator: Any) -> None:
    """Check that a calibrator gives probabilities, on awkward rows too, row by row and after saving.

    Examples
    --------
    >>> from reliaudit import TemperatureScaling
    >>> check_calibrator(TemperatureScaling())
    """
    contract = Contract(calibrator, "fit", "predict_proba")
    for classes in (2, 4):
        with contract.must(f"handle {classes} classes"):
            training, (new, truth) = overconfident(300, classes, 0), overconfident(400, classes, 1)
            fitted = contract.fitted(*training)
            probs = _probabilities(contract, fitted, new, f"{classes} classes")
            contract.expect(
                np.mean(probs.argmax(axis=1) == truth) > np.mean(new.argmax(axis=1) == truth) - 0.15,
                "keep most of the model's accuracy (are the columns in the order of the classes?)",
            )
            contract.row_wise(fitted.predict_proba, new)
            contract.durable("predict_proba", training, overconfident(60, 3, 2), new)
    for case, (logits, labels) in _awkward_rows().items():
        with contract.must(f"handle {case}"):
            fitted = contract.fitted(logits, labels)
            _probabilities(contract, fitted, np.concatenate([logits, -logits]), case)


def check_conformal(predictor: Any) -> None:
    """Check a conformal predictor's coverage by simulation, and its sets row by row and after saving.

    Examples
    --------
    >>> from reliaudit import SplitConformal
    >>> check_conformal(SplitConformal())
    """
    contract = Contract(predictor, "fit", "predict_set")
    contract.expect(0 < getattr(predictor, "alpha", 0) < 1, "have a setting alpha between 0 and 1")
    rows = max(300, math.ceil(30 / predictor.alpha))
    for classes in (2, 4):
        with contract.must(f"handle {classes} classes, domains and groups"):
            training, (new, _) = _labelled(rows, classes, 0), _labelled(200, classes, 1)
            domains = np.array(["north", "south"], dtype=object)[np.arange(rows) % 2]
            fitted = contract.fitted(*training, domains=domains, groups=np.arange(rows) // 2)
            _sets(contract, fitted, new)
            contract.row_wise(fitted.predict_set, new)
            contract.durable("predict_set", training, _labelled(60, 3, 2), new)
    for case, (logits, labels) in _awkward_rows().items():
        with contract.must(f"handle {case}"):
            probs = softmax(logits).astype(logits.dtype)
            _sets(contract, contract.fitted(probs, labels), probs)
    with contract.must("handle simulated rows"):
        _check_coverage(contract, rows)
        _check_too_few_rows(contract)


def check_rule(rule: Any, classes: Sequence[str] = ("no", "yes")) -> None:
    """Check that a rule answers one of ``classes``, on awkward rows too, row by row and after saving.

    Examples
    --------
    >>> from reliaudit.rules import Threshold
    >>> check_rule(Threshold(at=0.1))
    """
    contract, count = Contract(rule, "choose"), len(classes)
    (probs, labels), (new, _) = _labelled(600, count, 0), _labelled(200, count, 1)
    new = np.concatenate([new, np.eye(count), np.full((1, count), 1 / count)])

    def ready(probs: Array, labels: Array) -> Any:
        fresh = copy.deepcopy(rule)
        if hasattr(fresh, "bind"):
            fresh.bind(tuple(classes), (1 - np.eye(count)) * np.arange(1, count + 1)[:, None])
        if hasattr(fresh, "fit"):
            contract.expect(contract.call(fresh.fit, probs, labels) is fresh, "return itself from fit")
        return fresh

    cases = {
        "ordinary rows": (probs, labels),
        "rows of one class": (probs, np.zeros_like(labels)),
        "tied scores": (np.full_like(probs, 1 / count), labels),
        "one row": (probs[:1], labels[:1]),
    }
    for case, training in cases.items():
        with contract.must(f"handle {case}"):
            fitted = ready(*training)
            answers = np.asarray(contract.call(fitted.choose, new))
            contract.expect(
                answers.shape == (len(new),)
                and answers.dtype.kind in "iub"
                and set(answers) <= {*range(count)},
                f"return a class index for each row, given {case}",
            )
            contract.row_wise(fitted.choose, new)
            if hasattr(fitted, "zones") and (zones := fitted.zones(new)) is not None:
                contract.expect(len(zones) == len(new) and set(zones) <= {0, 1, 2}, "give zones of 0, 1 or 2")
            backwards = ready(*(column[::-1] for column in training))
            contract.expect(np.array_equal(backwards.choose(new), answers), "not depend on the rows' order")
        with contract.must("work after loading, with all learned state in attributes that end in '_'"):
            loaded = contract.reloaded(fitted).choose(new)
        contract.expect(np.array_equal(loaded, answers), "give the same result after saving and loading")


def check_gate(gate: Any) -> None:
    """Check that a gate's actions follow its two thresholds, on awkward rows too and after saving.

    Examples
    --------
    >>> from reliaudit.selective import QuantileGate
    >>> check_gate(QuantileGate())
    """
    contract = Contract(gate, "fit", "decide")
    rng = np.random.default_rng(0)
    risk, labels = rng.standard_normal(2000), rng.integers(3, size=2000)
    predicted = np.where(risk + 0.3 * rng.standard_normal(2000) > 1, (labels + 1) % 3, labels)
    offered = {"groups": None, "classes": ("0", "1", "2"), "reference_risk": rng.standard_normal(500)}
    extras = {name: offered[name] for name in offered.keys() & inspect.signature(gate.fit).parameters}
    contract.expect("groups" in extras, "take groups in fit(risk, labels, predicted, groups=None)")
    cases = {
        "ordinary rows": (risk, labels, predicted),
        "no errors": (risk, labels, labels),
        "nothing but errors": (risk, labels, (labels + 1) % 3),
        "equal risks": (np.zeros(len(risk)), labels, predicted),
        "one row": (risk[:1], labels[:1], predicted[:1]),
    }
    for case, training in cases.items():
        with contract.must(f"handle {case}"):
            fitted = contract.fitted(*training, **extras)
            contract.expect(fitted.accept_ <= fitted.review_, f"set accept_ no higher than review_ on {case}")
            edges = [edge for edge in (fitted.accept_, fitted.review_) if math.isfinite(edge)]
            new = np.concatenate([3 * risk[:100], edges])
            actions = contract.call(fitted.decide, new)
            contract.expect(
                np.array_equal(actions, (new > fitted.accept_).astype(int) + (new > fitted.review_)),
                "decide 0 for a risk up to accept_, 1 up to review_, and 2 above",
            )
            contract.expect(actions.dtype == np.int8, f"return int8 actions, not {actions.dtype}")
            contract.expect(
                np.array_equal(contract.reloaded(fitted).decide(new), actions),
                "give the same result after saving and loading",
            )
            backwards = contract.fitted(*(column[::-1] for column in training), **extras)
            contract.expect(np.array_equal(backwards.decide(new), actions), "not depend on the rows' order")


def _awkward_rows() -> dict[str, tuple[Array, Array]]:
    logits, labels = overconfident(60, 3, 3)
    return {
        "float32 input": (logits.astype(np.float32), labels),
        "a class with no rows": (logits, np.where(labels == 1, 2, labels)),
        "rows of one class": (logits, np.zeros_like(labels)),
        "rows with no errors": (logits, logits.argmax(axis=1)),
        "tied scores": (np.round(logits / 4), labels),
        "extreme logits": (logits * 1e4, labels),
        "probabilities of exactly 0 and 1": (safe_log(np.eye(3)[logits.argmax(axis=1)]), labels),
        "one row": (logits[:1], labels[:1]),
    }


def _labelled(rows: int, classes: int, seed: int) -> tuple[Array, Array]:
    logits, labels = overconfident(rows, classes, seed)
    return softmax(logits), labels


def _probabilities(contract: Contract, fitted: Any, logits: Array, case: str) -> Array:
    probs: Array = contract.call(fitted.predict_proba, logits)
    contract.expect(
        isinstance(probs, np.ndarray) and probs.shape == logits.shape and probs.dtype == np.float64,
        f"return a float64 array of the logits' shape for {case}",
    )
    contract.expect(
        probs.min() >= 0 and np.abs(probs.sum(axis=1) - 1).max() < 1e-9,
        f"return rows that sum to 1, with nothing negative or NaN, for {case}",
    )
    return probs


def _sets(contract: Contract, fitted: Any, probs: Array) -> Array:
    sets: Array = contract.call(fitted.predict_set, probs)
    contract.expect(
        isinstance(sets, np.ndarray) and sets.shape == probs.shape and sets.dtype == bool,
        "return a boolean array of the probabilities' shape",
    )
    return sets


def _check_coverage(contract: Contract, rows: int) -> None:
    alpha, covered = contract.component.alpha, []
    for trial in range(_COVERAGE_TRIALS):
        training, (new, truth) = _labelled(rows, 5, 2 * trial), _labelled(_NEW_ROWS, 5, 2 * trial + 1)
        sets = contract.fitted(*training).predict_set(new)
        covered.append(pick(sets, truth))
    coverage = float(np.mean(covered))
    error = math.sqrt(alpha * (1 - alpha) * (1 / _NEW_ROWS + 1 / rows) / _COVERAGE_TRIALS)
    contract.expect(
        coverage > 1 - alpha - 4 * error,
        f"hold the true class in {1 - alpha:.1%} of its sets, but held it in {coverage:.1%}",
    )
    contract.expect(not np.all(sets), "leave some class out of some set, given hundreds of rows")
    stricter = copy.deepcopy(contract.component)
    stricter.alpha = alpha / 2
    wider = stricter.fit(*training).predict_set(new)
    contract.expect(wider.sum() >= sets.sum(), "give larger sets at a smaller alpha")


def _check_too_few_rows(contract: Contract) -> None:
    rows = math.floor(1 / contract.component.alpha) - 2
    if rows < 1:
        return
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fitted = contract.fitted(*_labelled(rows, 3, 0))
    contract.expect(
        fitted.predict_set(_labelled(500, 3, 1)[0]).all(),
        f"put every class in every set when {rows} calibration rows are too few for its alpha",
    )
    contract.expect(
        any(issubclass(warning.category, ThinDataWarning) for warning in caught),
        "give a ThinDataWarning when the calibration rows are too few",
    )
