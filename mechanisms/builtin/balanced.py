"""Our own mechanism for buying accuracy cheaply. docs/balanced.md gives the reasons."""

import math
from typing import Literal, NamedTuple

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from mechanisms import Explanation, Mechanism, Observation, Outcome, State, Terms, needs
from mechanisms.arrays import Floats, Ints, Mask
from mechanisms.records.observation import BUDGET_SLACK
from mechanisms.selection.class_balance import balanced_cohort
from mechanisms.selection.track_record import TrackRecord, class_bias

FINAL_MONEY = 1.9
"""What a round of the finale spends, in ordinary rounds."""
FINAL_SHARE = 0.5
"""The most of the pool that a round of the finale hires, which leaves it a choice of classes."""
SHORTEST_JOB, LONGEST_JOB = 1.05, 60
"""In SGD steps. A shorter job often rounds to nothing, and a longer one drifts too far."""
LEAST_TRUST = 0.3
"""Under this share of the mean, a device leaves the pool. Two useless jobs are often enough."""


class _Pace(NamedTuple):
    usual: float
    money: float
    """That of an ordinary round, and of this one."""
    finale_left: float | None = None
    """From 1 in the finale's first round to 0 in its last; None before it."""


class Balanced(Mechanism):
    """Admits a pool of cheap devices at one price, and takes turns that keep the classes even."""

    kind: Literal["balanced"] = "balanced"
    pool: PositiveFloat = 40
    """Scales the number of devices admitted. More bring more data, at a higher price."""
    finale: NonNegativeFloat = 1.4
    """Scales the number of last rounds in which ever shorter jobs even the model out."""
    balance: NonNegativeFloat = 1.8
    """The weight, in choosing a device, of how well it would undo the model's class bias."""
    speed: NonNegativeFloat = 0.9
    """A device's share of the jobs grows with its speed to this power."""
    screening: bool = True
    """Whether to shun devices whose updates are missing, idle, copied or mislabelled."""
    needs = (needs.BUDGET, needs.POSITIVE_ASKS)
    signals = frozenset({"validation_bias", "update_biases", "model_cosine"})
    paces_itself = True

    @property
    def needs_learning(self) -> bool:
        return False

    def plan(self, seen: Observation, state: State) -> State:
        record, size = TrackRecord.of(seen, state), len(seen.asks)
        trust = record.trust() if self.screening else np.ones(size)
        pace, speed = self._pace(seen, float(record.depth)), record.mean_speed
        longest = _longest_jobs(seen, speed)
        trusted = trust >= LEAST_TRUST * trust.mean()
        bidding = seen.online & trusted & (longest > 0) & (pace.money > 0)
        pool, price = self._admit(seen, bidding, pace.usual, longest, speed)
        missed, work = state.get("missed", np.zeros(size)), np.zeros(size)
        if len(pool):
            units, most = pace.money / price, np.minimum(longest[pool], seen.limits()[1] / price)
            count = _cohort_size(seen, units, most, speed, pace.finale_left)
            shares = record.speeds(pool) ** self.speed * trust[pool]
            if pace.finale_left is None:
                # Fair queueing: turns follow the shares, and those that a device misses are gone.
                merits = -np.log(record.jobs[pool] / shares + missed[pool] + 0.07)
                missed[np.bincount(pool, minlength=size) == 0] += count / shares.sum()
                # A long job overwrites the bias that it meets, so there is less to gain by aiming.
                weight = self.balance / max(units * speed / max(count, 1), 1)
            else:
                merits, weight = np.log(shares), 2 * self.balance
            merits += self.speed * record.spells[seen.regions[pool]]
            pulls = record.mean_pulls(pool)
            chosen = balanced_cohort(merits, pulls, class_bias(seen), count, weight)
            work[pool[chosen]] = 1 if seen.whole else np.minimum(units / count, most[chosen])
        offer = {"offered": work, "price": np.array(price), "pool": np.array(len(pool))}
        return vars(record) | offer | {"missed": missed}

    def terms(self, seen: Observation, state: State) -> Terms:
        return Terms.fixed(state["offered"], state["offered"] * state["price"])

    def explain(self, seen: Observation, state: State) -> Explanation:
        return Explanation({"unit_price": float(state["price"]), "pool": float(state["pool"])})

    def learn(self, seen: Observation, outcome: Outcome, state: State) -> State:
        record = TrackRecord.of(seen, state)
        record.add(seen, outcome, state.get("offered", outcome.work) > 0)
        return state | vars(record)

    def _pace(self, seen: Observation, depth: float) -> _Pace:
        """The more steps a model has taken, the more rounds it needs to settle."""
        budget = seen.limits()[0]
        if seen.rounds is None:
            return _Pace(budget, budget)
        ahead = max(seen.rounds - seen.round + 1, 1)
        finals = min(round(self.finale * max(depth, 1) ** 0.25), math.ceil(seen.rounds / 3))
        left = math.inf if seen.money_left is None else seen.money_left
        usual = left / (ahead + (FINAL_MONEY - 1) * min(finals, ahead))
        if ahead > finals:
            return _Pace(min(usual, budget), min(usual, budget))
        money = min(usual * FINAL_MONEY, budget)
        return _Pace(min(usual, budget), money, (ahead - 1) / max(finals - 1, 1))

    def _admit(
        self, seen: Observation, bidding: Mask, money: float, longest: Floats, speed: float
    ) -> tuple[Ints, float]:
        """The pool in random order, and its price for a unit of work: the first ask left out.

        This is a descending clock auction, which stops by the asks and samples of those who have
        dropped out. So a member's own change nothing, as long as it stays a member.
        """
        queue = np.flatnonzero(bidding)
        if not len(queue):
            return queue, 0.0
        queue = queue[np.argsort(seen.asks[queue])]
        asks, limit, sizes = seen.asks[queue], seen.limits()[1], np.arange(1, len(queue))
        # For each size of pool, the geometric mean of the samples of those left out.
        samples = np.exp(np.log(seen.samples[queue[:0:-1]].clip(1)).cumsum() / sizes)[::-1]
        units = money / asks[1:]
        for_data = self.pool * np.sqrt(units * speed * (seen.rounds or seen.round) / samples)
        for_work = np.maximum(units / longest[bidding].mean(), money / limit)
        # The price climbs ever faster as the pool nears the whole market.
        wanted = for_data * len(sizes) / (for_data + len(sizes)) + for_work
        count = int(sizes[sizes <= wanted].max(initial=1))
        price = asks[count] if count < len(asks) else min(money, limit)
        price = min(price, limit) if seen.whole else price
        pool = np.flatnonzero(bidding & (seen.asks <= min(asks[count - 1], price)))
        return pool[np.argsort(seen.random().random(len(bidding))[pool])], float(price)


def _longest_jobs(seen: Observation, speed: float) -> Floats:
    """The most work to give each device, within the deadline."""
    if seen.whole:
        return np.full(len(seen.asks), float(seen.timing.unit_fits))
    return np.minimum(seen.timing.in_time(np.full(len(seen.asks), np.inf)), LONGEST_JOB / speed)


def _cohort_size(
    seen: Observation, units: float, most: Floats, speed: float, finale_left: float | None
) -> int:
    """As few devices as can do the work. In the finale, jobs shrink geometrically to one step."""
    if seen.whole:
        return min(int(units * (1 + BUDGET_SLACK)), len(most))
    count = math.ceil(units / most.mean() * (1 - BUDGET_SLACK))
    if finale_left is not None:
        job = SHORTEST_JOB * max(units * speed / FINAL_MONEY, 1) ** (finale_left * 2 / 3)
        count = max(count, int(min(units * speed / job, FINAL_SHARE * len(most))))
    return min(count, len(most))
