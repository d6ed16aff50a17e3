"""A gate with a promise: Learn then Test (Angelopoulos et al. 2021)."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy.special import bdtr

from reliaudit.arrays import Array, as_column, as_floats, checked_number
from reliaudit.errors import InputError, unknown_name
from reliaudit.outcomes import Outcome
from reliaudit.report.wording.policy import certificate_in_words, text_of
from reliaudit.selective.base import ThresholdGate, quantile
from reliaudit.stats.thinning import one_row_per_group

_GRID_POINTS = 50
# One early error would end a single sequence of tests, so another starts each time the accepted rows triple.
_RESTART_FACTOR = 3
_MOST_STARTS = 4
_GRID_SHARE = 0.2


class CertifiedGate(ThresholdGate):
    """Accept as much as possible while, with confidence ``1 - delta``, at most ``max_error`` of it is wrong.

    Thresholds on a grid fixed beforehand are tested from strict to loose with
    ``p = BinomialCDF(errors; accepted, max_error)``. ``delta`` is shared among up to four starting points,
    and each sequence of tests ends at its first failure. Where none succeeds there is no valid threshold, and
    the gate accepts nothing. With no errors at all, 5% at 95% confidence takes 59 accepted groups.

    One row of each group is used, so the promise is for a random row of a new group. It assumes that new
    groups are drawn like those it was fitted on: it does not carry over to another device or site. A case
    whose label is outside the classes counts as an error.

    Parameters
    ----------
    max_error : float
        The largest share of accepted cases that may be errors.
    delta : float
        The chance, over the fitting rows, that the promise is broken.
    confusions : mapping of a true class to the predicted classes that count as errors, optional
        ``{"MEL": ["NEV", "BK"]}`` bounds the share of accepted cases that are melanomas taken for benign.
        A case outside the classes counts if it gets one of those answers. By default every wrong one counts.
    review : float
        The quantile of risk up to which the other cases are reviewed.
    seed : int
        Chooses each group's row.

    Attributes
    ----------
    valid_ : bool
        Whether any threshold could be certified.
    accept_ : float
        The risk up to which a case is accepted.
    review_ : float
        The risk up to which any other case is reviewed.
    note_ : str
        The promise in words, or that none could be made.
    evidence_ : str
        The counts behind that.

    Examples
    --------
    >>> risk = np.linspace(0, 1, 2000)
    >>> labels, predicted = np.zeros(2000), risk > 0.5
    >>> gate = CertifiedGate(max_error=0.05).fit(risk, labels, predicted)
    >>> gate.valid_, gate.decide([0.4, 0.6]).tolist()
    (True, [0, 1])
    >>> CertifiedGate().fit(risk[:40], labels[:40], predicted[:40]).valid_
    False
    """

    needs_fresh_rows = True
    counts_outside_rows = True
    counted_outside_ = False  # until a fit says so

    def __init__(
        self,
        *,
        max_error: float = 0.05,
        delta: float = 0.05,
        confusions: Mapping[Any, Any] | None = None,
        review: float = 0.80,
        seed: int = 0,
    ) -> None:
        self.max_error = checked_number("max_error", max_error, 0, 1)
        self.delta = checked_number("delta", delta, 0, 1)
        self.confusions = None if confusions is None else _checked_confusions(confusions)
        self.review = checked_number("review", review, 0, 1, inclusive=True)
        self.seed = checked_number("seed", seed, 0, 2**63, inclusive=True, whole=True)

    def fit(
        self,
        risk: Any,
        labels: Any,
        predicted: Any,
        groups: Any = None,
        classes: Sequence[str] | None = None,
        reference_risk: Any = None,
        weights: Any = None,
    ) -> Self:
        """Find the loosest threshold that can be certified.

        Parameters
        ----------
        risk : array-like of shape (n,)
            Each row's risk. Nothing that goes into the risk may have been fitted on these rows.
        labels : array-like of shape (n,)
            The index of each row's true class.
        predicted : array-like of shape (n,)
            The index of each row's answer.
        groups : array-like of shape (n,), optional
            The patient, or other unit whose rows belong together.
        classes : sequence of str, optional
            The names of the class indices, which ``confusions`` then uses.
        reference_risk : array-like of shape (m,), optional
            The risk on other rows, whose quantiles are the grid. Without it, a fifth of the groups is set
            aside.
        weights : array-like of shape (n,), optional
            Sampling weights. Each row is kept with a chance in proportion, which undoes the sampling.
        """
        risk = as_floats(risk, "risk", ndim=1).astype(np.float64)
        labels, predicted = (
            as_column(labels, len(risk), "labels"),
            as_column(predicted, len(risk), "predicted"),
        )
        errors = self.errors(labels, predicted, classes)
        rng = np.random.default_rng(self.seed)
        groups = None if groups is None else as_column(groups, len(risk), "groups")
        weights = None if weights is None else as_column(weights, len(risk), "weights")
        rows = independent_rows((errors, risk), groups, weights, seed=rng)
        if reference_risk is None:
            aside, rows = np.split(rng.permutation(rows), [math.ceil(len(rows) * _GRID_SHARE)])
            reference_risk = risk[aside]
        reference = as_floats(reference_risk, "reference_risk", ndim=1).astype(np.float64)
        self.accept_ = self._loosest(risk[rows], errors[rows], reference)
        self.valid_ = self.accept_ > -math.inf
        self.review_ = max(self.accept_, quantile(risk, self.review, weights))
        self.counted_outside_ = True
        self.evidence_ = text_of(self._counts(errors[rows], risk[rows]))
        return self

    @property
    def terms(self) -> dict[str, Any]:
        """What the gate is to certify, in names and numbers."""
        return {"limit": self.max_error, "delta": self.delta, "confusions": self.confusions or {}}

    @property
    def promise(self) -> str:
        """What the gate certifies, in words."""
        return certificate_in_words(self.terms)

    @property
    def remark(self) -> Outcome:
        """The promise, and whether it could be made."""
        return Outcome("certificate", numbers={**self.terms, "valid": self.valid_})

    @property
    def note_(self) -> str:
        return text_of(self.remark)

    def errors(self, labels: Array, predicted: Array, classes: Sequence[str] | None = None) -> Array:
        """Mark the rows that count as errors. The arguments are as in `fit`."""
        if self.confusions is None:
            return np.asarray(labels != predicted)
        known = np.unique(np.r_[labels, predicted]).tolist() if classes is None else range(len(classes))
        value = dict(zip(map(str, known if classes is None else classes), known, strict=True))
        errors = np.zeros(len(labels), dtype=bool)
        for true, mistaken in self.confusions.items():
            for name in (true, *mistaken):
                if name not in value:
                    raise unknown_name("class in the certified gate's confusions:", name, value)
            errors |= (labels == value[true]) & np.isin(predicted, [value[name] for name in mistaken])
        listed = [value[name] for mistaken in self.confusions.values() for name in mistaken]
        return errors if classes is None else errors | ((labels < 0) & np.isin(predicted, listed))

    def _fewest_accepted(self, delta: float) -> int:
        return fewest_without_error(self.max_error, delta)

    def _loosest(self, risk: Array, errors: Array, reference: Array) -> float:
        count = len(risk)
        if count < self._fewest_accepted(self.delta):
            return -math.inf
        tripled = math.log(count / self._fewest_accepted(self.delta), _RESTART_FACTOR)
        sequences = min(max(int(tripled), 1), _MOST_STARTS)
        fewest = self._fewest_accepted(self.delta / sequences)
        # The grid's counts are only expected ones, so the first leaves room for falling short.
        first = min((fewest + 2 * math.sqrt(fewest)) / count, 1.0)
        starts = first ** (1 - np.arange(sequences) / sequences)
        shares = np.union1d(starts, np.linspace(first, 1, _GRID_POINTS))
        thresholds = np.quantile(reference, shares, method="inverted_cdf")
        accepted, wrong = (np.sort(part).searchsorted(thresholds, "right") for part in (risk, risk[errors]))
        p_values = np.where(wrong < accepted, bdtr(wrong, np.maximum(accepted, 1), self.max_error), 1.0)
        loosest, level = -math.inf, 0.0
        for threshold, p_value, is_start in zip(thresholds, p_values, np.isin(shares, starts), strict=True):
            level += is_start * self.delta / sequences
            if level and p_value <= level:
                loosest = float(threshold)
            else:
                level = 0.0
        return loosest

    def _counts(self, errors: Array, risk: Array) -> Outcome:
        """Count the errors among the accepted cases or, where there are none, among the safest."""
        needed = self._fewest_accepted(self.delta)
        wrong = errors[risk <= self.accept_ if self.valid_ else np.argsort(risk, kind="stable")[:needed]]
        counts = {"cases": len(errors), "needed": needed, "accepted": len(wrong), "wrong": wrong.sum()}
        return Outcome("certificate_counts", numbers={**counts, "valid": self.valid_})


def fewest_without_error(max_error: float, delta: float) -> int:
    """Count the independent cases, none of them wrong, that bound an error rate with this confidence."""
    return math.ceil(math.log(delta) / math.log1p(-max_error))


def independent_rows(
    keys: Sequence[Array], groups: Array | None, weights: Array | None, *, seed: int | np.random.Generator
) -> Array:
    """Draw rows that are a plain random sample: one of each group, kept in proportion to its weight."""
    rng = np.random.default_rng(seed)
    if not len(keys[0]):
        return np.arange(0)
    if weights is None:
        return one_row_per_group(groups, keys, rng)
    rows = one_row_per_group(groups, (weights, *keys), rng)
    kept: Array = rows[rng.random(len(rows)) * weights[rows].max() < weights[rows]]
    return kept


def _checked_confusions(given: Any) -> dict[str, list[str]]:
    example = "as in {MEL: [NEV, BK]}"
    if not isinstance(given, Mapping) or not given:
        raise InputError(f"confusions must map true classes to predicted ones, {example}; got {given!r}.")
    confusions = {
        str(true): [str(name) for name in (wrong if isinstance(wrong, list | tuple) else [wrong])]
        for true, wrong in given.items()
    }
    for true, wrong in confusions.items():
        if not wrong or true in wrong:
            raise InputError(f"confusions must list other classes for {true!r}, {example}; got {wrong!r}.")
    return confusions
