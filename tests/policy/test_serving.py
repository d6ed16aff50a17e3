import io
import pickle

import numpy as np
import pandas as pd
import pytest

import reliaudit as ra
from reliaudit.data.labelsets import by_label
from reliaudit.policy import MultilabelPolicy


@pytest.fixture(scope="module")
def policy(fit, drawn):
    return fit(drawn())


@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (4, {}),
        (2, {"calibrator": "temperature_bias", "operate": ["sensitivity>=0.95", "specificity>=0.95"]}),
        (30, {"calibrator": "temperature", "cost": {"3": 20}, "signals": {"margin": 1, "energy": 1}}),
        (9, {"calibrator": "vector", "conformal": "aps", "threshold": {"1": 0.05}}),
        (3, {"calibrator": "isotonic", "gate": "closed"}),
        (3, {"calibrator": "none", "merge": {"both": ["0", "1"]}}),
    ],
)
@pytest.mark.parametrize("form", ["float64", "float32", "probabilities"])
def test_one_row_gets_the_bits_that_it_gets_in_a_batch(fit, drawn, classes, settings, form):
    rows = drawn(1200, classes)
    given = (
        {"probabilities": rows.probabilities}
        if form == "probabilities"
        else {"logits": rows.scores.astype(form)}
    )
    rows = rows.replace(**given)
    policy = pickle.loads(pickle.dumps(fit(rows, **settings)))
    batch, alone = policy.decide(rows), [policy.decide(rows.subset([row])) for row in range(150)]
    for name, column in vars(batch).items():
        if column is not None:
            joined = np.concatenate([getattr(each, name) for each in alone])
            assert joined.dtype == column.dtype and np.array_equal(joined, column[:150]), name


@pytest.mark.parametrize("kind", ["log-probabilities", "probabilities"])
@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize("decimals", [3, 4, 6, 12])
def test_a_few_rows_of_the_wrong_kind_are_refused(policy, kind, count, decimals):
    for probs in np.random.default_rng(0).dirichlet([1, 1, 1], (20, count)):
        scores = (probs if kind == "probabilities" else np.log(probs)).round(
            decimals + (kind == "probabilities")
        )
        with pytest.raises(ra.InputError, match=f"fitted on raw logits, but these are {kind}"):
            policy.decide(ra.Predictions(logits=scores))


def test_raw_logits_that_lie_near_log_probabilities_are_decided_alone(policy):
    rows = np.log(np.random.default_rng(0).dirichlet([1, 1, 1], 200)) + np.geomspace(1e-5, 1, 200)[:, None]
    assert all(len(policy.decide(ra.Predictions(logits=row[None])).actions) == 1 for row in rows)


@pytest.mark.filterwarnings("error")
def test_the_log_odds_of_a_rare_class_are_no_log_probabilities(fit, drawn):
    source = drawn(classes=2)
    policy = fit(source.replace(logits=np.diff(source.scores)))
    for count in (1, 50):
        assert not policy.decide(ra.Predictions(logits=np.full((count, 1), -9.0))).predicted.any()


def test_an_empty_batch_gives_an_empty_table_with_the_same_columns(policy):
    empty = policy.apply(ra.Predictions(logits=np.empty((0, 3))))
    assert empty.empty and list(empty) == list(policy.apply(ra.Predictions(logits=5 * np.eye(3))))


def test_a_frame_keeps_its_index_and_polars_gives_the_same(policy):
    frame = pd.DataFrame(5 * np.eye(3), columns=["2", "0", "1"], index=[7, 7, 3])
    decisions = policy.apply(ra.Predictions(logits=frame))
    assert decisions.index.tolist() == [7, 7, 3] and decisions["class"].tolist() == [2, 0, 1]
    polars = pytest.importorskip("polars").DataFrame(frame.to_dict("list"))
    pd.testing.assert_frame_equal(
        policy.apply(ra.Predictions(logits=polars)), decisions.reset_index(drop=True)
    )


def table(rows):
    return pd.DataFrame(rows.scores).add_prefix("logit_").assign(id=[f"-x{row}" for row in range(len(rows))])


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_a_file_of_several_batches_is_decided_as_it_is_whole(run, policy, drawn, suffix):
    rows = drawn(150_000 if suffix == "csv" else 50, seed=1)
    policy.save("policy.json")
    ra.io.write_csv(table(rows).assign(id=lambda frame: frame["id"].str[1:]), "new.csv")
    if suffix != "csv":
        table(rows).to_parquet("new.parquet")
    source = "new.csv" if suffix == "csv" else "new.parquet"
    assert run("apply", "policy.json", source, "--out", f"out.{suffix}").exit_code == 0
    read = {
        "csv": pd.read_csv,
        "parquet": pd.read_parquet,
        "jsonl": lambda path: pd.read_json(path, lines=True),
    }
    written, expected = read[suffix](f"out.{suffix}"), policy.apply(rows)
    assert written["action"].tolist() == expected["action"].tolist()
    assert np.allclose(written["risk"], expected["risk"]) and written["id"][1] == (
        "x1" if suffix == "csv" else "-x1"
    )
    if suffix == "csv":
        with open("new.csv", "a") as file:  # noqa: PTH123
            file.write("1,oops,2,last\n")
        failed = run("apply", "policy.json", "new.csv")
        assert (failed.exit_code, failed.stdout) == (2, "") and "150002" in failed.stderr.replace(",", "")


