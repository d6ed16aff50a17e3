"""What a model gave, checked and turned into `reliaudit.Predictions`."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from reliaudit import InputError, Predictions

_ROWS_TO_SUSPECT_A_SIGMOID = 20


@dataclass(kw_only=True)
class Outputs:
    """A model's outputs, batch by batch. ``kind`` is what the scores are said to be."""

    kind: str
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

    def doubts(self) -> list[str]:
        """Refuse scores that cannot be what they are said to be, and word what else looks wrong with them."""
        if not self.scores:
            raise InputError("There are no batches to predict on. If this is a generator, it is used up.")
        scores = torch.cat(self.scores)
        if len(broken := scores.isnan().any(dim=1).nonzero()):
            raise InputError(
                f"The model gave NaN for {len(broken):,} of {len(scores):,} rows. Look for missing values in "
                "its inputs or metadata, and fill them as they were filled in training."
            )
        if self.kind != "logits" or scores.min() < 0 or scores.max() > 1:
            return []
        if (scores.sum(dim=1) - 1).abs().max() < 5e-3:
            raise InputError(
                "The model's outputs are not negative and sum to 1, so it seems to end in a softmax. "
                "Remove that layer, or set kind to 'probabilities'."
            )
        if len(scores) < _ROWS_TO_SUSPECT_A_SIGMOID:
            return []
        return [
            "The model's outputs always lie between 0 and 1, but were read as logits. If it ends in a "
            "sigmoid, remove that or, for a single output, set kind to 'probabilities'."
        ]

    def predictions(self, columns: list[int] | None = None, **known: Any) -> Predictions:
        """Join the batches, keeping the score ``columns`` given."""
        known[self.kind] = self._selected(self.scores, columns)
        passes = self._selected(self.passes, columns) if self.passes else None
        features = torch.cat(self.features) if self.features else None
        return Predictions(features=features, passes=passes, notes=self.notes, **known)

    def _selected(self, batches: list[Tensor], columns: list[int] | None) -> Tensor:
        scores = torch.cat(batches)
        if columns is None:
            return scores
        kept = scores[..., columns]
        narrowed = self.kind == "probabilities" and len(columns) < scores.shape[-1]
        return kept / kept.sum(dim=-1, keepdim=True) if narrowed else kept
