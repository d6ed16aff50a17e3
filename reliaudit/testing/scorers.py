"""Checks of uncertainty and out-of-distribution scorers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from reliaudit.arrays import Array, softmax
from reliaudit.data.predictions import Predictions
from reliaudit.testing.contract import Contract
from reliaudit.uncertainty import Evidence

_ROWS, _CLASSES = 120, 4


def check_uncertainty(scorer: Any) -> None:
    """Check that a scorer is higher on doubtful rows, works row by row, and declines what it cannot use.

    Examples
    --------
    >>> from reliaudit.uncertainty import Entropy
    >>> check_uncertainty(Entropy())
    """
    contract = Contract(scorer, "score")

    def score(predictions: Predictions) -> Any:
        if predictions.kind == "top1":
            return scorer.score(Evidence(predictions))
        probs = predictions.probabilities
        return scorer.score(Evidence(predictions, probs, probs >= 0.1))

    with contract.must("score logits that come with features and passes"):
        _check_scores(contract, score, "doubtful rows above clear ones")
    for case, predictions in _other_inputs().items():
        with contract.must(f"score {case} or raise NotAvailable", may_decline=True):
            getattr(scorer, "check", lambda _: None)(predictions)
            _scores(contract, score, predictions)


def check_ood(scorer: Any) -> None:
    """Check that a scorer is higher on unfamiliar rows, works row by row, and declines what it cannot use.

    Examples
    --------
    >>> from reliaudit.ood import MaxSoftmax
    >>> check_ood(MaxSoftmax())
    """
    contract = Contract(scorer, "fit", "score")
    with contract.must("score logits that come with features and passes"):
        source = _drawn(0, familiar=True)
        _check_scores(contract, contract.fitted(source).score, "unfamiliar rows above familiar ones")
        contract.durable("score", (source,), (_drawn(1, familiar=False),), _drawn(2, familiar=False))
    for case, predictions in _other_inputs().items():
        with contract.must(f"score {case} or raise NotAvailable", may_decline=True):
            _scores(contract, contract.fitted(predictions).score, predictions)


def _check_scores(contract: Contract, score: Callable[[Predictions], Any], ordering: str) -> None:
    usual, odd = _drawn(3, familiar=True), _drawn(4, familiar=False)
    low, high = _scores(contract, score, usual), _scores(contract, score, odd)
    contract.expect(np.mean(high[:, None] > low) > 0.75, f"score {ordering}: larger is riskier")
    contract.row_wise(score, odd)
    contract.expect(np.array_equal(score(odd.replace(labels=None)), high), "not read the labels")


def _scores(contract: Contract, score: Callable[[Predictions], Any], predictions: Predictions) -> Array:
    before = predictions.scores.copy()
    scores: Array = score(predictions)
    contract.expect(np.array_equal(predictions.scores, before), "leave the predictions as they were")
    contract.expect(
        isinstance(scores, np.ndarray) and scores.shape == (len(predictions),) and scores.dtype.kind == "f",
        "return an array with one float for each row",
    )
    contract.expect(np.isfinite(scores).all(), "return finite scores")
    return scores


def _drawn(seed: int, *, familiar: bool) -> Predictions:
    """Draw synthetic rows: clear ones near their class, or doubtful ones far from every class."""
    rng = np.random.default_rng(seed)
    labels = np.arange(_ROWS) % _CLASSES
    features = 0.3 * rng.standard_normal((_ROWS, 2 * _CLASSES))
    features[np.arange(_ROWS), labels if familiar else labels + _CLASSES] += 8
    logits = features[:, :_CLASSES]
    passes = logits[:, None] + rng.normal(0, 0.1 if familiar else 1, (_ROWS, 5, _CLASSES))
    return Predictions(logits=logits, labels=labels, features=features, passes=passes)


def _other_inputs() -> dict[str, Predictions]:
    full = _drawn(5, familiar=False)
    probs = softmax(full.scores)
    return {
        "bare logits": Predictions(logits=full.scores),
        "float32 logits": full.replace(logits=full.scores.astype(np.float32)),
        "extreme logits": full.replace(logits=full.scores * 1e30),
        "two classes": Predictions(logits=full.scores[:, :2], features=full.features),
        "one row": full.subset([0]),
        "probabilities": Predictions(probabilities=probs),
        "probabilities of exactly 0 and 1": Predictions(probabilities=np.eye(_CLASSES)[full.predicted]),
        "top-1 predictions": Predictions(
            confidence=probs.max(axis=1), predicted=full.predicted, classes=full.classes
        ),
    }
