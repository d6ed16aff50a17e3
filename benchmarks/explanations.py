"""Attribution maps of a ResNet-18, against a plain float32 loop and against the libraries used directly."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import timm
import torch
from captum.attr import IntegratedGradients
from pytorch_grad_cam import GradCAMPlusPlus
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from torch import Tensor, nn
from torch.nn import functional

import reliaudit_torch as rt
from benchmarks.measure import Options, Row, agree, best_time

_LOOP = "plain float32 loop"
_TARGET = 1


def run(options: Options) -> Iterator[Row]:
    """Time both methods on noise, with random weights, which cost what trained ones do."""
    side, steps, many, few = (64, 2, 2, 1) if options.quick else (224, 32, 32, 2)
    with rt.seeded(0, torch.device("cpu")):
        model = timm.create_model("resnet18", num_classes=4, zero_init_last=False).eval()
    images = np.random.default_rng(0).integers(0, 256, (many, side, side, 3), dtype=np.uint8)
    timed = partial(best_time, repeats=1 if options.quick else 3)
    yield _grad_cam_row(model, images, timed)
    yield from _integrated_gradients_rows(model, images[:few], steps, timed)


def _grad_cam_row(model: Any, images: Any, timed: Callable[..., Any]) -> Row:
    ours, maps = timed(lambda: _ours(rt.GradCamPlusPlus(), model, images))
    loop, plain = timed(lambda: np.stack([_plain_grad_cam(model, image) for image in _inputs(images)]))
    with GradCAMPlusPlus(model, [model.layer4]) as library:
        targets = [ClassifierOutputTarget(_TARGET)] * len(images)
        batched, theirs = timed(lambda: library(_inputs(images), targets))
    agree("pytorch-grad-cam's maps", _gap(_stretched(maps, images.shape[1]), theirs), 0, 1e-3)
    return Row(
        f"Grad-CAM++, {_described(images)}",
        ours,
        {_LOOP: loop, "pytorch-grad-cam": batched},
        agree("maps, relative to their norm,", _gap(maps, plain), 0, 1e-3),
        note=f"{len(images) / ours:.1f} maps/s",
    )


def _integrated_gradients_rows(
    model: nn.Module, images: Any, steps: int, timed: Callable[..., Any]
) -> Iterator[Row]:
    def each_image(method: Callable[[nn.Module, Tensor, int], Tensor]) -> Any:
        return np.stack([method(model, image, steps).sum(dim=0).detach() for image in _inputs(images)])

    loop, plain = timed(lambda: each_image(_plain_integrated_gradients))
    captum, theirs = timed(lambda: each_image(_captum))
    agree("Captum's maps", _gap(theirs, plain), 0, 0.01)
    # Rounding flips ReLUs near 0, so single pixels move; the norm is what can be held to a limit.
    modes = [("float32", False, 0.01)] + [("bfloat16", True, 0.2)] * rt.has_fast_bfloat16(torch.device("cpu"))
    for name, mixed, within in modes:
        explainer = rt.IntegratedGradients(steps=steps, mixed_precision=mixed)
        ours, maps = timed(partial(_ours, explainer, model, images))
        yield Row(
            f"Integrated Gradients in {name}, {steps} steps, {_described(images)}",
            ours,
            {_LOOP: loop, "Captum": captum},
            agree("maps, relative to their norm,", _gap(maps, plain), 0, within),
            note=f"{len(images) / ours:.2f} maps/s",
        )


def _ours(explainer: Any, model: nn.Module, images: Any) -> Any:
    subject = rt.explainable(model, images, transform=_normalised, device="cpu")
    return explainer.explain(subject.model, images, np.arange(len(images)), np.full(len(images), _TARGET))


def _plain_grad_cam(model: Any, image: Tensor) -> Any:
    activations = model.forward_features(image[None])
    activations.retain_grad()
    model.forward_head(activations)[0, _TARGET].backward()
    maps, gradients = activations[0].detach(), activations.grad[0].relu()
    alphas = gradients**2 / (2 * gradients**2 + maps.sum(dim=(1, 2), keepdim=True) * gradients**3 + 1e-6)
    return ((alphas * gradients).sum(dim=(1, 2), keepdim=True) * maps).sum(dim=0).relu().numpy()


def _plain_integrated_gradients(model: nn.Module, image: Tensor, steps: int) -> Tensor:
    total = torch.zeros_like(image)
    for node, weight in zip(*np.polynomial.legendre.leggauss(steps), strict=True):
        point = (image * (node + 1) / 2).requires_grad_()
        total += torch.autograd.grad(model(point[None])[0, _TARGET], point)[0] * weight / 2
    return image * total


def _captum(model: nn.Module, image: Tensor, steps: int) -> Tensor:
    maps: Tensor = IntegratedGradients(model).attribute(image[None], target=_TARGET, n_steps=steps)
    return maps[0]


def _normalised(pixels: Tensor) -> Tensor:
    return (pixels - 0.45) / 0.225


def _inputs(images: Any) -> Tensor:
    return _normalised(torch.tensor(images).permute(0, 3, 1, 2).contiguous() / 255)


def _stretched(maps: Any, side: int) -> Any:
    """Enlarge each map and scale it from 0 to 1, as pytorch-grad-cam does."""
    large = functional.interpolate(torch.tensor(maps)[:, None], side, mode="bilinear")[:, 0].numpy()
    return (large - large.min(axis=(1, 2), keepdims=True)) / np.ptp(large, axis=(1, 2), keepdims=True)


def _gap(maps: Any, expected: Any) -> float:
    return float(np.linalg.norm(maps - expected) / np.linalg.norm(expected))


def _described(images: Any) -> str:
    return f"ResNet-18, {len(images)} images of {images.shape[1]} px"
