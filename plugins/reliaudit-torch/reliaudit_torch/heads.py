"""Making a model's outputs mean a protocol's classes: by name, or with a new linear head."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from reliaudit import Cases, InputError, Predictions, unknown_name
from reliaudit_torch.arrays import Array
from reliaudit_torch.outputs import Outputs

_INVERSE_PENALTIES = (0.001, 0.01, 0.1, 1.0, 10.0)
_FIX = "Set classes to the name of each of the model's outputs in order, or set head: fit."


def columns_of(classes: Sequence[str], outputs: Sequence[str] | None) -> list[int]:
    """Find the output for each class, in any letter case. Unnamed outputs are taken to be in sorted order."""
    if outputs is None:
        if list(classes) != sorted(classes):
            raise InputError(
                f"The model does not name its outputs, which may be sorted or in the order {list(classes)}. "
                + _FIX
            )
        return list(range(len(classes)))
    if len(set(outputs)) < len(outputs):
        raise InputError(f"Each of the model's outputs needs a name of its own; got {list(outputs)}.")
    folded = {name.casefold(): column for column, name in enumerate(outputs)}
    columns = []
    for name in classes:
        if name.casefold() not in folded:
            raise InputError(f"{unknown_name('output of the model', name, outputs)} {_FIX}")
        columns.append(outputs.index(name) if name in outputs else folded[name.casefold()])
    return columns


def replace_head(module: nn.Module, parts: Sequence[tuple[Outputs, Cases]], classes: Sequence[str]) -> None:
    """Swap the last linear layer for one fitted on the first of ``parts`` and tuned on the second."""
    old = parts[0][0].head
    if old is module or not isinstance(old, nn.Linear):
        raise InputError(
            "head: fit needs a model that ends in a linear layer, which it replaces. "
            "For a timm backbone without one, set options: {num_classes: 2}."
        )
    train, validation = (_features_and_labels(*part, classes) for part in parts)
    weight, bias = (torch.tensor(values).to(old.weight) for values in _regression(train, validation, classes))
    head = nn.Linear(old.in_features, len(weight), device="meta")
    head.load_state_dict({"weight": weight.contiguous(), "bias": bias}, assign=True)
    module.set_submodule(next(name for name, layer in module.named_modules() if layer is old), head)


def _features_and_labels(outputs: Outputs, cases: Cases, classes: Sequence[str]) -> tuple[Array, Array]:
    labels = Predictions(
        logits=np.zeros((len(cases), len(classes))), labels=cases.labels, classes=classes
    ).labels
    return torch.cat(outputs.features).double().numpy()[labels >= 0], labels[labels >= 0]


def _regression(
    train: tuple[Array, Array], validation: tuple[Array, Array], classes: Sequence[str]
) -> tuple[Array, Array]:
    """Give the weights and bias of the logistic regression whose penalty has the least validation NLL."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss
    from sklearn.preprocessing import StandardScaler

    if absent := [name for index, name in enumerate(classes) if index not in train[1]]:
        raise InputError(f"The train partition has no case of {absent}, so no head can be fitted for them.")
    scaler = StandardScaler().fit(train[0])
    fits = [
        LogisticRegression(C=inverse_penalty, max_iter=2000).fit(scaler.transform(train[0]), train[1])
        for inverse_penalty in _INVERSE_PENALTIES
    ]
    held_out = scaler.transform(validation[0])
    best = min(
        fits, key=lambda fit: log_loss(validation[1], fit.predict_proba(held_out), labels=fit.classes_)
    )
    weight = best.coef_ / scaler.scale_
    return weight, best.intercept_ - weight @ scaler.mean_
