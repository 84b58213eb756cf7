"""What can be measured about each update. Nothing is computed unless it is asked for."""

import time
from collections.abc import Callable, Collection
from functools import lru_cache, partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from learning.draws import Purpose, generator
from learning.engine.aggregation import KeptUpdates
from learning.engine.network import Network
from learning.engine.scoring import EvalSet
from learning.engine.threads import ThreadPool
from learning.engine.trainer import Updates
from learning.records import SKETCH_SIZE, Floats, Integers, Signal, UpdateSignals

FEWEST_AT_ONCE, MOST_AT_ONCE = 8, 64
"""Updates in a group. The most bounds the outputs that scoring a group holds."""
WEIGHTS_AT_ONCE = 2**15
"""With tiny updates calls cost most, so a group grows to this many weights."""
MOST_MIXED = 2**20
"""Up to this many outputs of linear models, mixing them is quicker than running a mean model."""
_OF_DIRECTION = {"norms", "sketches", "cosines", "model_cosines"}


class Meter:
    """Measures one round's updates: as they go by, or at its end if they are kept."""

    def __init__(
        self,
        wanted: Collection[Signal],
        network: Network,
        validation: Callable[[], EvalSet],
        start: Tensor,
        steps: Integers,
        seed: int,
        classes: int | None,
    ) -> None:
        self._wanted, self._network, self._validation = set(wanted), network, validation
        self._start, self._steps, self._seed = start, steps, seed
        self._biases = np.zeros((len(steps), classes)) if classes and "biases" in wanted else None
        self.reads_updates = bool(self._wanted & {"gains", "biases", *_OF_DIRECTION})
        self._accuracies, self._norms = np.zeros((2, len(steps)))
        self._cosines, self._model_cosines = np.zeros((2, len(steps)))
        self._losses = np.full(len(steps), np.nan)
        self._trained = np.zeros(len(steps), dtype=bool)
        self._sketches = np.zeros((len(steps) * ("sketches" in wanted), SKETCH_SIZE), np.float32)
        self._direction: Tensor | None = None
        self.seconds = 0.0
        """Spent on measuring while the round trained, which is no part of training."""

    def needs_all(self, edge_rounds: int) -> bool:
        """Whether the updates must be kept until the round is over."""
        compares = bool(self._wanted & {"subsets", "cosines"})
        return compares or (self.reads_updates and edge_rounds > 1)

    def add_losses(self, places: Integers, summed: Tensor | None) -> None:
        if summed is not None:
            before = np.where(self._trained[places], self._losses[places], 0)
            self._losses[places], self._trained[places] = before + summed.cpu().numpy(), True

    def read(self, stacks: list[tuple[Integers, Updates]], pool: ThreadPool) -> None:
        """Measure updates, each with its places among the jobs, before they are dropped."""
        began = time.perf_counter()
        work = [
            (places[some], partial(updates.each, some))
            for places, updates in stacks
            for some in groups(len(places), len(self._start))
        ]
        list(pool.map(lambda group: self._measure(group[0], group[1]()), work))
        self.seconds += time.perf_counter() - began

    def signals(
        self, kept: KeptUpdates | None, aggregate: Tensor, pool: ThreadPool
    ) -> UpdateSignals:
        wanted, gains = self._wanted, None
        if "cosines" in wanted:
            self._direction = _unit(self._network.layout.parameters(aggregate)[None])[0][0]
        if kept and self.reads_updates:
            everyone = groups(len(self._steps), len(self._start))
            list(pool.map(lambda some: self._measure(some, kept.each(some)), everyone))
        if "gains" in wanted:  # FL-IMP's equation 3.
            before = self._validation().accuracy(self._start, pool)
            gains = np.where(self._steps > 0, self._accuracies - before, 0.0)
        return UpdateSignals(
            gains=gains,
            norms=self._norms if "norms" in wanted else None,
            sketches=self._sketches if "sketches" in wanted else None,
            losses=self._losses / np.maximum(self._steps, 1) if "losses" in wanted else None,
            cosines=self._cosines if "cosines" in wanted else None,
            model_cosines=self._model_cosines if "model_cosines" in wanted else None,
            biases=self._biases,
            score_of=self._subset_scorer(kept) if kept and "subsets" in wanted else None,
        )

    def _measure(self, places: Integers | slice, deltas: Tensor) -> None:
        if "gains" in self._wanted:
            self._accuracies[places] = self._validation().accuracies(self._start + deltas)
        if self._biases is not None:
            self._biases[places] = self._validation().class_biases(self._start + deltas)
        if not self._wanted & _OF_DIRECTION:
            return
        directions, self._norms[places] = _unit(self._network.layout.parameters(deltas))
        if self._direction is not None:
            self._cosines[places] = (directions @ self._direction).clamp(-1, 1).cpu().numpy()
        if "model_cosines" in self._wanted:
            weights = _unit(self._network.layout.parameters(self._start)[None])[0][0]
            self._model_cosines[places] = (directions @ weights).clamp(-1, 1).cpu().numpy()
        if "sketches" in self._wanted:
            order, signs = _projection(self._seed, directions.shape[1], directions.device)
            mixed = pad(directions.index_select(1, order) * signs, (0, -len(order) % SKETCH_SIZE))
            sketches = mixed.view(len(mixed), -1, SKETCH_SIZE).sum(1)
            self._sketches[places] = _unit(sketches)[0].cpu().numpy()

    def _subset_scorer(self, kept: KeptUpdates) -> Callable[[NDArray[np.bool_]], float]:
        samples = self._validation()
        numbers = len(self._steps) * len(samples.targets) * self._network.outputs
        if not (kept.is_mean and self._network.is_linear and 0 < numbers <= MOST_MIXED):
            return partial(self._score_of, kept)
        # The outputs of a mean of linear models are the mean of their outputs.
        models = torch.cat([self._start[None], kept.each(slice(None))])
        outputs = samples.trainer.predict(models, samples.inputs).mT.contiguous().cpu().numpy()
        targets = samples.targets.cpu().numpy()

        def score_of(subset: NDArray[np.bool_]) -> float:
            places = np.flatnonzero(subset)
            mixed = outputs[0] + np.einsum("j,jsc->sc", kept.shares(places), outputs[1:])
            return float(np.count_nonzero(mixed.argmax(1) == targets) / len(targets))

        return score_of

    def _score_of(self, kept: KeptUpdates, subset: NDArray[np.bool_]) -> float:
        """Before the server's step, whose momentum is no work of this round's clients."""
        with self._network.computing() as pool:
            model = self._start + kept.aggregate(np.flatnonzero(subset), pool)
            return self._validation().accuracy(model, pool)


def groups(count: int, weights: int) -> list[slice]:
    """Few enough updates, of so many weights each, to write out at once."""
    size = min(max(FEWEST_AT_ONCE, WEIGHTS_AT_ONCE // weights), MOST_AT_ONCE)
    return [slice(first, first + size) for first in range(0, count, size)]


def _unit(rows: Tensor) -> tuple[Tensor, Floats]:
    """The rows' directions, which are 0 for those that have none, and their lengths."""
    norms = torch.linalg.vector_norm(rows, dim=1, keepdim=True, dtype=torch.float64)
    directions = (rows / norms.float()).nan_to_num_(0, 0, 0)
    return directions, norms[:, 0].nan_to_num(np.inf, np.inf).cpu().numpy()


@lru_cache(maxsize=2)
def _projection(seed: int, size: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """A count sketch (Charikar et al., 2002): each parameter goes to one sum, with a sign."""
    rng = generator(seed, Purpose.SKETCH)
    order, signs = rng.permutation(size), rng.choice(np.array([-1, 1], np.float32), size)
    return torch.from_numpy(order).to(device), torch.from_numpy(signs).to(device)
