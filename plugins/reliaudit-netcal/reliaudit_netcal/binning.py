"""netcal's binning methods: a step function for each class against the rest."""

from abc import abstractmethod
from typing import Any

import numpy as np

from reliaudit import InputError
from reliaudit.calibration import BaseCalibrator
from reliaudit_netcal.bridge import Array, fit_quietly, softmax, warn_thin


class _Binning(BaseCalibrator):
    """Keeps each class's steps as ``edges_`` and ``values_``. A step runs up to its edge, inclusive.

    netcal gets one class at a time, so it never has to guess whether a task is binary. The model's own
    probabilities are mixed in with the weight of one row, since a row of empty bins would be 0 / 0.
    """

    def learn(self, logits: Array, labels: Array) -> None:
        self.n_rows_ = len(labels)
        self.edges_: list[Array] = []
        self.values_: list[Array] = []
        for index, column in enumerate(softmax(logits).T):
            edges = values = np.empty(0)
            if 0 < np.sum(labels == index) < len(labels):
                model, bounds = self._fitted(column, labels == index)
                edges = np.unique(np.concatenate([np.ravel(part) for part in bounds]))
                values = model.transform(edges)
            self.edges_.append(edges)
            self.values_.append(values)
        if unfitted := [index for index, edges in enumerate(self.edges_) if not len(edges)]:
            warn_thin("Class {classes} had none or all of the rows, and was not calibrated.", unfitted)

    def transform(self, logits: Array) -> Array:
        probs = softmax(logits)
        for column, edges, values in zip(probs.T, self.edges_, self.values_, strict=True):
            column += self.n_rows_ * (values[np.searchsorted(edges, column)] if len(edges) else column)
        probs /= probs.sum(axis=1, keepdims=True)
        return probs

    @abstractmethod
    def _fitted(self, probs: Array, positive: Array) -> tuple[Any, list[Array]]:
        """Return a netcal model fitted on one class, and every probability at which it may step."""


class HistogramBinning(_Binning):
    """Replace each probability by its class's frequency in its bin (Zadrozny and Elkan 2001).

    Parameters
    ----------
    bins : int
        Of equal width.

    Examples
    --------
    >>> calibrator = HistogramBinning().fit([[4.0, 0.0]] * 1000, [0] * 800 + [1] * 200)
    >>> calibrator.predict_proba([[4.0, 0.0]]).round(2)
    array([[0.8, 0.2]])
    """

    def __init__(self, *, bins: int = 10) -> None:
        if type(bins) is not int or not 1 <= bins <= 10_000:
            raise InputError(f"bins must be a whole number from 1 to 10,000; got {bins!r}.")
        self.bins = bins

    def _fitted(self, probs: Array, positive: Array) -> tuple[Any, list[Array]]:
        from netcal import binning

        model = fit_quietly(binning.HistogramBinning(self.bins), probs, positive)
        return model, model.get_params()["_bin_bounds"]


class Bbq(_Binning):
    """Bayesian binning (Naeini et al. 2015): a weighted mean of histograms of many sizes.

    Parameters
    ----------
    criterion : {"bic", "aic"}
        What weighs each histogram.
    """

    def __init__(self, *, criterion: str = "bic") -> None:
        if criterion not in ("aic", "bic"):
            raise InputError(f"criterion must be 'aic' or 'bic'; got {criterion!r}.")
        self.criterion = criterion

    def _fitted(self, probs: Array, positive: Array) -> tuple[Any, list[Array]]:
        from netcal.binning import BBQ

        model = fit_quietly(BBQ(self.criterion), probs, positive)
        return model, [member["_bin_bounds"] for member in model.get_params(True)["_binning_models"]]
