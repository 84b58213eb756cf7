"""Named random streams. No draw depends on how many were made before it."""

from zlib import crc32

import numpy as np


def _sequence(seed: int, purpose: str, round: int, task: str) -> np.random.SeedSequence:
    name = (crc32(purpose.encode()), round % 2**32, crc32(task.encode()))
    return np.random.SeedSequence(seed, spawn_key=name)


def stream(seed: int, purpose: str, round: int = 0, task: str = "") -> np.random.Generator:
    """The generator of this name, at its start."""
    return np.random.default_rng(_sequence(seed, purpose, round, task))


def stream_seed(seed: int, purpose: str, round: int = 0, task: str = "") -> int:
    """A seed of this name, for a package that makes its own generators."""
    return int(_sequence(seed, purpose, round, task).generate_state(1, np.uint64)[0]) >> 1
