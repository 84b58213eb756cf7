"""Scores of models on held-out samples."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from learning.engine.threads import ThreadPool
from learning.engine.trainer import Trainer, losses
from learning.records import DivergedError, Floats, Score

MOST_PARTS = 8
"""One model's samples are shared out to threads in parts. Their number is a power of 2."""


@dataclass(frozen=True)
class EvalSet:
    """Samples to score models on."""

    trainer: Trainer
    inputs: Tensor
    targets: Tensor

    def score(self, model: Tensor, pool: ThreadPool) -> Score:
        loss, right = (float(values.mean()) for values in self.each(model, pool))
        if not math.isfinite(loss):
            raise DivergedError("the loss is no longer finite")
        return Score(loss, None if self.targets.is_floating_point() else right)

    def each(self, model: Tensor, pool: ThreadPool) -> tuple[Floats, Floats]:
        """Each sample's loss, and 1 where its class is guessed."""

        def measure(outputs: Tensor, targets: Tensor) -> tuple[Floats, NDArray[np.bool_]]:
            return losses(outputs, targets[None])[0].cpu().numpy(), _right(outputs, targets)[0]

        loss, right = zip(*self._in_parts(measure, model, pool), strict=True)
        return np.concatenate(loss, dtype=np.float64), np.concatenate(right, dtype=np.float64)

    def accuracy(self, model: Tensor, pool: ThreadPool) -> float:
        return float(np.hstack(self._in_parts(_right, model, pool)).mean())

    def accuracies(self, models: Tensor) -> Floats:
        """The accuracy of each of a few models."""
        return np.asarray(_right(self.trainer.predict(models, self.inputs), self.targets).mean(1))

    def class_biases(self, models: Tensor) -> Floats:
        """(models, classes): each class's mean predicted chance, less its share of the samples."""
        predicted = self.trainer.predict(models, self.inputs).softmax(1).mean(2).nan_to_num()
        shares = self.targets.bincount(minlength=predicted.shape[1]) / len(self.targets)
        return (predicted - shares).cpu().double().numpy()

    def _in_parts[Measure](
        self, measure: Callable[[Tensor, Tensor], Measure], model: Tensor, pool: ThreadPool
    ) -> list[Measure]:
        """`measure` of the model's outputs and the targets, for each part of the samples."""

        def measured(part: tuple[Tensor, Tensor]) -> Measure:
            return measure(self.trainer.predict(model[None], part[0]), part[1])

        most = min(MOST_PARTS, math.ceil(len(self.inputs) / self.trainer.samples_per_call))
        count = 2 ** int(math.log2(most))
        parts = zip(self.inputs.chunk(count), self.targets.chunk(count), strict=True)
        return list(pool.map(measured, parts))


def _right(outputs: Tensor, targets: Tensor) -> NDArray[np.bool_]:
    """(model, sample): whether the first of the highest outputs is the target's.

    `argmax` branches at every number, which is several times slower than these four passes.
    """
    classes, lower = outputs.shape[1], torch.empty_like(outputs, dtype=torch.float32)
    torch.lt(outputs, outputs.amax(1, keepdim=True), out=lower)
    places = torch.arange(classes, dtype=lower.dtype, device=lower.device)[:, None]
    guesses = torch.add(places, lower, alpha=classes, out=lower).amin(1)
    return (guesses == targets).cpu().numpy()
