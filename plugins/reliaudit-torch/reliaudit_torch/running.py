"""Running a model over batches."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sized
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from reliaudit import InputError, Predictions
from reliaudit_torch.checks import checked_choice, checked_count
from reliaudit_torch.devices import Device, autocast, best_device, seeded
from reliaudit_torch.dropout import Sampler
from reliaudit_torch.features import FeatureTap
from reliaudit_torch.models import borrowed, fitted_to, scores_of, with_both_classes

Progress: TypeAlias = Callable[[str, int, int], None]

_LABEL_KEYS = ("labels", "label")
_NO_DROPOUT = (
    "The model has no dropout with a rate above 0, so there are no stochastic passes and mutual information "
    "is 0. Build it with dropout (for timm, drop_rate), or set passes to 0."
)
_NO_HEAD = (
    "No linear or convolutional layer ran, so there are no features. Name a layer, or set features off."
)


@dataclass(kw_only=True)
class Outputs:
    """What a model gave, batch by batch."""

    scores: list[Tensor] = field(default_factory=list)
    features: list[Tensor] = field(default_factory=list)
    passes: list[Tensor] = field(default_factory=list)
    labels: list[Any] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    head: nn.Module | None = None

    @property
    def width(self) -> int:
        """The number of classes that the model scores."""
        return self.scores[0].shape[1]

    def predictions(self, kind: str, columns: list[int] | None = None, **known: Any) -> Predictions:
        """Join the batches, keeping the score ``columns`` given."""
        scores = _selected(torch.cat(self.scores), kind, columns)
        passes = _selected(torch.cat(self.passes), kind, columns) if self.passes else None
        features = torch.cat(self.features) if self.features else None
        known[kind] = scores
        return Predictions(features=features, passes=passes, notes=self.notes, **known)


@dataclass(frozen=True, kw_only=True)
class Runner:
    """How a model is run. The settings are those of `predict`."""

    kind: str = "logits"
    features: bool | str = True
    passes: int = 0
    device: Device = None
    mixed_precision: bool = False

    def __post_init__(self) -> None:
        checked_choice("kind", self.kind, "logits", "probabilities")
        if self.passes != 0:
            checked_count("passes, unless 0,", self.passes, 2)
        if not isinstance(self.features, bool | str):
            raise InputError(f"features must be true, false or a layer's name; got {self.features!r}.")

    def run(
        self,
        model: nn.Module,
        batches: Iterable[Any],
        *,
        labelled: bool,
        seed: int,
        progress: Progress | None,
    ) -> Outputs:
        """Score every batch."""
        device, outputs, tap = best_device(self.device), Outputs(), FeatureTap(model, self.features)
        precision = autocast(device) if self.mixed_precision else nullcontext()
        with borrowed(model, device), seeded(seed, device), torch.no_grad():
            for done, batch in enumerate(batches, start=1):
                inputs, labels = _inputs_and_labels(batch, labelled)
                if labels is not None:
                    outputs.labels += _as_labels(labels)
                with precision:
                    forward = partial(self._scores, model, fitted_to(model, inputs, device))
                    self._score_batch(model, forward, tap, outputs)
                if progress and isinstance(batches, Sized):
                    progress("Predicting", done, len(batches))
        outputs.head = tap.head
        self._review(outputs)
        return outputs

    def _scores(self, model: nn.Module, inputs: Any) -> Tensor:
        output = model(**inputs) if isinstance(inputs, Mapping) else model(*inputs)
        return with_both_classes(_kept(scores_of(output)), self.kind)

    def _score_batch(
        self, model: nn.Module, forward: Callable[[], Tensor], tap: FeatureTap, outputs: Outputs
    ) -> None:
        sampler = Sampler(model, forward)
        with tap.attached():
            outputs.scores.append(sampler.first() if self.passes else forward())
        if (features := tap.take()) is not None:
            outputs.features.append(_kept(features))
        if sampler.found_dropout:
            outputs.passes.append(torch.stack([sampler.again() for _ in range(self.passes)], dim=1))

    def _review(self, outputs: Outputs) -> None:
        if not outputs.scores:
            raise InputError("There are no batches to predict on. If this is a generator, it is used up.")
        scores = torch.cat(outputs.scores)
        if self.kind == "logits" and scores.min() >= 0 and (scores.sum(dim=1) - 1).abs().max() < 5e-3:
            raise InputError(
                "The model's outputs are not negative and sum to 1, so it seems to end in a softmax. "
                "Remove that layer, or set kind to 'probabilities'."
            )
        single = scores.shape[1] == 2 and not scores[:, 0].any() and len(scores) >= 20
        if self.kind == "logits" and single and scores.min() >= 0 and scores.max() <= 1:
            outputs.notes.append(
                "The model's one output always lies between 0 and 1, but was read as log-odds. "
                "If it ends in a sigmoid, set kind to 'probabilities'."
            )
        if self.passes and not outputs.passes:
            outputs.notes.append(_NO_DROPOUT)
        if self.features and not outputs.features:
            outputs.notes.append(_NO_HEAD)
        for note in outputs.notes:
            warnings.warn(note, stacklevel=4)


def _inputs_and_labels(batch: Any, labelled: bool) -> tuple[Any, Any]:
    """Split a batch into the model's arguments, as a list or a mapping, and the labels or None."""
    if isinstance(batch, Mapping):
        labels = next((batch[key] for key in _LABEL_KEYS if key in batch), None)
        return {key: value for key, value in batch.items() if key not in _LABEL_KEYS}, labels
    items = list(batch) if isinstance(batch, list | tuple) else [batch]
    labels = items.pop() if labelled and len(items) > 1 else None
    nested = len(items) == 1 and isinstance(items[0], Mapping | list | tuple)
    return items[0] if nested else items, labels


def _as_labels(labels: Any) -> list[Any]:
    column = np.asarray(labels.tolist() if isinstance(labels, Tensor) else labels, dtype=object)
    if column.ndim == 0 or column.shape[1:] not in ((), (1,)):
        raise InputError(
            f"The last item of a batch is taken for its labels, one a row, but it has shape {column.shape}. "
            "Take the argmax of one-hot labels. If it is an input, such as metadata, set labelled=False."
        )
    return list(column.ravel())


def _kept(values: Tensor) -> Tensor:
    """Copy to the CPU, in at least float32. A view would keep all of a larger tensor alive."""
    return values.to("cpu", torch.promote_types(values.dtype, torch.float32), copy=True)


def _selected(scores: Tensor, kind: str, columns: list[int] | None) -> Tensor:
    if columns is None:
        return scores
    kept = scores[..., columns]
    narrowed = kind == "probabilities" and len(columns) < scores.shape[-1]
    return kept / kept.sum(dim=-1, keepdim=True) if narrowed else kept
