import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import log_softmax, logsumexp, softmax
from scipy.stats import entropy
from sklearn.covariance import LedoitWolf
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from reliaudit import InputError, NotAvailable, Predictions, ThinDataWarning, ood, uncertainty
from reliaudit.ood import Mahalanobis, NearestNeighbours
from reliaudit.uncertainty import Evidence

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def clouds():
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 3
    features = (rng.standard_normal((400, 6)) + 4 * np.eye(6)[labels]) @ rng.standard_normal((6, 6))
    return features, labels, 5 * rng.standard_normal((50, 6))


def test_uncertainty_reads_calibrated_probabilities_and_raw_logits(draw, registry):
    logits, _ = draw(50, 5)
    probs = softmax(logits / 2, axis=1)
    passes = logits[:, None] + np.random.default_rng(0).standard_normal((50, 7, 5))
    each, ranked = softmax(passes, axis=2), np.sort(probs, axis=1)
    expected = {
        "confidence": 1 - ranked[:, -1],
        "entropy": entropy(probs, axis=1),
        "margin": 1 - ranked[:, -1] + ranked[:, -2],
        "energy": -logsumexp(logits, axis=1),
        "mutual_information": entropy(each.mean(axis=1), axis=1) - entropy(each, axis=2).mean(axis=1),
        "set_size": [size or 5 for size in (probs > 0.4).sum(axis=1)],
    }
    evidence = Evidence(Predictions(logits=logits, passes=passes), probs, probs > 0.4)
    for name in uncertainty.BUILTINS:
        assert registry.create("uncertainty", name).score(evidence) == pytest.approx(expected[name])


@pytest.mark.parametrize("passes", [0, 1, 7])
def test_mutual_information_is_exactly_zero_without_disagreement(draw, passes):
    logits, _ = draw(200, 5)
    predictions = Predictions(logits=logits, passes=np.repeat(logits[:, None], passes, 1) if passes else None)
    assert not uncertainty.MutualInformation().score(Evidence(predictions)).any()


def test_ood_scores_read_raw_outputs(draw, registry):
    logits, _ = draw(50, 5)
    probs, source = softmax(logits, axis=1), Predictions(logits=logits)
    expected = {
        "max_softmax": 1 - probs.max(axis=1),
        "entropy": entropy(probs, axis=1),
        "energy": -logsumexp(logits, axis=1),
        "max_logit": -logits.max(axis=1),
    }
    for name, values in expected.items():
        assert registry.create("ood", name).fit(source).score(source) == pytest.approx(values)


def test_energy_is_declined_where_it_is_constant(draw):
    logs = log_softmax(draw(50, 5)[0], axis=1)
    for predictions in (Predictions(logits=logs.astype(np.float16)), Predictions(probabilities=np.exp(logs))):
        for use in (uncertainty.Energy().check, ood.Energy().fit, ood.MaxLogit().fit):
            with pytest.raises(NotAvailable, match=r"needs raw logits.*probabilities"):
                use(predictions)


def test_top1_predictions_give_confidence_alone(registry):
    top1 = Predictions(confidence=[0.75], predicted=["b"], classes=["a", "b"])
    assert uncertainty.Confidence().score(Evidence(top1)) == ood.MaxSoftmax().fit(top1).score(top1) == [0.25]
    for name in uncertainty.BUILTINS.keys() - {"confidence"}:
        with pytest.raises(NotAvailable, match="top class"):
            registry.create("uncertainty", name).score(Evidence(top1))
    for name in ood.BUILTINS.keys() - {"max_softmax"}:
        with pytest.raises(NotAvailable, match=r"top class|features"):
            registry.create("ood", name).fit(top1)


def test_mahalanobis_agrees_with_scipy_and_scikit_learn(clouds):
    features, labels, new = clouds
    means = np.array([features[labels == index].mean(axis=0) for index in range(3)])
    residuals = features - means[labels]
    spread = residuals.std(axis=0)
    shrunk = LedoitWolf(assume_centered=True).fit(residuals / spread).covariance_ * np.outer(spread, spread)
    for shrinkage, covariance in ((0, np.cov(residuals.T, bias=True)), (None, shrunk)):
        expected = cdist(new, means, "mahalanobis", VI=np.linalg.inv(covariance)).min(axis=1)
        assert Mahalanobis(shrinkage=shrinkage).fit(features, labels).score(new) == pytest.approx(
            expected, 1e-3
        )


