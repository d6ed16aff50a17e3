"""Making another study out of a frame's groups."""

import numpy as np

from reliaudit.arrays import Array
from reliaudit.evaluation.frame import Frame


def of_groups(frame: Frame, groups: Array) -> Frame:
    """Make a frame of these groups' rows, without weights. One that is listed twice counts as two."""
    sizes = np.bincount(frame.predictions.units)
    units, starts = np.repeat(np.arange(len(groups)), sizes[groups]), sizes.cumsum() - sizes
    places = starts[groups][units] + np.arange(len(units)) - (sizes[groups].cumsum() - sizes[groups])[units]
    part = frame.where(frame.shared(_rows_by_group)[places])
    part.predictions.units, part.predictions.weights = units, None
    return part


def _rows_by_group(frame: Frame) -> Array:
    return frame.predictions.units.argsort(kind="stable")
