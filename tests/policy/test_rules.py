import json
import math
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import binom

import reliaudit as ra
from reliaudit.data.labelsets import by_label
from reliaudit.evaluation.frame import Frame
from reliaudit.io.costs import read_costs
from reliaudit.policy import Head, MultilabelPolicy, fit_policy
from reliaudit.policy.caveats import caveats_of
from reliaudit.rules import Argmax, LeastCost, OperatingPoint, Threshold
from reliaudit.settings import PolicySettings, validated
from reliaudit.splitting import FITTING, source_partitions
from reliaudit.testing.methods import check_rule
from reliaudit.workflows.labels import settings_by_label

REGISTRY = ra.Registry(installed=False)
SKIN = ["BCC", "MEL", "NEV"]
VERSION_1 = Path(__file__).parents[1] / "samples" / "version-1" / "policy.json"


def cases(rows=2000, classes=("no", "yes"), seed=0, **more):
    rng = np.random.default_rng(seed)
    labels = rng.integers(len(classes), size=rows)
    logits = rng.normal(size=(rows, len(classes))) + 1.5 * np.eye(len(classes))[labels]
    return ra.Predictions(logits=logits, labels=labels, classes=classes, **more)


def fitted(source, **settings):
    return fit_policy(source_partitions(source, 0)[0], validated(PolicySettings, settings), REGISTRY)


def as_it_is(rows, **settings):
    return ra.Policy.as_it_is(validated(PolicySettings, settings), rows.classes, REGISTRY)


def reloaded(policy, folder):
    policy.save(folder / "policy.json")
    return ra.Policy.load(folder / "policy.json", REGISTRY)


@pytest.mark.parametrize(
    "rule",
    [
        Argmax(),
        Threshold(at={"no": 0.3}),
        LeastCost(),
        OperatingPoint(sensitivity=0.9, specificity=0.9),
        OperatingPoint(precision=0.8),
    ],
)
def test_the_built_in_rules_keep_the_contract(rule):
    check_rule(rule)


def test_the_contract_catches_a_rule_that_looks_at_the_batch():
    class TopHalf:
        def choose(self, probs):
            return (probs[:, 1] > np.median(probs[:, 1])).astype(int)

    with pytest.raises(AssertionError, match="alone as in any batch"):
        check_rule(TopHalf())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_score_written_as_the_threshold_reaches_it(dtype):
    rows = ra.Predictions(probabilities=np.array([0.6499, 0.65, 0.9], dtype))
    assert as_it_is(rows, threshold=0.65).raw_answers(rows).tolist() == [0, 1, 1]


def test_below_its_threshold_a_class_is_not_answered_even_if_likeliest():
    rows = ra.Predictions(probabilities=[[0.1, 0.6, 0.3], [0.05, 0.9, 0.05]], classes=SKIN)
    assert as_it_is(rows, threshold={"mel": 0.8}).raw_answers(rows).tolist() == [2, 1]


def test_the_published_counts_come_out_from_the_binary_file_and_by_merging(shared):
    table = pd.read_csv(shared / "predictions/skin_resnet18/smartphone.csv")
    classes = [name.removeprefix("logit_") for name in table.filter(like="logit_")]
    rows = ra.Predictions(
        logits=table.filter(like="logit_").to_numpy(), labels=table["label"], classes=classes
    )
    benign = [name for name in classes if name not in ("BCC", "MEL")]
    model = as_it_is(rows, merge={"benign": benign, "malignant": ["BCC", "MEL"]}, threshold=0.1)
    rows = model.accepted(rows.subset(rows.known))
    assert np.bincount(2 * rows.labels + model.raw_answers(rows)).tolist() == [170, 231, 64, 451]


