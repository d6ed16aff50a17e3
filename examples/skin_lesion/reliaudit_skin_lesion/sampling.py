"""Domain-balanced, group-aware batches."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from reliaudit_skin_lesion.settings import Training


def batches_per_epoch(rows: int, settings: Training) -> int:
    return -(-(settings.draws or rows) // settings.batch_size)


def draw_batches(
    labels: NDArray[Any],
    domains: NDArray[Any],
    groups: NDArray[Any],
    settings: Training,
    rng: np.random.Generator,
) -> NDArray[Any]:
    """Draw one epoch's row numbers, (batches, batch size).

    The rows are lined up by domain, group and class, sampled at even steps of their weight, and dealt out
    like cards. So every batch holds each domain's and each group's share to within a row, and a row is drawn
    as often as its weight asks, to within one.
    """
    weights = np.bincount(labels)[labels] ** -settings.class_balance
    weights *= np.bincount(domains, weights)[domains] ** -settings.domain_balance
    order = np.lexsort((rng.random(len(labels)), labels, groups, domains))
    edges = np.cumsum(weights[order])
    count = batches_per_epoch(len(labels), settings) * settings.batch_size
    steps = (np.arange(count) + rng.random()) / count * edges[-1]
    drawn = order[np.searchsorted(edges[:-1], steps, side="right")]
    return rng.permutation(drawn.reshape(settings.batch_size, -1).T)
