"""Fitting a temperature, and measuring ECE."""

from collections.abc import Iterator

import reliaudit as ra
from benchmarks.inputs import REPEATS, Passthrough, Shape, drawn_logits, drawn_probabilities, shapes
from benchmarks.measure import Options, Row, agree, best_time

_BINS = 15


def temperature(options: Options) -> Iterator[Row]:
    return map(_temperature, shapes(options))


def ece(options: Options) -> Iterator[Row]:
    return map(_ece, shapes(options))


def _temperature(shape: Shape) -> Row:
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.frozen import FrozenEstimator

    logits, labels = drawn_logits(shape)
    model = FrozenEstimator(Passthrough().fit(logits, labels))
    # One fold of all rows, or scikit-learn would also spend time on splitting and joining five.
    whole = [(slice(None), slice(None))]
    peer = CalibratedClassifierCV(model, method="temperature", cv=whole, ensemble=True)
    ours, fitted = best_time(lambda: ra.TemperatureScaling().fit(logits, labels), REPEATS)
    theirs, _ = best_time(lambda: peer.fit(logits, labels), REPEATS)
    check = agree("T", fitted.temperature_, 1 / peer.calibrated_classifiers_[0].calibrators[0].beta_, 1e-3)
    return Row(f"Fit a temperature, {shape}", ours, {"scikit-learn": theirs}, check)


def _ece(shape: Shape) -> Row:
    import torch
    from netcal.metrics import ECE
    from torchmetrics.functional.classification import multiclass_calibration_error

    probs, labels = drawn_probabilities(shape)
    tensors = torch.from_numpy(probs), torch.from_numpy(labels)
    ours, found = best_time(lambda: ra.metrics.ece(probs, labels, _BINS), REPEATS)
    peers = {
        "netcal": best_time(lambda: ECE(_BINS).measure(probs, labels), REPEATS),
        "torchmetrics": best_time(
            lambda: float(multiclass_calibration_error(*tensors, shape.classes, _BINS)), REPEATS
        ),
    }
    # torchmetrics adds up each bin in float32, which costs it the third decimal on a million rows.
    checks = [
        agree(f"{name}'s ECE", found, peers[name][1], within)
        for name, within in {"netcal": 1e-6, "torchmetrics": 5e-3}.items()
    ]
    times = {name: seconds for name, (seconds, _) in peers.items()}
    return Row(f"ECE, {shape}", ours, times, "; ".join(checks))
