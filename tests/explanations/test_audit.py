import json
from dataclasses import dataclass, field

import numpy as np
import pytest
from scipy import stats

from reliaudit import Cases, InputError, Predictions, Registry, hookimpl
from reliaudit import explanations as ex
from reliaudit.analyses.explanations import ExplanationSettings, audit_explanations, check_explanations
from reliaudit.settings import validated
from reliaudit.testing import check_explainer


@dataclass
class Linear:
    """Two classes, each with a weight for every pixel."""

    seed: int = 0
    calls: list = field(default_factory=list)

    @property
    def weights(self):
        return np.random.default_rng(self.seed).normal(size=(2, 12, 12))

    def logits(self, images, rows):
        return np.einsum("nhw,khw->nk", images[..., 0] / 255 - 0.5, self.weights)

    def randomised(self, seed):
        return Linear(seed + 1, self.calls)

    def explainable(self, cases):
        return ex.Explainable(model=self, images=cases.inputs, masks=cases.attributes.get("mask"))


class WeightTimesInput:
    def explain(self, model, images, rows, targets):
        model.calls.append((len(images), targets.tolist()))
        return model.weights[targets] * (images[..., 0] / 255 - 0.5)


class Channel:
    def __init__(self, *, channel=1):
        self.channel = channel

    def explain(self, model, images, rows, targets):
        return images[..., self.channel]


class Plugin:
    @hookimpl
    def register_explainers(self, register):
        register("product", WeightTimesInput)
        register("channel", Channel)


@pytest.fixture(scope="module")
def registry():
    return Registry([Plugin()], installed=False)


@pytest.fixture
def images():
    return np.random.default_rng(0).integers(0, 256, (20, 12, 12, 3), dtype=np.uint8)


@pytest.fixture
def audit(images, registry):
    def run(wrong=range(5), model=None, masks=None, settings=None, order=slice(None), **known):
        logits, model = Linear().logits(images, None), model or Linear()
        labels = logits.argmax(axis=1) ^ np.isin(np.arange(20), wrong)
        known = {"labels": labels, "ids": np.arange(20), **known}
        predictions = Predictions(logits=logits, classes=["a", "b"], **known)
        attributes = {} if masks is None else {"mask": np.fromiter(masks, dtype=object)}
        cases = Cases(inputs=images, attributes=attributes).subset(order)
        chosen = ExplanationSettings(**{"methods": ["product", "channel"], "images": 20, **(settings or {})})
        rows, gallery = audit_explanations(
            model, cases, predictions.subset(order), "site", chosen, registry, 0
        )
        assert len({row.key.name for row in rows}) == len(rows)
        assert all(row.note for row in rows if np.isnan(row.value))
        return {row.key.name: row for row in rows}, gallery

    return run


def ess(firsts, seconds):
    pairs = zip(np.maximum(firsts, 0), np.maximum(seconds, 0), strict=True)
    return np.array([(stats.spearmanr(a.ravel(), b.ravel()).statistic + 1) / 2 for a, b in pairs])


def test_figures_equal_a_plain_computation(audit, images):
    rows, gallery = audit()
    model, targets = Linear(), Linear().logits(images, None).argmax(axis=1)
    changes = [ex.Brightness(), ex.Contrast(), ex.Gamma(), ex.Blur(), ex.Jpeg(), ex.HalfResolution()]
    changed = [np.array([change.apply(image) for image in images]) for change in changes]
    scores = []
    for method in WeightTimesInput(), Channel():
        clean = method.explain(model, images, None, targets)
        scores.append([ess(clean, method.explain(model, each, None, targets)) for each in changed])
    scores = np.array(scores)
    combined = scores.mean(axis=(0, 1))
    product = [
        WeightTimesInput().explain(each, images, None, targets) for each in (model, model.randomised(0))
    ]
    expected = {
        "ess": combined.mean(),
        "ess_sd": combined.std(ddof=1),
        "ess_wrong": combined[:5].mean(),
        "ess_right": combined[5:].mean(),
        "ess[product]": scores[0].mean(),
        "ess[perturbation=jpeg]": scores[:, 4].mean(),
        "ess[channel,perturbation=blur]": scores[1, 3].mean(),
        "ess_randomised[product]": ess(*product).mean(),
    }
    assert {name: rows[name].value for name in expected} == pytest.approx(expected, abs=1e-4)
    assert rows["ess"].low < rows["ess"].value < rows["ess"].high
    assert [case.ess for case in gallery] == pytest.approx(
        [combined[int(case.id)] for case in gallery], abs=1e-4
    )