def test_standard_input_and_a_file_with_no_rows(run, policy, tmp_path):
    policy.save("policy.json")
    piped = run("apply", "policy.json", "-", "--format", "jsonl", input="logit_0,logit_1,logit_2\n0,9,0\n")
    assert pd.read_json(io.StringIO(piped.stdout), lines=True)["class"].tolist() == [1]
    (tmp_path / "none.csv").write_text("id,logit_0,logit_1,logit_2\n")
    empty = run("apply", "policy.json", "none.csv")
    assert empty.exit_code == 0 and empty.stdout.startswith("id,class,") and empty.stdout.count("\n") == 1


def test_unnamed_columns_are_the_models_classes_before_merging(run, fit, drawn):
    source = drawn().replace(classes=["a", "b", "c"], labels=drawn().labels)
    fit(source, merge={"z": "a"}).save("policy.json")
    np.save("new.npy", 9 * np.eye(3))
    assert "--classes 'a,b,c'" in run("apply", "policy.json", "new.npy").stderr
    named = run("apply", "policy.json", "new.npy", "--classes", "a,b,c")
    assert pd.read_csv(io.StringIO(named.stdout))["class"].tolist() == [*"zbc"]


def test_apply_aggregates_takes_several_labels_and_prints_caveats(run, fit, drawn, tmp_path):
    source = drawn(classes=2, groups=np.arange(800))
    (tmp_path / "new.csv").write_text("lesion,logit_0,logit_1\na,9,0\nb,9,0\na,0,9\n")
    fit(source, aggregate="max").closed().save("grouped.json")
    grouped = run("apply", "grouped.json", "new.csv", "--group", "lesion")
    assert pd.read_csv(io.StringIO(grouped.stdout))[["id", "class"]].to_numpy().tolist() == [
        ["a", 1],
        ["b", 0],
    ]
    assert "accepts nothing" in grouped.stderr
    odds = np.diff(source.scores)
    tasks = by_label(
        logits=np.c_[odds, -odds], labels=np.c_[source.labels, 1 - source.labels], classes=["x", "y"]
    )
    MultilabelPolicy({label: fit(rows) for label, rows in tasks.items()}).save("labels.json")
    (tmp_path / "scans.csv").write_text("logit_y,logit_x\n9,9\n9,-9\n")
    assert pd.read_csv(io.StringIO(run("apply", "labels.json", "scans.csv").stdout))["labels"].tolist() == [
        "x|y",
        "y",
    ]


@pytest.mark.parametrize(
    "command",
    [
        ["apply", "one.json", "scans.csv"],
        ["validate", "scans.csv", "--policy", "one.json"],
        ["monitor", "scans.csv", "--policy", "one.json", "--time", "time"],
    ],
)
def test_a_policy_for_one_label_a_case_blames_the_flag_for_several(run, fit, drawn, tmp_path, command):
    fit(drawn()).save("one.json")
    (tmp_path / "scans.csv").write_text("time,logit_y,logit_x\n2025-01-01,9,9\n2025-01-02,9,-9\n")
    refused = run(*command, "--multilabel")
    assert refused.exit_code == 2 and "Leave out --multilabel" in refused.stderr


def test_a_few_probabilities_of_several_labels_do_not_pass_for_the_earlier_logits(run, tmp_path):
    (tmp_path / "a.csv").write_text("time,score_x,score_y\n2025-01-01,3,-2\n2025-01-02,-4,5\n")
    (tmp_path / "b.csv").write_text("time,score_x,score_y\n2025-01-03,0.9,0.3\n2025-01-04,0.2,0.1\n")
    refused = run("monitor", "a.csv", "b.csv", "--multilabel", "--time", "time")
    assert refused.exit_code == 2 and "another kind" in refused.stderr


@pytest.mark.filterwarnings("error::pandas.errors.PerformanceWarning")
def test_a_column_can_be_added_to_the_decisions_on_many_classes(fit, drawn):
    rows = drawn(800, 150)
    policy = fit(rows)
    decisions = policy.apply(rows)
    decisions.insert(0, "line", 1)
    assert list(decisions)[2:4] == ["confidence", "prob_0"] and list(decisions)[-5:-3] == ["prob_149", "set"]
    assert np.array_equal(decisions.filter(like="prob_"), policy.decide(rows).probs)
