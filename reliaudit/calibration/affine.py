"""softmax(scale * logits + bias): applying it, and fitting its parameters by Newton's method."""

import warnings
from dataclasses import dataclass

import numpy as np

from reliaudit.arrays import Array, pick, row_blocks, row_max
from reliaudit.calibration.shared_scale import LEAST_SCALE, MOST_SCALE, fit_shared_scale, is_separable
from reliaudit.errors import ThinDataWarning, listing

# Logits are clipped to these so that nothing overflows: when scaled, and in a fit, when squared.
_LARGEST_APPLIED = 1e300
_LARGEST_FITTED = 1e6
_FIT_BLOCK_CELLS = 2**19
_MOST_STEPS = 100
# Newton's method squares its error, so after a step that promises less NLL than this, none is needed.
_LAST_GAIN = 1e-7


def affine_softmax(logits: Array, scale: float | Array, bias: float | Array = 0.0) -> Array:
    """Return float64 softmax(scale * logits + bias), with no full-size copy but the result."""
    probs = np.empty(logits.shape)
    for rows in row_blocks(logits):
        block = probs[rows]
        block[:] = logits[rows]
        np.clip(block, -_LARGEST_APPLIED, _LARGEST_APPLIED, out=block)
        block *= scale
        block += bias
        block -= row_max(block)[:, None]
        np.exp(block, out=block)
        block /= block.sum(axis=1, keepdims=True)
    return probs


def fit_affine(
    logits: Array, labels: Array, *, per_class: bool, scale_sd: float, bias_sd: float | None = None
) -> tuple[Array, Array]:
    """Return the scales (one, or one per class) and biases (none without ``bias_sd``) of least NLL.

    Normal priors make the answer finite and unique: biases about 0, scales about the best shared scale, with
    ``scale_sd`` in units of that scale (or of 1, if more). A class with no rows keeps the shared scale.
    """
    classes = logits.shape[1]
    shared = fit_shared_scale(logits, labels)
    scales, biases = classes if per_class else 1, classes if bias_sd else 0
    centre = np.concatenate([np.full(scales, shared), np.zeros(biases)])
    spread = np.concatenate([np.full(scales, scale_sd * max(shared, 1)), np.full(biases, bias_sd or 1.0)])
    low = np.concatenate([np.full(scales, LEAST_SCALE), np.full(biases, -np.inf)])
    high = np.concatenate([np.full(scales, MOST_SCALE), np.full(biases, np.inf)])
    if per_class:
        absent = np.flatnonzero(np.bincount(labels, minlength=classes) == 0)
        low[absent] = high[absent] = shared
    best = _minimise(_Objective(logits, labels, scales, centre, spread**-2), low, high)
    return best[:scales], best[scales:]


def warn_of_absent_classes(labels: Array, classes: int, outcome: str) -> None:
    """Warn of classes that have no calibration rows, and say what became of them."""
    absent = np.flatnonzero(np.bincount(labels, minlength=classes) == 0)
    if absent.size:
        message = f"No calibration row has class {listing(absent)} (counting from 0): {outcome}."
        warnings.warn(message, ThinDataWarning, stacklevel=4)


def warn_if_separable(logits: Array, labels: Array) -> bool:
    """Warn where no row is wrong, and say whether that is so."""
    if separable := is_separable(logits, labels):
        warnings.warn(
            f"The model is right on all {len(labels):,} calibration rows, so no temperature is best. "
            "One temperature, at most 1, was set as if there had been one error. More rows would settle it.",
            ThinDataWarning,
            stacklevel=4,
        )
    return separable


@dataclass(frozen=True)
class _Objective:
    """Total NLL plus the prior, in parameters that are ``scales`` scales and then any biases."""

    logits: Array
    labels: Array
    scales: int
    centre: Array
    precision: Array

    def __call__(self, parameters: Array) -> tuple[float, Array, Array]:
        """Return the value, the gradient and the Hessian."""
        gradient = self.precision * (parameters - self.centre)
        value = float(gradient @ (parameters - self.centre)) / 2
        hessian = np.diag(self.precision)
        step = max(1, _FIT_BLOCK_CELLS // self.logits.shape[1])
        for start in range(0, len(self.logits), step):
            value += self._add_rows(slice(start, start + step), parameters, gradient, hessian)
        return value, gradient, hessian

    def _add_rows(self, rows: slice, parameters: Array, gradient: Array, hessian: Array) -> float:
        """Add these rows' part to the gradient and the Hessian, and return their NLL."""
        logits, labels = self.logits[rows].astype(np.float64), self.labels[rows]
        classes, scales = logits.shape[1], self.scales
        has_bias = len(parameters) > scales
        if scales == 1:  # A shared scale ignores each row's offset, which would only cost precision.
            with np.errstate(over="ignore"):
                logits -= row_max(logits)[:, None]
        np.clip(logits, -_LARGEST_FITTED, _LARGEST_FITTED, out=logits)

        probs = logits * parameters[:scales]
        if has_bias:
            probs += parameters[scales:]
        probs -= row_max(probs)[:, None]
        nll = -pick(probs, labels).sum()
        np.exp(probs, out=probs)
        mass = np.einsum("ij->i", probs)
        probs /= mass[:, None]

        # The Hessian is the covariance, under probs, of what each parameter multiplies.
        weighted = probs * logits
        first, second = np.einsum("ij->j", weighted), np.einsum("ij,ij->j", weighted, logits)
        scale_of = np.arange(classes) % scales
        gradient[:scales] += np.bincount(scale_of, first - np.bincount(labels, pick(logits, labels), classes))
        hessian[range(scales), range(scales)] += np.bincount(scale_of, second)
        means = weighted if scales > 1 else np.einsum("ij->i", weighted)[:, None]
        if has_bias:
            bias_of, expected = scales + np.arange(classes), np.einsum("ij->j", probs)
            gradient[scales:] += expected - np.bincount(labels, minlength=classes)
            hessian[bias_of, bias_of] += expected
            hessian[scale_of, bias_of] += first
            hessian[bias_of, scale_of] += first
            means = np.concatenate([means, probs], axis=1)
        hessian -= means.T @ means
        return float(nll + np.log(mass).sum())


def _minimise(objective: _Objective, low: Array, high: Array) -> Array:
    """Take Newton steps in the parameters that no bound holds, shortening each until it lowers the value."""
    point = objective.centre
    value, gradient, hessian = objective(point)
    for _ in range(_MOST_STEPS):
        free = ~(((point <= low) & (gradient >= 0)) | ((point >= high) & (gradient <= 0)))
        step = np.zeros_like(point)
        step[free] = _newton_step(hessian[free][:, free], gradient[free], objective.precision[free])
        if -gradient @ step < _LAST_GAIN:
            return np.clip(point + step, low, high)
        for shrink in 0.25 ** np.arange(20):
            trial = np.clip(point + shrink * step, low, high)
            trial_value, gradient, hessian = objective(trial)
            if trial_value < value:
                break
        else:  # Rounding hides whatever gain is left.
            break
        point, value = trial, trial_value
    return point


def _newton_step(hessian: Array, gradient: Array, least_curvature: Array) -> Array:
    """Solve for the step, with the diagonal kept clear of the rounding that huge logits bring."""
    np.fill_diagonal(hessian, np.maximum(hessian.diagonal(), least_curvature) * (1 + 1e-10))
    return -np.linalg.solve(hessian, gradient)
