"""A GPU gives what the CPU gives, up to rounding, and the same bits each time."""

import numpy as np
import pytest
import torch
from torch import nn

from learning.attacks.free_rider import DisguisedFreeRider
from learning.attacks.label_flip import LabelFlip
from learning.attacks.sign_flip import SignFlip
from learning.federation import Federation
from learning.hardware import trains_on_gpu
from learning.records import Jobs
from learning.settings import Learning
from tests.learning.reference import roster
from tests.learning.test_modules import dropping, normalised

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

GPU = "cuda"
SAMPLES, EDGE = [40, 3, 17, 90, 25, 33, 20, 9], [0, 0, 1, 1, 1, 3, 3, 4]
ATTACKS = None, SignFlip(), LabelFlip(), DisguisedFreeRider(disguise="last-step")
CLIENTS, STEPS = np.arange(7), np.array([9, 4, 0, 2, 3, 7, 1])
SIGNALS = "gains", "subsets", "norms", "sketches", "losses", "cosines"


def wide(shape, outputs):
    """Wide enough for cuDNN to round to TF32, if it were allowed to."""
    layers = nn.Conv2d(1, 64, 3), nn.Tanh(), nn.Conv2d(64, 64, 3), nn.GroupNorm(4, 64)
    return nn.Sequential(*layers, nn.Flatten(), nn.LazyLinear(outputs))


MODELS = ["logistic", "mlp", "cnn", "lenet", normalised, wide]
PARTS = [
    {"algorithm": "scaffold", "momentum": 0.5, "weight_decay": 0.01, "server": "fedavgm"},
    {"aggregator": "median", "server": {"kind": "fedadam", "average": 0.5}},
    {"aggregator": {"kind": "multi-krum", "at": "both"}, "edge_rounds": 2},
    {"aggregator": "clipping", "algorithm": "fedprox", "weighting": "all-devices"},
    {"aggregator": "fednova", "momentum": 0.5},
    {"edge_rounds": 2},
]


def federation(device, model="logistic", attacks=(), **given):
    build = model if callable(model) else None
    given = {"batch_size": 20, "learning_rate": 0.02} | given
    settings = Learning(device=device, model="own.py:make" if build else model, **given)
    groups = {"group": [0, 0, 0, 1, 2, 3, 0, 0], "names": "abcd", "attacks": attacks}
    clients = roster(SAMPLES, edge=EDGE, **groups)
    return Federation(settings, clients, 5, validation=True, build=build)


def play(task, jobs, rounds, model=None, signals=()):
    model = model or task.initial_model()
    for round in rounds:
        trained = task.train(model, jobs, round, signals=signals)
        model = trained.model
    return trained


def assert_alike(on_gpu, on_cpu):
    assert on_gpu.model.vector.device.type == GPU
    torch.testing.assert_close(on_gpu.model.vector.cpu(), on_cpu.model.vector, atol=1e-5, rtol=0)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("algorithm", ["fedavg", {"kind": "fedprox", "mu": 0.7}], ids=str)
def test_each_model_matches_the_cpu_and_repeats(model, algorithm):
    tasks = [federation(device, model, algorithm=algorithm) for device in (GPU, GPU, "cpu")]
    first, again, on_cpu = (play(task, Jobs(CLIENTS, STEPS), [1, 2]) for task in tasks)
    assert_alike(first, on_cpu)
    assert torch.equal(first.model.vector, again.model.vector)
    loss = tasks[2].test(on_cpu.model).loss
    assert tasks[0].test(first.model).loss == pytest.approx(loss, rel=1e-5)


@pytest.mark.parametrize("model", ["mlp", "cnn", normalised])
@pytest.mark.parametrize("parts", PARTS, ids=str)
def test_parts_attacks_and_efforts_match_the_cpu_and_resume(tmp_path, model, parts):
    noise = None if callable(model) else np.array([0.01, 0, 0, 0, np.nan, 0, 0.02])
    jobs = Jobs(CLIENTS, STEPS, np.linspace(0.5, 1, 7), noise)
    task, resumed, plain = (federation(on, model, ATTACKS, **parts) for on in (GPU, GPU, "cpu"))
    whole, on_cpu = (play(each, jobs, [1, 2], signals=SIGNALS) for each in (task, plain))
    assert_alike(whole, on_cpu)
    for signal in "norms", "sketches", "losses", "cosines", "gains":
        found, expected = (getattr(each.signals, signal) for each in (whole, on_cpu))
        np.testing.assert_allclose(found, expected, atol=0.01 if signal == "gains" else 1e-3)
    scores = [each.signals.score_of(STEPS > 2) for each in (whole, on_cpu)]
    assert scores[0] == pytest.approx(scores[1], abs=0.01)

    half = play(task, jobs, [1]).model
    task.save(half, tmp_path / "model")
    half.save_state(tmp_path / "state")
    loaded = resumed.load(tmp_path / "model").with_state(tmp_path / "state")
    assert torch.equal(play(resumed, jobs, [2], loaded).model.vector, whole.model.vector)


@pytest.mark.parametrize("model", ["cnn", normalised])
def test_scores_by_client_match_the_cpu(model):
    def losses(device):
        task = federation(device, model)
        start, steps = task.initial_model(), np.arange(8)
        own, alone = task.own_scores(start), task.alone_scores(steps, 2)
        return task.local_losses(start, np.arange(8)), own.loss, alone.loss

    np.testing.assert_allclose(losses(GPU), losses("cpu"), rtol=1e-4)


def test_dropout_repeats_and_torch_is_left_as_it_was():
    def settings():
        cudnn, generator = torch.backends.cudnn, torch.cuda.get_rng_state().tolist()
        strict = torch.are_deterministic_algorithms_enabled()
        return cudnn.allow_tf32, cudnn.deterministic, strict, generator

    before = settings()
    first, again = (play(federation(GPU, dropping), Jobs(CLIENTS, STEPS), [1]) for _ in range(2))
    assert torch.equal(first.model.vector, again.model.vector)
    assert settings() == before


def test_auto_takes_the_gpu_for_large_models_only(tmp_path):
    large = {"kind": "mlp", "hidden": [2000, 2000]}
    for model, on_gpu in ("logistic", False), (large, True), (normalised, False), (wide, True):
        task = federation("auto", model, batch_size=32)
        assert (task.device.type == "cuda") == on_gpu
        settings = task.settings
        if callable(model):
            (tmp_path / "own.py").write_text(f"from {__name__} import {model.__name__} as make")
            settings = Learning(model=f"{tmp_path / 'own.py'}:make")
        assert trains_on_gpu(settings, len(SAMPLES)) == on_gpu


def test_a_full_gpu_is_a_memory_error():
    class Greedy(nn.Linear):
        def forward(self, inputs):
            if len(inputs) > 9:
                inputs.new_empty(2**42)
            return super().forward(inputs.flatten(1)).tanh()

    with pytest.raises(MemoryError):
        play(federation(GPU, lambda *_: Greedy(64, 10)), Jobs(CLIENTS, STEPS), [1])
