"""The built-in networks, trained for many clients at once with the backward pass written out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from learning.engine.batches import Batches
from learning.engine.conv.layer import ConvPool
from learning.engine.conv.patches import PATCH
from learning.engine.dense import Dense
from learning.engine.layer import Layer
from learning.engine.local_sgd import LocalRule, LocalSgd
from learning.engine.parameters import LowRankWeights, StackedWeights, WeightsWithGradient
from learning.engine.products import suits_onednn
from learning.engine.trainer import FEWEST_SAMPLES, DenseUpdates, Updates, loss_gradient, losses
from learning.models import Layout
from learning.records import Integers
from learning.shapes import Plan

ROOM = 3 * 2**20
"""Numbers that one stack may hold, so that it stays in the processor's cache."""
GPU_ROOM = 2**26
LANES = 16
"""Numbers in the widest vector register."""
CALL_WORK = 2**25
"""Multiplications that repay the overhead of a call of `predict`."""


@dataclass(frozen=True)
class _StackedUpdates:
    parameters: Sequence[StackedWeights | LowRankWeights]
    losses: Tensor | None

    def total(self, shares: Tensor) -> Tensor:
        return torch.cat([parameter.total(shares) for parameter in self.parameters])

    def each(self, some: slice) -> Tensor:
        return torch.cat([parameter.each(some) for parameter in self.parameters], 1)


