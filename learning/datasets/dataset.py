"""A data set in memory: its labels at once, its inputs when they are first needed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from learning.draws import Purpose, generator
from learning.records import Integers

Inputs = tuple[NDArray[Any], NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Training and test samples."""

    shape: tuple[int, ...]
    """Of one sample. An image is (channels, height, width)."""
    classes: int | None
    """None for regression."""
    targets: NDArray[Any]
    test_targets: NDArray[Any]
    read_inputs: Callable[[], Inputs]
    """Reads the training and the test inputs, as they are stored."""
    white: float = 1.0
    """The stored value of a full pixel."""
    owners: Integers | None = None
    """Each training sample's client, as an index into `owner_names`."""
    owner_names: tuple[str, ...] = ()
    _scaled: dict[bool, tuple[Inputs, Inputs]] = field(default_factory=dict, init=False, repr=False)

    def strata(self) -> Integers:
        """Groups of training samples that a split should keep in proportion."""
        return _strata(self.targets, self.owners)

    def inputs(self, standardise: bool) -> Inputs:
        """The training and the test inputs as float32, scaled by the training set's moments."""
        return self._prepared(standardise)[0]

    def scaling(self, standardise: bool) -> Inputs:
        """The centre and the spread: `inputs` are (stored value - centre) / spread."""
        return self._prepared(standardise)[1]

    def _prepared(self, standardise: bool) -> tuple[Inputs, Inputs]:
        if standardise not in self._scaled:
            train, test = self.read_inputs()
            moments = _moments(train) if standardise else (np.array(0), np.array(self.white))
            self._scaled[standardise] = (_scale(train, *moments), _scale(test, *moments)), moments
        return self._scaled[standardise]


def hold_out(strata: NDArray[Any], count: int) -> tuple[Integers, Integers]:
    """Rows that stay and `count` rows that go, in proportion from every stratum.

    The split takes no seed: all runs on one data set are scored on the same samples.
    """
    shuffled = generator(0, Purpose.SPLIT).permutation(len(strata))
    ordered = shuffled[np.argsort(strata[shuffled], kind="stable")]
    held = np.zeros(len(strata), dtype=bool)
    held[ordered[(2 * np.arange(count) + 1) * len(strata) // max(2 * count, 1)]] = True
    return np.flatnonzero(~held), np.flatnonzero(held)


def split(
    inputs: NDArray[Any],
    labels: Integers,
    test_count: int,
    *,
    white: float = 1.0,
    owners: Integers | None = None,
    owner_names: tuple[str, ...] = (),
) -> Dataset:
    """A data set from samples that come with no test set. `labels` count from 0."""
    train, test = hold_out(_strata(labels, owners), test_count)
    return Dataset(
        shape=inputs.shape[1:],
        classes=int(labels.max()) + 1,
        targets=labels[train],
        test_targets=labels[test],
        read_inputs=lambda: (inputs[train], inputs[test]),
        white=white,
        owners=None if owners is None else owners[train],
        owner_names=owner_names,
    )


def _strata(labels: Integers, owners: Integers | None) -> Integers:
    return labels if owners is None else owners * (labels.max() + 1) + labels


def _blocks(inputs: NDArray[Any]) -> list[slice]:
    """Runs of samples whose float64 copy stays in the cache."""
    size = max(1, 2**17 // inputs[0].size)
    return [slice(start, start + size) for start in range(0, len(inputs), size)]


def _moments(inputs: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The mean and the standard deviation of each channel or column."""
    cube = inputs.reshape(len(inputs), inputs.shape[1], -1)
    count = cube.shape[0] * cube.shape[2]
    # Measured from the first sample, a large offset costs no precision.
    origin = cube[0, :, :1].astype(np.float64)
    total, squares = np.zeros((2, cube.shape[1]))
    for block in _blocks(cube):
        moved = cube[block] - origin
        total += np.einsum("ncp->c", moved)
        squares += np.einsum("ncp,ncp->c", moved, moved)
    spread = np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))
    shape = (-1,) + (1,) * (inputs.ndim - 2)
    centre = origin[:, 0] + total / count
    return centre.reshape(shape), np.where(spread > 0, spread, 1).reshape(shape)


def _scale(inputs: NDArray[Any], centre: Any, spread: Any) -> NDArray[np.float32]:
    exact = np.result_type(inputs.dtype, np.float32)
    scaled = np.empty(inputs.shape, np.float32)
    for block in _blocks(inputs):
        np.divide(
            np.subtract(inputs[block], centre, dtype=exact), spread, scaled[block], dtype=exact
        )
    return scaled
