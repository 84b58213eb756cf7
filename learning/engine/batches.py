"""Which samples each client sees at each step: the one definition that every path shares."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from learning.datasets.loading import Dataset
from learning.draws import Keys, Purpose, branch, root_key, uniform
from learning.faults import calling
from learning.records import Clients, Integers, Jobs
from mechanisms.settings import SettingError

MAX_VISITS = 2**24
"""Steps times batch size, for one client in one round."""


@dataclass(frozen=True)
class Batches:
    """The local work of some clients, those with more steps first.

    Tensors are (step, client, place in the batch). Places that a client lacks weigh nothing.
    """

    rows: Tensor
    targets: Tensor
    weights: Tensor
    """(client, place): one over the client's batch size, or 0."""
    steps: Integers
    widths: Integers
    """Each client's batch size."""
    keys: Keys
    """A seed for whatever else a client draws, such as dropout."""

    @classmethod
    def trial(cls, targets: Tensor) -> Batches:
        """Three clients that take a step or two, on different ones of these samples."""
        rows = torch.arange(18, device=targets.device).view(2, 3, 3) % len(targets)
        weights = torch.full_like(rows[0], 1 / 3, dtype=torch.float32)
        steps, widths = np.array([2, 2, 1]), np.full(3, 3)
        return cls(rows, targets[rows], weights, steps, widths, np.arange(3, dtype=np.uint64))

    def of(self, some: Integers) -> Batches:
        """Those of some of the clients, in order."""
        steps, index = self.steps[some], torch.from_numpy(some)
        rows, targets = self.rows[: steps[0], index], self.targets[: steps[0], index]
        return Batches(
            rows, targets, self.weights[index], steps, self.widths[some], self.keys[some]
        )

    def spells(self) -> Iterator[tuple[range, int]]:
        """The runs of steps in which no client finishes, each with how many clients take them."""
        ends, first = self.steps.tolist(), 0
        for count in range(len(ends), 0, -1):
            if ends[count - 1] > first:
                yield range(first, ends[count - 1]), count
                first = ends[count - 1]

    def seeds(self) -> list[list[int]]:
        """For each step and client, the seed of torch's generator."""
        seeds: list[list[int]] = branch(~self.keys, np.arange(len(self.rows))[:, None]).tolist()
        return seeds


class Shuffler:
    """A client goes through its shard in shuffled epochs, which are cut into equal batches."""

    def __init__(
        self, data: Dataset, rows: Integers, clients: Clients, batch_size: int, seed: int
    ) -> None:
        self._data, self._rows, self._clients, self._seed = data, rows, clients, seed
        self.samples, self.batch_size = clients.samples.astype(np.int64), batch_size
        self._first = self.samples.cumsum() - self.samples
        self._label_key = root_key(seed, Purpose.LABELS)

    def samples_used(self, jobs: Jobs) -> Integers:
        """How many of its samples each job trains on. Refuses jobs that are too long."""
        samples = self.samples[jobs.clients]
        if jobs.data_shares is not None:
            samples = np.rint(samples * jobs.data_shares).clip(1, samples).astype(np.int64)
        if (jobs.steps > MAX_VISITS // np.minimum(samples, self.batch_size)).any():
            message = f"a device's steps times its batch size must not pass {MAX_VISITS:,} a round"
            raise SettingError("local_steps", message)
        return samples

    def batches(
        self,
        key: Keys,
        who: Integers,
        steps: Integers,
        device: torch.device,
        samples: Integers | None = None,
    ) -> Batches:
        """What a client gets depends on `key` and on itself. More steps only add to the end.

        `samples` is how many of its own each uses, by default all.
        """
        samples = self.samples[who] if samples is None else samples
        keys, widths = branch(key, who), np.minimum(samples, self.batch_size)
        lengths = -(-steps * widths // samples) * samples
        starts = lengths.cumsum() - lengths
        # Sorting by (epoch, a random number) shuffles all epochs of all clients at once.
        visit = np.arange(lengths.sum()) - starts.repeat(lengths)
        place = visit % samples.repeat(lengths)
        epoch = (place == 0).cumsum().astype(np.uint64) - np.uint64(1)
        chance = branch(keys.repeat(lengths), visit) >> np.uint64(24)
        sequence = place[np.argsort(epoch << np.uint64(40) | chance)]

        slot, width = np.arange(widths.max()), widths[:, None]
        step = np.minimum(np.arange(steps.max())[:, None], steps - 1)[:, :, None]
        visits = starts[:, None] + step * width + np.minimum(slot, width - 1)
        places = self._first[who, None] + sequence[visits]
        if (partial := samples < self.samples[who]).any():
            places[:, partial] = self._part_order[places[:, partial]]
        rows = self._rows[places].astype(np.int64)
        weights = ((slot < width) / width).astype(np.float32)
        targets = self.targets(who[:, None], rows)
        tensors = (torch.from_numpy(a).to(device) for a in (rows, targets, weights))
        return Batches(next(tensors), next(tensors), next(tensors), steps, widths, keys)

    def shards(self, who: Integers) -> tuple[Integers, Integers]:
        """These clients' rows, end to end, and for each row its holder's place in `who`."""
        samples = self.samples[who]
        holders = np.arange(len(who)).repeat(samples)
        offsets = self._first[who] - (samples.cumsum() - samples)
        return self._rows[np.arange(len(holders)) + offsets[holders]].astype(np.int64), holders

    def targets(self, holders: Integers, rows: Integers) -> np.ndarray:
        """The targets of `rows` as their clients hold them. `holders` broadcasts to `rows`.

        A noisy client has the same wrong label for a sample in every round.
        """
        targets: np.ndarray = self._data.targets[rows]
        classes, noise = self._data.classes, self._clients.label_noise
        if classes is None:
            return targets
        if noise is not None and noise[holders].any():
            keys = branch(branch(self._label_key, holders), rows)
            shift = 1 + (uniform(branch(keys, 0)) * (classes - 1)).astype(np.int64)
            targets = np.where(uniform(keys) < noise[holders], (targets + shift) % classes, targets)
        for attack, places in self._clients.attacking(holders.ravel()):
            attackers = np.zeros(holders.size, dtype=bool)
            attackers[places] = True
            theirs = np.broadcast_to(attackers.reshape(holders.shape), rows.shape)
            with calling("attack", attack):
                targets[theirs] = labels = attack.labels(targets[theirs], classes)
                if not np.isin(labels, np.arange(classes)).all():
                    raise ValueError(f"labels must be whole numbers from 0 to {classes - 1}")
        return targets

    @cached_property
    def _part_order(self) -> Integers:
        """Each shard in one random order. A part is a prefix, so larger parts hold smaller."""
        holders = np.arange(len(self.samples)).repeat(self.samples)
        keys = branch(root_key(self._seed, Purpose.SHARD_ORDER), holders)
        return np.lexsort((branch(keys, np.arange(len(holders)) - self._first[holders]), holders))
