"""However an own module is run, it gives what it gives one client at a time, as it is written."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from learning.records import Jobs
from tests.learning.small import federation
from tests.learning.test_algorithms import tied
from tests.learning.test_modules import dropping, normalised

JOBS = Jobs(np.arange(9), np.array([6, 2, 9, 3, 5, 9, 4, 7, 0]))


class Dense(nn.Module):
    """Two dense layers around any function."""

    def __init__(self, between):
        super().__init__()
        self.first, self.between = nn.Linear(64, 16, bias=False), between
        self.norm, self.last, self.idle = nn.LayerNorm(16), nn.Linear(16, 10), nn.Linear(2, 2)

    def forward(self, images):
        return self.last(self.between(self, self.first(images.view(len(images), -1))))


class Convolving(nn.Module):
    """A convolution, any function, and a `view` that takes the channels to come first."""

    def __init__(self, between):
        super().__init__()
        self.first, self.between, self.last = nn.Conv2d(1, 4, 3), between, nn.Linear(36, 10)

    def forward(self, images):
        maps = self.between(functional.max_pool2d(self.first(images), 2))
        return self.last(maps.view(maps.size(0), -1))


def around(kind, between):
    return lambda *_: kind(between)


def doubled_through_a_view(maps):
    maps = maps + 0
    maps.view(-1).mul_(2)
    return maps


def two_dropouts(module, x):
    return sum(functional.dropout(x, p, module.training) for p in (0.2, 0.5))


# The module, and whether it takes the quick way in training and in tests.
CASES = {
    "residual": (around(Dense, lambda m, x: x + functional.gelu(m.norm(x))), True, True),
    "in-place": (around(Dense, lambda m, x: x.relu_()), True, True),
    "two-dropouts": (around(Dense, two_dropouts), True, True),
    "dropout-in-place": (dropping, True, True),
    "shared-layer": (tied, True, True),
    "fails-when-wide": (around(Dense, lambda m, x: x.clamp(-99) if len(x) > 9 else x), True, True),
    "batch-softmax": (around(Dense, lambda m, x: x.softmax(0)), False, False),
    "batch-length": (around(Dense, lambda m, x: x / len(x)), False, False),
    "branches": (around(Dense, lambda m, x: x if x.max() < 3 else -x), False, True),
    "bare-parameter": (around(Dense, lambda m, x: x * m.norm.weight), False, True),
    "stale-parameter": (around(Dense, lambda m, x: m.norm(x) + m.norm.bias.data), False, True),
    "view": (around(Convolving, torch.tanh), True, True),
    "writes-to-view": (around(Convolving, doubled_through_a_view), False, False),
    # Whether its masks depend on the layout in memory varies with torch's version.
    "dropout-on-maps": (around(Convolving, nn.Dropout()), None, True),
    "batch-norm": (lambda *_: Convolving(nn.BatchNorm2d(4)), True, True),
    "no-pooling": (normalised, False, True),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(
    "given", [{}, {"algorithm": "fedprox"}, {"algorithm": "scaffold", "momentum": 0.5}], ids=str
)
def test_each_way_gives_the_plain_result(monkeypatch, name, given):
    build, quick_training, quick_tests = CASES[name]
    quick = federation(build=build, **given)
    trainer = quick._network.trainer
    assert quick_training in (None, trainer._stacks or trainer._quick_training)
    assert trainer._quick_tests == quick_tests
    monkeypatch.setattr("learning.engine.own.trainer._agree", lambda *_: False)
    plain, results = federation(build=build, **given), []
    for task in quick, plain:
        model = task.train(task.initial_model(), JOBS, 1).model
        trained = task.train(model, JOBS, 2, signals=["losses"])
        results.append((trained.model.vector, trained.signals.losses, task.test(model).loss))
    for found, expected in list(zip(*results, strict=True))[: 2 if name == "branches" else 3]:
        np.testing.assert_allclose(found, expected, atol=2e-5)


@pytest.mark.parametrize("name", ["residual", "view"])
@pytest.mark.usefixtures("library")
def test_each_library_gives_the_plain_result(monkeypatch, name):
    test_each_way_gives_the_plain_result(monkeypatch, name, {})


def test_a_dense_module_is_called_once_for_many_clients():
    widths = []
    task = federation(build=around(Dense, lambda m, x: widths.append(len(x)) or x), batch_size=20)
    widths.clear()
    task.train(task.initial_model(), Jobs(np.arange(8), np.full(8, 3)), 1)
    assert sum(widths) == 8 * 3 * 20
    assert len(widths) <= 6
