"""Every fast path gives what the plain reference loop gives."""

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from learning.datasets import loading as datasets
from learning.engine.conv.fourier import waves
from learning.engine.stacked import StackedTrainer
from learning.federation import Federation
from learning.models import plain_module
from learning.records import Jobs
from learning.settings import Learning
from learning.shapes import plan
from tests.learning import reference
from tests.learning.reference import roster

CLIENTS = roster([40, 3, 17, 90, 1, 33, 20, 9], edge=[0, 0, 1, 1, 1, 3, 3, 4])
UNEVEN = Jobs(np.array([0, 1, 2, 3, 4, 5, 6]), np.array([9, 4, 0, 2, 3, 7, 1]))
MODELS = ["logistic", {"kind": "mlp", "hidden": [48, 7]}, "cnn", "lenet"]


def assert_matches(folder, jobs, clients=CLIENTS, **given):
    settings = Learning(**{"batch_size": 20, "device": "cpu"} | given)
    federation = Federation(settings, clients, 5, validation=False)
    data = datasets.load(settings.dataset)
    inputs, test_inputs = data.inputs(settings.standardise)
    plain = plain_module(plan(settings.model, data.shape, data.classes))
    start = federation.initial_model()
    module = reference.as_module(federation, start, plain, folder)
    expected = reference.train_round(federation, clients, inputs, module, jobs, seed=5, round=2)
    trained = federation.train(start, jobs, 2).model
    moved = reference.flat(expected) - start.vector
    assert moved.abs().max() > 1e-3
    torch.testing.assert_close((trained.vector - start.vector).double(), moved, atol=2e-6, rtol=0)

    outputs = expected(torch.from_numpy(test_inputs).double()).detach()
    targets, score = torch.from_numpy(data.test_targets), federation.test(trained)
    loss = torch.nn.functional.cross_entropy(outputs, targets).item()
    assert score.loss == pytest.approx(loss, rel=1e-5)
    assert score.accuracy == pytest.approx((outputs.argmax(1) == targets).double().mean().item())


@pytest.mark.parametrize(
    ("model", "low_rank"), [(m, False) for m in MODELS] + [(m, True) for m in MODELS[:2]], ids=str
)
@pytest.mark.parametrize("algorithm", ["fedavg", {"kind": "fedprox", "mu": 0.7}], ids=str)
def test_uneven_steps_and_shards(tmp_path, monkeypatch, model, low_rank, algorithm):
    monkeypatch.setattr(StackedTrainer, "_is_low_rank", lambda *_: low_rank)
    assert_matches(tmp_path, UNEVEN, model=model, algorithm=algorithm)


@pytest.mark.usefixtures("library")
def test_the_first_layer_in_low_rank_form_through_each_library(tmp_path, monkeypatch):
    monkeypatch.setattr(StackedTrainer, "_is_low_rank", lambda *_: True)
    assert_matches(tmp_path, UNEVEN, model=MODELS[1])
    unbound = {"kind": "clipping", "norm": 1e9}  # The mean, from each client's own update.
    assert_matches(tmp_path, UNEVEN, model=MODELS[1], aggregator=unbound)


@pytest.mark.parametrize("given", [{}, {"algorithm": "fedprox"}, {"momentum": 0.3}], ids=str)
@pytest.mark.parametrize("model", MODELS[:3], ids=str)
@pytest.mark.usefixtures("library")
def test_every_product_through_each_library(tmp_path, model, given):
    assert_matches(tmp_path, UNEVEN, model=model, batch_size=25, **given)


@pytest.mark.parametrize("weighting", ["samples", "uniform", "all-devices"])
@pytest.mark.parametrize("edge_rounds", [1, 3])
def test_averaging_through_stations(tmp_path, weighting, edge_rounds):
    given = {"weighting": weighting, "edge_rounds": edge_rounds, "decay": "inverse"}
    assert_matches(tmp_path, UNEVEN, model="mlp", algorithm="fedprox", **given)


@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 32, 32), (2, 15, 33), (3, 5, 4)], ids=str)
@pytest.mark.parametrize(
    "model", ["lenet", {"kind": "cnn", "channels": [9, 1], "hidden": []}], ids=str
)
def test_images_of_any_size(tmp_path, shape, model):
    rng = np.random.default_rng(0)
    images = rng.random((300, *shape), np.float32)
    images[:, :, : shape[1] // 2] = 0  # A flat background makes ties in the pooling.
    np.savez(tmp_path / "images.npz", x=images, label=rng.integers(3, size=300))
    jobs = Jobs(np.array([0, 1, 2, 5]), np.array([3, 2, 1, 2]))
    dataset = {"kind": "file", "path": tmp_path / "images.npz"}
    assert_matches(tmp_path, jobs, model=model, dataset=dataset)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_a_cohort_of_many_stacks(tmp_path, monkeypatch, model):
    monkeypatch.setattr("learning.engine.stacked.ROOM", 30_000)
    rng = np.random.default_rng(1)
    clients = roster(rng.integers(1, 40, 30), label_noise=rng.random(30) / 2)
    assert_matches(tmp_path, Jobs(np.arange(30), rng.integers(4, size=30)), clients, model=model)


@pytest.mark.parametrize("room", [1, 20_000, 50_000, 10**9])
def test_blocks_of_any_size_where_clients_finish_at_different_steps(tmp_path, monkeypatch, room):
    monkeypatch.setattr("learning.engine.conv.layer.BLOCK_ROOM", room)
    jobs = Jobs(np.arange(7), np.array([16, 1, 2, 9, 1, 2, 3]))
    assert_matches(tmp_path, jobs, roster([30] * 7), model="cnn")


@pytest.mark.parametrize("library", ["torch"], indirect=True)  # Only its work is counted.
def test_clients_that_have_finished_cost_no_arithmetic(monkeypatch, library):
    monkeypatch.setattr(
        "learning.engine.round.Round._stacks", lambda _, s, *rest: [s.argsort()[::-1]]
    )
    settings = Learning(model="cnn", batch_size=4, device="cpu")
    federation = Federation(settings, roster([10] * 20), 0, validation=False)

    def operations(steps):
        with FlopCounterMode(display=False) as counter:
            federation.train(federation.initial_model(), Jobs(np.arange(20), np.array(steps)), 1)
        return counter.get_total_flops()

    assert 0 < operations([21] + [1] * 19) <= 1.1 * operations([2] * 20)


@pytest.mark.parametrize("rows", [6, 8, 14, 116])
def test_waves_give_the_plain_sum(rows):
    image, kernel, output = (matrix.numpy() for matrix in waves(rows, torch.device("cpu")))
    pixels, taps = np.split(np.random.default_rng(rows).normal(size=rows + 5), [rows])
    found = output.T @ ((image @ pixels) * (kernel @ taps))
    np.testing.assert_allclose(found, np.correlate(pixels, taps), atol=1e-6)
