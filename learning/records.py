"""What goes into training and what comes out, as plain data."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from learning.attacks import Attack

Integers = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Signal = Literal[
    "gains", "subsets", "norms", "sketches", "losses", "cosines", "model_cosines", "biases"
]
"""What can be measured about a round's updates. See `UpdateSignals`."""
SKETCH_SIZE = 64


class DivergedError(ArithmeticError):
    """The weights or the loss are no longer finite."""


@dataclass(frozen=True)
class Clients:
    """The whole roster, one entry for each client."""

    samples: Integers
    group: Integers
    """An index into `group_names`."""
    group_names: tuple[str, ...]
    edge: Integers
    """The station that averages the client's updates."""
    ids: NDArray[Any] | None = None
    """A real fleet's ids, as text, to match the data's client column."""
    label_noise: Floats | None = None
    """The chance that each of the client's labels is replaced by a wrong one."""
    attacks: tuple[Attack | None, ...] = ()
    """Each group's attack, if any group has one."""
    attackers: NDArray[np.bool_] | None = None
    """Whether the client runs its group's attack. By default all do."""

    def attacking(self, who: Integers | None = None) -> Iterator[tuple[Attack, Integers]]:
        """Each attack, with the places in `who` (by default the roster) of those who run it."""
        some = slice(None) if who is None else who
        for group, attack in enumerate(self.attacks):
            if attack is not None:
                runs = self.group[some] == group
                if self.attackers is not None:
                    runs &= self.attackers[some]
                if runs.any():
                    yield attack, np.flatnonzero(runs)

    def reported_samples(self) -> Integers:
        """The samples that each client claims to hold."""
        reported = self.samples.astype(np.int64)
        for attack, who in self.attacking():
            reported[who] = attack.reported_samples(reported[who])
        return reported


@dataclass(frozen=True)
class Jobs:
    """The updates that arrive in one round."""

    clients: Integers
    """Sorted places in the roster."""
    steps: Integers
    """SGD steps. With 0, a free rider sends the model back unchanged, at its usual weight.

    A client whose attack does no work has the steps that it claims."""
    data_shares: Floats | None = None
    """The part of its shard that each trains on and is weighted by: at least one sample."""
    noise_multipliers: Floats | None = None
    """Gaussian noise on the clipped update, in clip norms. 0 or NaN: no clipping and no noise."""
    deltas: Floats | None = None
    """(jobs, weights), float32: updates that were trained elsewhere, and are only aggregated."""
    losses: Floats | None = None
    """With `deltas`: the mean training loss that each reports, or NaN."""

    def checked(self) -> Jobs:
        """The same jobs, with wide integers. Raises `ValueError` if an effort makes no sense."""
        shares, noise = self.data_shares, self.noise_multipliers
        if shares is not None and not ((shares >= 0) & (shares <= 1)).all():
            raise ValueError("data shares must lie between 0 and 1")
        if noise is not None and ((noise < 0) | np.isinf(noise)).any():
            raise ValueError("noise multipliers must be finite and not negative")
        clients, steps = (np.asarray(each, np.int64) for each in (self.clients, self.steps))
        return replace(self, clients=clients, steps=steps)


@dataclass(frozen=True)
class Score:
    """A model's mean loss and its accuracy, which is None for regression."""

    loss: float
    accuracy: float | None


@dataclass(frozen=True)
class ClientScores:
    """For each client, a mean loss and an accuracy. NaN where it has no samples to score on."""

    loss: Floats
    accuracy: Floats | None


@dataclass(frozen=True)
class UpdateSignals:
    """What was asked about each job's update, as it was sent. The rest is None."""

    gains: Floats | None = None
    """Its local model's validation accuracy less that of the model that it was sent."""
    norms: Floats | None = None
    """Its Euclidean length; infinite if it is not finite."""
    sketches: Floats | None = None
    """(jobs, `SKETCH_SIZE`): unit vectors whose products estimate the updates' cosines, or 0."""
    losses: Floats | None = None
    """The mean loss over the batches that it trained on; NaN if there were none."""
    cosines: Floats | None = None
    """Its cosine with the round's aggregate; 0 if either has no direction."""
    model_cosines: Floats | None = None
    """Its cosine with the weights that it was sent. Wrong labels make that negative."""
    biases: Floats | None = None
    """(jobs, classes): `Federation.class_bias` of its local model."""
    score_of: Callable[[NDArray[np.bool_]], float] | None = None
    """For `subsets`: from a mask over the jobs to the validation accuracy of their aggregate."""
