"""What a platform can learn of each device from its paid updates, with no report from it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mechanisms.arrays import Floats, Ints, Mask
from mechanisms.protocol import State
from mechanisms.records.observation import Observation
from mechanisms.records.outcome import Outcome

HALF_WAY = 3
"""The SGD steps that take a model's class bias half of the way to a device's own."""
FADING = 0.35
"""The part of a region's spell of speed that is left a round later."""
WINDOW = 40
"""The recent updates against which a new one is judged."""
IDLE, ECHO, OUTLIER = 0.15, 0.65, 1.35
"""An update is suspect if it moves the class bias by less than this share of the usual, or has this
cosine with the model's last move. So is one that shrinks the model, if its cosine with the weights
is this many times as far below the median as the best tenth are above it."""
CHEATS, CAUGHT = 0.15, 0.72
"""The prior chance that a device cheats, and the chance that a cheat's job then shows it."""


@dataclass
class TrackRecord:
    """Sums over each device's jobs. Its fields are a mechanism's state."""

    jobs: Floats
    useful: Floats
    """The jobs whose update arrived, and was not suspect."""
    steps: Floats
    work: Floats
    """That of the updates which arrived."""
    evidence: Floats
    pulls: Floats
    """(devices, classes): with `evidence`, the sums that fit `mean_pulls` by least squares."""
    spells: Floats
    """For each region, how much faster than usual its devices have lately been, as a share."""
    depth: Floats
    """The SGD steps that lie one after another in the model: each round's mean, summed."""
    recent: Floats
    """(updates, 2): how far each moved the class bias, and its cosine with the model."""
    last_bias: Floats
    """The model's, before the last round in which an update arrived."""

    @classmethod
    def of(cls, seen: Observation, state: State) -> Self:
        if "jobs" in state:
            return cls(*(state[name] for name in cls.__annotations__))
        size, bias = len(seen.asks), class_bias(seen)
        jobs, useful, steps, work, evidence = np.zeros((5, size))
        pulls, spells = np.zeros((size, len(bias))), np.zeros(seen.regions.max() + 1)
        nothing_yet = np.zeros(()), np.empty((0, 2))
        return cls(jobs, useful, steps, work, evidence, pulls, spells, *nothing_yet, bias)

    @property
    def mean_speed(self) -> float:
        """SGD steps for a unit of work; 1 until some have arrived."""
        return float(self.steps.sum() / self.work.sum()) if self.depth else 1.0

    def speeds(self, who: Ints) -> Floats:
        """As multiples of the mean, which counts as one more step of evidence."""
        speeds: Floats = (self.steps[who] + 1) / (self.work[who] * self.mean_speed + 1)
        return speeds

    def mean_pulls(self, who: Ints) -> Floats:
        """(devices, classes): the class bias that a long job of each would leave; 0 if unknown."""
        evidence = self.evidence[who]
        pulls: Floats = self.pulls[who] / np.where(evidence > 0, evidence, 1)[:, None]
        return pulls

    def trust(self) -> Floats:
        """The chance that each device is honest, by Bayes's rule.

        Honest jobs fail too. Those that have once been useful tell how often, by their other jobs.
        """
        useless, proven = self.jobs - self.useful, self.useful > 0
        mishaps = (useless @ proven + 0.2) / ((self.jobs - 1) @ proven + 2)
        against = useless * np.log1p(CAUGHT * (1 / mishaps - 1)) + self.useful * np.log1p(-CAUGHT)
        trust: Floats = 1 / (1 + CHEATS / (1 - CHEATS) * np.exp(against.clip(max=100)))
        return trust

    def add(self, seen: Observation, outcome: Outcome, invited: Mask) -> None:
        who, bias = np.flatnonzero(outcome.steps), class_bias(seen)
        self.jobs += invited
        self.spells *= FADING
        if not len(who):
            return
        steps, after = outcome.steps[who], _measured(outcome, "update_biases", who, bias.shape)
        self._add_steps(who, steps, outcome.work[who], seen.regions[who])
        way = steps / (steps + HALF_WAY)
        self.evidence[who] += way**2
        self.pulls[who] += way[:, None] * (after - (1 - way[:, None]) * bias)
        cosines = _measured(outcome, "model_cosine", who, ())
        self.useful[who] += ~self._suspect(after - bias, bias - self.last_bias, cosines)
        self.last_bias = bias

    def _add_steps(self, who: Ints, steps: Ints, work: Floats, regions: Ints) -> None:
        expected, count = work * self.mean_speed * self.speeds(who), len(self.spells)
        surprises = np.bincount(regions, (steps - expected) / (expected + 1), count)
        self.spells += surprises / np.maximum(np.bincount(regions, minlength=count), 1)
        self.steps[who] += steps
        self.work[who] += work
        self.depth += steps.mean()

    def _suspect(self, moves: Floats, last_move: Floats, cosines: Floats) -> Mask:
        sizes = np.linalg.norm(moves, axis=1)
        self.recent = np.vstack([self.recent[-WINDOW:], np.column_stack([sizes, cosines])])
        (usual_size, median), (_, best) = np.quantile(self.recent, [0.5, 0.9], axis=0)
        idle = sizes < IDLE * usual_size
        echoes = moves @ last_move > ECHO * sizes * np.linalg.norm(last_move)
        mislabelled = cosines < min(0, median - OUTLIER * (best - median))
        suspect: Mask = idle | echoes | mislabelled
        return suspect


def class_bias(seen: Observation) -> Floats:
    """The model's. It has no entries without classes, and so adds nothing to any sum."""
    return seen.signals.get("validation_bias", np.empty(0))


def _measured(outcome: Outcome, name: str, who: Ints, shape: tuple[int, ...]) -> Floats:
    if name not in outcome.signals:
        return np.zeros((len(who), *shape))
    values: Floats = np.nan_to_num(outcome.signals[name][who])
    return values
