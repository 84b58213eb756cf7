"""One round: clients train, stations combine their clients, the server combines the stations."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from learning.draws import Keys, branch
from learning.engine.aggregation import KeptUpdates, Weighting
from learning.engine.batches import Shuffler
from learning.engine.client_states import ClientStates
from learning.engine.local_sgd import LocalRule
from learning.engine.network import Network
from learning.engine.signals import Meter, groups
from learning.engine.threads import ThreadPool
from learning.engine.trainer import DenseUpdates, Updates
from learning.engine.uploads import Uploads
from learning.records import DivergedError, Integers, Jobs

WAVE_NUMBERS = 2**26
WAVE_STACKS = 64
"""Updates that are measured and not kept wait in waves of at most this size."""
DENSE_NUMBERS = 2**24
"""The most in a stack whose updates are all written out at once."""


@dataclass(frozen=True)
class Round:
    """Everything that stays the same while one round trains."""

    network: Network
    shuffler: Shuffler
    inputs: Tensor
    jobs: Jobs
    samples: Integers
    """How many of its samples each job uses."""
    weighting: Weighting
    rule: LocalRule
    key: Keys
    uploads: Uploads
    states: ClientStates | None
    kept: KeptUpdates | None
    meter: Meter
    pool: ThreadPool

    def aggregate(self, start: Tensor, edge_rounds: int) -> Tensor:
        """What the macro station makes of the updates."""
        everyone = np.arange(len(self.jobs.clients))
        total = self.weighting.mass(everyone)
        if edge_rounds == 1:
            # Stations count by their total weights, which cancel: this is the flat average.
            mean = self._train(start, everyone, self.jobs.steps, total, 0)
        else:
            regions = self.weighting.regions(everyone)
            # Threads take whole stations if there are enough, or else share each one's clients.
            outer, inner = self.pool, ThreadPool(1)
            if len(regions) < 2 * self.pool.threads:
                outer, inner = inner, outer
            station = partial(replace(self, pool=inner)._station, start, edge_rounds)
            mean = torch.zeros_like(start)
            for delta, mass in outer.map(station, regions):
                mean.add_(delta, alpha=mass / total)
        return self._whole.aggregate(everyone, self.pool) if self._whole else mean

    def has_news(self) -> bool:
        """Whether an update with some steps behind it reached the aggregator."""
        sent = self.jobs.steps > 0
        if not self.kept:
            return bool(sent.any())
        accepted, honest = sent & self.kept.accepted, sent & ~self.uploads.attacks
        # A few broken updates are the aggregator's to drop. More mean too high a learning rate.
        if (honest & ~accepted).sum() > max(1, honest.sum() / 2):
            raise DivergedError("most honest updates are not finite")
        return bool(accepted.any())

    @property
    def _whole(self) -> KeptUpdates | None:
        """The kept updates, if the aggregator needs them. The mean is summed as they arrive."""
        return self.kept if self.kept and not self.kept.is_mean else None

    def _station(self, start: Tensor, turns: int, places: Integers) -> tuple[Tensor, float]:
        """One station's model after several edge rounds, less `start`, and its weight."""
        steps = self.jobs.steps[places]
        mass = self.weighting.mass(places, self.weighting.edge[places[0]])
        delta = torch.zeros_like(start)
        for turn in range(min(turns, int(steps.max()))):
            part = (steps + turns - 1 - turn) // turns
            mean = self._train(start + delta, places, part, mass, turn)
            delta += self._whole.at_station(places, turn, self.pool) if self._whole else mean
        return delta, mass

    def _train(
        self, start: Tensor, places: Integers, steps: Integers, mass: float, turn: int
    ) -> Tensor:
        """Train some of the jobs from `start`. For the mean, sum their deltas over `mass`."""
        shares = (self.weighting.weights[places] / mass).astype(np.float32)
        streams = self.meter.reads_updates and not self.kept

        def train(stack: Integers) -> tuple[Tensor | None, Updates | None]:
            updates = self._sent(start, places[stack], steps[stack], turn)
            total = None if self._whole else updates.total(self.network.tensor(shares[stack]))
            return total, updates if streams else None

        works, written = self.uploads.works[places], len(start) if self.uploads.altered.any() else 1
        largest = max(1, DENSE_NUMBERS // written)
        widths = np.minimum(self.samples[places], self.shuffler.batch_size)
        stacks = self._stacks(steps * works, widths, largest)
        pretenders = np.flatnonzero(steps * ~works)
        stacks += [pretenders[some] for some in groups(len(pretenders), len(start))]
        wave = max(2, min(WAVE_STACKS, WAVE_NUMBERS // len(start)))
        wave = wave if streams else max(1, len(stacks))
        delta = torch.zeros_like(start)
        for first in range(0, len(stacks), wave):
            some, arrived = stacks[first : first + wave], []
            for stack, (total, updates) in zip(some, self.pool.map(train, some), strict=True):
                if total is not None:
                    delta += total
                if updates is not None:
                    arrived.append((places[stack], updates))
            if streams:
                self.meter.read(arrived, self.pool)
        return delta

    def _sent(self, start: Tensor, places: Integers, steps: Integers, turn: int) -> Updates:
        """Train one stack, and note what it sends."""
        works, altered = self.uploads.works[places[0]], self.uploads.altered[places].any()
        updates: Updates
        if self.jobs.deltas is not None:
            updates = DenseUpdates(self.network.tensor(self.jobs.deltas[places]))
            if self.jobs.losses is not None:
                self.meter.add_losses(places, torch.from_numpy(self.jobs.losses[places] * steps))
        elif works:
            key, who = branch(self.key, turn), self.jobs.clients[places]
            batches = self.shuffler.batches(key, who, steps, start.device, self.samples[places])
            rule = self.states.rule_for(places, self.rule) if self.states else self.rule
            updates = self.network.trainer.train(start, self.inputs, batches, rule)
            self.meter.add_losses(places, updates.losses)
        else:
            updates = DenseUpdates(start.new_zeros(len(places), len(start)))
        if not (altered or self.states or self.kept):
            return updates
        effective = self.rule.effective_steps(steps)
        if altered or self.states:
            deltas = self.uploads.privatised(places, updates.each(slice(None)), turn)
            if self.states and works:
                self.states.record(places, deltas, effective)
            updates = DenseUpdates(self.uploads.attacked(places, deltas, start, turn))
        if self.kept:
            for some in groups(len(places), len(start)):
                self.kept.add(places[some], updates.each(some), effective[some], turn)
        return updates

    def _stacks(self, steps: Integers, widths: Integers, largest: int) -> list[Integers]:
        """Group the clients that have work: like batch sizes together, and most steps first."""
        sizes = np.ceil(np.log2(np.maximum(widths, 4)))
        stacks: list[Integers] = []
        for size in sorted(set(sizes.tolist()), reverse=True):
            queue = np.flatnonzero((sizes == size) & (steps > 0))
            queue = queue[np.argsort(-steps[queue], kind="stable")]
            ahead, width = steps[queue], int(widths[queue].max(initial=1))
            while len(queue):
                # An even number of equal stacks keeps threads level. The split must not depend
                # on how many there are, or rounding would.
                most = min(self.network.trainer.together(ahead, width, self.rule), largest)
                parts = -(-len(queue) // most)
                if 8 * len(queue) > most:
                    parts += (len(stacks) + parts) % 2
                count = len(queue)
                if parts > 1:
                    share = ahead.sum() / parts
                    count = min(most, 1 + int(ahead[:most].cumsum().searchsorted(share)))
                stacks.append(queue[:count])
                queue, ahead = queue[count:], ahead[count:]
        return stacks
