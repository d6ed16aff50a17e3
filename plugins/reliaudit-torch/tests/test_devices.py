"""There is no GPU under these tests: they mock what torch finds, and watch what the model is given."""

import numpy as np
import pytest
import torch

import reliaudit_torch as rt
from reliaudit import InputError
from reliaudit_torch.devices import needs_contiguous, true_float32


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)


@pytest.mark.usefixtures("two_gpus")
def test_the_best_device_is_taken_and_an_absent_one_refused(monkeypatch):
    assert rt.best_device() == torch.device("cuda")
    with pytest.raises(InputError, match="finds 2 GPU"):
        rt.best_device("cuda:2")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="finds none"):
        rt.best_device("cuda")


@pytest.mark.usefixtures("two_gpus")
@pytest.mark.parametrize(("worker", "gpu"), [(0, 0), (1, 1), (2, 0), (3, 1)])
def test_workers_take_turns_among_the_gpus_unless_one_is_named(monkeypatch, worker, gpu):
    monkeypatch.setenv("RELIAUDIT_WORKER", str(worker))
    found = [str(rt.best_device(name)) for name in (None, "auto", "cuda", "cuda:0", "cpu")]
    assert found == [*[f"cuda:{gpu}"] * 3, "cuda:0", "cpu"]


def test_on_mps_a_channels_last_model_and_input_run_contiguous(cnn, images, monkeypatch, snapshot):
    assert [needs_contiguous(torch.device(name)) for name in ("mps", "cuda", "cpu")] == [True, False, False]
    monkeypatch.setattr("reliaudit_torch.models.needs_contiguous", lambda device: True)
    seen = []
    cnn.to(memory_format=torch.channels_last)
    cnn[1].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].is_contiguous()))
    before = snapshot(cnn)
    rt.predict(cnn, torch.tensor(images).permute(0, 3, 1, 2) / 255, device="cpu")
    subject = rt.explainable(cnn, images, device="cpu")
    for method in rt.GradCamPlusPlus(), rt.IntegratedGradients(steps=2):
        method.explain(subject.model, images, np.arange(5), np.zeros(5, int))
    assert set(seen) == {True}
    assert snapshot(cnn) == before


def test_tf32_is_off_while_the_model_runs_and_back_afterwards(cnn, images):
    def switches():
        return torch.backends.cudnn.allow_tf32, torch.get_float32_matmul_precision()

    seen = set()
    cnn.register_forward_pre_hook(lambda *_: seen.add(switches()))
    with true_float32():  # which undoes this test's own settings
        torch.backends.cudnn.allow_tf32 = True
        torch.set_float32_matmul_precision("medium")
        rt.predict(cnn, torch.rand(2, 3, 16, 16))
        rt.explainable(cnn, images).model.logits(images, np.arange(5))
        assert seen == {(False, "highest")}
        assert switches() == (True, "medium")


@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="needs torch's newer switches")
def test_tf32_is_off_where_the_caller_used_the_newer_switches(cnn):
    operations, seen = (torch.backends.cuda.matmul, torch.backends.cudnn.conv), []
    cnn.register_forward_pre_hook(lambda *_: seen.extend(each.fp32_precision for each in operations))
    with true_float32():
        for operation in operations:
            operation.fp32_precision = "tf32"
        rt.predict(cnn, torch.rand(2, 3, 16, 16))
        assert seen == ["ieee", "ieee"]
        assert [each.fp32_precision for each in operations] == ["tf32", "tf32"]
