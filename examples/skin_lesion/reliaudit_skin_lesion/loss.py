"""The training objective: focal loss, a smooth worst-group term, and alignment of the source domains."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

from reliaudit_skin_lesion.metadata import SEXES
from reliaudit_skin_lesion.settings import Loss

_LEAST_GROUP_ROWS = 2
_BANDWIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0)  # times the batch's mean squared distance


def class_weights(counts: Tensor, power: float) -> Tensor:
    """Weigh each class by its count to minus ``power``, so that the mean over training rows is 1."""
    weights = counts.clamp(min=1).float() ** -power
    scaled: Tensor = weights * counts.sum() / (weights * counts).sum()
    return scaled


def focal(logits: Tensor, labels: Tensor, weights: Tensor, gamma: float) -> Tensor:
    """Each row's -w_y (1 - p_y)^gamma log p_y."""
    log_p = -functional.cross_entropy(logits, labels, reduction="none")
    # Below gamma = 1 the power's gradient at 0 is infinite.
    miss = (1 - log_p.exp()).clamp(min=1e-12)
    return -weights[labels] * miss**gamma * log_p


def worst_group(losses: Tensor, groups: Tensor, temperature: float) -> Tensor:
    """tau log sum_g exp(R_g / tau), over the known groups that have enough rows in the batch."""
    members = (groups == torch.arange(len(SEXES), device=groups.device)[:, None]).to(losses)
    members = members[members.sum(dim=1) >= _LEAST_GROUP_ROWS]
    if not len(members):
        return losses.new_zeros(())
    return temperature * (members @ losses / members.sum(dim=1) / temperature).logsumexp(dim=0)


def conditional_mmd(embeddings: Tensor, labels: Tensor, domains: Tensor) -> Tensor:
    """The squared multi-kernel MMD between two domains' rows of one class, averaged over all such pairs."""
    distances = (embeddings[:, None] - embeddings).square().sum(dim=2)
    scale = distances.detach().mean().clamp(min=1e-12)
    kernel = torch.stack([(-distances / (scale * width)).exp() for width in _BANDWIDTHS]).mean(dim=0)
    gaps = []
    for label in torch.unique(labels):
        cells = [(labels == label) & (domains == domain) for domain in torch.unique(domains[labels == label])]
        for first, second in itertools.combinations(cells, 2):
            contrast = first / first.sum() - second / second.sum()
            gaps.append(contrast @ kernel @ contrast)
    return torch.stack(gaps).mean() if gaps else embeddings.new_zeros(())


class Objective(nn.Module):
    """The sum of the three terms, for one batch."""

    weights: Tensor

    def __init__(self, settings: Loss, class_counts: Tensor) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("weights", class_weights(class_counts, settings.class_weight_power))

    def per_row(self, logits: Tensor, labels: Tensor) -> Tensor:
        return focal(logits, labels, self.weights, self.settings.gamma)

    def forward(
        self, logits: Tensor, visual: Tensor, labels: Tensor, groups: Tensor, domains: Tensor
    ) -> Tensor:
        settings = self.settings
        losses = self.per_row(logits.float(), labels)
        total = losses.mean() + settings.group_weight * worst_group(
            losses, groups, settings.group_temperature
        )
        if settings.alignment_weight:
            total = total + settings.alignment_weight * conditional_mmd(visual.float(), labels, domains)
        return total