def test_least_cost_agrees_with_a_loop_and_leaves_the_probabilities():
    source, new = cases(classes=SKIN), cases(200, SKIN, seed=1)
    plain, costed = (fitted(source, **more).decide(new) for more in ({}, {"cost": {"MEL": 20}}))
    expected = [
        min(range(3), key=lambda a: sum(p[y] * (20 if y == 1 else 1) for y in range(3) if y != a))
        for p in plain.probs
    ]
    assert costed.predicted.tolist() == expected != plain.predicted.tolist()
    assert np.array_equal(costed.probs, plain.probs) and np.array_equal(costed.sets, plain.sets)
    assert np.array_equal(costed.confidence, costed.probs[np.arange(200), expected])


@pytest.mark.parametrize(
    "content",
    [
        b"true,no,yes\nno,0,1\nyes,7.5,0\n",
        b"Costs in euros\n\n;no;yes\nno;0;1\nyes;7,5;0",
        b"\xef\xbb\xbf;YES;no;\r\nyes; ;7.5;\r\nno;1;0;\r\n;;;\r\n",
        b'"no"\t"yes"\n"no"\t0\t1\n"yes"\t7.5\t0',
    ],
)
def test_a_table_of_costs_is_read_as_it_was_saved(tmp_path, content):
    (tmp_path / "costs.csv").write_bytes(content)
    assert as_it_is(cases(4), costs=tmp_path / "costs.csv").costs.tolist() == [[0, 1], [7.5, 0]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (",no,yes\nno,0,1\n", "none for yes taken for no"),
        (",no,yes\nno,0,1\nyes,lots,0", "'lots' is not a number"),
        (",no,yes\nno,0,1\nyes,inf,0", "infinite"),
        (",no,no\nno,0,1\nyes,5,0", "Two columns"),
        (",no,yes\nno,0,1\nno,0,2", "twice"),
        (",no,yes\nno,1,0\nyes,0,5", "gains"),
        (",no,yess\nno,0,1\nyes,5,0", "Did you mean 'yes'"),
    ],
)
def test_a_faulty_table_of_costs_names_its_fault(tmp_path, text, cause):
    (tmp_path / "costs.csv").write_text(text)
    with pytest.raises(ra.InputError, match=cause):
        as_it_is(cases(4), costs=read_costs(tmp_path / "costs.csv"))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"threshold": 0.1}, "needs the name of one"),
        ({"threshold": {"MEL": 10}}, "divide by 100"),
        ({"threshold": {"MEL": 0.1}, "operate": "sensitivity>=0.9"}, "only one"),
        ({"operate": "auroc>=0.9"}, "Cannot read the operating point"),
        ({"operate": ["sensitivity[class=MEL]>=0.9", "sensitivity[class=BCC]>=0.9"]}, "one class"),
        ({"rule": "least_cost"}, "needs costs"),
        ({"rule": "own_answers"}, "--predicted"),
        ({"aggregate": "mean"}, "--group"),
    ],
)
def test_a_rule_that_cannot_be_met_says_why(settings, cause):
    with pytest.raises(ra.InputError, match=cause):
        fitted(cases(400, SKIN), **settings)


@pytest.mark.parametrize("count", [59, 93, 400])
def test_an_operating_point_is_the_published_order_statistic(count):
    risk = np.arange(1, count + 1) / (count + 1)
    rank = max(k for k in range(1, count + 1) if binom.cdf(k - 1, count, 0.05) <= 0.05)
    probs = np.c_[1 - risk, risk]
    assert OperatingPoint(sensitivity=0.95).fit(probs, np.ones(count)).low_ == risk[rank - 1]
    mirrored = OperatingPoint(specificity=0.95).fit(probs, np.zeros(count))
    assert mirrored.choose(probs).sum() == rank - 1


def test_too_few_positives_flag_everything_and_say_how_many_are_needed(tmp_path):
    source = cases(groups=np.arange(2000) % 64)
    policy = reloaded(fitted(source, operate="sensitivity>=0.95"), tmp_path)
    assert policy.decide(source).predicted.all() and not policy.rule.valid_
    assert "Too few positives" in policy.caveats[0] and "59 are needed" in policy.caveats[0]


