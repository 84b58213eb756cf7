"""Trains and runs a user's module.

The plain way is one client at a time, as the module is written. A quicker way is taken only if it
gave the same result in a trial on a few samples. If it fails later, that call is made again
the plain way.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from learning.algorithms.fedavg import FedAvg
from learning.engine.batches import Batches
from learning.engine.local_sgd import LocalRule
from learning.engine.own.building import attempt, blamed
from learning.engine.own.calls import CallLog, QuickCalls
from learning.engine.own.descent import Descent
from learning.engine.own.together import train_together
from learning.engine.trainer import FEWEST_SAMPLES, DenseUpdates, Updates, losses
from learning.models import Layout, seeded, trainable
from learning.records import Integers

FEWEST_TOGETHER = 3
STACK_ROOM = 2**20
"""Weights in a stack of clients."""
PASS_ROOM = 2**19
"""Numbers in a layer's output in a test, so that they stay in the cache."""
CALL_WORK = 2**27
"""Multiplications that repay the overhead of a call of `predict`, which loads a module."""


class ModuleTrainer:
    """See `Trainer`."""

    def __init__(self, module: nn.Module, layout: Layout, sample: Tensor, targets: Tensor) -> None:
        self._module, self._layout, self._device = module.to(sample.device), layout, sample.device
        self._idle: list[nn.Module] = []
        # Threads take turns at torch's one generator. Most modules can be tested without it.
        with seeded(0, self._device), torch.no_grad(), blamed("testing the module"):
            state = torch.get_rng_state()
            with CallLog() as log:
                module.eval()(sample.clone())
            self._draws_in_tests = sample.is_cuda or not torch.equal(state, torch.get_rng_state())
        self._channels_last = log.convolves and log.max_pools

        model, rule = layout.join(module.state_dict()), LocalRule(FedAvg(), 0.01)
        trial = model.expand(3, -1), sample, Batches.trial(targets), rule
        # On equal samples, a trial would not show that a module mixes them.
        varied = bool((sample != sample[0]).flatten(1).any(1).sum() > len(sample) // 2)
        self._quick_tests = (sample.is_cpu and varied) and _agree(
            lambda: self._outputs(model, sample, len(sample), quick=False),
            lambda: self._outputs(model, sample, 1 + len(sample) // 2, quick=True),
        )
        self._quick_training = (sample.is_cpu and self._channels_last) and _agree(
            lambda: self._one_by_one(*trial, quick=False).deltas,
            lambda: self._one_by_one(*trial, quick=True).deltas,
        )
        small = FEWEST_TOGETHER * layout.size <= STACK_ROOM and not log.convolves
        self._stacks = (small and varied and not list(module.buffers())) and _agree(
            lambda: self._one_by_one(*trial, quick=False).deltas,
            lambda: self._together(*trial).deltas,
        )
        # A pass also reads all the weights, which a large module must do for many samples.
        per_pass = max(PASS_ROOM, layout.size) * len(sample) // log.largest_output
        self._samples_per_pass = max(16, per_pass)
        # Only of a plain dense module do the weights tell the work.
        self.samples_per_call = max(FEWEST_SAMPLES, CALL_WORK // layout.size * self._stacks)

    def together(self, steps: Integers, width: int, rule: LocalRule) -> int:
        return STACK_ROOM // self._layout.size if self._stacks else 2

    def train(self, start: Tensor, inputs: Tensor, batches: Batches, rule: LocalRule) -> Updates:
        starts = start.expand(len(batches.steps), -1)
        groups = [np.flatnonzero(batches.widths == width) for width in np.unique(batches.widths)]
        if len(groups) == 1:
            return self._train_alike(starts, inputs, batches, rule)
        parts = [
            self._train_alike(
                starts[rows.tolist()], inputs, batches.of(rows), rule.for_clients(rows)
            )
            for rows in groups
        ]
        order = np.argsort(np.concatenate(groups)).tolist()
        summed = [part.losses for part in parts if part.losses is not None]
        deltas = torch.cat([part.deltas for part in parts])[order]
        return DenseUpdates(deltas, torch.cat(summed)[order] if summed else None)

    def predict(self, models: Tensor, inputs: Tensor) -> Tensor:
        def outputs(model: Tensor) -> Tensor:
            if self._quick_tests:
                with attempt():
                    return self._outputs(model, inputs, self._samples_per_pass, quick=True)
            return self._outputs(model, inputs, 256, quick=False)

        return torch.stack([outputs(model).T for model in models])

    def _train_alike(
        self, starts: Tensor, inputs: Tensor, batches: Batches, rule: LocalRule
    ) -> DenseUpdates:
        with attempt():
            if self._stacks and len(starts) >= FEWEST_TOGETHER:
                return self._together(starts, inputs, batches, rule)
            if self._quick_training:
                return self._one_by_one(starts, inputs, batches, rule, quick=True)
        return self._one_by_one(starts, inputs, batches, rule, quick=False)

    def _together(
        self, starts: Tensor, inputs: Tensor, batches: Batches, rule: LocalRule
    ) -> DenseUpdates:
        with self._borrowed() as module, torch.enable_grad():
            self._reset(module.train(), starts[0])
            return train_together(module, self._layout, starts, inputs, batches, rule)

    def _one_by_one(
        self, starts: Tensor, inputs: Tensor, batches: Batches, rule: LocalRule, *, quick: bool
    ) -> DenseUpdates:
        deltas, summed, seeds = [], starts.new_zeros(len(starts)), batches.seeds()
        with self._borrowed() as module, torch.enable_grad():
            trained = trainable(module.train())
            values = [parameter.detach() for parameter in trained]
            for client, start in enumerate(starts):
                self._reset(module, start)
                descent = Descent(rule.for_clients(np.array([client])), values, 1)
                steps, width = int(batches.steps[client]), int(batches.widths[client])
                work = (each[:steps, client, :width] for each in (batches.rows, batches.targets))
                for step, (rows, targets) in enumerate(zip(*work, strict=True)):
                    batch = inputs.index_select(0, rows)
                    with blamed(f"training the module on a batch of shape {tuple(batch.shape)}"):
                        with seeded(seeds[step][client], self._device), self._calls(quick):
                            outputs = module(batch)
                        loss = losses(outputs, targets).mean()
                        gradients = torch.autograd.grad(loss, trained, allow_unused=True)
                    descent.step(values, gradients, 1)
                    if rule.tracks_loss:
                        summed[client] += loss.detach()
                deltas.append(self._layout.join(module.state_dict()).sub_(start))
        return DenseUpdates(torch.stack(deltas), summed if rule.tracks_loss else None)

    @torch.no_grad()
    def _outputs(self, model: Tensor, inputs: Tensor, per_pass: int, *, quick: bool) -> Tensor:
        with self._borrowed() as module, blamed("testing the module"):
            self._reset(module.eval(), model)
            parts = torch.split(inputs, per_pass)
            draws = seeded(0, self._device) if self._draws_in_tests else nullcontext()
            with draws, self._calls(quick):
                return torch.cat([module(part.clone()) for part in parts])

    def _calls(self, quick: bool) -> QuickCalls | nullcontext[None]:
        return QuickCalls(channels_last=self._channels_last) if quick else nullcontext()

    @torch.no_grad()
    def _reset(self, module: nn.Module, vector: Tensor) -> None:
        """Buffers go back too: those outside the state would carry over between clients."""
        for buffer, first in zip(module.buffers(), self._module.buffers(), strict=True):
            buffer.copy_(first)
        entries = zip(module.state_dict().values(), self._layout.split(vector), strict=True)
        for value, part in entries:
            value.copy_(part)

    @contextmanager
    def _borrowed(self) -> Iterator[nn.Module]:
        """A copy of the module that no other thread is using."""
        try:
            module = self._idle.pop()
        except IndexError:
            with blamed("copying the module"):
                module = copy.deepcopy(self._module)
        yield module
        self._idle.append(module)


def _agree(plain: Callable[[], Tensor], quick: Callable[[], Tensor]) -> bool:
    """Whether both work and differ by rounding only."""
    with attempt():
        expected, found = plain(), quick()
        return bool((found - expected).abs().max() <= 1e-4 * expected.abs().max())
    return False
