"""Integrated Gradients."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from reliaudit_torch.arrays import Array, as_numpy
from reliaudit_torch.checks import checked_choice, checked_count
from reliaudit_torch.devices import precision
from reliaudit_torch.explained import TorchModel
from reliaudit_torch.gradients import check_gradient_reaches, frozen_batches

_SHADES = {"black": 0.0, "grey": 0.5}


@dataclass(kw_only=True)
class IntegratedGradients:
    """Integrated Gradients (Sundararajan et al. 2017) by Captum, summed over the colour channels.

    A map is (x - baseline) times the mean gradient of the class's score along the straight path between the
    two. It should sum to score(x) - score(baseline); `diagnose` tells how far it is from that.

    Parameters
    ----------
    steps : int
        Gauss-Legendre points on the path. Each costs a forward and a backward pass.
    baseline : {"zero", "black", "grey"}
        Zeros after normalisation, which is usually the training set's mean colour, or an image of one shade.
        A pixel of the baseline's colour gets no attribution. For a model that normalises its own input, zero
        is black and so hides dark evidence: take grey there.
    mixed_precision : bool
        Whether to walk the path in bfloat16 where that is faster. It makes the maps slightly noisier.

    Examples
    --------
    >>> from torch import nn
    >>> from reliaudit_torch import explainable
    >>> model = nn.Sequential(nn.Flatten(), nn.Linear(48, 2))
    >>> subject = explainable(model, np.zeros((1, 4, 4, 3), np.uint8))
    >>> IntegratedGradients(steps=8).explain(subject.model, subject.images, np.arange(1), np.array([1])).shape
    (1, 4, 4)
    """

    steps: int = 32
    baseline: str = "zero"
    mixed_precision: bool = False

    def __post_init__(self) -> None:
        checked_count("steps", self.steps, 2)
        checked_choice("baseline", self.baseline, "zero", *_SHADES)

    def explain(self, model: TorchModel, images: Array, rows: Array, targets: Array) -> Array:
        """Give signed (n, height, width) maps."""
        from captum import attr  # slow to import

        def differentiable(inputs: Tensor, *metadata: Tensor) -> Tensor:
            with precision(model.device, mixed=self.mixed_precision):
                scores = model(inputs, *metadata)
            check_gradient_reaches(inputs, scores, "the image")
            return scores

        method, maps = attr.IntegratedGradients(differentiable), []
        with frozen_batches(model, images, rows) as batches:
            for part, (inputs, *metadata) in batches:
                attributions = method.attribute(
                    inputs,
                    baselines=self._baseline_for(model, inputs, images),
                    target=targets[part].tolist(),
                    additional_forward_args=tuple(metadata) or None,
                    n_steps=self.steps,
                    internal_batch_size=model.batch_size,
                )
                maps.append(as_numpy(attributions).sum(axis=1))
        return np.concatenate(maps)

    def diagnose(
        self, model: TorchModel, images: Array, rows: Array, targets: Array, maps: Array
    ) -> dict[str, Array]:
        """Give ``completeness_gap``: how far each map's sum is from its rise in score, over the mean rise.

        Dividing by each image's own rise would blow up wherever that is near 0.
        """
        rises = []
        with model.batches(images, rows) as batches, torch.no_grad():
            for _, (inputs, *metadata) in batches:
                baseline = self._baseline_for(model, inputs, images)
                rises.append(as_numpy(model(inputs, *metadata)) - as_numpy(model(baseline, *metadata)))
        rise = np.concatenate(rises)[np.arange(len(targets)), targets]
        return {"completeness_gap": np.abs(maps.sum(axis=(1, 2)) - rise) / (np.abs(rise).mean() or np.nan)}

    def _baseline_for(self, model: TorchModel, inputs: Tensor, images: Array) -> Tensor:
        if self.baseline == "zero":
            return torch.zeros_like(inputs)
        plain = torch.full((len(inputs), 3, *images.shape[1:3]), _SHADES[self.baseline], device=inputs.device)
        return (plain if model.transform is None else model.transform(plain)).to(inputs.dtype)
