"""Ready-made classifiers for a table or array of features."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from reliaudit.arrays import checked_number
from reliaudit.protocol.adapters import EstimatorClassifier

_MOST_CATEGORIES = 100


def logistic_regression(*, C: float = 1.0) -> EstimatorClassifier:
    """Logistic regression on standardised numbers and one-hot text; a smaller `C` regularises more."""
    return _on_any_columns(LogisticRegression(C=checked_number("C", C, 0, np.inf), max_iter=1000))


def random_forest(*, trees: int = 200) -> EstimatorClassifier:
    """A random forest on numbers and one-hot text."""
    return _on_any_columns(RandomForestClassifier(checked_number("trees", trees, 0, np.inf, whole=True)))


def _on_any_columns(model: object) -> EstimatorClassifier:
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    text = OneHotEncoder(handle_unknown="ignore", max_categories=_MOST_CATEGORIES)
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (text, make_column_selector(dtype_exclude="number")),
    )
    return EstimatorClassifier(make_pipeline(FunctionTransformer(_as_table), columns, model))


def _as_table(inputs: object) -> pd.DataFrame:
    if isinstance(inputs, np.ndarray):
        return pd.DataFrame(inputs.reshape(len(inputs), -1))
    return pd.DataFrame(inputs)
