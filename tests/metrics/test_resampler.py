import numpy as np
import pytest

from reliaudit.stats import Resampler
from reliaudit.stats.binomial import grouped_rate
from reliaudit.stats.strata import post_stratified


def limits(estimate):
    return estimate.value, estimate.low, estimate.high


@pytest.mark.parametrize("units", [np.arange(90), np.arange(90) // 3])
def test_rates_and_means_honour_weights_and_still_count_rows(units):
    rng = np.random.default_rng(0)
    hits, among, weights = rng.random(90) < 0.7, rng.random(90) < 0.6, rng.uniform(1, 30, 90)
    resampler = Resampler(units, weights=weights)
    rate = resampler.rate(hits, among)
    assert (rate.value, rate.n) == (
        pytest.approx(np.average(hits[among], weights=weights[among])),
        among.sum(),
    )
    assert limits(rate) == pytest.approx(limits(grouped_rate(hits[among], units[among], weights[among])))
    assert limits(rate) == pytest.approx(limits(Resampler(units, weights=weights / 1e4).rate(hits, among)))
    assert resampler.mean(hits * 2.0, (0, 2)).value == pytest.approx(2 * np.average(hits, weights=weights))


def test_a_weight_earns_no_more_confidence_than_copies_in_one_group():
    hits, copies = np.arange(60) % 4 > 0, np.arange(60) % 7 + 1
    copied = grouped_rate(hits.repeat(copies), np.arange(60).repeat(copies))
    assert limits(grouped_rate(hits, np.arange(60), copies * 1.0)) == pytest.approx(limits(copied))
    assert limits(grouped_rate(hits, np.arange(60), np.full(60, 50.0))) == pytest.approx(
        limits(grouped_rate(hits, np.arange(60)))
    )


def drawn_weights(seed, resamples, groups):
    return np.random.default_rng([seed, 1]).standard_exponential((resamples, groups + 1))[:, :-1]


@pytest.mark.parametrize(("count", "kept"), [(1, 1), (5, 0.02), (60, 1), (300, 1), (300, 0.5), (300, 0)])
@pytest.mark.parametrize("counting", [False, True])
def test_sums_are_resampled_alike_however_few_cells_are_filled(count, kept, counting):
    rng = np.random.default_rng(0)
    units, weights, rows = np.arange(800) // 2, rng.uniform(1, 3, 800), rng.random(800) < kept
    values, cells = rng.normal(size=rows.sum()), rng.integers(count, size=rows.sum())
    resampler = Resampler(units, seed=3, weights=weights)
    by_row = np.vstack([np.ones(400), drawn_weights(3, 1000, 400)])[:, resampler.buckets] * weights
    expected = (by_row[:, rows] / weights.mean() * (1 if counting else values)) @ np.eye(count)[cells]
    found = resampler.sums(None if counting else values, cells, count, rows)
    np.testing.assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize("groups_of_another", [20, 50, 900])
def test_a_rates_draws_do_not_depend_on_other_resamplers(groups_of_another):
    another = Resampler(np.arange(groups_of_another), 200, seed=4)
    another.sums()
    hits, cells, resampler = np.arange(50) % 3 > 0, np.arange(50) % 2, Resampler(np.arange(50), 200, seed=4)
    weights = drawn_weights(4, 200, 50)[:, resampler.buckets]
    for cell, rate in enumerate(resampler.rates(hits, cells, 2)):
        own = weights[:, cells == cell]
        assert rate.noted("a copy").draws == pytest.approx(own @ hits[cells == cell] / own.sum(axis=1))


def test_the_rates_of_very_many_classes_keep_their_draws():
    hits, cells, resampler = np.arange(900) < 600, np.arange(900) % 300, Resampler(np.arange(900))
    weights, own = drawn_weights(0, 1000, 900)[:, resampler.buckets], cells == 7
    expected = weights @ (hits & own) / (weights @ own)
    assert resampler.rates(hits, cells, 300)[7].draws == pytest.approx(expected) and expected.std() > 0


def partly_labelled(rng, rows, labels, informative=True):
    confidence = rng.beta(0.6, 0.2, rows)
    right = rng.random(rows) < (confidence if informative else 0.75)
    labelled = np.arange(rows) < labels
    strata = post_stratified(confidence, rng.integers(3, size=rows), np.arange(rows), labelled)
    return right[labelled], strata


@pytest.mark.parametrize(
    ("labels", "informative", "widest"), [(200, True, 0.8), (200, False, 1.03), (1500, True, 0.85)]
)
def test_unlabelled_rows_tighten_an_interval_that_still_holds(labels, informative, widest):
    rng, covered, ratios = np.random.default_rng(0), [], []
    for seed in range(150):
        right, strata = partly_labelled(rng, 5000, labels, informative)
        tight, alone = (Resampler(np.arange(labels), 100, seed, strata=s) for s in (strata, None))
        for first, second in [
            (tight.rate(right), alone.rate(right)),
            (tight.mean(right * 1.0, (0, 1)), alone.mean(right * 1.0, (0, 1))),
        ]:
            covered.append(first.low <= 0.75 <= first.high)
            ratios.append((first.high - first.low) / (second.high - second.low))
    assert np.reshape(covered, (-1, 2)).mean(axis=0).min() >= 0.92
    assert np.reshape(ratios, (-1, 2)).mean(axis=0).max() <= widest


def test_labels_that_follow_the_scores_are_not_reweighted_unless_their_weights_say_how():
    rng = np.random.default_rng(0)
    confidence, answers, units = rng.random(4000), np.zeros(4000, int), np.arange(4000)
    chances = np.where(confidence > 0.5, 0.3, 0.05)
    labelled = rng.random(4000) < chances
    assert post_stratified(confidence, answers, units, labelled) is None
    strata = post_stratified(confidence, answers, units, labelled, np.where(labelled, 1 / chances, np.nan))
    assert np.average(confidence[labelled], weights=strata.weights) == pytest.approx(0.5, abs=0.015)
