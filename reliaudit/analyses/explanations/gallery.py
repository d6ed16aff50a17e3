"""Choosing the cases that the report shows, and packing each with its maps."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from reliaudit.arrays import Array
from reliaudit.data.predictions import Predictions
from reliaudit.explanations import GalleryCase, Stability
from reliaudit.explanations.gallery import encoded, encoded_map


def first_right_and_wrong(predictions: Predictions, order: Array) -> list[int]:
    """Pick the first right and the first wrong row in ``order``, or without labels the first row."""
    right = (predictions.labels == predictions.predicted)[order]
    wrong = predictions.known[order] & ~right
    return [*order[right][:1], *order[wrong][:1]] or [order[0]]


def gallery_case(
    dataset: str, predictions: Predictions, row: int, picture: Array, maps: Mapping[str, Stability]
) -> GalleryCase:
    """Pack one row. ``maps`` holds each method's maps of that row alone."""
    case, mask = predictions.subset([row]), next(iter(maps.values())).masks[0]
    ess = float(np.mean([each.scores() for each in maps.values()]))
    return GalleryCase(
        dataset=dataset,
        id=f"row {row}" if case.ids is None else str(case.ids[0]),
        label=case.classes[case.labels[0]] if case.known[0] else None,
        predicted=case.classes[case.predicted[0]],
        confidence=float(case.probabilities.max()),
        entropy=float(special.entr(case.probabilities).sum()),
        ess=None if np.isnan(ess) else ess,
        image=encoded(picture),
        maps={method: encoded_map(each.clean[0], picture.shape[:2]) for method, each in maps.items()},
        mask=None if mask is None else encoded_map(mask, mask.shape),
    )