def test_a_certified_gates_rows_have_no_say_in_the_operating_point():
    source = cases(partitions=[*FITTING, "test"] * 500)
    changed = source.replace(labels=np.where(source.partitions == "threshold", 1, source.labels))
    settings = {"operate": "sensitivity>=0.9", "gate": "certified"}
    assert fitted(source, **settings).thresholds == fitted(changed, **settings).thresholds


def test_three_ways_keep_both_promises_and_never_accept_the_unsure():
    policy = fitted(cases(), operate=["sensitivity>=0.95", "specificity[class=yes]>=95%"])
    new = cases(20_000, seed=1)
    table = policy.apply(new)
    assert (table["zone"] != "rule_out")[new.labels == 1].mean() >= 0.95
    assert (table["zone"] != "rule_in")[new.labels == 0].mean() >= 0.95
    unsure = table[table["zone"] == "unsure"]
    assert 0.2 < len(unsure) / len(new) < 0.7 and set(unsure["class"]) == {"yes"}
    assert "accept" not in set(unsure["action"])


def test_the_certificate_is_about_the_rules_answers_and_counts_outside_rows():
    def world(rows, seed):
        drawn = cases(rows, seed=seed)
        strange = (np.random.default_rng(seed + 9).random(rows) < 0.15) & (drawn.probabilities[:, 1] < 0.4)
        return drawn.replace(labels=np.where(strange, "other", drawn.label_names))

    gate, new = {"name": "certified", "max_error": 0.2}, world(50_000, 1)
    decisions = fitted(world(8000, 0), threshold=0.1, gate=gate).decide(new)
    accepted = decisions.actions == 0
    assert accepted.mean() > 0.3 and 0.15 < (decisions.predicted != new.labels)[accepted].mean() <= 0.2


def test_weights_undo_a_sample_that_favours_high_scores():
    everyone, new = cases(40_000), cases(40_000, seed=1)
    chance = np.where(everyone.probabilities[:, 1] > 0.5, 1.0, 0.2)
    sample = everyone.replace(weights=1 / chance).subset(np.random.default_rng(5).random(40_000) < chance)
    weighted, naive = (
        fitted(rows, operate="sensitivity>=0.9").decide(new)
        for rows in (sample, sample.replace(weights=None))
    )
    assert weighted.predicted[new.labels == 1].mean() >= 0.9 > 0.86 > naive.predicted[new.labels == 1].mean()
    assert fitted(sample).decide(new).actions.tolist().count(0) / len(new) == pytest.approx(0.35, abs=0.02)
    assert any("clustered cannot use weights" in note for note in fitted(sample, conformal="clustered").notes)


def test_own_decisions_are_kept_and_asked_for():
    source = cases()
    own = source.replace(predicted=source.probabilities[:, 1] > 0.8)
    policy = fitted(own)
    assert np.array_equal(policy.decide(own).predicted, own.answers)
    with pytest.raises(ra.InputError, match="--predicted"):
        policy.decide(source)


def test_a_marker_is_cut_on_its_own_scale_and_still_calibrated(tmp_path):
    source = cases()
    reading = 5000 + 400 * np.diff(source.scores)[:, 0]
    marker = source.replace(logits=reading, ranks_only=True)
    policy = reloaded(fitted(marker, threshold=4800), tmp_path)
    decisions = policy.decide(marker)
    assert np.array_equal(decisions.predicted, reading >= 4800)
    assert np.array_equal(policy.raw_answers(marker), reading >= 4800)
    assert np.abs(decisions.probs - softmax(1.5 * source.scores, axis=1)).max() < 0.1
    assert 4000 < fitted(marker, operate="sensitivity>=0.9").thresholds["yes"] < 5000
    assert not as_it_is(marker).has_raw_answers(marker)
    with pytest.raises(ra.InputError, match="fitted on a score that only ranks, but these are logits"):
        policy.decide(source)


