"""The training loop, with early stopping and exact resumption from the last finished epoch."""

import contextlib
import copy
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

import reliaudit_torch
from reliaudit import Context, ReliauditError, metrics
from reliaudit_skin_lesion import checkpoints, sampling
from reliaudit_skin_lesion.feed import Feed
from reliaudit_skin_lesion.loss import Objective
from reliaudit_skin_lesion.network import Trained
from reliaudit_skin_lesion.settings import Model

CHECKPOINT = "checkpoint.safetensors"

Epoch = dict[str, float]


@dataclass(frozen=True)
class Labelled:
    """A partition's inputs, and each row's class, sex group and domain as numbers."""

    feed: Feed
    labels: NDArray[Any]
    groups: NDArray[Any]
    domains: NDArray[Any]


@contextlib.contextmanager
def repeatable(seed: int, device: torch.device) -> Iterator[None]:
    """Make torch's draws and kernels repeatable inside the block, and leave its generators as they were."""
    with (
        reliaudit_torch.seeded(seed, device),
        torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True),
        sdpa_kernel(SDPBackend.MATH),
    ):
        yield


def rate_factor(progress: float, warmup: float) -> float:
    """A linear rise over the first ``warmup`` of all steps, then a cosine decay."""
    if progress < warmup:
        return progress / warmup
    return (1 + math.cos(math.pi * (progress - warmup) / (1 - warmup))) / 2


class Trainer:
    """Trains ``network`` in place. All randomness of an epoch comes from the seed and the epoch's number."""

    def __init__(self, network: Trained, settings: Model, train: Labelled, context: Context) -> None:
        self.network = network
        self.settings = settings.training
        self.train = train
        self.context = context
        self.device = train.feed.images.device
        counts = torch.from_numpy(np.bincount(train.labels, minlength=len(context.classes)))
        self.objective = Objective(settings.loss, counts).to(self.device)
        head = [value for name, value in network.named_parameters() if not name.startswith("backbone.")]
        self.optimiser = torch.optim.AdamW(
            [{"params": list(network.backbone.parameters())}, {"params": head}],
            weight_decay=self.settings.weight_decay,
            fused=True,
        )
        # What is validated and kept. With no averaging it follows the network exactly.
        update = get_ema_multi_avg_fn(self.settings.averaging)  # type: ignore[no-untyped-call]
        self.average = AveragedModel(network, multi_avg_fn=update, use_buffers=True).eval()
        self.history: list[Epoch] = []
        self.best: checkpoints.Tensors = {}

    def run(self, validation: Labelled) -> list[Epoch]:
        """Train to the end, leave the best weights in the network, and return each epoch's figures."""
        self._resume()
        while len(self.history) < self.settings.epochs and self._epochs_since_best() < self.settings.patience:
            started = time.process_time()
            figures = {"train_loss": self.train_epoch(len(self.history)), **self._validate(validation)}
            spent = time.process_time() - started
            self.history.append({"epoch": len(self.history) + 1, **figures, "cpu_seconds": spent})
            if self._epochs_since_best() == 0:
                self.best = copy.deepcopy(self.average.module.state_dict())
            self._save()
        self.network.load_state_dict(self.best)
        return self.history

    def train_epoch(self, epoch: int) -> float:
        """Take one epoch's steps and return their mean loss."""
        train, settings = self.train, self.settings
        rng = np.random.default_rng([self.context.seed, epoch])
        batches = sampling.draw_batches(train.labels, train.domains, train.groups, settings, rng)
        total = torch.zeros((), device=self.device)
        self.network.train()
        with repeatable(int(rng.integers(2**62)), self.device):
            for step, inputs in enumerate(train.feed.augmented(batches, rng)):
                self._set_rates((epoch + (step + 0.5) / len(batches)) / settings.epochs)
                total += self._step(batches[step], inputs)
                self.context.progress(f"Epoch {epoch + 1} of {settings.epochs}", step + 1, len(batches))
        self.network.eval()
        if not total.isfinite():
            raise ReliauditError(
                f"The loss became {total.item()} in epoch {epoch + 1}. "
                "Lower training.backbone_rate and training.head_rate."
            )
        return total.item() / len(batches)

    def _set_rates(self, progress: float) -> None:
        rates = (self.settings.backbone_rate, self.settings.head_rate)
        for group, rate in zip(self.optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * rate_factor(progress, self.settings.warmup)

    def _step(self, rows: NDArray[Any], inputs: tuple[torch.Tensor, ...]) -> torch.Tensor:
        train = self.train
        with (
            reliaudit_torch.autocast(self.device)
            if self.settings.mixed_precision
            else contextlib.nullcontext()
        ):
            logits, visual = self.network(*inputs)
        columns = (train.labels, train.groups, train.domains)
        loss: torch.Tensor = self.objective(
            logits, visual, *(torch.from_numpy(column[rows]).to(self.device) for column in columns)
        )
        self.optimiser.zero_grad()
        torch.autograd.backward(loss)
        self.optimiser.step()
        self.average.update_parameters(self.network)
        return loss.detach()

    @torch.no_grad()
    def _validate(self, validation: Labelled) -> Epoch:
        labels = validation.labels
        logits = torch.cat([self.average(*batch)[0] for batch in validation.feed])
        losses = self.objective.per_row(logits, torch.from_numpy(labels).to(self.device)).cpu().numpy()
        probs = logits.softmax(dim=1).cpu().numpy()
        figures = {"loss": float(losses.mean()), "macro_f1": metrics.macro_f1(probs, labels)}
        if groups := [validation.groups == group for group in np.unique(validation.groups) if group >= 0]:
            figures["worst_group_loss"] = max(float(losses[rows].mean()) for rows in groups)
            figures["worst_group_macro_f1"] = min(
                metrics.macro_f1(probs[rows], labels[rows]) for rows in groups
            )
        return figures

    def _epochs_since_best(self) -> int:
        scores = [epoch["macro_f1"] for epoch in self.history]
        return len(scores) - 1 - int(np.argmax(scores)) if scores else 0

    def _save(self) -> None:
        tensors = (
            checkpoints.prefixed("last", self.network.state_dict())
            | checkpoints.prefixed("average", self.average.state_dict())
            | checkpoints.prefixed("best", self.best)
            | checkpoints.prefixed("optimiser", checkpoints.optimiser_tensors(self.optimiser))
        )
        checkpoints.save(self.context.folder / CHECKPOINT, tensors, {"history": self.history})

    def _resume(self) -> None:
        if saved := checkpoints.load(self.context.folder / CHECKPOINT):
            tensors, notes = saved
            self.network.load_state_dict(checkpoints.under("last", tensors))
            self.average.load_state_dict(checkpoints.under("average", tensors))
            checkpoints.restore_optimiser(self.optimiser, checkpoints.under("optimiser", tensors))
            self.best = checkpoints.under("best", tensors)
            self.history = notes["history"]
