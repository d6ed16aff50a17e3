import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import reliaudit as ra
from reliaudit.protocol import run_protocol

MODEL = """
import reliaudit as ra
from sklearn.naive_bayes import GaussianNB


def function():
    return lambda inputs: inputs[["a", "b"]].to_numpy()


def estimator():
    return GaussianNB()


class Probed:
    trains = False

    def fit(self, train, validation, context):
        assert context.multilabel

    def predict(self, cases):
        return ra.Predictions(logits=cases.inputs[["a", "b"]].to_numpy(), classes=["mass", "edema"])

    def probe(self, cases):
        raise AssertionError("a probe was run")
"""


@pytest.fixture
def cases(tmp_path):
    rng = np.random.default_rng(0)
    truth = rng.random((400, 2)) < 0.3
    table = pd.DataFrame(rng.normal(size=truth.shape) + 2 * truth - 1, columns=["a", "b"])
    table["label"] = ["|".join(np.compress(row, ["mass", "edema"])) or "none" for row in truth]
    table.to_csv(tmp_path / "cases.csv", index=False)
    (tmp_path / "several.py").write_text(MODEL)
    return table


def run(folder, model, more="multilabel: true"):
    (folder / "protocol.yaml").write_text(
        f"classes: [mass, edema]\nclassifier: several:{model}\nvalidation: true\n"
        f"targets: {{new: {{name: table, path: cases.csv}}}}\nanalysis: {{resamples: 100}}\n{more}"
    )
    return run_protocol(folder / "protocol.yaml")


@pytest.mark.parametrize("stated", ["multilabel: true", "columns: {multilabel: true}"])
def test_a_function_gives_a_logit_for_each_label(cases, tmp_path, stated):
    auroc = run(tmp_path, "function", stated).table.query("metric == 'auroc' and slice == ''")
    expected = roc_auc_score(cases["label"].str.contains("edema"), cases["b"])
    assert auroc.set_index("class")["value"]["edema"] == pytest.approx(expected)


def test_probes_are_left_out_with_a_note(cases, tmp_path):
    assert "probes_left_out" in [note.code for note in run(tmp_path, "Probed").remarks]


@pytest.mark.parametrize(
    ("model", "more", "named"),
    [
        ("estimator", "", "give a function"),
        ("function", "explanations: true", "explanations"),
        ("function", "repair: {target_mix: {mass: 0.5, edema: 0.5}}", "target-mix"),
        ("function", "policy: {merge: {mass: [edema]}}", "merge"),
    ],
)
def test_what_needs_one_label_a_case_is_refused(cases, tmp_path, model, more, named):
    with pytest.raises(ra.InputError, match=named):
        run(tmp_path, model, f"multilabel: true\n{more}")
