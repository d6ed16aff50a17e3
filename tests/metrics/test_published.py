"""The figures that other people published for their own models."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import entropy

import reliaudit as ra


def near(value, places=4):
    return pytest.approx(value, abs=0.51 * 10**-places)


@pytest.mark.parametrize(
    ("model", "accuracy", "ece", "ece_at_1_1", "temperature"),
    [
        ("cifar10_resnet50", 0.9500, 0.0182, 0.0108, 1.0959),
        ("cifar100_resnet50", 0.7661, 0.0652, 0.0364, 1.0517),
    ],
)
def test_cifar(shared, model, accuracy, ece, ece_at_1_1, temperature):
    test, val = (np.load(shared / "predictions" / model / f"{part}.npz") for part in ("test", "val"))
    logits, labels = test["logits"], test["labels"]
    assert ra.metrics.accuracy(softmax(logits, axis=1), labels) == near(accuracy)
    assert ra.metrics.ece(softmax(logits, axis=1), labels) == near(ece)
    assert ra.metrics.ece(softmax(logits / 1.1, axis=1), labels) == near(ece_at_1_1)
    assert ra.TemperatureScaling().fit(val["logits"], val["labels"]).temperature_ == near(temperature)


def test_swin_ood(shared):
    arrays = np.load(shared / "predictions/swin_ood/cifar10_vs_cifar100.npz")
    probs = np.vstack([arrays["id_probs"], arrays["ood_probs"]])
    unknown = np.arange(len(probs)) >= len(arrays["id_probs"])
    assert ra.metrics.auroc(-probs.max(axis=1), unknown) == near(0.968904, 6)
    assert ra.metrics.auroc(entropy(probs, axis=1), unknown) == near(0.968968, 6)


@pytest.mark.parametrize(("name", "ece"), [("pathmnist", 0.0717), ("pneumoniamnist", 0.0767)])
def test_medmnist(shared, name, ece):
    arrays = np.load(shared / f"predictions/medmnist/{name}_resnet50.npz")
    rows = ra.Predictions(logits=arrays["logits"], labels=arrays["labels"])
    assert rows.normalised
    assert ra.metrics.ece(rows.probabilities, rows.labels) == near(ece)


def with_prob_columns(path):
    table = pd.read_csv(path)
    probs = table.filter(regex="^prob_")
    return ra.Predictions(probabilities=probs, labels=table["label"], classes=probs.columns.str[5:])


@pytest.mark.parametrize(
    ("file", "published"),
    [
        ("isic2019/predictions.csv", {"accuracy": 0.7435, "nll": 0.7495, "ece": 0.0157}),
        ("melanoma_dkfz/holdout.csv", {"accuracy": 0.8333, "macro_auroc": 0.9225}),
        ("mmlu_llama13b/predictions.csv", {"accuracy": 0.4210, "ece": 0.0338}),
    ],
)
def test_tables(shared, file, published):
    rows = with_prob_columns(shared / "predictions" / file)
    known = rows.subset(rows.known)
    for name, value in published.items():
        assert getattr(ra.metrics, name)(known.probabilities, known.labels) == near(value), name


def test_isic_ood(shared):
    rows = with_prob_columns(shared / "predictions/isic2019/predictions.csv")
    assert rows.outside.sum() == 2047
    assert ra.metrics.auroc(1 - rows.probabilities.max(axis=1), rows.outside) == near(0.6535)


@pytest.mark.parametrize(("year", "accuracy"), [(2015, 0.8272), (2018, 0.8282)])
def test_census(shared, year, accuracy):
    table = pd.read_csv(shared / f"predictions/census/{year}.csv")
    rows = ra.Predictions(probabilities=table["predicted_probability"], labels=table["employed"])
    assert ra.metrics.accuracy(rows.probabilities, rows.labels) == near(accuracy)
