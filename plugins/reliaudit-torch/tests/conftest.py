import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import reliaudit_torch as rt
from reliaudit import Context


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def cnn():
    """A small network in training mode, with batch norm, an in-place layer and dropout."""
    body = [nn.Conv2d(3, 6, 3, padding=1), nn.BatchNorm2d(6), nn.ReLU(inplace=True), nn.Conv2d(6, 8, 3, 2, 1)]
    head = nn.Linear(8, 3)
    head.bias.data -= 1  # or its logits would all lie between 0 and 1, like a sigmoid's
    return nn.Sequential(*body, nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(0.3), head)


@pytest.fixture
def with_metadata(cnn):
    class Fusion(nn.Module):
        def __init__(self):
            super().__init__()
            self.body, self.gate, self.head = cnn[:7], nn.Linear(2, 8), nn.Linear(8, 3)

        def forward(self, images, metadata):
            return self.head(self.body(images) * self.gate(metadata).sigmoid())

    return Fusion()


@pytest.fixture
def images():
    return np.random.default_rng(0).integers(0, 256, (5, 16, 16, 3), dtype=np.uint8)


@pytest.fixture
def colours(tmp_path):
    """A folder of noisy blue, green and red images of several sizes."""
    rng = np.random.default_rng(0)
    for channel, name in enumerate(["red", "green", "blue"]):
        (tmp_path / "colours" / name).mkdir(parents=True)
        for number in range(20):
            pixels = rng.integers(0, 128, (20 + number, 24, 3), dtype=np.uint8)
            pixels[..., channel] += 100
            Image.fromarray(pixels).save(tmp_path / "colours" / name / f"{number:02}.png")
    return tmp_path / "colours"


@pytest.fixture
def cases(colours):
    return rt.ImageFolder(path=colours.name).load(colours.parent)


@pytest.fixture
def fitted(cases, tmp_path):
    def fit(classifier, classes=("blue", "green", "red"), on=cases, **context):
        context = Context(classes=classes, seed=0, folder=tmp_path, shared_folder=tmp_path, **context)
        classifier.check()
        return classifier.fit(on.subset(slice(0, None, 4)), on.subset(slice(1, None, 4)), context)

    return fit


@pytest.fixture
def saved_hub_model(tmp_path):
    """Save a tiny Hugging Face model, and give its folder, itself and its processor."""
    from transformers import ConvNextImageProcessor, ResNetConfig, ResNetForImageClassification

    def save(names, channels=3, **settings):
        body = {"embedding_size": 8, "hidden_sizes": [8], "depths": [1], "layer_type": "basic"}
        config = ResNetConfig(id2label=dict(enumerate(names)), num_channels=channels, **body, **settings)
        half = [0.5] * channels
        processor = ConvNextImageProcessor(size={"shortest_edge": 16}, image_mean=half, image_std=half)
        model = ResNetForImageClassification(config)
        model.classifier[1].bias.data -= 2  # or its logits might look like a sigmoid's
        for part in model, processor:
            part.save_pretrained(tmp_path / "hub")
        return tmp_path / "hub", model.eval(), processor

    return save


@pytest.fixture
def snapshot():
    """Describe all that borrowing a model must leave alone."""

    def describe(model):
        layers = [
            (layer.training, len(layer._forward_hooks), len(layer._forward_pre_hooks), sorted(vars(layer)))
            for layer in model.modules()
        ]
        weights = [(each.requires_grad, each.grad is None, each.stride()) for each in model.parameters()]
        values = [each.tolist() for each in model.state_dict().values()]
        return layers, weights, values, torch.get_rng_state().tolist()

    return describe


@pytest.fixture
def bfloat16(monkeypatch):
    """Take the mixed-precision path on any hardware."""
    for module in "devices", "running":
        monkeypatch.setattr(f"reliaudit_torch.{module}.has_fast_bfloat16", lambda device: True)
