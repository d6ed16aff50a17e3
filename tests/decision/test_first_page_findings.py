"""The findings that change a decision, though every requirement may pass."""

import numpy as np
import pytest
from scipy.special import expit

import reliaudit as ra
from reliaudit.diagnostics import worst_first
from reliaudit.io import read_predictions
from reliaudit.outcomes import Finding, Outcome
from reliaudit.requirements import parse_requirements
from reliaudit.workflows.evaluating import assess
from reliaudit.workflows.studies import fitted_studies, frozen_studies

QUICK = {"resamples": 100, "by": []}


def found(studies, *require):
    return {each.kind: each for each in assess(studies, parse_requirements(require)).findings}


def validated(datasets, threshold, **analysis):
    source = "old" if "old" in datasets else None
    return found(frozen_studies(datasets, {"threshold": threshold}, source=source, analysis=QUICK | analysis))


def screened(seed, shift=0.0, skill=2.0, rate=0.3, count=2000):
    """Without a shift, the probabilities are calibrated."""
    rng = np.random.default_rng(seed)
    labels = (rng.random(count) < rate).astype(int)
    odds = skill * (rng.normal(size=count) + skill * (labels - 0.5)) + np.log(rate / (1 - rate))
    return ra.Predictions(probabilities=expit(odds + shift), labels=labels)


@pytest.mark.parametrize(
    ("target", "shifted"),
    [({"shift": 2}, True), ({"shift": -2}, True), ({}, False), ({"shift": 1, "skill": 1}, False)],
)
def test_a_shift_is_named_only_where_the_ranking_held(target, shifted):
    assert ("scores_shifted" in validated({"old": screened(0), "new": screened(1, **target)}, 0.3)) == shifted


def test_real_scanner_b_kept_its_ranking(shared):
    folder = shared / "predictions" / "scanners_mammography"
    old, new = (read_predictions(folder / f"{name}.csv", group="patient") for name in "AB")
    numbers = validated({"old": old, "new": new.replace(classes=old.classes)}, 0.193)[
        "scores_shifted"
    ].numbers
    assert [numbers["before"].value, numbers["after"].value] == pytest.approx([0.893, 0.905], abs=0.001)
    assert numbers["sensitivities"]["0"] == pytest.approx([0.818, 0.325], abs=0.001)


@pytest.mark.parametrize(("shift", "threshold", "rival"), [(-4, 0.1, "everyone"), (5, 0.6, "no one")])
def test_net_benefit_is_judged_at_the_threshold_in_use(shift, threshold, rival):
    rows = screened(0, shift)
    flagged, ill, odds = rows.scores[:, 1] >= threshold, rows.labels == 1, threshold / (1 - threshold)
    numbers = validated({"new": rows}, threshold)["harmful_threshold"].numbers
    assert numbers["rival"] == rival
    assert numbers["figure"].value == pytest.approx(np.mean(flagged & ill) - odds * np.mean(flagged & ~ill))
    assert "harmful_threshold" not in validated({"new": screened(0)}, threshold)


def test_net_benefit_is_judged_at_the_stated_prevalence():
    datasets = {"new": screened(0)}
    assert validated(datasets, 0.3, prevalence={"1": 0.01})["harmful_threshold"].numbers["rival"] == "no one"


def test_real_screening_on_phones_loses_to_acting_on_everyone(shared):
    path = shared / "predictions" / "skin_binary" / "smartphone.csv"
    rows = read_predictions(path, scores="risk", classes="benign,malignant", group="case")
    assert validated({"phone": rows}, 0.1)["harmful_threshold"].numbers["rival"] == "everyone"


