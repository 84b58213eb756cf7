"""Types: sets of devices that the economics cannot tell apart."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mechanisms.arrays import Ints, Mask, any_of, indices_of, within

_QUICK_TO_SEARCH = 1000
"""Among more distinct values, sorting the places is quicker than looking each one up."""


def labels_of(first: NDArray[Any], *more: NDArray[Any]) -> Ints:
    """Number the distinct rows of these columns from 0, in lexicographic order."""
    labels = _ranks(first)
    for column in more:
        examples = np.empty_like(column)
        examples[labels] = column
        if any_of(examples[labels] != column):
            labels = _ranks(labels * len(column) + _ranks(column))
    return labels


def _ranks(values: NDArray[Any]) -> Ints:
    """For each value, the number of distinct ones below it."""
    if values.dtype == np.int64 and within(values, 0, len(values)):
        ranks: Ints = ((np.bincount(values) > 0).cumsum() - 1)[values]
        return ranks
    ordered = np.sort(values)  # Several times as fast as a plain np.unique.
    is_new = np.ones(len(ordered), dtype=bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    distinct = ordered[is_new]
    if len(distinct) <= _QUICK_TO_SEARCH:
        return np.searchsorted(distinct, values)
    return np.unique(values, return_inverse=True)[1]


def places_within(labels: NDArray[Any]) -> Ints:
    """How many earlier entries have each entry's label."""
    order = np.argsort(labels, kind="stable")
    places = np.empty(len(labels), dtype=np.int64)
    places[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return places


@dataclass(frozen=True)
class Types:
    """Some of a population's devices, grouped by equal traits."""

    labels: Ints
    """Each device's type, or -1 for one that was left out."""
    counts: Ints
    """The number of devices of each type."""
    examples: Ints
    """One device of each type, by which to look up its traits."""

    @classmethod
    def of(cls, among: Mask, *traits: NDArray[Any]) -> Self:
        members = indices_of(among)
        own = labels_of(*(trait[members] for trait in traits))
        labels = np.full(len(among), -1)
        labels[members] = own
        counts = np.bincount(own)
        examples = np.empty(len(counts), dtype=np.int64)
        examples[own] = members
        return cls(labels, counts, examples)

    def first(self, counts: Ints) -> Mask:
        """The first `counts[i]` devices of each type i."""
        chosen: Mask = np.append(counts == self.counts, False)[self.labels]
        for partial in np.flatnonzero((counts > 0) & (counts < self.counts)):
            chosen[np.flatnonzero(self.labels == partial)[: counts[partial]]] = True
        return chosen