def test_a_saved_policy_merges_and_aggregates_by_itself(tmp_path):
    source = cases(classes=SKIN)
    source = source.replace(groups=[f"{label}-{row % 400}" for row, label in enumerate(source.labels)])
    policy = reloaded(fitted(source, merge={"bad": ["BCC", "MEL"]}, aggregate="max", threshold=0.3), tmp_path)
    table = policy.apply(source.replace(labels=None))
    assert (policy.model_classes, policy.classes) == (tuple(SKIN), ("NEV", "bad"))
    assert sorted(table["id"]) == sorted(set(source.groups))
    assert ((table["class"] == "bad") == (table["prob_bad"] >= 0.3)).all()
    pd.testing.assert_frame_equal(policy.apply(policy.accepted(source)), table)


def test_a_head_is_saved_applied_and_asks_for_features(tmp_path):
    rng = np.random.default_rng(0)
    rows = cases(400, features=rng.normal(size=(400, 50)))
    head = Head(0.5, np.array([0.0, 1.0]), rng.normal(size=(50, 2)))
    policy = fitted(rows, calibrator="none").refitted("target:phone", head=head, fitted_on="target:phone")
    policy = pickle.loads(pickle.dumps(reloaded(policy, tmp_path)))
    probs = policy.decide(rows).probs
    assert np.allclose(probs, softmax(0.5 * rows.scores + [0, 1] + rows.features @ head.weights, axis=1))
    assert all(np.array_equal(policy.decide(rows.subset([row])).probs[0], probs[row]) for row in range(20))
    assert policy.parts_fitted_on["head"] == "target:phone" and next(caveats_of(policy))["parts"] == [
        "conformal",
        "gate",
    ]
    with pytest.raises(ra.InputError, match="50 features"):
        policy.decide(rows.replace(features=None))
    assert not (policy.closed().decide(rows).actions == 0).any()


@pytest.mark.parametrize("digits", [3, 16])
def test_a_policy_knows_its_own_data_and_no_other(digits):
    def rounded(rows):
        return rows.replace(probabilities=rows.probabilities[:, 1].round(digits))

    source = rounded(cases(600))
    policy = fitted(source)
    assert policy.was_fitted_on(source.subset(slice(None, None, -1)))
    assert not any(policy.was_fitted_on(rounded(cases(size, seed=1))) for size in (600, 50_000))
    assert not policy.was_fitted_on(source_partitions(source, 0)[0]["test"])


def test_signals_that_did_nothing_are_not_listed():
    assert [signal["name"] for signal in fitted(cases()).to_json()["signals"]] == [
        *("confidence", "entropy", "energy", "set_size")
    ]


@pytest.mark.parametrize("left", ["conformal thresholds and gate", "gate", None])
def test_an_old_repair_with_the_sources_certificate_is_called_out(tmp_path, recwarn, left):
    content = json.loads(VERSION_1.read_text())
    note = "Repaired for phone by a new gate, on top of the cheaper fixes."
    note += f" Fitted on source rows, with no promise for phone: the {left}." if left else ""
    state = {"accept_": 0.0, "review_": 1.0, "valid_": True, "evidence_": ""}
    gate = {"name": "certified", "settings": {"max_error": 0.05}, "state": state}
    path = tmp_path / "policy.json"
    path.write_text(json.dumps(content | {"fitted_on": "target:phone", "notes": [note], "gate": gate}))
    policy = ra.Policy.load(path, REGISTRY)
    assert policy.rule.name == "argmax" and len(recwarn) == bool(left)
    assert ("does not hold on phone" in policy.caveats[0]) == bool(left)
    assert any("outside the classes" in caveat for caveat in policy.caveats)


@pytest.mark.parametrize(
    ("part", "state", "cause"),
    [
        ("calibrator", {"temperature_": -1.0}, "above 0"),
        ("gate", {"accept_": None}, "must be numbers"),
        ("gate", {"accept_": math.nan}, "must be numbers"),
        ("gate", {"accept_": 99.0}, "above its review_"),
        ("conformal", {"thresholds_": {"$array": ["nan", 1], "dtype": "float64", "shape": [2]}}, "numbers"),
        ("rule", {"thresholds_": {"yes": None}}, "must be numbers"),
        ("signals", None, "no signal"),
    ],
)
def test_numbers_that_make_no_sense_do_not_load(tmp_path, part, state, cause):
    content = fitted(cases(400), calibrator="temperature", threshold=0.2).to_json()
    content[part] = content[part] | {"state": content[part]["state"] | state} if state else []
    (tmp_path / "policy.json").write_text(json.dumps(content))
    with pytest.raises(ra.InputError, match=cause):
        ra.Policy.load(tmp_path / "policy.json", REGISTRY)


