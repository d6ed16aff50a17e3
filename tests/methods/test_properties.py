"""Invariants of every built-in component, on generated rows with ties, zeros and extreme values."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from reliaudit import NotAvailable, Predictions, calibration, ood, uncertainty
from reliaudit.plugins.state import Named
from reliaudit.uncertainty import Evidence

pytestmark = pytest.mark.filterwarnings("error", "ignore::reliaudit.errors.ThinDataWarning")
seeded = settings(max_examples=20, derandomize=True, deadline=None, database=None)
CONFORMAL = [
    ("lac", {}),
    ("lac", {"by": None}),
    ("aps", {}),
    ("aps", {"by": None, "randomised": True}),
    ("raps", {"randomised": True}),
    ("raps", {"by": None}),
    ("group_weighted", {"min_cell": 3}),
    ("clustered", {"clusters": 2}),
]


@st.composite
def problems(choose, scales=(0, 0.01, 1, 5, 1e3)):
    """Logits and labels, with a random generator for whatever else a test needs."""
    rng = np.random.default_rng(choose(st.integers(0, 2**32)))
    rows, classes = choose(st.sampled_from([60, 1, 2, 9, 150])), choose(st.sampled_from([3, 2, 5, 70]))
    logits = 2 * rng.standard_normal((rows, classes))
    noise = choose(st.sampled_from([1, 0, 100]))
    labels = (logits + noise * rng.gumbel(size=logits.shape)).argmax(axis=1)
    if choose(st.booleans()):
        logits = logits.round()
    if choose(st.integers(0, 4)) == 4:
        labels[:] = labels[0]
    return logits * choose(st.sampled_from(scales[::-1])), labels, rng


def one_at_a_time(method, inputs):
    return np.concatenate([method(inputs[[row]]) for row in range(min(len(inputs), 12))])


@pytest.mark.parametrize("name", calibration.BUILTINS)
class TestCalibrators:
    @seeded
    @given(problems(scales=(0, 1e-30, 1, 1e3, 1e30, 1e307)), st.sampled_from([np.float16, np.float32, float]))
    def test_any_finite_logits_give_probabilities_alone_and_reloaded(
        self, registry, reloaded, name, problem, dtype
    ):
        logits, labels, _ = problem
        logits = logits.clip(-float(np.finfo(dtype).max), float(np.finfo(dtype).max)).astype(dtype)
        named = Named.create(registry, "calibrator", name)
        probs = named.component.fit(logits, labels).predict_proba(logits)
        assert probs.min() >= 0
        assert probs.sum(axis=1) == pytest.approx(1, abs=1e-12)
        assert np.array_equal(one_at_a_time(reloaded(named, "calibrator").predict_proba, logits), probs[:12])

    @seeded
    @given(problems(scales=(0, 0.01, 5, 1)))
    def test_row_order_class_order_and_dtype_do_not_matter(self, registry, name, problem):
        logits, labels, rng = problem
        logits = logits.astype(np.float16)
        rows, order = rng.permutation(len(logits)), rng.permutation(logits.shape[1])
        if name == "isotonic":  # It pools equal probabilities, which rounding in another order can part.
            order = np.sort(order)
        expected = registry.create("calibrator", name).fit(logits, labels).predict_proba(logits)
        moved = logits[:, order].astype(np.float64)
        fitted = registry.create("calibrator", name).fit(moved[rows], order.argsort()[labels][rows])
        assert np.abs(fitted.predict_proba(moved) - expected[:, order]).max() < 1e-3


@pytest.mark.parametrize(("name", "options"), CONFORMAL)
class TestConformal:
    @seeded
    @given(problems(), st.sampled_from([np.float16, np.float32, float]))
    def test_order_dtype_batch_and_saving_do_not_matter(
        self, registry, reloaded, name, options, problem, dtype
    ):
        logits, labels, rng = problem
        probs = softmax(logits, axis=1).astype(dtype)
        domains, groups = rng.integers(2, size=len(labels)), rng.integers(40, size=len(labels))
        named = Named.create(registry, "conformal", name, {"alpha": 0.25, **options})
        sets = named.component.fit(probs, labels, domains, groups).predict_set(probs)
        assert np.array_equal(one_at_a_time(reloaded(named, "conformal").predict_set, probs), sets[:12])

        rows, order = rng.permutation(len(probs)), rng.permutation(probs.shape[1])
        moved = probs[:, order].astype(np.float64)
        named.component.fit(moved[rows], order.argsort()[labels][rows], domains[rows], groups[rows])
        assert np.array_equal(named.component.predict_set(moved), sets[:, order])

    @seeded
    @given(problems())
    def test_sets_grow_as_alpha_shrinks_and_cover_their_own_rows(self, registry, name, options, problem):
        logits, labels, _ = problem
        probs, before = softmax(logits, axis=1), False
        for alpha in (0.9, 0.5, 0.2, 0.1, 0.01):
            fitted = registry.create("conformal", name, {"alpha": alpha, **options}).fit(probs, labels)
            sets = fitted.predict_set(probs)
            assert (sets >= before).all()
            assert name == "clustered" or sets[np.arange(len(labels)), labels].mean() >= 1 - alpha
            before = sets


@pytest.mark.parametrize(
    ("kind", "name"),
    [*(("uncertainty", name) for name in uncertainty.BUILTINS), *(("ood", name) for name in ood.BUILTINS)],
)
@settings(seeded, max_examples=10)
@given(problems(scales=(0, 1, 1e3, 1e30)), st.sampled_from([np.float32, float]), st.booleans())
def test_scores_are_finite_and_ignore_batch_and_class_order(registry, kind, name, problem, dtype, as_logits):
    logits, labels, rng = problem
    passes = logits[:, None] * rng.uniform(0.5, 2, (len(logits), 3, logits.shape[1]))
    scores, passes = (
        (each if as_logits else softmax(each, axis=-1)).astype(dtype) for each in (logits, passes)
    )
    given = {"logits" if as_logits else "probabilities": scores}
    source = Predictions(**given, labels=labels, passes=passes, features=logits[:, :4].astype(dtype))
    scorer = registry.create(kind, name)

    def score(rows):
        if kind == "ood":
            return scorer.score(rows)
        return scorer.score(Evidence(rows, rows.probabilities, rows.probabilities > 0.123))

    try:
        scorer = scorer.fit(source) if kind == "ood" else scorer
        batch = score(source)
    except NotAvailable:
        assert name in ("energy", "max_logit")
        return
    assert np.isfinite(batch).all()
    assert [score(source.subset([row]))[0] for row in range(len(source))[:6]] == batch[:6].tolist()
    assert score(source.in_class_order(source.classes[::-1])) == pytest.approx(batch, abs=1e-9)