def test_real_gate_accepts_a_melanoma_at_home_and_more_wrong_cases_on_phones(shared):
    folder = shared / "predictions" / "skin_resnet18"
    source = read_predictions(folder / "dermoscopy.csv", group="case", partition="partition")
    phones = read_predictions(folder / "smartphone.csv", group="case")
    (study,) = fitted_studies(source, {"phone": phones}, analysis=QUICK)
    findings = found([study], "sensitivity[class=MEL]>=0.5")
    home, away = study.source, study.targets[0]
    missed = home.accepted & ~home.right & (home.predictions.label_names == "MEL")
    melanomas = findings["accepted_on_source"]
    assert (melanomas.class_, melanomas.severity, melanomas.numbers["count"]) == (
        "MEL",
        "warning",
        missed.sum(),
    )
    assert findings["accepted_errors"].numbers["after"].value == pytest.approx(
        1 - away.right[away.accepted].mean()
    )


def test_a_required_class_that_is_wrongly_accepted_is_counted_on_the_target_too():
    def rows(seed):
        rng = np.random.default_rng(seed)
        labels = rng.integers(2, size=4000)
        return ra.Predictions(logits=rng.normal(size=4000) + labels - 0.5, labels=labels)

    result = ra.audit(rows(0), {"new": rows(1)}, require="sensitivity[class=1]>=0.5", analysis=QUICK)
    decided = result.decisions["new"]
    cleared = (decided["action"] == "accept") & (decided["class"].astype(int) == 0) & (rows(1).labels == 1)
    counts = {
        each.dataset: each.numbers["count"] for each in result.findings if each.kind == "accepted_on_source"
    }
    assert counts["new"] == cleared.sum() > 0


def test_a_gate_that_accepts_more_at_the_same_error_rate_lets_more_mistakes_through():
    def rows(sure):
        labels, margins = np.arange(8000) % 2, np.random.default_rng(0).random(8000) + sure
        answers = np.where(np.arange(8000) // 2 % 10 == 0, 1 - labels, labels)
        return ra.Predictions(logits=margins[:, None] * np.eye(2)[answers], labels=labels)

    finding = found(fitted_studies(rows(1), {"new": rows(3)}, analysis=QUICK))["accepted_errors"]
    assert (finding.about.metric, finding.numbers["after"].value) == (
        "accepted_wrong_rate",
        pytest.approx(0.1),
    )


def with_a_weak_ward(of_ill, found_there):
    """The model finds 95% of the well and half of the ill. The wards differ in how many are ill, or found."""
    rng = np.random.default_rng(0)
    ward = np.where(np.arange(6000) < 1000, "east", "west")
    ill = rng.random(6000) < np.where(ward == "east", of_ill, 0.1)
    right = rng.random(6000) < np.where(ill, 0.5, np.where(ward == "east", found_there, 0.95))
    odds = np.where(ill == right, 1, -1) * rng.uniform(1, 2, 6000)
    return {"new": ra.Predictions(logits=odds, labels=ill.astype(int), attributes={"ward": ward})}


@pytest.mark.parametrize(("of_ill", "found_there", "by_mix"), [(0.7, 0.95, True), (0.1, 0.65, False)])
@pytest.mark.parametrize(("limit", "missed"), [(0.8, 0.8), (0.5, None), (0.95, None)])
def test_a_weak_subgroup_says_where_it_misses_what_all_pass(of_ill, found_there, by_mix, limit, missed):
    studies = frozen_studies(with_a_weak_ward(of_ill, found_there), analysis={"resamples": 100})
    weak = found(studies, f"accuracy>={limit}")["worst_slice"]
    assert (weak.about.slice, weak.severity) == ((("ward", "east"),), "warning")
    assert weak.numbers.get("limit") == missed
    assert weak.numbers["mix_explains"] == by_mix


def test_a_subgroup_that_misses_a_passed_limit_comes_first_among_the_warnings():
    kinds = [("overconfidence", {}), ("worst_slice", {}), ("worst_slice", {"limit": 0.8})]
    *others, missed = (Finding.of(Outcome(kind, "warning", "new", numbers=own)) for kind, own in kinds)
    assert worst_first([*others, missed]) == [missed, *others]