def test_mahalanobis_does_not_depend_on_units(clouds):
    features, labels, new = clouds
    units = 10.0 ** np.arange(-9, 9, 3)
    found = Mahalanobis().fit((features + 1e4) * units, labels).score((new + 1e4) * units)
    assert found == pytest.approx(Mahalanobis().fit(features, labels).score(new), rel=1e-5)


@pytest.mark.parametrize("source", [[[-1, 0], [1, 0]], [[0, 0]], [[0, 0]] * 3, [[-1, -1], [1, 1]]])
def test_a_singular_covariance(source):
    far, aside, centre = Mahalanobis().fit(source).score([[2, 0], [0, 1], [0, 0]])
    assert centre < min(far, aside) <= max(far, aside) < np.inf


@pytest.mark.parametrize("normalise", [True, False])
def test_knn_agrees_with_scikit_learn(clouds, normalise):
    features, _, new = clouds
    scaled = normalize if normalise else np.asarray
    expected = NearestNeighbors(n_neighbors=7).fit(scaled(features)).kneighbors(scaled(new))[0][:, -1]
    found = NearestNeighbours(k=7, normalise=normalise).fit(features).score(new)
    assert found == pytest.approx(expected, rel=1e-5)


def test_knn_thins_a_large_source_alike_in_any_order_and_warns_of_a_small_one(clouds):
    features, _, new = clouds
    fits = [NearestNeighbours(most_rows=50).fit(rows) for rows in (features, features[::-1])]
    assert len(fits[0].points_) == 50
    assert np.array_equal(fits[0].score(new), fits[1].score(new))
    with pytest.warns(ThinDataWarning, match="fewer than k"):
        assert NearestNeighbours(normalise=False).fit([[0, 0], [3, 4]]).score([[0, 0]]) == [5]


@pytest.mark.parametrize("build", [Mahalanobis, NearestNeighbours])
def test_wide_features_score_the_same_bits_in_any_batch(build):
    features = np.random.default_rng(0).standard_normal((150, 300), dtype=np.float32)
    fitted = build().fit(features[:100])
    assert fitted.score(features).tolist() == [fitted.score(row[None])[0] for row in features]


@pytest.mark.parametrize("build", [Mahalanobis, NearestNeighbours])
def test_out_of_distribution_source_rows_are_not_learned(clouds, build):
    features, labels, new = clouds
    source = Predictions(
        logits=np.zeros((450, 3)),
        labels=[*labels, *["other"] * 50],
        classes=[0, 1, 2],
        features=[*features, *new],
    )
    assert np.array_equal(build().fit(source).score(new), build().fit(source.subset(source.known)).score(new))


@pytest.mark.parametrize("build", [Mahalanobis, NearestNeighbours])
def test_misuse_is_refused(clouds, build):
    with pytest.raises(InputError, match="not fitted"):
        build().score(clouds[0])
    with pytest.raises(InputError, match=r"2 columns, but .* fitted on 6"):
        build().fit(clouds[0]).score([[0, 1]])
    with pytest.raises(InputError, match="too large"):
        build().fit(clouds[0] * 1e200)


@pytest.mark.parametrize(("scorer", "published"), [(ood.MaxSoftmax(), 0.968904), (ood.Entropy(), 0.968968)])
def test_published_aurocs_of_a_real_model(shared, scorer, published):
    rows = np.load(shared / "predictions/swin_ood/cifar10_vs_cifar100.npz")
    scores = scorer.score(Predictions(probabilities=np.concatenate([rows["id_probs"], rows["ood_probs"]])))
    unfamiliar = np.arange(len(scores)) >= len(rows["id_probs"])
    assert roc_auc_score(unfamiliar, scores) == pytest.approx(published, abs=1e-5)
