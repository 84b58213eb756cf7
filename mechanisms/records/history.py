"""What the platform has seen devices deliver."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mechanisms.arrays import Floats, Ints, Mask, indices_of, read_only, selection
from mechanisms.state import State, nested, under


@dataclass(frozen=True)
class Deliveries:
    """One round's joiners, and what each gained the task per unit of work."""

    devices: Ints
    yields: Floats
    weights: Floats
    """How much each yield tells: 1, or the square of work under one unit, which rounds coarsely."""


@dataclass(frozen=True)
class History:
    """A window of recent rounds, and running figures over all rounds, the pilot included.

    A *gain* is what `market.returns` measures, and a *yield* is a gain per unit of work. Lost work
    gains 0. A round in which a device did not work is missing, not 0.
    """

    recent: tuple[Deliveries, ...]
    """The last `market.history_rounds` rounds, oldest first."""
    observations: Ints
    """The number of rounds that each device has worked."""
    last_gains: Floats
    """Each device's latest gain, or 0 where it has no observation."""
    evidence: Floats
    """The sum of each device's weights."""
    weighted_sums: Floats

    @classmethod
    def empty(cls, devices: int) -> Self:
        zeros = read_only(np.zeros(devices))
        return cls((), read_only(np.zeros(devices, dtype=np.int64)), zeros, zeros, zeros)

    @classmethod
    def from_state_dict(cls, arrays: State) -> Self:
        locked = {name: read_only(array) for name, array in arrays.items()}
        ages = range(int(locked.pop("window")))
        recent = tuple(Deliveries(**under(str(age), locked)) for age in ages)
        return cls(recent, **under("running", locked))

    def state_dict(self) -> State:
        arrays = {"window": np.array(len(self.recent))}
        for age, deliveries in enumerate(self.recent):
            arrays |= nested(str(age), vars(deliveries))
        return arrays | nested("running", {k: v for k, v in vars(self).items() if k != "recent"})

    def after(self, joined: Mask, work: Floats, gains: Floats, window: int) -> Self:
        """The history with one more round."""
        who = selection(joined)
        done, gained = work[who], gains[who]
        yields, weights = read_only(gained / done), read_only(np.minimum(done, 1) ** 2)
        latest = Deliveries(read_only(indices_of(joined).astype(np.int32)), yields, weights)
        last_gains, evidence = self.last_gains.copy(), self.evidence.copy()
        weighted_sums = self.weighted_sums.copy()
        last_gains[who] = gained
        evidence[who] += weights
        weighted_sums[who] += weights * yields
        return type(self)(
            (*self.recent, latest)[-window:],
            read_only(self.observations + joined),
            *map(read_only, (last_gains, evidence, weighted_sums)),
        )

    def yields(self) -> Floats:
        """The recent rounds as a (rounds, devices) matrix, with NaN for what is missing."""
        matrix = np.full((len(self.recent), len(self.observations)), np.nan)
        for row, deliveries in zip(matrix, self.recent, strict=True):
            row[deliveries.devices] = deliveries.yields
        return matrix

    def mean_yields(self) -> Floats:
        """Each device's mean yield by `Deliveries.weights`, or the prior for one never seen."""
        return self.with_prior(self.weighted_sums / np.where(self.evidence > 0, self.evidence, 1))

    def with_prior(self, estimates: Floats) -> Floats:
        """Give devices never seen the mean of the others' estimates, or 1 if none was seen."""
        seen = self.observations > 0
        return np.where(seen, estimates, estimates[seen].mean() if seen.any() else 1.0)
