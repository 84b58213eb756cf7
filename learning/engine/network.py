"""A task's network: built, placed on the CPU or a GPU, and given its trainer."""

from contextlib import AbstractContextManager
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from learning.draws import Purpose, root_key
from learning.engine.own.building import multiplications, own_module
from learning.engine.own.perceptron import as_perceptron
from learning.engine.own.trainer import ModuleTrainer
from learning.engine.runtime import computing
from learning.engine.scoring import EvalSet
from learning.engine.stacked import StackedTrainer
from learning.engine.threads import ThreadPool
from learning.engine.trainer import Trainer
from learning.hardware import gpu_fault, uses_gpu
from learning.models import Build, Layout, plain_module, seeded
from learning.settings import Learning, Logistic, OwnModel
from learning.shapes import plan
from mechanisms.settings import SettingError

CPU = torch.device("cpu")


class Network:
    """The first weights are drawn on the CPU, so they are the same wherever it trains."""

    def __init__(
        self,
        settings: Learning,
        sample: NDArray[Any],
        targets: NDArray[Any],
        outputs: int,
        clients: int,
        seed: int,
        build: Build | None,
    ) -> None:
        """`sample` and `targets` are a few of the data, on which an own module is tried."""
        model, layers = settings.model, None
        with computing(CPU), seeded(int(root_key(seed, Purpose.WEIGHTS)[0]), CPU):
            if not isinstance(model, OwnModel):
                layers = plan(model, sample.shape[1:], outputs)
                module: torch.nn.Module = plain_module(layers)
                work = layers.multiplications
            elif build is None:
                raise SettingError("model", f"{model.kind} was not loaded and passed as `build`")
            else:
                module = own_module(build, torch.from_numpy(sample[:2]), outputs)
                undecided = settings.device == "auto" and not gpu_fault()
                work = multiplications(module, torch.from_numpy(sample)) if undecided else 0
                layers = as_perceptron(module, torch.from_numpy(sample))
        on_gpu = uses_gpu(settings, clients, work)
        self.device = torch.device("cuda", torch.cuda.current_device()) if on_gpu else CPU
        self._is_own = layers is None
        self.outputs = outputs
        self.is_linear = isinstance(model, Logistic)
        """Whether its outputs are linear in its weights."""
        self.layout = Layout(module)
        with self.computing():
            self.initial = self.layout.join(module.state_dict()).to(self.device)
            if isinstance(model, Logistic) and model.init == "zeros":
                self.initial.zero_()
            self.trainer: Trainer = (
                ModuleTrainer(module, self.layout, self.tensor(sample), self.tensor(targets))
                if layers is None
                else StackedTrainer(layers, self.layout, self.device)
            )

    def computing(self) -> AbstractContextManager[ThreadPool]:
        return computing(self.device, own_module=self._is_own)

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def eval_set(self, inputs: NDArray[Any], targets: NDArray[Any]) -> EvalSet:
        return EvalSet(self.trainer, self.tensor(inputs), self.tensor(targets))
