"""The training samples that are there to be dealt."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from learning.datasets.dataset import Dataset
from learning.datasets.scaling import grouped
from learning.records import Clients, Integers
from mechanisms.settings import SettingError

MAX_COUNTS = 2**26
"""Clients times classes, for the partitions that go by class."""


class ShortageError(SettingError):
    """The pool is too small."""


@dataclass(frozen=True)
class SamplePool:
    data: Dataset
    rows: Integers
    """The rows of the training set that are not held out for validation."""
    reuse: bool
    """Whether shards may overlap when they have to."""

    @property
    def targets(self) -> NDArray[Any]:
        """The class, or the real target, of each of `rows`."""
        return np.asarray(self.data.targets[self.rows])

    def must_overlap(self, clients: Clients) -> bool:
        """Whether the clients want more samples than there are. It raises if they may not."""
        most, total = clients.samples.max(initial=0), clients.samples.sum()
        if most > len(self.rows):
            message = f"a device wants {most:,} samples, and the training set has"
            raise ShortageError("dataset", f"{message} {len(self.rows):,}")
        if total > len(self.rows) and not self.reuse:
            raise ShortageError(
                "dataset",
                f"the devices want {total:,} samples. Ask for fewer, or set `reuse: true` to "
                f"let shards overlap: the training set has {len(self.rows):,}",
            )
        return bool(total > len(self.rows))

    def class_sizes(self, clients: Clients) -> Integers:
        """The rows of each class that is present, for a partition that goes by class."""
        if self.data.classes is None:
            raise SettingError("partition", "a regression has no classes; use `iid` or `column`")
        if len(clients.samples) * self.data.classes > MAX_COUNTS:
            raise SettingError("partition", f"devices times classes must not pass {MAX_COUNTS:,}")
        return np.unique(self.targets, return_counts=True)[1]

    def take_by_class(self, counts: Integers, rng: np.random.Generator) -> Integers:
        """The shards, end to end, from each one's `counts` as (clients, classes present)."""
        by_class = grouped(self.rows, self.targets).values()
        rows = np.concatenate([take(*pair, rng) for pair in zip(by_class, counts.T, strict=True)])
        clients = np.tile(np.arange(len(counts), dtype=np.int32), len(by_class))
        return np.asarray(rows[np.argsort(clients.repeat(counts.T.ravel()), kind="stable")])


def take(rows: Integers, sizes: Integers, rng: np.random.Generator) -> Integers:
    """Deal from the shuffled rows, and shuffle them again when the next shard no longer fits."""
    ends = np.concatenate([[0], np.cumsum(sizes)])
    dealt, done = np.empty(ends[-1], np.int32), 0
    while done < len(dealt):
        end = ends[np.searchsorted(ends, done + len(rows), side="right") - 1]
        dealt[done:end] = rng.permutation(rows)[: end - done]
        done = end
    return dealt
