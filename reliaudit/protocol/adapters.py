"""scikit-learn estimators and plain functions as classifiers."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from reliaudit.data.cases import Cases, Classifier, Context
from reliaudit.data.labels import match_labels, typed_classes
from reliaudit.data.predictions import Predictions
from reliaudit.errors import InputError, listing
from reliaudit.io.returned import read_returned

_CAME_FITTED = "The estimator came fitted. The figures hold only if it never saw the audited rows."


def as_classifier(model: Any) -> Classifier:
    """Wrap a scikit-learn estimator or a plain function as a `Classifier`, which is itself returned as it is.

    Parameters
    ----------
    model : estimator or callable
        A scikit-learn classifier, or any estimator with ``predict_proba`` or ``decision_function``. One that
        is fitted already is not trained again. It may also be a function from n inputs to `Predictions`, or
        to scores of shape (n, k).

    Examples
    --------
    >>> from pathlib import Path
    >>> from sklearn.naive_bayes import GaussianNB
    >>> cases = Cases(inputs=[[0.0], [0.1], [1.0], [1.1]], labels=["pear", "pear", "apple", "apple"])
    >>> classifier = as_classifier(GaussianNB())
    >>> context = Context(classes=("pear", "apple"), seed=0, folder=Path(), shared_folder=Path())
    >>> classifier.fit(cases, cases, context)
    >>> classifier.predict(cases).predicted.tolist()
    [0, 0, 1, 1]
    """
    name = type(model).__name__
    if hasattr(model, "predict_proba") or hasattr(model, "decision_function"):
        return EstimatorClassifier(model)
    if hasattr(model, "get_params"):
        import sklearn.base  # slow to import, and a run on files does without

        if isinstance(model, sklearn.base.BaseEstimator) and sklearn.base.is_classifier(model):
            return EstimatorClassifier(model)
        raise InputError(
            f"{name} is not a classifier, so it gives no scores for classes. Name one under `classifier:`."
        )
    if isinstance(model, Classifier):
        return model
    if hasattr(model, "state_dict"):
        raise InputError(
            f"{name} is a torch module. Install reliaudit-torch, and write "
            "`classifier: {name: torch, model: my_module:build}`."
        )
    if callable(model):
        return FunctionClassifier(model)
    raise InputError(
        f"A classifier is a scikit-learn estimator, a function from inputs to scores, or an object with "
        f"fit(train, validation, context) and predict(cases); got a {name}."
    )


class EstimatorClassifier:
    """A scikit-learn estimator. It is never saved, since that would take pickle: its predictions are."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.trains = not hasattr(estimator, "classes_")

    def parameters(self) -> dict[str, str]:
        """Spell the estimator's parameters out, without the memory addresses that change with each run."""
        given = self.estimator.get_params() if hasattr(self.estimator, "get_params") else {}
        return {key: re.sub(r" at 0x\w+", "", repr(value)) for key, value in given.items()}

    def fit(self, train: Cases, validation: Cases, context: Context) -> None:
        """Train a copy, with the job's seed wherever ``random_state`` is unset."""
        import sklearn.base

        self.classes_, self.model_ = context.classes, self.estimator
        if not self.trains:
            return
        self.model_ = sklearn.base.clone(self.estimator, safe=False)
        if hasattr(self.model_, "get_params"):
            unset = [key for key, value in self.model_.get_params().items() if value is None]
            self.model_.set_params(**{key: context.seed for key in unset if key.endswith("random_state")})
        # Labels that were numbers go back as numbers, which settings such as class_weight refer to.
        numbered = typed_classes(self.classes_, "integer").dtype.kind == "i"
        self.model_.fit(train.inputs, train.labels.astype(int if numbered else str))

    def predict(self, cases: Cases) -> Predictions:
        """Score the cases, matching the estimator's own order of classes by name."""
        own = match_labels(np.asarray(self.model_.classes_), self.classes_)[1].tolist()
        if sorted(own) != sorted(self.classes_):
            raise InputError(
                f"The estimator was fitted on the classes {listing(own)}, but the protocol's are "
                f"{listing(self.classes_)}. Each class needs rows to train on. "
                "Check `classes:` and `partitions:`."
            )
        scored = Predictions.from_estimator(self.model_, cases.inputs)
        notes = [*([] if self.trains else [_CAME_FITTED]), *scored.notes]
        return scored.replace(classes=own, notes=notes).in_class_order(self.classes_)


class FunctionClassifier:
    """A function from inputs to scores: a model that was trained elsewhere."""

    trains = False

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def fit(self, train: Cases, validation: Cases, context: Context) -> None:
        """Note the classes. There is nothing to train."""
        self.context_ = context

    def predict(self, cases: Cases) -> Predictions:
        """Call the function, and say in a note how its scores were read."""
        return read_returned(self.function(cases.inputs), self.context_)
