"""The negative log-likelihood of scaled and shifted logits, and finding its least value within bounds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy  # whose modules load on first use

from reliaudit.arrays import Array

# Logits are clipped to this, so that their squares keep some precision.
_LARGEST_LOGIT = 1e6
_BLOCK_CELLS = 2**16


@dataclass(frozen=True)
class Likelihood:
    """Total NLL plus a normal prior. The parameters are ``scales`` scales (1 or k), then k biases or none."""

    logits: Array
    labels: Array
    scales: int
    centre: Array
    precision: Array
    weights: Array | None = None

    def __call__(self, parameters: Array, *, dense: bool) -> tuple[float, Array, Array]:
        """Return the value, the gradient, and the Hessian: all of it if ``dense``, else its diagonal."""
        classes, scales = self.logits.shape[1], self.scales
        biases = len(parameters) - scales
        gradient = self.precision * (parameters - self.centre)
        value = float(gradient @ (parameters - self.centre)) / 2
        # The Hessian is the covariance of what the parameters multiply: second moments, less means' products.
        hessian = np.zeros((len(parameters),) * (2 if dense else 1))
        observed, expected, first, second = np.zeros((4, classes))
        for logits, labels, weights in self._blocks():
            at_labels = (labels, np.arange(len(labels)))
            probs = logits * parameters[:scales, None]
            if biases:
                probs += parameters[scales:, None]
            probs -= probs.max(axis=0)
            value -= float(probs[at_labels] @ weights)
            np.exp(probs, out=probs)
            mass = probs.sum(axis=0)
            value += float(np.log(mass) @ weights)
            probs *= weights / mass  # from here on, each row's moments come times its weight

            weighted = probs * logits
            observed += np.bincount(labels, logits[at_labels] * weights, classes)
            first += weighted.sum(axis=1)
            second += np.einsum("ij,ij->i", weighted, logits)
            means = weighted if scales > 1 else weighted.sum(axis=0, keepdims=True)
            if biases:
                expected += probs.sum(axis=1)
                means = np.concatenate([means, probs])
            if self.weights is not None:
                means = means / np.sqrt(weights)
            hessian -= means @ means.T if dense else np.einsum("ij,ij->i", means, means)

        scale_of = np.arange(classes) % scales
        excess = expected - np.bincount(self.labels, self.weights, minlength=classes)
        gradient += np.concatenate([np.bincount(scale_of, first - observed), excess[:biases]])
        diagonal = self.precision + np.concatenate([np.bincount(scale_of, second), expected[:biases]])
        hessian += np.diag(diagonal) if dense else diagonal
        if dense and biases:
            bias_of = scales + np.arange(classes)
            hessian[scale_of, bias_of] += first
            hessian[bias_of, scale_of] += first
        return value, gradient, hessian

    def _blocks(self) -> Iterator[tuple[Array, Array, Array]]:
        """Yield float64 logits as classes x rows, laid out along the longer axis, with labels and weights."""
        classes = self.logits.shape[1]
        step = max(1, _BLOCK_CELLS // classes)
        for start in range(0, len(self.logits), step):
            rows = slice(start, start + step)
            logits = self.logits[rows].T.astype(np.float64, order="C" if step > classes else "F")
            if self.scales == 1:  # A shared scale ignores each row's offset, which would only cost precision.
                with np.errstate(over="ignore"):
                    logits -= logits.max(axis=0)
            weights = np.ones(logits.shape[1]) if self.weights is None else self.weights[rows]
            yield logits.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT, out=logits), self.labels[rows], weights


# Past this many parameters a full Hessian costs more than the passes over the rows that it saves.
_MOST_DENSE = 256
_MOST_STEPS = 100
# Newton's method squares its error, so after a step that promises less NLL than this, no other is needed.
_LAST_GAIN = 1e-7
_SHRINKAGES = 0.25 ** np.arange(20)
# The gradient at which L-BFGS stops, in standard errors of each parameter.
_LAST_GRADIENT = 1e-3


def minimise(likelihood: Likelihood, low: Array, high: Array) -> Array:
    """Return the best parameters, starting from the prior's centre."""
    return (_newton if len(low) <= _MOST_DENSE else _quasi_newton)(likelihood, low, high)


def _newton(likelihood: Likelihood, low: Array, high: Array) -> Array:
    """Step in the parameters that no bound holds, shortening each step until it lowers the value."""
    point = likelihood.centre
    value, gradient, hessian = likelihood(point, dense=True)
    for _ in range(_MOST_STEPS):
        # Keeps the Hessian invertible despite the rounding that huge logits bring.
        np.fill_diagonal(hessian, np.maximum(hessian.diagonal(), likelihood.precision) * (1 + 1e-10))
        free = ((point > low) | (gradient < 0)) & ((point < high) | (gradient > 0))
        step = np.zeros_like(point)
        step[free] = -np.linalg.solve(hessian[free][:, free], gradient[free])
        if -gradient @ step < _LAST_GAIN:
            return np.clip(point + step, low, high) if gradient @ step < 0 else point
        for shrinkage in _SHRINKAGES:
            trial = np.clip(point + shrinkage * step, low, high)
            trial_value, gradient, hessian = likelihood(trial, dense=True)
            if trial_value < value:
                break
        else:  # Rounding hides whatever gain is left.
            break
        point, value = trial, trial_value
    return point


def _quasi_newton(likelihood: Likelihood, low: Array, high: Array) -> Array:
    """Run L-BFGS in units that give every parameter the same curvature at the start."""
    start = likelihood.centre
    unit = np.maximum(likelihood(start, dense=False)[2], np.maximum(likelihood.precision, 1)) ** -0.5

    def in_units(offset: Array) -> tuple[float, Array]:
        value, gradient, _ = likelihood(start + unit * offset, dense=False)
        return value, unit * gradient

    bounds = scipy.optimize.Bounds((low - start) / unit, (high - start) / unit)
    options = {"gtol": _LAST_GRADIENT, "ftol": 1e-12, "maxiter": 5 * _MOST_STEPS}
    best = scipy.optimize.minimize(
        in_units, np.zeros_like(start), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    point: Array = np.clip(start + unit * best.x, low, high)
    return point
