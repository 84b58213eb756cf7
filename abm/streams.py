"""Named random streams. No draw depends on how many were made before it."""

import numpy as np

from mechanisms.seeds import named_sequence, stream_seed

__all__ = ["stream", "stream_seed"]


def stream(seed: int, purpose: str, round: int = 0, task: str = "") -> np.random.Generator:
    """The generator of this name, at its start."""
    return np.random.Generator(np.random.PCG64(named_sequence(seed, purpose, round, task)))