def test_the_baselines_expose_a_method_that_ignores_the_model(audit):
    rows, _ = audit(settings={"randomised": "audit"})
    assert rows["ess_randomised[channel]"].value == pytest.approx(1)
    assert rows["ess_of_randomised[channel]"].value == rows["ess[channel]"].value
    assert rows["ess_randomised[product]"].value == pytest.approx(0.5, abs=0.06)
    assert rows["ess_unrelated[channel]"].value == pytest.approx(0.5, abs=0.03)
    assert rows["top_k_overlap_unrelated[channel]"].value == pytest.approx(0.1, abs=0.05)


@pytest.mark.parametrize(("randomised", "maps"), [("none", 7), ("compare", 8), ("audit", 14)])
def test_no_map_is_computed_twice_and_the_class_is_held_fixed(audit, randomised, maps):
    model = Linear()
    audit(model=model, wrong=range(10), settings={"randomised": randomised, "images": 16})
    assert model.calls == [(16, model.calls[0][1])] * maps


def test_constant_maps_are_counted_and_left_out(audit, images):
    images[:2] = 0
    rows, _ = audit()
    assert (rows["constant_maps[channel]"].value, rows["constant_maps[channel]"].n) == (14, 140)
    assert (rows["ess"].n, rows["ess[channel]"].n, rows["ess[product]"].n) == (18, 18, 20)
    assert "2 of 20 images left out" in rows["ess"].note
    images[:] = 0
    rows, gallery = audit()
    assert np.isnan(rows["ess"].value)
    assert gallery[0].ess is None
    assert not gallery[0].heat("channel").any()


def test_a_flat_coarse_map_stays_constant_when_enlarged(images):
    flat = type("Flat", (), {"explain": lambda *_: np.full((20, 5, 7), 0.1)})()
    assert (ex.measure_stability(ex.Explainable(model=Linear(), images=images), flat).constant() == 7).all()


def test_a_map_too_faint_for_float32_keeps_its_shape(images):
    subject = ex.Explainable(model=Linear(), images=images)
    faint = type("Faint", (), {"explain": lambda _, model, images, *rest: 1e-60 * images[:, ::2, ::2, 0]})()
    assert not ex.measure_stability(subject, faint).constant().any()


def test_padding_is_neither_perturbed_nor_scored(images):
    padded = np.pad(images, ((0, 0), (3, 5), (1, 0), (0, 0)), constant_values=200)
    subjects = [
        ex.Explainable(model=None, images=images, masks=images[..., 0] > 99),
        ex.Explainable(model=None, images=padded, masks=padded[..., 0] > 99, boxes=[[1, 3, 13, 15]] * 20),
    ]
    bare, boxed = (ex.measure_stability(each, Channel(), targets=[0] * 20) for each in subjects)
    np.testing.assert_array_equal(boxed.scores(), bare.scores())
    np.testing.assert_array_equal(boxed.relevance(), bare.relevance())
    assert boxed.clean[0].sum() == pytest.approx(1)


