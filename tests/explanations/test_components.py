import numpy as np
import pytest
from scipy import ndimage, stats

from reliaudit import explanations as ex
from reliaudit import testing
from reliaudit.analyses.explanations.intervals import mean_interval
from reliaudit.errors import InputError, NotAvailable


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name", ex.PERTURBATIONS)
def test_perturbations_keep_the_contract(name):
    perturbation = ex.PERTURBATIONS[name]()
    testing.check_perturbation(perturbation)
    assert perturbation.apply(np.zeros((1, 1, 3), np.uint8)).shape == (1, 1, 3)


@pytest.mark.parametrize("name", ex.STABILITY_METRICS)
def test_metrics_keep_the_contract_and_refuse_constant_maps(name):
    metric = ex.STABILITY_METRICS[name]()
    testing.check_stability_metric(metric)
    with pytest.raises(NotAvailable, match="constant"):
        metric.compare(np.eye(3), np.zeros((3, 3)))
    with pytest.raises(InputError, match="one shape"):
        metric.compare(np.eye(3), np.eye(4))


@pytest.mark.parametrize(
    ("apply", "promise"),
    [
        (lambda image: image, "change the image"),
        (lambda image: image / 2, "uint8"),
        (lambda image: image[1:], "keep the shape"),
        (lambda image: np.floor_divide(image, 2, out=image), "as it was"),
        (lambda image: np.random.default_rng().permutation(image), "same result"),
    ],
)
def test_a_broken_perturbation_is_caught(apply, promise):
    with pytest.raises(AssertionError, match=promise):
        testing.check_perturbation(type("Broken", (), {"apply": staticmethod(apply)})())


@pytest.mark.parametrize(
    ("compare", "promise"),
    [
        (lambda first, second: np.corrcoef(first.ravel(), second.ravel())[0, 1], "from 0 to 1"),
        (lambda first, second: np.abs(first - second).sum() / 2, "1 for identical"),
        (lambda first, second: np.mean(first >= second), "comes first"),
        (lambda first, second: 1, "above unrelated"),
    ],
)
def test_a_broken_metric_is_caught(compare, promise):
    with pytest.raises(AssertionError, match=promise):
        testing.check_stability_metric(type("Broken", (), {"compare": staticmethod(compare)})())


def test_default_perturbations_follow_their_formulas(rng):
    image = rng.integers(0, 256, (32, 32, 3), dtype=np.uint8)
    grey = (image @ [0.299, 0.587, 0.114]).mean()
    np.testing.assert_allclose(ex.Brightness().apply(image), np.minimum(image * 1.15, 255), atol=1)
    np.testing.assert_allclose(
        ex.Contrast().apply(image), np.clip(grey + 1.15 * (image - grey), 0, 255), atol=1.2
    )
    np.testing.assert_allclose(ex.Gamma().apply(image), 255 * (image / 255) ** 1.15, atol=0.5)
    blurred = ndimage.gaussian_filter(image.astype(float), (1, 1, 0), mode="nearest")
    assert np.abs(ex.Blur().apply(image) - blurred).mean() < 2
    stripes = np.tile(np.uint8([0, 200]), (8, 4))[..., None].repeat(3, axis=2)
    assert (ex.HalfResolution().apply(stripes)[:, 3:5] == 100).all()
    errors = [np.abs(ex.Jpeg(quality=each).apply(image) - image.astype(int)).mean() for each in (20, 70, 95)]
    assert errors == sorted(errors, reverse=True)


def test_ess_is_spearman_with_ties(rng):
    first = np.maximum(rng.normal(size=(20, 30)), 0)
    second = np.maximum(first + rng.normal(size=(20, 30)), 0).round(1)
    expected = (stats.spearmanr(first.ravel(), second.ravel()).statistic + 1) / 2
    assert ex.Ess().compare(first, second) == pytest.approx(expected)
    assert ex.Ess().compare(first, -first) == pytest.approx(0)


def test_top_k_overlap_is_the_intersection_of_the_strongest(rng):
    first = rng.random((20, 30))
    second = first + rng.random((20, 30))
    strongest = [set(np.argsort(each, axis=None)[-60:]) for each in (first, second)]
    assert ex.TopKOverlap().compare(first, second) == pytest.approx(len(strongest[0] & strongest[1]) / 60)


def test_top_k_overlap_owes_nothing_to_ties_or_emptiness():
    first, second = np.zeros((2, 10, 10))
    first[0, 0] = second[9, 9] = 1
    assert ex.TopKOverlap().compare(first, second) == 0
    first[:4], second[2:6], second[9, 9] = 1, 1, 0
    assert ex.TopKOverlap().compare(first, second) == pytest.approx(0.5)
    assert ex.TopKOverlap().compare(first, first) == 1


@pytest.mark.parametrize("shape", [(3.4, 1.1), (20, 2), (5, 0.5), (0.6, 0.6)])
@pytest.mark.parametrize("images_a_group", [1, 3])
def test_intervals_cover_skewed_scores_of_sixteen_groups(rng, shape, images_a_group):
    groups = np.repeat(np.arange(16), images_a_group)
    ends = np.array([mean_interval(rng.beta(*shape, 16)[groups], groups) for _ in range(2000)])
    truth = shape[0] / sum(shape)
    assert 0.93 <= np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1])) <= 0.98


def test_an_unbounded_interval_is_students(rng):
    values = rng.normal(5, 1, 9)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_interval(values, np.arange(9), share=False) == pytest.approx(tuple(expected))


def test_intervals_cover_scores_that_share_an_image_with_their_neighbour(rng):
    typical = rng.beta(4, 2, (2000, 16))
    scores = (typical + np.roll(typical, 1, axis=1)) / 2

    def coverage(**how):
        ends = np.array([mean_interval(each, np.arange(16), **how) for each in scores])
        return np.mean((ends[:, 0] <= 2 / 3) & (ends[:, 1] >= 2 / 3))

    assert coverage() < 0.88
    assert 0.93 <= coverage(chained=True) <= 0.98
