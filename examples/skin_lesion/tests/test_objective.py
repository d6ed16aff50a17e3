import numpy as np
import pytest
import torch
from scipy.special import logsumexp, softmax
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel

from reliaudit_skin_lesion import loss
from reliaudit_skin_lesion.sampling import draw_batches
from reliaudit_skin_lesion.settings import Loss, Training
from reliaudit_skin_lesion.training import rate_factor


def test_the_objective_is_the_papers_formula():
    rng = np.random.default_rng(0)
    logits, labels = rng.normal(size=(9, 3)), rng.integers(3, size=9)
    groups, counts = np.array([0, 0, 0, 1, 1, 1, 1, -1, -1]), np.array([100, 25, 4])
    p = softmax(logits, axis=1)[range(9), labels]
    rows = -(129 / 17 * np.array([1 / 10, 1 / 5, 1 / 2]))[labels] * (1 - p) ** 2 * np.log(p)
    expected = rows.mean() + 0.1 * 0.1 * logsumexp([rows[:3].mean() / 0.1, rows[3:7].mean() / 0.1])
    tensors = map(torch.tensor, (logits, logits, labels, groups, groups))
    assert loss.Objective(Loss(), torch.tensor(counts))(*tensors).item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("groups", "expected"), [([0, 0, 1, -1], 1.5), ([0, 1, -1, -1], 0.0)])
def test_a_group_needs_two_rows_and_a_known_sex(groups, expected):
    losses = torch.tensor([1.0, 2.0, 9.0, 9.0])
    assert loss.worst_group(losses, torch.tensor(groups), 0.1).item() == pytest.approx(expected)


@pytest.mark.parametrize("gamma", [0, 0.5, 2])
def test_a_certain_prediction_has_a_finite_gradient(gamma):
    logits = torch.tensor([[200.0, 0.0], [0.0, 200.0]], requires_grad=True)
    loss.focal(logits, torch.tensor([0, 0]), torch.ones(2), gamma).sum().backward()
    assert logits.grad.tolist() == [pytest.approx([0, 0]), pytest.approx([-1, 1])]


def test_alignment_is_the_mmd_of_the_classes_that_both_domains_hold():
    embeddings = np.random.default_rng(1).normal(size=(12, 5))
    labels = np.array([0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2])
    domains = np.array([0, 0, 1, 1, 1, 0, 0, 0, 1, 0, 0, 0])
    scale = euclidean_distances(embeddings, squared=True).mean()

    def kernel(first, second):
        return np.mean([rbf_kernel(first, second, gamma=1 / (scale * 2.0**power)) for power in range(-2, 3)])

    pairs = [[embeddings[(labels == label) & (domains == domain)] for domain in (0, 1)] for label in (0, 1)]
    expected = np.mean([kernel(x, x) + kernel(y, y) - 2 * kernel(x, y) for x, y in pairs])
    visual, labels, domains = torch.tensor(embeddings).float(), torch.tensor(labels), torch.tensor(domains)
    assert loss.conditional_mmd(visual, labels, domains).item() == pytest.approx(expected, rel=1e-4)
    assert loss.conditional_mmd(visual, labels, 0 * domains).item() == 0
    plain, aligned = (
        loss.Objective(Loss(alignment_weight=weight), torch.ones(5))(visual, visual, labels, domains, domains)
        for weight in (0, 0.5)
    )
    assert (aligned - plain).item() == pytest.approx(0.5 * expected, rel=1e-4)


@pytest.fixture
def rows():
    rng = np.random.default_rng(2)
    return rng.choice(3, 2000, p=[0.8, 0.16, 0.04]), rng.choice(2, 2000, p=[0.85, 0.15]), rng.choice(2, 2000)


def test_every_batch_is_domain_balanced_and_holds_both_groups(rows):
    _, domains, groups = rows
    batches = draw_batches(*rows, Training(), np.random.default_rng(0))
    assert batches.shape == (63, 32)
    assert set(domains[batches].sum(axis=1)) == {16}
    assert set(groups[batches].sum(axis=1)) <= set(range(13, 20))
    assert np.ptp(np.bincount(batches.ravel(), minlength=2000)[domains == 1]) <= 1


def test_without_balancing_an_epoch_holds_each_row_once(rows):
    batches = draw_batches(*rows, Training(batch_size=40, domain_balance=0), np.random.default_rng(0))
    assert sorted(batches.ravel()) == list(range(2000))


def test_class_balance_draws_by_a_power_of_the_counts(rows):
    settings = Training(draws=3200, domain_balance=0, class_balance=0.5)
    drawn = np.bincount(rows[0][draw_batches(*rows, settings, np.random.default_rng(0))].ravel())
    roots = np.sqrt(np.bincount(rows[0]))
    np.testing.assert_allclose(drawn, 3200 * roots / roots.sum(), atol=4)


def test_the_rate_rises_and_then_decays():
    assert [rate_factor(at, 0.2) for at in (0, 0.1, 0.2, 0.6, 1)] == pytest.approx([0, 0.5, 1, 0.5, 0])
