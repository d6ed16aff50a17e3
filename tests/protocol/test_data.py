import numpy as np
import pandas as pd
import pytest

import reliaudit as ra
from reliaudit.protocol import Protocol
from reliaudit.protocol.cases import Data, partitioned
from reliaudit.protocol.pooling import pooled_predictions

ROWS = np.arange(1200)
PROTOCOL = Protocol(source="unused", stratify=["sex"])


def cases(**changes):
    given = {"labels": ROWS // 2 % 3, "groups": ROWS // 2, "attributes": {"sex": ROWS // 6 % 2}}
    return ra.Cases(inputs=ROWS[:, None], **given | changes)


def split(source, classes=None, seed=0):
    facts = Data.of({"only": source}, {}, classes).source.facts
    return partitioned(facts, PROTOCOL, seed, trains=True)


def test_groups_stay_whole_and_each_class_and_sex_gets_its_share():
    source = cases()
    names = split(source)
    assert (names[::2] == names[1::2]).all()
    counts = pd.crosstab([source.labels, source.attributes["sex"]], names)
    expected = {
        "train": 120,
        "validation": 20,
        "calibration": 10,
        "conformal": 10,
        "threshold": 20,
        "test": 20,
    }
    assert (counts - pd.Series(expected)).abs().max().max() <= 2
    assert (names != split(source, seed=1)).mean() > 0.4


def test_rows_outside_the_classes_follow_their_group_or_take_the_same_shares():
    labels = np.where((ROWS < 200) | (ROWS % 10 == 1), 7, ROWS // 2 % 3)
    names = split(cases(labels=labels), classes=["0", "1", "2"])
    for name, share in {"train": 0.6, "threshold": 0.1, "test": 0.1}.items():
        assert (names[:200] == name).mean() == pytest.approx(share, abs=0.011)
    assert (names[::2] == names[1::2]).all()


def test_a_given_test_partition_is_kept_and_the_rest_carved_from_train():
    given = np.where(ROWS < 900, "Train", "test")
    names = split(cases(partitions=given))
    assert ((names == "test") == (given == "test")).all()
    assert set(names[:900]) == {"train", "validation", "calibration", "conformal", "threshold"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"partitions": np.where(ROWS % 2, "train", "test")}, "group '0' is in two partitions"),
        ({"partitions": np.where(ROWS < 900, "trian", "test")}, "Did you mean 'train'"),
        ({"ids": ROWS // 2}, "appears twice"),
        ({"labels": None}, "2 or more classes"),
        ({"labels": np.where(ROWS % 2, "cat", "Cat")}, "differ only in letter case"),
        ({"groups": ROWS % 3}, "partition has no labelled row"),
    ],
)
def test_a_source_that_would_leak_or_fail_later_is_refused(changes, message):
    with pytest.raises(ra.InputError, match=message):
        split(cases(**changes))


def test_pooled_sources_become_domains_and_share_their_groups():
    data = Data.of({"a": cases(), "b": cases(attributes={"sex": ROWS % 1, "age": ROWS})}, {}, None)
    facts = data.source.facts
    assert (facts.ids[0], facts.ids[-1], facts.domains[0], facts.domains[-1]) == ("a/0", "b/1199", "a", "b")
    assert np.isnan(facts.attributes["age"][:1200]).all()
    names = partitioned(facts, PROTOCOL, 0, trains=True)
    assert (names[:1200] == names[1200:]).all()


def test_pooled_predictions_are_matched_by_class_name():
    first = ra.Predictions(logits=[[2.0, 0.0]], labels=["cat"], classes=["cat", "dog"])
    second = ra.Predictions(logits=[[3.0, 1.0]], labels=["dog"], classes=["dog", "cat"])
    pooled = pooled_predictions({"a": first, "b": second})
    assert (pooled.scores.tolist(), pooled.labels.tolist()) == ([[2, 0], [1, 3]], [0, 1])
    with pytest.raises(ra.InputError, match="one kind of score"):
        pooled_predictions({"a": first, "b": second.replace(probabilities=[[0.5, 0.5]])})


def test_fit_sees_no_target_and_no_audited_group_and_predict_sees_no_label(project):
    result = project.run()
    (fit,) = project.calls("fit")
    train, validation = set(fit["train"]), set(fit["validation"])
    tested = {
        f"near-patient-{int(name.removeprefix('near-')) // 2}" for name in result.decisions["source"]["id"]
    }
    assert (len(train), len(validation), len(tested)) == (54, 18, 36)
    assert len(train | validation | tested) == 54 + 18 + 36
    assert all(group.startswith("near") for group in train | validation)
    assert fit["labels"] == ["apple", "fig", "pear"]
    assert not any(call["labelled"] for call in project.calls("predict"))
    with pytest.raises(ra.InputError, match="far shares 54 "):
        project.run("targets.far.prefix=near")
    overlapping = project.run("targets.far.noise=9", "targets.far.prefix=near", "namesakes=true")
    assert overlapping.policy.to_json() == result.policy.to_json()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"targets": {name: {"name": "table", "path": f"{name}.csv"} for name in ("one", "two")}},
            "(?s)targets.one: .*one.csv.*targets.two: .*two.csv",
        ),
        (
            {"variants": {"first": {}, "last": {"classifier": {"weights": "w.bin"}}}},
            "variants.last: The weights w.bin are missing",
        ),
        ({"stratify": "sx"}, "stratify: .*Did you mean 'sex'"),
        ({"analysis": {"by": "sx"}}, "analysis.by: .*Did you mean 'sex'"),
        ({"policy": {"triage": {"aple": "urgent"}}}, "policy.triage: .*Did you mean 'apple'"),
        ({"require": "sensitivity[aple]>=0.5"}, "Did you mean 'apple'"),
        ({"classes": ["cat", "dog"]}, "No source row has a label among the classes cat, dog"),
        ({"classifier": None}, "nothing scores them"),
    ],
)
def test_what_is_missing_is_reported_before_any_training(project, changes, message):
    with pytest.raises(ra.InputError, match=message):
        project.write(**changes).run()
    assert not project.calls("fit")


@pytest.mark.parametrize(
    ("absent", "severity"), [({"fig": 3}, "warning"), ({"fig": 80, "pear": 0}, "serious")]
)
def test_cases_that_a_dataset_lacks_are_a_finding(project, absent, severity):
    target = {"name": "toy:cases", "seed": 1, "prefix": "far", "absent": absent}
    (found,) = [
        each for each in project.write(targets={"far": target}).run().findings if each.kind == "cases_absent"
    ]
    assert (found.dataset, found.severity) == ("far", severity)
    assert found.numbers["listed"] == {"fig": 120 + absent["fig"], "pear": 120, "apple": 120}


def test_a_dash_means_no_column_as_on_the_command_line():
    assert ra.io.ReadOptions(weight="-").model_dump(exclude_unset=True) == {"weight": None}
