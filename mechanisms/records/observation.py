"""What a platform can know when it posts terms."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mechanisms.arrays import Floats, Ints, Mask, any_of, indices_of, stable_order, within
from mechanisms.records.history import History
from mechanisms.records.pay_rules import Menu, PayRule, PostedRule
from mechanisms.records.terms import Terms
from mechanisms.records.timing import Timing
from mechanisms.settings import SettingError
from mechanisms.welfare.device_types import Types
from mechanisms.welfare.optimum import Optimum, optimum
from mechanisms.welfare.worth import Worth

# Three asks of 0.1 fit a budget of 0.3, although their float sum is above it.
BUDGET_SLACK = 1e-10


@dataclass(frozen=True)
class Observation:
    """Every array has one entry per device. True costs and this round's capacities are hidden."""

    round: int
    """From 1. Pilot rounds count up to 0."""
    online: Mask
    samples: Ints
    valuations: Floats
    regions: Ints
    asks: Floats
    """What each device says that a unit of work costs it."""
    history: History
    worth: Worth | None
    """What a coalition's model is worth; None when devices work only for pay."""
    budget: float | None
    """The most that this round may pay."""
    cap: float | None
    whole: bool
    """Whether work comes in one unit or none."""
    trading: bool
    seed: int
    """Names this round's random stream for this task."""
    trending: bool = False
    """Whether gains shrink for everyone as training goes on, as accuracy gains do."""
    rounds: int | None = None
    """The length of the whole run, where it is known."""
    money_left: float | None = None
    """Of `market.total_budget`, as the round begins."""
    pay_on_delivery: bool = False
    timing: Timing = field(default_factory=Timing)
    signals: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """What the mechanism has asked to be told before it posts terms."""
    probe_fees: Floats | None = None
    """What each candidate was paid for a fresh loss. The budget and the cap are net of it."""

    @property
    def deadline(self) -> float | None:
        """The seconds after which an update is lost."""
        return self.timing.deadline

    def random(self) -> np.random.Generator:
        """A new generator at the start of this round's stream. Keep it to draw more than once."""
        return np.random.default_rng(self.seed)

    @cached_property
    def optimum(self) -> Optimum | None:
        """The best coalition if the asks are the true costs, where it can be found exactly."""
        if self.worth is None:
            return None
        return optimum(self.worth, self.online, self.asks, self.valuations, trading=self.trading)

    @cached_property
    def types(self) -> Types:
        """The online devices, grouped by equal data, asks and valuations."""
        data = self.samples if self.worth is None else self.worth.curve.classes
        return Types.of(self.online, data, self.asks, self.valuations)

    def limits(self) -> tuple[float, float]:
        """The budget, and the most that one device may be paid."""
        if self.budget is None:
            raise SettingError("market.budget", "the mechanism needs a budget per round")
        return self.budget, min(self.budget, math.inf if self.cap is None else self.cap)

    def caps(self) -> Floats:
        """The most that each device can earn at its ask, within the cap and the deadline."""
        cap = self.limits()[1]
        if self.deadline is None or self.whole:
            return np.full(len(self.asks), cap if self.timing.unit_fits else 0.0)
        work = cap / np.where(self.asks > 0, self.asks, np.nan)
        fitting = self.timing.in_time(work)
        return np.where(fitting < work, fitting * self.asks, cap)

    def mean_returns(self) -> Floats:
        """Each device's mean gain per unit of money, at today's asks."""
        return self.history.mean_yields() / self.asks

    def ranked(self, scores: Floats) -> Ints:
        """The devices from the highest score down. Ties fall at random."""
        shuffled = self.random().permutation(len(scores))
        return shuffled[stable_order(-scores[shuffled])]

    def fund_in_order(self, order: ArrayLike) -> Terms:
        """Pay online devices their asks, in this order, while the budget lasts.

        Divisible work is bought up to `caps()`. A whole job that does not fit is passed over.
        """
        budget, cap = self.limits()
        queue = self._queue(order)
        slack = BUDGET_SLACK * budget
        if not self.whole:
            money, caps = np.zeros(len(self.asks)), self.caps()[queue]
            # A product does not gather rounding errors, as a running sum of equal caps would.
            ahead = cap * np.arange(len(queue))
            if any_of(short := cap - caps):
                ahead = ahead - (short.cumsum() - short)
            paid = np.minimum(budget - ahead, caps)
            funded = indices_of(paid > slack)
            money[queue[funded]] = paid[funded]
            return self.buy_work(money)
        work = np.zeros(len(self.asks))
        cap *= 1 + BUDGET_SLACK
        while len(queue := queue[self.asks[queue] <= min(cap, budget + slack)]):
            spent = self.asks[queue].cumsum()
            fitting = int(np.searchsorted(spent, budget + slack, side="right"))
            work[queue[:fitting]] = 1
            budget -= spent[fitting - 1]
            queue = queue[fitting:]
        return Terms.fixed(work, work * self.asks)

    def post(
        self,
        rule: PayRule | Menu,
        order: ArrayLike | None = None,
        price: ArrayLike | None = None,
        *,
        expected_total: float | None = None,
    ) -> Terms:
        """Let devices choose their effort under a rule, within the budget and the cap.

        `order` names the devices that may, as they are served; by default all, at random.
        """
        queue = self.random().permutation(len(self.asks)) if order is None else self._queue(order)
        budget, cap = (math.inf if limit is None else limit for limit in (self.budget, self.cap))
        posted = PostedRule(rule, queue, budget, cap, expected_total)
        return Terms.of_rules([posted], len(self.asks), price)

    def buy_work(self, money: Floats) -> Terms:
        """Offer each device this much money, for the divisible work that it buys at its ask.

        A job that would miss the deadline is cut, with its pay.
        """
        divisors = np.where(money > 0, self.asks, 1.0)
        if any_of(divisors <= 0):
            raise SettingError("devices", "buying divisible work needs a positive cost for each")
        work = money / divisors
        if (fitting := self.timing.in_time(work)) is work:
            return Terms.fixed(work, np.array(money))
        return Terms.fixed(fitting, np.where(fitting < work, fitting * self.asks, money))

    def _queue(self, order: ArrayLike) -> Ints:
        """The online devices among these."""
        queue = np.asarray(order) if np.size(order) else np.empty(0, dtype=np.int64)
        if queue.dtype.kind not in "iu" or not within(np.bincount(queue), 0, 1):
            raise ValueError("expected devices' numbers, each once, as from seen.ranked(scores)")
        online: Ints = queue[self.online[queue]]
        return online
