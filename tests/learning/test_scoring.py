"""Scores in parts are those of one plain pass."""

from types import SimpleNamespace

import pytest
import torch

from learning.engine.scoring import EvalSet
from learning.engine.stacked import StackedTrainer
from learning.engine.threads import ThreadPool
from learning.models import Layout, plain_module
from learning.settings import Lenet, Mlp
from learning.shapes import plan


@pytest.mark.parametrize("samples", [1, 9, 700, 5001])
@pytest.mark.parametrize("classes", [2, 10, 300])
def test_scores_where_outputs_tie(samples, classes):
    generator = torch.Generator().manual_seed(samples)
    outputs = torch.randint(-2, 2, (samples, classes), generator=generator).float()
    targets = torch.randint(min(classes, 4), (samples,), generator=generator)
    echo = SimpleNamespace(samples_per_call=2, predict=lambda _, inputs: inputs.T[None])
    scored, model = EvalSet(echo, outputs, targets), torch.zeros(1)
    accuracy = (outputs.numpy().argmax(1) == targets.numpy()).mean()
    score = scored.score(model, ThreadPool(3))
    assert score.accuracy == scored.accuracy(model, ThreadPool(1)) == accuracy
    assert scored.accuracies(model[None]).tolist() == [accuracy]
    loss = torch.nn.functional.cross_entropy(outputs.double(), targets).item()
    assert score.loss == pytest.approx(loss, rel=1e-6)


@pytest.mark.parametrize("samples", [1, 15, 16, 17, 33, 100])
@pytest.mark.parametrize("model", [Mlp(), Lenet()], ids=lambda model: model.kind)
def test_blocks_give_each_sample_its_own_outputs(monkeypatch, samples, model):
    monkeypatch.setattr("learning.engine.stacked.ROOM", 1)
    torch.manual_seed(samples)
    layers, inputs = plan(model, (2, 13, 11), 3), torch.randn(samples, 2, 13, 11)
    modules = [plain_module(layers) for _ in range(2)]
    layout = Layout(modules[0])
    stack = torch.stack([layout.join(module.state_dict()) for module in modules])
    found = StackedTrainer(layers, layout, inputs.device).predict(stack, inputs)
    expected = torch.stack([module.double()(inputs.double()).T for module in modules])
    torch.testing.assert_close(found.double(), expected, atol=2e-6, rtol=0)
