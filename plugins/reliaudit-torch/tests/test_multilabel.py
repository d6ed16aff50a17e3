import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.utils.data import TensorDataset

import reliaudit_torch as rt
from reliaudit import InputError

NAMES = ["mass", "edema", "hernia"]
PLAIN = {"size": 16, "mean": [0.5] * 3, "std": [0.25] * 3}


@pytest.fixture
def inputs():
    return torch.rand(4, 3, 16, 16)


@pytest.fixture
def tabled(colours):
    """The colours, where red images are warm, green ones warm and leafy, and blue ones neither."""
    files = rt.ImageFolder(path="colours").load(colours.parent).ids
    cells = {"blue": "none", "green": "warm|leafy", "red": "warm"}
    table = pd.DataFrame({"file": files, "label": [cells[file.partition("/")[0]] for file in files]})
    table.to_csv(colours.parent / "table.csv", index=False)
    return rt.ImageFolder(path="colours", table="table.csv").load(colours.parent)


@pytest.mark.parametrize("kind", ["logits", "probabilities"])
def test_each_output_answers_for_itself(cnn, inputs, kind):
    logits = cnn.eval()(inputs).detach()
    truth = torch.tensor([[1, 1, 0], [0, torch.nan, 0], [0, 1, 1], [0, 0, 0]])
    model = cnn if kind == "logits" else nn.Sequential(cnn, nn.Sigmoid())
    data = TensorDataset(inputs, truth)
    tasks = rt.predict(model, data, classes=NAMES, multilabel=True, kind=kind, passes=2, batch_size=3)
    assert list(tasks) == NAMES
    for column, task in enumerate(tasks.values()):
        assert task.classes == ("no", "yes")
        np.testing.assert_allclose(task.logits, np.c_[np.zeros(4), logits[:, column]], atol=1e-5)
        assert task.labels.tolist() == truth[:, column].nan_to_num(-1).tolist()
        assert (task.features.shape, task.passes.shape) == ((4, 8), (4, 2, 2))


def test_truth_as_cells_or_in_a_datasets_own_order(cnn, inputs):
    cells = [(inputs, ["mass|edema", "none", "hernia", "edema"])]
    named = TensorDataset(inputs, torch.tensor([[1, 1], [0, 0], [0, 0], [1, 0]]))
    named.classes = ["Edema", "mass"]
    for data in cells, named:
        tasks = rt.predict(cnn, data, classes=NAMES, multilabel=True)
        assert tasks["mass"].labels.tolist() == [1, 0, 0, 0]
        assert tasks["edema"].labels.tolist() == [1, 0, 0, 1]
    assert not tasks["hernia"].known.any()


def test_a_folder_and_a_single_label(cnn, colours):
    (colours / "green").rename(colours / "blue|red")
    cnn[8] = nn.Linear(8, 1)
    cnn[8].bias.data -= 2  # or its logits might look like a sigmoid's
    tasks = rt.predict(
        cnn, colours, transform=lambda _: torch.ones(3, 4, 4), classes=["red"], multilabel=True
    )
    assert tasks["red"].labels[::20].tolist() == [0, 1, 1]


def test_signs_of_several_labels_name_the_setting(cnn, inputs, saved_hub_model, fitted):
    with pytest.raises(InputError, match="multilabel"):
        rt.predict(cnn, [(inputs, torch.ones(4, 3))])
    with pytest.raises(InputError, match="multilabel"):
        rt.predict(nn.Sequential(cnn, nn.Sigmoid()), inputs * 100, kind="probabilities")
    folder, model, _ = saved_hub_model(NAMES, problem_type="multi_label_classification")
    with pytest.raises(InputError, match="multilabel"):
        rt.predict(model, inputs)
    with pytest.raises(InputError, match="multilabel"):
        fitted(rt.HuggingFaceClassifier(model=str(folder)), tuple(NAMES))
    assert list(rt.predict(model, inputs, multilabel=True)) == NAMES


@pytest.mark.parametrize("end", [nn.Softmax(dim=1), nn.LogSoftmax(dim=1)])
def test_a_model_that_picks_one_class_is_refused(cnn, inputs, end):
    with pytest.raises(InputError, match="softmax"):
        rt.predict(cnn.append(end), inputs, multilabel=True)


@pytest.mark.parametrize("kind", ["logits", "probabilities"])
def test_a_classifier_gives_raw_logits_for_the_labels_asked_for(cnn, tabled, fitted, kind):
    names = ["leafy", "other", "warm"]
    raw = fitted(rt.TorchClassifier(model=cnn, **PLAIN), tuple(names)).predict(tabled).logits
    model = cnn if kind == "logits" else nn.Sequential(cnn, nn.Sigmoid())
    classifier = rt.TorchClassifier(model=model, classes=names, kind=kind, **PLAIN)
    predictions = fitted(classifier, ("warm", "leafy"), on=tabled, multilabel=True).predict(tabled)
    np.testing.assert_allclose(predictions.scores, raw[:, [2, 0]], atol=1e-5)
    assert tabled.labels[20] == "warm|leafy"


def test_a_fitted_head_learns_each_label(cnn, tabled, fitted):
    classifier = rt.TorchClassifier(model=cnn, head="fit", **PLAIN)
    logits = fitted(classifier, ("warm", "leafy"), on=tabled, multilabel=True).predict(tabled).scores
    assert (logits > 0).tolist() == [[False, False]] * 20 + [[True, True]] * 20 + [[True, False]] * 20
    with pytest.raises(InputError, match="with and without 'cold'"):
        fitted(classifier, ("warm", "cold"), on=tabled, multilabel=True)
