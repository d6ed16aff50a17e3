"""Finding the least value of a `Likelihood` within bounds."""

import numpy as np

from reliaudit.arrays import Array
from reliaudit.calibration.likelihood import Likelihood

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
    from scipy.optimize import Bounds, minimize

    start = likelihood.centre
    unit = np.maximum(likelihood(start, dense=False)[2], np.maximum(likelihood.precision, 1)) ** -0.5

    def in_units(offset: Array) -> tuple[float, Array]:
        value, gradient, _ = likelihood(start + unit * offset, dense=False)
        return value, unit * gradient

    bounds = Bounds((low - start) / unit, (high - start) / unit)
    options = {"gtol": _LAST_GRADIENT, "ftol": 1e-12, "maxiter": 5 * _MOST_STEPS}
    best = minimize(
        in_units, np.zeros_like(start), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    point: Array = np.clip(start + unit * best.x, low, high)
    return point
