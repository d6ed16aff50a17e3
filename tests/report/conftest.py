import dataclasses

import numpy as np
import pandas as pd
import pytest

import reliaudit as ra
from reliaudit import explanations
from reliaudit.analyses.explanations import ExplanationSettings, audit_explanations
from reliaudit.settings import validated
from reliaudit.table import to_frame
from reliaudit.workflows.combining import combine

QUICK = {"resamples": 100, "balanced_resamples": 100}
HOSTILE = (
    "<img src=x onerror=alert(1)></style><script>alert(2)</script>",
    r"$\frac{1}{0$ & 100% _a_ #{b}",
    "[bold red]x[/] | *y* \x1b[2J",
    "黒色腫 " + "W" * 90,
)


@dataclasses.dataclass
class Linear:
    """A model of images with a weight for every class and pixel, which is its own explainer."""

    seed: int = 0

    def logits(self, images, rows):
        return np.einsum("nhw,khw->nk", images[..., 0] / 255 - 0.5, self.weights())

    def weights(self):
        return np.random.default_rng(self.seed).normal(size=(3, 12, 12))

    def randomised(self, seed):
        return Linear(seed + 1)

    def explainable(self, cases):
        return explanations.Explainable(model=self, images=cases.inputs, masks=[np.tri(12) > 0] * len(cases))

    def explain(self, model, images, rows, targets):
        return model.weights()[targets] * (images[..., 0] / 255 - 0.5)

    @ra.hookimpl
    def register_explainers(self, register):
        register("product", Linear)


def explained(result, classes, ids):
    images = np.random.default_rng(0).integers(256, size=(8, 12, 12, 3), dtype=np.uint8)
    logits = Linear().logits(images, None)
    labels = (logits.argmax(axis=1) + np.arange(8) % 2) % 3
    rows, gallery = audit_explanations(
        Linear(),
        ra.Cases(inputs=images),
        ra.Predictions(logits=logits, labels=labels, classes=classes[:3], ids=ids),
        result.source,
        validated(ExplanationSettings, {"methods": ["product"]}),
        ra.Registry([Linear()], installed=False),
        seed=0,
    )
    table = pd.concat([result.table, to_frame(rows)], ignore_index=True)
    return result.replace(table=table, galleries=tuple(gallery))


@pytest.fixture(scope="session")
def audit():
    def run(*arguments, **settings):
        return ra.audit(
            *arguments, **{"analysis": QUICK, "registry": ra.Registry(installed=False)} | settings
        )

    return run


@pytest.fixture(scope="session")
def plain(audit, drawn):
    """Two classes and no target: the least that can be audited."""
    return audit(drawn(400, 2))


@pytest.fixture(scope="session")
def study(audit, drawn):
    """Two variants on two seeds, with every section filled."""
    classes = ["cat", "dog", "fox"]

    def rows(skill, seed):
        attributes = {"sex": np.tile(["f", "m"], 300), "age": np.tile([30, 50, 70], 200)}
        return drawn(600, skill=skill, seed=seed, classes=3, attributes=attributes, synthetic=True)

    def named(predictions, unknown=0):
        labels = np.array(classes)[predictions.labels]
        labels[:unknown] = "owl"
        return ra.Predictions(
            logits=predictions.scores,
            labels=labels,
            classes=classes,
            attributes=predictions.attributes,
            synthetic=True,
        )

    def run(skill, seed, **settings):
        return audit(
            named(rows(skill, seed)),
            {"phone": named(rows(skill / 2, seed + 10), 40)},
            probes={"phone": {"masked": named(rows(0.1, seed + 10), 40)}},
            seed=seed,
            **settings,
        )

    main = {
        "require": ["accuracy>=0.85", "coverage>=0.5"],
        "policy": {"calibrator": ["temperature", "vector"]},
    }
    first = run(2.5, 0, repair={"draws": 5, "budgets": [50, 100]}, **main)
    runs = {("full", 0): explained(first, classes, None), ("full", 1): run(2.5, 1, **main)}
    return combine(runs | {("small", seed): run(1.0, seed) for seed in (0, 1)})


@pytest.fixture(scope="session")
def hostile(audit, drawn):
    """Markup of every kind in the names of classes, datasets, attributes, levels, ids and notes."""

    def rows(skill):
        base = drawn(500, 4, skill)
        attributes = {HOSTILE[1]: np.resize(HOSTILE, 500)}
        labels = [f"{HOSTILE[0]}!" if row < 20 else HOSTILE[label] for row, label in enumerate(base.labels)]
        return ra.Predictions(
            logits=base.scores, labels=labels, classes=HOSTILE, attributes=attributes, notes=HOSTILE
        )

    result = audit(rows(3.0), {f"../{HOSTILE[1]}": rows(1.0)}, name=HOSTILE[0], require="accuracy>=0.9")
    return explained(result, HOSTILE, [f"{HOSTILE[row % 3]}{row}" for row in range(8)])


@pytest.fixture(scope="session")
def many_classes(audit, drawn):
    return audit(drawn(4000, 1000, 4.0), {"new": drawn(1500, 1000, 3.0, seed=1)})


@pytest.fixture(scope="session")
def many_targets(audit, drawn):
    targets = {f"site {i}": drawn(150, 2, 2 - i / 6, seed=i) for i in range(1, 10)}
    return audit(drawn(400, 2), targets | {"unlabelled": drawn(150, 2, labels=None)}, require="accuracy>=0.7")


@pytest.fixture(scope="session")
def saved(request, tmp_path_factory):
    """Give the folder of a result fixture, saved once."""
    folders = {}

    def folder_of(name):
        if name not in folders:
            folders[name] = tmp_path_factory.mktemp(name)
            request.getfixturevalue(name).save(folders[name])
        return folders[name]

    return folder_of
