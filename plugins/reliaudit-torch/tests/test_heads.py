import numpy as np
import pytest
import timm
import torch
from torch import nn

import reliaudit_torch as rt
from reliaudit import InputError

PLAIN = {"size": 32, "mean": [0.5] * 3, "std": [0.25] * 3}
DISTILLED = {
    "deit_tiny_distilled_patch16_224": {"img_size": 32, "depth": 1, "embed_dim": 24},
    "levit_128s": {"img_size": 32, "depth": (1, 1, 1)},
}


class Ending(nn.Module):
    """Two heads on halves of the same features, joined as ``join`` says."""

    def __init__(self, join, width=3):
        super().__init__()
        self.body, self.join = nn.Sequential(nn.AdaptiveAvgPool2d((2, 1)), nn.Flatten()), join
        self.first, self.second = nn.Linear(3, width), nn.Linear(3, width)

    def forward(self, images):
        features = self.body(images)
        return self.join(self.first(features[:, :3]), self.second(features[:, 3:]))


def assert_is_a_regression_on_its_features(classifier, cases, fitted, classes):
    """A single head, fitted on the same features, must give the same probabilities."""
    predictions = classifier.predict(cases)
    table = type(cases)(inputs=predictions.features, labels=cases.labels)
    single = nn.Sequential(nn.Linear(predictions.features.shape[1], 5))
    expected = fitted(rt.TorchClassifier(model=single, head="fit"), classes, on=table).predict(table)
    np.testing.assert_allclose(predictions.probabilities, expected.probabilities, atol=2e-3)


@pytest.mark.parametrize("name", DISTILLED)
@pytest.mark.parametrize(("width", "classes"), [(3, 3), (10, 3), (10, 2)])
def test_both_heads_of_a_distilled_model_are_fitted(name, width, classes, cases, fitted):
    classes = ("blue", "green", "red")[:classes]
    model = timm.create_model(name, num_classes=width, **DISTILLED[name])
    classifier = fitted(rt.TorchClassifier(model=model, head="fit", **PLAIN), classes)
    assert_is_a_regression_on_its_features(classifier, cases, fitted, classes)


@pytest.mark.parametrize(
    "join",
    [
        lambda first, second: first + second,
        lambda first, second: (first, second),
        lambda first, second: second / 4,
        lambda first, second: second.log_softmax(dim=1),
    ],
    ids=["sum", "auxiliary head", "temperature", "log-softmax"],
)
def test_the_fitted_head_gives_the_scores_whatever_follows_it(join, cases, fitted):
    classifier = fitted(rt.TorchClassifier(model=Ending(join), head="fit", **PLAIN))
    assert_is_a_regression_on_its_features(classifier, cases, fitted, ("blue", "green", "red"))


@pytest.mark.parametrize("width", [3, 7])
@pytest.mark.parametrize("join", [torch.maximum, lambda first, second: 0.8 * first + 0.2 * second])
def test_a_head_that_would_be_mixed_with_an_old_one_is_refused(join, width, cases, fitted):
    with pytest.raises(InputError, match="straight from a linear layer"):
        fitted(rt.TorchClassifier(model=Ending(join, width), head="fit", **PLAIN))


def test_a_backbone_without_a_head_is_refused(cases, fitted):
    model = timm.create_model("test_vit", num_classes=0, img_size=32)
    with pytest.raises(InputError, match="num_classes: 2"):
        fitted(rt.TorchClassifier(model=model, head="fit", **PLAIN))


def test_features_are_the_inputs_of_every_head_that_counts():
    images = torch.randn(7, 3, 4, 4)
    averaged, auxiliary = Ending(lambda a, b: (a + b) / 2), Ending(lambda a, b: (a, b))
    features = averaged.body(images)
    np.testing.assert_allclose(rt.predict(averaged, images, batch_size=1).features, features, atol=1e-6)
    np.testing.assert_allclose(rt.predict(auxiliary, images).features, features[:, :3], atol=1e-6)
