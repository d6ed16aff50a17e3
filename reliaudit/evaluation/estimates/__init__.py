"""The built-in metrics. Each module here defines some, with their intervals, in its ``METRICS``."""

import functools
import importlib
import pkgutil

from reliaudit.evaluation.metric import Metric


def _defined_in(module: str, name: str) -> Metric:
    metric: Metric = importlib.import_module(module).METRICS[name]
    return metric


# Offered by reference, so that a registry can be pickled though a metric holds lambdas.
BUILTINS = {
    name: functools.partial(_defined_in, module.name, name)
    for module in sorted(
        pkgutil.iter_modules(__path__, f"{__name__}."), key=lambda m: "described" not in m.name
    )
    for name in getattr(importlib.import_module(module.name), "METRICS", ())
}