class StackedTrainer:
    """See `Trainer`."""

    def __init__(self, plan: Plan, layout: Layout, device: torch.device) -> None:
        self._plan, self._layout, self._on_cpu = plan, layout, device.type == "cpu"
        self._room = ROOM if device.type == "cpu" else GPU_ROOM
        self.samples_per_call = max(FEWEST_SAMPLES, CALL_WORK // plan.multiplications)
        # Of a stack that convolves, only the clients in a block need the cache.
        self._convolving_room = 2 * ROOM if device.type == "cpu" else GPU_ROOM
        # For each row, a layer holds about three shifted copies of one row of its kernels.
        self._kernel_copies = sum(
            3 * layer.reach[0] * 2 * PATCH * layer.inputs[0] * layer.channels
            for layer in plan.convolutions
        )
        self._signals = sum(plan.widths) + sum(
            4 * math.prod(layer.inputs) + 4 * math.prod(layer.outputs)
            for layer in plan.convolutions
        )

    def together(self, steps: Integers, width: int, rule: LocalRule) -> int:
        longest = int(steps[0])
        size = self._layout.size + width * self._signals + 16 * longest * width
        if self._plan.convolutions:
            return max(1, self._convolving_room // (size + self._kernel_copies))
        if not self._is_low_rank(longest, width, rule):
            return max(1, self._room // (size + self._layout.size))  # Each step sweeps them twice.
        inputs, outputs = self._plan.widths[:2]
        size += longest * width * (inputs + 2 * outputs) - inputs * outputs
        most = max(1, self._room // size)
        # Here a client costs as much as the longest in its stack, so stop where that is wasteful.
        used = steps[:most].cumsum() / np.arange(1, len(steps[:most]) + 1) / longest
        return most if used[-1] >= 0.7 else int(np.count_nonzero(used >= 0.7))

    def _is_low_rank(self, steps: int, width: int, rule: LocalRule) -> bool:
        """Whether `LowRankWeights` save work on so many batches. Fitted to timings."""
        if self._plan.convolutions or not rule.is_plain:
            return False
        inputs, outputs = self._plan.widths[:2]
        overlaps = steps * (steps - 1) / 2 * width**2 * (inputs + outputs)
        if overlaps + 50_000 * steps < inputs * outputs * (12 + 4 * steps):
            return True
        # All batches at once make products that are large enough for oneDNN's full speed.
        most = min(outputs, 256)
        return self._on_cpu and steps * width <= most and suits_onednn(inputs * outputs * most // 4)

    @torch.inference_mode()
    def train(self, start: Tensor, inputs: Tensor, batches: Batches, rule: LocalRule) -> Updates:
        if rule.is_plain and start.ndim == 1:
            return self._train_in_place(start, inputs, batches, rule)
        starts = start.expand(len(batches.steps), -1)
        weights = start.new_empty(starts.shape).copy_(starts)
        gradient = torch.empty_like(weights)
        pairs = zip(self._split(weights), self._split(gradient), strict=True)
        parameters = [WeightsWithGradient(*pair) for pair in pairs]
        sgd, summed = LocalSgd(rule, starts), _zero_losses(batches, rule)
        for count in self._passes(parameters, inputs, batches, 1, summed):
            sgd.step(weights[:count], gradient[:count])
        return DenseUpdates(weights.sub_(starts), summed)

    def _train_in_place(
        self, start: Tensor, inputs: Tensor, batches: Batches, rule: LocalRule
    ) -> Updates:
        """Plain SGD needs no whole gradient: each layer takes its step on the way back."""
        steps, count, width = batches.rows.shape
        low_rank = self._is_low_rank(steps, width, rule)
        parameters: list[StackedWeights | LowRankWeights] = [
            LowRankWeights(origin, inputs.flatten(1), batches.rows, rule.pull)
            if low_rank and not index
            else StackedWeights.of(origin, count, rule.pull)
            for index, origin in enumerate(self._split(start))
        ]
        summed = _zero_losses(batches, rule)
        for _ in self._passes(parameters, inputs, batches, -rule.rate, summed):
            pass
        return _StackedUpdates(parameters, summed)

    def _passes(
        self,
        parameters: Sequence[StackedWeights | LowRankWeights],
        inputs: Tensor,
        batches: Batches,
        factor: float,
        summed_losses: Tensor | None,
    ) -> Iterator[int]:
        """At each step, add `factor` times the gradient, and yield how many clients took part."""
        _, count, width = batches.rows.shape
        inputs, layers = inputs.flatten(1), self._layers(parameters, training=True)
        rows, targets = batches.rows.flatten(1), batches.targets.unsqueeze(2)
        scale = batches.weights.unsqueeze(1) * factor
        gathered = inputs.new_empty(count * width, inputs.shape[1])
        gathers = not isinstance(parameters[0], LowRankWeights)
        for steps, live in batches.spells():
            if live < count:
                rows, gathered = rows[:, : live * width], gathered[: live * width]
                targets, scale = targets[:, :live], scale[:live]
                for parameter in parameters:
                    parameter.keep(live)
            batch = gathered.view(live, width, -1).mT
            at_outputs = batch.new_empty(live, self._plan.widths[-1], width)
            for step in steps:
                if gathers:
                    torch.index_select(inputs, 0, rows[step], out=gathered)
                outputs = _forward(layers, batch)
                if summed_losses is not None:
                    each = losses(outputs, targets[step, :, 0])
                    summed_losses[:live] += (each * batches.weights[:live]).sum(1)
                deltas = loss_gradient(outputs, targets[step], at_outputs).mul_(scale)
                for layer in reversed(layers):
                    deltas = layer.backward(deltas)
                yield live

    @torch.inference_mode()
    def predict(self, models: Tensor, inputs: Tensor) -> Tensor:
        parameters = [StackedWeights(part.contiguous()) for part in self._split(models)]
        layers = self._layers(parameters, training=False)
        outputs = models.new_empty(len(models), self._plan.widths[-1], len(inputs))
        samples = inputs.flatten(1)
        if not self._plan.convolutions:  # The inputs are read in place.
            most = self._room // (len(models) * sum(self._plan.widths[1:]))
            for block in _blocks(len(inputs), most):
                batch = samples[block].T.expand(len(models), -1, -1)
                outputs[:, :, block] = _forward(layers, batch)
            return outputs
        # Convolutions have many calls, which they keep if every block comes in one buffer.
        blocks = _blocks(len(inputs), self._room // 3 // self._signals)
        buffer = torch.empty_like(samples[blocks[0]])
        batch = buffer.T.expand(len(models), -1, -1)
        for block in blocks:
            buffer.copy_(samples[block])
            outputs[:, :, block] = _forward(layers, batch)
        return outputs

    def _split(self, vector: Tensor) -> list[Tensor]:
        """Weights and biases in turn, with the dense layers' biases as columns."""
        parts = self._layout.split(vector)
        for place in range(2 * len(self._plan.convolutions) + 1, len(parts), 2):
            parts[place] = parts[place].unsqueeze(-1)
        return parts

    def _layers(
        self, parameters: Sequence[StackedWeights | LowRankWeights], *, training: bool
    ) -> list[Layer]:
        layers: list[Layer] = []
        shapes, last = self._plan.convolutions, len(parameters) // 2 - 1
        for index, (weight, bias) in enumerate(zip(parameters[::2], parameters[1::2], strict=True)):
            assert isinstance(bias, StackedWeights)
            if index < len(shapes):
                assert isinstance(weight, StackedWeights)
                layers.append(
                    ConvPool(shapes[index], weight, bias, first=not index, training=training)
                )
            else:
                layers.append(Dense(weight, bias, first=not index, last=index == last))
        return layers


def _forward(layers: Sequence[Layer], signal: Tensor) -> Tensor:
    for layer in layers:
        signal = layer.forward(signal)
    return signal


def _blocks(count: int, most: int) -> list[slice]:
    """Slices that cover `count` samples. The last reaches back, so that all are equally long."""
    parts = math.ceil(count / max(LANES, most // LANES * LANES))
    size = min(count, math.ceil(count / parts / LANES) * LANES)
    return [slice(first, first + size) for first in (*range(0, count - size, size), count - size)]


def _zero_losses(batches: Batches, rule: LocalRule) -> Tensor | None:
    return batches.weights.new_zeros(len(batches.steps)) if rule.tracks_loss else None