def test_unrelated_images_come_from_another_group_in_any_shape(images):
    twice = ex.Explainable(
        model=None, images=images.repeat(2, axis=0), boxes=[[0, 0, 12, 9], [0, 0, 9, 12]] * 20
    )
    stability = ex.measure_stability(twice, Channel(), targets=[0] * 40, perturbations={})
    assert stability.unrelated(groups=np.arange(40) // 2).max() < 0.7
    assert np.isnan(stability.unrelated(groups=np.zeros(40))).all()


def test_mask_relevance_over_the_images_that_have_masks(audit, images):
    left = np.tile(np.arange(12) < 3, (12, 1))
    rows, _ = audit(masks=[left] * 15 + [None] * 4 + [left & False])
    expected = images[:15, :, :3, 1].sum(axis=(1, 2)) / images[:15, ..., 1].sum(axis=(1, 2))
    assert rows["mask_relevance[channel]"].value == pytest.approx(expected.mean())
    assert rows["mask_relevance_wrong[channel]"].value == pytest.approx(expected[:5].mean())
    assert (rows["mask_area"].value, rows["mask_area"].n) == (0.25, 15)
    assert "no masks" in audit()[0]["mask_relevance"].note


def test_a_rare_error_reaches_the_gallery_but_no_figure(audit):
    rows, gallery = audit(wrong=[7], settings={"images": 3})
    assert [case.correct for case in gallery] == [True, False]
    assert gallery[1].id == "7"
    assert (rows["ess"].n, rows["ess_wrong"].n) == (3, 0)
    without = audit(wrong=[], settings={"images": 3})[0]
    assert all(rows[name] == without[name] for name in ("ess", "ess_unrelated", "ess_randomised"))


def test_the_gallery_survives_json(audit, images):
    mask = np.eye(12, dtype=bool)
    case = audit(masks=[mask] * 20)[1][0]
    loaded = ex.GalleryCase.from_dict(json.loads(json.dumps(case.to_dict(), allow_nan=False)))
    assert loaded == case
    np.testing.assert_array_equal(loaded.pixels(), images[int(case.id)])
    np.testing.assert_array_equal(loaded.region(), mask)
    np.testing.assert_allclose(loaded.heat("channel"), loaded.pixels()[..., 1] / 255, atol=0.05)
    assert loaded.entropy == pytest.approx(stats.entropy([case.confidence, 1 - case.confidence]))


def test_the_draw_spreads_over_groups_and_ignores_row_order(audit):
    groups, settings = [0] * 16 + [1, 2, 3, 4], {"images": 5}
    rows, gallery = audit(groups=groups, settings=settings)
    assert rows["ess"].note == "only 5 groups"
    again, same_gallery = audit(groups=groups, settings=settings, order=slice(None, None, -1))
    assert (again["ess"], same_gallery) == (rows["ess"], gallery)
    assert np.isnan(audit(groups=[0] * 20)[0]["ess"].low)


def test_unlabelled_rows_are_explained_and_outside_rows_are_not(audit):
    rows, gallery = audit(labels=[None] * 8 + ["other"] * 12)
    assert (rows["ess"].n, rows["ess_right"].n, rows["ess_wrong"].n) == (8, 0, 0)
    assert [case.correct for case in gallery] == [None]
    rows, gallery = audit(labels=["other"] * 20)
    assert (rows["ess"].n, gallery) == (0, [])


def test_a_model_other_than_the_audited_one_is_noticed(audit):
    assert "predicts another class" in audit(model=Linear(seed=5))[0]["ess"].note


def test_an_explainers_own_check_becomes_a_row(audit, monkeypatch):
    monkeypatch.setattr(Channel, "diagnose", lambda *_: {"completeness_gap": np.full(20, 1.5)}, raising=False)
    row = audit()[0]["completeness_gap[channel]"]
    assert (row.value, row.high) == (1.5, 1.5)
    assert "more steps" in row.note


def test_one_component_with_two_settings_gets_two_names(audit):
    rows, _ = audit(settings={"perturbations": ["blur", {"name": "blur", "radius": 3}]})
    assert rows["ess[perturbation=blur]"].value > rows["ess[perturbation=blur(radius=3)]"].value


def test_a_component_needs_no_registration(audit):
    rows, _ = audit(settings={"perturbations": ["blur", "reliaudit.explanations:Blur"]})
    assert rows["ess[perturbation=reliaudit.explanations:Blur]"].value == rows["ess[perturbation=blur]"].value


def test_the_explainer_contract(images):
    subject = ex.Explainable(model=Linear(), images=images)
    check_explainer(WeightTimesInput(), subject)
    centred = type(
        "Centred", (), {"explain": lambda _, model, images, *rest: (images - images.mean(0))[..., 0]}
    )
    with pytest.raises(AssertionError, match="alone as in a batch"):
        check_explainer(centred(), subject)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"methods": "prodcut"}, "Did you mean 'product'"),
        ({"perturbations": {"name": "jpeg", "quality": 0}}, "from 1 to 100; got 0"),
        ({"perturbations": []}, "perturbations"),
        ({"metrics": "absent_module:Metric"}, "Cannot import the stability_metric"),
        ({"image": 3}, "Did you mean 'images'"),
    ],
)
def test_wrong_settings_fail_before_any_work(registry, settings, message):
    with pytest.raises(InputError, match=message):
        check_explanations(validated(ExplanationSettings, {"methods": "product", **settings}), registry)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"images": np.zeros((1, 4, 4, 3))}, "uint8"),
        ({"masks": [np.zeros((4, 5))]}, "Mask 0 has shape"),
        ({"masks": []}, "for each of the 1"),
        ({"boxes": [[0, 0, 5, 4]]}, "Box 0"),
    ],
)
def test_wrong_images_masks_and_boxes(fields, message):
    with pytest.raises(InputError, match=message):
        ex.Explainable(**{"model": None, "images": np.zeros((1, 4, 4, 3), np.uint8), **fields})


def test_a_map_that_is_not_finite_is_an_error(images):
    broken = type("Broken", (), {"explain": lambda *_: np.full((20, 2, 2), np.nan)})()
    with pytest.raises(InputError, match="Broken's maps has nan"):
        ex.measure_stability(ex.Explainable(model=Linear(), images=images), broken)