def test_each_label_has_its_own_threshold_in_one_file(tmp_path):
    rng = np.random.default_rng(0)
    truth, names = rng.integers(2, size=(800, 2)), ["mass", "edema"]
    tasks = by_label(logits=rng.normal(size=(800, 2)) + 2 * truth - 1, labels=truth, classes=names)
    flags = {"threshold": {"*": 0.4, "Edema": 0.1}}
    settings = settings_by_label(validated(PolicySettings, flags), names)
    policies = {
        name: fit_policy(source_partitions(tasks[name], 0)[0], settings[name], REGISTRY) for name in names
    }
    table = reloaded(MultilabelPolicy(policies), tmp_path).apply(dict(reversed(tasks.items())))
    assert ((table["class_mass"] == "yes") == (table["prob_mass"] >= 0.4)).all()
    assert (table["labels"].str.contains("edema") == (table["prob_edema"] >= 0.1)).all()
    both = (table[["action_mass", "action_edema"]] == "accept").all(axis=1)
    assert both.any() and ((table["action"] == "accept") == both).all()


def test_costs_and_zones_are_measured_as_a_count_gives_them():
    new = cases(500, seed=1)
    policy = fitted(cases(), operate=["sensitivity>=0.9", "precision>=0.9"], cost={"yes": 5})
    frame, table = Frame(new, resamples=100).under(policy), policy.apply(new)
    sick, flagged, zone = new.labels == 1, table["class"] == "yes", table["zone"]
    expected = {
        "expected_cost": (5 * (sick & ~flagged) + (flagged & ~sick)).mean(),
        "constant_cost": (~sick).mean(),
        "unsure_rate": (zone == "unsure").mean(),
        "rule_out_sensitivity": (zone[sick] != "rule_out").mean(),
        "rule_out_npv": (~sick[zone == "rule_out"]).mean(),
        "rule_in_specificity": (zone[~sick] != "rule_in").mean(),
        "rule_in_precision": sick[zone == "rule_in"].mean(),
    }
    assert {name: frame.estimate(name).value for name in expected} == pytest.approx(expected)
    assert frame.estimate("constant_cost").note == "always answering yes"
    assert Frame(new).estimate("expected_cost").missing and frame.raw.estimate("unsure_rate").missing


def test_an_operating_point_keeps_its_promise():
    from simulations.rules import simulate
    from simulations.worlds import World

    outcome = simulate(World(prevalence=(0.7, 0.3), skill=1.2), 200, "sensitivity", 0.9, 120, population=8000)
    assert outcome["valid"] == 1 and outcome["broken"] <= 0.09 and outcome["reached"] < 0.96


class Cautious(ra.rules.Argmax):
    """A plugin's rule, with attributes whose names the built-in rules use too."""

    remark, note_ = "for its own use", ""

    def __init__(self, *, promise=""):
        self.promise = promise

    def fit(self, probs, labels):
        return self

    @ra.hookimpl
    def register_rules(self, register):
        register("cautious", Cautious)


@pytest.mark.parametrize("promise", ["", "few misses"])
def test_a_plugins_rule_brings_its_own_promise(drawn, promise):
    rule, registry = {"name": "cautious", "promise": promise}, ra.Registry([Cautious()], installed=False)
    policy = ra.audit(
        drawn(400), policy={"rule": rule}, analysis={"resamples": 100}, registry=registry
    ).policy
    assert [promise in caveat for caveat in policy.caveats] == [True] * bool(promise)
