"""One task's round as the devices see it: the one payoff function of behaviours and audits."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from abm.faults import blame
from abm.market.costs import Devices
from abm.market.private import ALL, PrivateInfo
from mechanisms import Coalitions, Effort, Observation, Terms
from mechanisms.arrays import Floats, Ints, Mask, any_of, indices_of
from mechanisms.platform.posting import FEW, Posting
from mechanisms.platform.validation import checked_quote
from mechanisms.records.terms import Fixed
from mechanisms.welfare.device_types import Types, labels_of
from mechanisms.welfare.optimum import Optimum, optimum

if TYPE_CHECKING:
    from abm.agents.deciding import DecidingAgents

# Ties are exact in several mechanisms, so payoffs within this share of v U + work x C are equal.
TIE = 1e-12
_ANY_COALITION = Coalitions(*np.empty((4, 0)))


class Payoffs(NamedTuple):
    """SEMTS's equation 6, as gains over abstaining. An action that is closed has minus infinity."""

    join: Floats
    buy: Floats
    tolerance: Floats


@dataclass(frozen=True)
class Game:
    """Posted terms, with what devices know of themselves."""

    posting: Posting
    private: PrivateInfo
    effort: Effort
    """The job that each device would do if it joined."""
    movers: Mask | None = None
    """In a mixed population, the devices whose turn it is. The others keep their actions."""
    agents: DecidingAgents | None = None
    """The movers that have a `decide` of their own."""

    @property
    def seen(self) -> Observation:
        return self.posting.seen

    @property
    def terms(self) -> Terms:
        return self.posting.terms

    @property
    def free_riders(self) -> Mask:
        return self.private.free_riders

    @cached_property
    def costs(self) -> Floats:
        """Of one unit of work; 0 for a free rider."""
        return self.unless_free_riding(self.private.unit_costs)

    @cached_property
    def job_costs(self) -> Floats:
        """Of each device's job; 0 for a free rider."""
        if self.private.curves.plain:
            costs: Floats = self.private.scales * self.effort.load
        else:
            costs, who = np.zeros(len(self.costs)), np.flatnonzero(self.terms.work)
            costs[who] = self.private.costs(who, self.effort.of(who))
        return self.unless_free_riding(costs)

    @cached_property
    def chances(self) -> Floats:
        """The chance that each device's job would arrive."""
        return self.private.chances(ALL, self.effort)

    @cached_property
    def invited(self) -> Mask:
        """The devices that may join.

        One that cannot deliver knows that it would earn nothing under pay on delivery, and that it
        would add nothing to a model that devices value.
        """
        if self.seen.pay_on_delivery or self.seen.worth is not None:
            return self.chances > 0
        return self.terms.work > 0

    @cached_property
    def alone(self) -> Floats | None:
        """Where errors are personal: what a device gets by abstaining, and training by itself."""
        worth = self.seen.worth
        if worth is None or not worth.curve.personal:
            return None
        own = worth.curve.tallies_of(np.asarray(worth.curve.samples))
        gains = self.seen.valuations * worth.given(own, own) - self.private.unit_costs
        return np.maximum(gains, 0) * (self.private.steps_per_unit > 0)

    @cached_property
    def has_choice(self) -> Mask:
        """The devices that might do anything but abstain."""
        choosers = self.seen.online if self.posting.for_sale else self.invited
        return choosers if self.movers is None else choosers & self.movers

    @property
    def independent(self) -> bool:
        """Whether no device's payoff depends on what another does."""
        return (
            isinstance(self.terms.quote, Fixed)
            and self.seen.worth is None
            and not self.posting.for_sale
        )

    @cached_property
    def optimum(self) -> Optimum | None:
        """The best coalition at the true costs. SEMTS's equation 3 knows only whole work."""
        seen = self.seen
        if seen.worth is None or not seen.whole or self.posting.effort is not None:
            return None
        able = ~self.free_riders & (self.private.chances(ALL, self.private.unit) > 0)
        if np.array_equal(self.costs, seen.asks) and able[seen.online].all():
            return seen.optimum
        return optimum(
            seen.worth, seen.online, self.costs, seen.valuations, trading=seen.trading, able=able
        )

    def totals(self, joined: Mask) -> Floats:
        """The totals of the coalition of these devices. The first is its size."""
        return self.posting.totals(joined)

    def payoffs_given(self, who: Ints, joined: Mask, totals: Floats) -> Payoffs:
        """What each device expects if it alone departs from a coalition with these totals."""
        return self.payoffs_among(who, joined[who], totals[None], np.zeros_like(who))

    def payoffs_among(self, who: Ints, members: Mask, totals: Floats, faced: Ints) -> Payoffs:
        """The same, where `who[k]` faces row `faced[k]` of `totals`, and is in it if a member."""
        if self.independent:
            return self._fixed_payoffs(who)
        asked, copies = self._distinct(who, situations=2 * faced + members)
        others = self._others(who[asked], members[asked], totals, faced[asked])
        return Payoffs(*(field[copies] for field in self._prospects(who[asked], others)[0]))

    def quotes_among(self, who: Ints, members: Mask, totals: Floats, faced: Ints) -> Floats:
        """The rewards and the prices behind those payoffs, as two rows. NaN: not on offer."""
        return self._prospects(who, self._others(who, members, totals, faced), quoting=True)[1]

    def expected_rewards(self, who: Devices, quoted: Floats) -> Floats:
        return expected_pay(quoted, self.chances[who]) if self.seen.pay_on_delivery else quoted

    def unless_free_riding[A: (Floats, Ints)](self, values: A) -> A:
        """Each device's value, or 0 for a free rider."""
        return values * ~self.free_riders if any_of(self.free_riders) else values

    def _fixed_payoffs(self, who: Ints) -> Payoffs:
        """What each device expects in an `independent` game, where no coalition need be named."""
        join, buy = np.full((2, len(who)), -np.inf)
        stakes, joins = self.job_costs[who], indices_of(self.invited[who])
        asked = who[joins]
        with blame("mechanism", self.posting.mechanism, self.seen.round):
            rewards = checked_quote(self.terms, asked, _ANY_COALITION).reward
        join[joins] = self.expected_rewards(asked, np.asarray(rewards)) - stakes[joins]
        return Payoffs(join, buy, TIE * stakes)

    def _others(self, who: Ints, members: Mask, totals: Floats, faced: Ints) -> Floats:
        others: Floats = totals.T.take(faced, axis=1).T
        others -= members[:, None] * self.posting.tallies(who)
        return others

    def _prospects(
        self, who: Ints, others: Floats, *, quoting: bool = False
    ) -> tuple[Payoffs, Floats]:
        """What each device expects, if row k of `others` totals the joiners other than `who[k]`."""
        posting, seen = self.posting, self.seen
        join, buy = np.full((2, len(who)), -np.inf)
        quotes = np.full((2, len(who) * quoting), np.nan)
        stakes = self.job_costs[who]
        joins = indices_of(self.invited[who])
        buys = indices_of(seen.online[who] & (others[:, 0] > 0)) if posting.for_sale else joins[:0]
        if not len(joins) + len(buys):
            return Payoffs(join, buy, TIE * stakes), quotes

        # One quote answers both questions: the joiners' come first, and then the buyers'.
        rows, split = np.concatenate([joins, buys]), len(joins)
        asked, totals = who[rows], others.T.take(rows, axis=1).T
        totals[:split] += posting.tallies(asked[:split])
        with blame("mechanism", posting.mechanism, seen.round):
            coalitions = posting.coalitions(totals, asked, members=split)
            rewards, prices = posting.quote(asked, coalitions)
        values = seen.valuations[asked] * coalitions.utility
        rewards, prices = rewards[:split], prices[split:]
        paid = self.expected_rewards(asked[:split], rewards)
        join[joins] = values[:split] - stakes[joins] + paid
        buy[buys] = values[split:] - prices
        stakes[joins] += values[:split]
        stakes[buys] = np.maximum(stakes[buys], values[split:])
        if quoting:
            quotes[0, joins], quotes[1, buys] = rewards, prices
        if self.alone is not None:
            join, buy = join - self.alone[who], buy - self.alone[who]
        return Payoffs(join, buy, TIE * stakes), quotes

    @cached_property
    def _kinds(self) -> Ints:
        """A label that two devices share only if any coalition gives both the same payoffs."""
        risks = [self.chances] if self.seen.pay_on_delivery else []
        own = (self.job_costs, self.seen.valuations, self.invited, self.costs, *risks)
        return labels_of(self.posting.kinds, *own)

    def _distinct(self, who: Ints, situations: Ints) -> tuple[Ints | slice, Ints | slice]:
        """The places of the devices to ask, and for each device the place of its answer.

        Devices of one kind share an answer if their `situations` are equal too.
        """
        if not self.posting.by_type or len(who) < FEW:
            return slice(None), slice(None)
        questions = situations * len(self.costs) + self._kinds[who]
        alike = Types.of(np.ones(len(who), dtype=bool), questions)
        return alike.examples, alike.labels


def expected_pay(quoted: Floats, chances: Floats) -> Floats:
    """Under pay on delivery a reward may be lost, but a fee is still due."""
    return quoted - (1 - chances) * np.maximum(quoted, 0)
