"""Choosing between the CPU and a GPU, and running out of memory."""

import pytest
import torch
from torch import nn

from learning import hardware
from learning.engine import gpu_check
from learning.engine.own.building import multiplications
from learning.models import Layout, plain_module
from learning.settings import Learning
from learning.shapes import plan
from mechanisms.settings import SettingError
from tests.learning.small import change, federation

LARGE = {"kind": "mlp", "hidden": [2000, 2000]}


@pytest.mark.parametrize("model", ["logistic", "mlp", "cnn", "lenet"])
def test_sizes_without_torch_are_torchs(model):
    layers = plan(Learning(model=model).model, (3, 32, 32), 10)
    assert layers.weights == Layout(plain_module(layers)).size
    assert layers.multiplications == multiplications(plain_module(layers), torch.ones(2, 3, 32, 32))


def test_auto_goes_by_size(monkeypatch):
    monkeypatch.setattr(hardware, "gpu_fault", lambda: None)
    monkeypatch.setattr(hardware, "_matches_cpu", lambda: True)
    assert hardware.trains_on_gpu(Learning(model=LARGE), 30)
    assert not hardware.trains_on_gpu(Learning(model=LARGE, device="cpu"), 30)
    assert not hardware.trains_on_gpu(Learning(), 10**6)
    assert hardware.trains_on_gpu(Learning(device="cuda"), 1)


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda change: change, None),
        (lambda change: change * 1.01, "another model"),
        (lambda change: change * torch.nan, "another model"),
        (lambda change: change.view(-1, 10**6), "failed there"),
    ],
)
def test_auto_trusts_a_gpu_only_if_it_trains_as_the_cpu_does(monkeypatch, recwarn, spoil, fault):
    def pretend(device, case, on=gpu_check._change):
        return spoil(on("cpu", case)) if device == "cuda" else on("cpu", case)

    monkeypatch.setattr(gpu_check, "_change", pretend)
    monkeypatch.setattr(hardware, "gpu_fault", lambda: None)
    monkeypatch.setattr(hardware, "_matches_cpu", hardware._matches_cpu.__wrapped__)
    assert hardware.trains_on_gpu(Learning(model=LARGE), 30) == (fault is None)
    assert [fault in str(warning.message) for warning in recwarn] == [True] * bool(fault)


def test_a_card_without_kernels_is_not_used(monkeypatch):
    def launch(*shape, device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", launch)
    monkeypatch.setattr(hardware, "gpu_fault", hardware.gpu_fault.__wrapped__)
    assert not hardware.trains_on_gpu(Learning(model=LARGE), 30)
    with pytest.raises(SettingError, match=r"no kernel image.*use `auto` or `cpu`"):
        hardware.uses_gpu(Learning(device="cuda"), 30, 1)


@pytest.mark.parametrize("when", ["training", "testing"])
def test_running_out_of_memory_is_a_memory_error(when):
    class Greedy(nn.Linear):
        def forward(self, inputs):
            if len(inputs) > 9 and self.training == (when == "training"):
                inputs.new_empty(2**60)
            return super().forward(inputs.flatten(1)).tanh()

    task = federation(build=lambda *_: Greedy(64, 10))
    with pytest.raises(MemoryError):
        change(task) if when == "training" else task.test(task.initial_model())
