"""An own module runs as the built-in `mlp` only if that is all that it does."""

import random

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from learning.datasets import loading as datasets
from learning.engine.stacked import StackedTrainer
from tests.learning import reference
from tests.learning.test_modules import CLIENTS, JOBS, federation


class TwoLayers(nn.Module):
    def __init__(self, between):
        super().__init__()
        self.first, self.last, self.between = nn.Linear(64, 64), nn.Linear(64, 10), between

    def forward(self, images):
        return self.last(self.between(self, images.view(images.size(0), -1)))


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        return x

    @staticmethod
    def backward(_, gradient):
        return -gradient


def written(between):
    return lambda *_: TwoLayers(between)


def listed(first, *rest):
    return lambda *_: nn.Sequential(nn.Flatten(), first(), *(layer() for layer in rest))


def hidden(module, x):
    return functional.relu(module.first(x))


def without_gradient(module, x):
    with torch.no_grad():
        return hidden(module, x)


def counting(module, x):
    module.calls = getattr(module, "calls", 0) + 1
    return hidden(module, x) if module.calls < 10**6 else x


def top():
    return nn.Linear(64, 10)


PERCEPTRONS = {
    "class": written(hidden),
    "method": written(lambda m, x: m.first(x.reshape(-1, 64)).relu_()),
    "logistic": listed(top),
    "deep": listed(lambda: nn.Linear(64, 9), nn.ReLU, lambda: nn.Linear(9, 64), nn.ReLU, top),
}
OTHERS = {
    "no-relu": written(lambda m, x: m.first(x)),
    "last-relu": listed(top, nn.ReLU),
    "no-bias": listed(lambda: nn.Linear(64, 10, bias=False)),
    "frozen": listed(lambda: nn.Linear(64, 64).requires_grad_(False), nn.ReLU, top),
    "twice": written(lambda m, x: hidden(m, hidden(m, x))),
    "skipped": written(lambda m, x: (hidden(m, x), x)[1]),
    "transposed": written(lambda m, x: hidden(m, x.view(-1, 8, 8).mT.flatten(1))),
    "residual": written(lambda m, x: x + hidden(m, x)),
    "only-in-tests": written(lambda m, x: hidden(m, x) if m.training else 2 * hidden(m, x)),
    "only-when-wide": written(lambda m, x: hidden(m, x) if len(x) < 99 else hidden(m, x).clone()),
    "counting": written(counting),
    "python-chance": written(lambda m, x: hidden(m, x) if random.random() < 2 else x),
    "numpy-chance": written(lambda m, x: hidden(m, x) if np.random.random() < 2 else x),  # noqa: NPY002
    "own-backward": written(lambda m, x: Reversed.apply(hidden(m, x))),
    "no-gradient": written(without_gradient),
}


@pytest.mark.parametrize("name", [*PERCEPTRONS, *OTHERS])
def test_the_route_and_the_result(tmp_path, name):
    build = (PERCEPTRONS | OTHERS)[name]
    task = federation(build)
    assert isinstance(task._network.trainer, StackedTrainer) == (name in PERCEPTRONS)

    data = datasets.load(task.settings.dataset)
    inputs, test_inputs = data.inputs(True)
    module = reference.as_module(task, task.initial_model(), build(), tmp_path)
    expected = reference.train_round(task, CLIENTS, inputs, module, JOBS, seed=3)
    model = task.train(task.initial_model(), JOBS, 1).model
    trained = reference.as_module(task, model, module, tmp_path)
    torch.testing.assert_close(trained.state_dict(), expected.state_dict(), atol=2e-6, rtol=0)
    outputs = expected.eval()(torch.from_numpy(test_inputs).double())
    loss = functional.cross_entropy(outputs, torch.from_numpy(data.test_targets)).item()
    assert task.test(model).loss == pytest.approx(loss, rel=1e-5)
