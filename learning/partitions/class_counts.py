"""How many samples of each class every client gets, when each holds a set number of classes."""

from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.csgraph import maximum_flow

from learning.records import Integers


def limited_counts(
    samples: Integers, classes: Integers, supply: Integers, rng: np.random.Generator | None
) -> Integers | None:
    """Give client i exactly `classes[i]` classes, without overlap. None if no way was found.

    The choice of classes is random. If that fails, one that takes no seed is tried, so a roster
    that passes with that one passes under every seed.
    """
    if rng is not None:
        held = _choose(samples, classes, np.zeros(len(supply)), rng)
        if (counts := _fit(samples, held, supply)) is not None:
            return counts
    return _fit(samples, _choose(samples, classes, supply, None), supply)


def overlapping_counts(
    samples: Integers, classes: Integers, supply: Integers, rng: np.random.Generator
) -> Integers | None:
    """The same, where every client has the whole supply. None if one wants more than that."""
    counts = _spread(samples, _choose(samples, classes, np.zeros(len(supply)), rng))
    largest = np.argsort(-supply, kind="stable")
    for client in np.flatnonzero((counts > supply).any(axis=1)):
        held = counts[client] > 0
        if supply[held].sum() < samples[client]:
            held = np.isin(np.arange(len(supply)), largest[: classes[client]])
        if supply[held].sum() < samples[client]:
            return None
        # Level up: the scarce classes give all that they have, and the others share the rest.
        counts[client], missing = 0, samples[client]
        for done, label in enumerate(largest[held[largest]][::-1]):
            counts[client, label] = min(supply[label], missing // (classes[client] - done))
            missing -= counts[client, label]
    return counts


def _choose(
    samples: Integers, classes: Integers, room: np.ndarray, ties: np.random.Generator | None
) -> np.ndarray:
    """Each client takes the classes with the most room. Those who need most of a class go first."""
    room = room.astype(np.float64)
    held = np.zeros((len(samples), len(room)), dtype=bool)
    jitter = np.zeros(held.shape) if ties is None else ties.random(held.shape) * 1e-3
    for client in np.argsort(-samples / classes, kind="stable"):
        chosen = (jitter[client] - room).argsort(kind="stable")[: classes[client]]
        held[client, chosen] = True
        room[chosen] -= samples[client] / classes[client]
    return held


def _spread(samples: Integers, held: np.ndarray) -> Integers:
    each, extra = np.divmod(samples, held.sum(axis=1))
    counts: Integers = held * (each[:, None] + (held.cumsum(axis=1) <= extra[:, None]))
    return counts


def _fit(samples: Integers, held: np.ndarray, supply: Integers) -> Integers | None:
    """Split each shard over its classes, as evenly as the supply allows."""
    even = _spread(samples, held)
    if (even.sum(axis=0) <= supply).all():
        return even
    for slack in (0.02, 0.05, 0.1, 0.2, 0.4, 0.7, float(len(supply))):
        give = np.ceil(even * slack).astype(np.int64)
        least = np.maximum(even - give, held)
        room = supply - least.sum(axis=0)
        if (room >= 0).all():
            more = _transport(samples - least.sum(axis=1), even + give - least, room)
            if more is not None:
                return np.asarray(least + more)
    return None


def _transport(wanted: Integers, limits: Integers, room: Integers) -> Integers | None:
    """A table within `limits` whose rows sum to `wanted` and whose columns fit in `room`."""
    clients, labels = limits.shape
    source, sink = clients + labels, clients + labels + 1
    row, column = np.nonzero(limits)
    tails = np.concatenate([np.full(clients, source), row, clients + np.arange(labels)])
    heads = np.concatenate([np.arange(clients), clients + column, np.full(labels, sink)])
    capacity = np.concatenate([wanted, np.minimum(limits[row, column], wanted[row]), room])
    edges = (tails.astype(np.int32), heads.astype(np.int32))
    graph = csr_array((capacity.astype(np.int32), edges), shape=(sink + 1, sink + 1))
    result = maximum_flow(graph, source, sink)
    if result.flow_value < wanted.sum():
        return None
    flow: Any = result.flow
    return np.asarray(flow[:clients, clients:source].toarray())
