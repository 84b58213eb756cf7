"""A round's terms as the platform holds them: it can quote any device in any coalition."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mechanisms.arrays import Floats, Ints, Mask, count_of, indices_of, per_device
from mechanisms.platform.validation import (
    ContractError,
    checked_numbers,
    checked_quote,
    checked_terms,
)
from mechanisms.protocol import Mechanism, State
from mechanisms.records.effort import Effort
from mechanisms.records.observation import Observation
from mechanisms.records.outcome import BUY, JOIN
from mechanisms.records.terms import ByType, Coalitions, Fixed, Terms
from mechanisms.state import copied
from mechanisms.welfare.device_types import Types, labels_of

FEW = 128
"""It is quicker to quote this many devices than to sort out which are alike."""


class Offers(NamedTuple):
    """What each device is offered, as plain arrays. NaN marks what is not on offer."""

    work: Floats
    """0 for a device that is not invited."""
    rewards: Floats
    prices: Floats


@dataclass(frozen=True)
class Posting:
    """A coalition is known by its totals of `tallies`, so a quote takes the same time in any."""

    mechanism: Mechanism
    seen: Observation
    remembered: State
    """The mechanism's state as the round began, from which an audit can replay it."""
    planned: State
    """The state from which the mechanism made its terms."""
    terms: Terms
    price: float | None
    """`market.price`."""
    effort: Effort | None = None
    """Under pay rules, what each device has chosen."""

    @cached_property
    def invited(self) -> Mask:
        invited = self.terms.work > 0
        for posted in self.terms.rules:
            invited[posted.devices] = True
        return invited

    def chosen(self, **efforts: ArrayLike) -> Posting:
        """The pay rules, once devices have named their efforts. A `work` of 0 is a refusal."""
        seen, size = self.seen, len(self.invited)
        named = {k: per_device(k, v, size, np.float64) for k, v in ({"work": 1} | efforts).items()}
        named["work"] = named["work"] * self.invited
        timing, rewards = seen.timing, np.zeros(size)
        effort = Effort(
            **named,
            samples=seen.samples,
            unit_seconds=timing.unit_seconds,
            transfer_seconds=timing.transfer_seconds,
        )
        for posted in self.terms.rules:
            who = posted.devices[named["work"][posted.devices] > 0]
            posted.check(effort.of(who))
            rewards[who] = posted.rewards(effort.of(who))
        return self.answered(effort, rewards)

    def answered(self, effort: Effort, rewards: Floats) -> Posting:
        """Pay rules as plain jobs: the efforts that devices chose, and the pay that they expect.

        Every field of `effort` that a rule opens has an entry for each device, as has `work`,
        which is 0 for a device that chose nothing.
        """
        seen, quote = self.seen, self.terms.quote
        assert isinstance(quote, Fixed)
        if seen.worth is not None and np.ndim(effort.data_share):
            curve = seen.worth.curve.with_shares(effort.data_share)
            seen = replace(seen, worth=replace(seen.worth, curve=curve))
        terms = replace(
            self.terms, work=np.asarray(effort.work), quote=Fixed(rewards, quote.prices)
        )
        return replace(self, seen=seen, terms=terms, effort=effort)

    @cached_property
    def for_sale(self) -> bool:
        priced = self.terms.sets_price or self.price is not None
        return priced and self.seen.trading and self.seen.round > 0

    @property
    def by_type(self) -> bool:
        return isinstance(self.terms.quote, ByType)

    def offers(self, joined: Mask | None = None) -> Offers:
        """What each device is offered if the others stay as in `joined`; by default, all accept."""
        if self.terms.rules and self.effort is None:
            raise ValueError("devices choose their own jobs here: send them `terms.rules`")
        joined = self.invited if joined is None else joined
        prices = np.full(len(joined), np.nan)
        if (fixed := self._fixed_rewards) is not None:
            return Offers(self.terms.work, np.where(self.invited, fixed, np.nan), prices)
        rewards = prices.copy()
        totals = self.totals(joined)
        buyers = self.seen.online & self.for_sale & (totals[0] > joined)
        # A joiner's reward and an outsider's price are in the coalition as it stands.
        for now_in, move in ((joined, 0), (~joined, 1)):
            self._fill(rewards, self.invited & now_in, totals, move, joining=True)
            self._fill(prices, buyers & ~now_in, totals, -move, joining=False)
        return Offers(self.terms.work, rewards, np.where(np.isinf(prices), np.nan, prices))

    def payments(self, actions: Ints) -> tuple[Floats, Floats]:
        """The reward that each device is quoted and the price that it owes, once all have acted."""
        rewards, prices = np.zeros(len(actions)), np.zeros(len(actions))
        joined = actions == JOIN
        if (fixed := self._fixed_rewards) is not None:
            rewards[joined] = checked_numbers("reward", fixed[joined])
        else:
            totals = self.totals(joined)
            self._fill(rewards, joined, totals, 0, joining=True)
            self._fill(prices, (actions == BUY) & self.for_sale, totals, 0, joining=False)
        for posted in self.terms.rules:
            if len(who := posted.devices[actions[posted.devices] == JOIN]):
                if self.effort is None:
                    raise ContractError("pay rules need the devices' efforts; see `chosen`")
                rewards[who] = posted.rewards(self.effort.of(who))
        return rewards, prices

    def quote(self, who: Ints, coalitions: Coalitions) -> Floats:
        """Each device's reward and price in its coalition, as two rows. No price is infinite."""
        given, quotes = checked_quote(self.terms, who, coalitions), np.empty((2, len(who)))
        usual = np.inf if self.price is None else self.price
        quotes[0], quotes[1] = given.reward, usual if given.price is None else given.price
        return quotes

    def coalitions(self, totals: Floats, who: Ints, *, members: int) -> Coalitions:
        """These coalitions as `who` value them. The first `members` devices are in theirs."""
        worth, data = self.seen.worth, totals[:, : self._data_columns]
        utility = np.zeros(len(totals)) if worth is None else worth.to(who, data, members)
        sums = totals[:, self._data_columns : self._summed_columns]
        return Coalitions(totals[:, 0], utility, totals[:, self._summed_columns :], sums)

    def tallies(self, who: Ints) -> Floats:
        """What each of these devices adds to the totals: its data, its amounts, a 1 by its type."""
        # By columns: they are few and long, and NumPy is fastest along what is contiguous.
        tallies = np.zeros((len(who), self._summed_columns + self._type_count), order="F")
        worth, types = self.seen.worth, self.terms.types
        tallies[:, : self._data_columns] = 1 if worth is None else worth.curve.tallies.take(who, 0)
        if self.terms.amounts is not None:
            tallies[:, self._data_columns : self._summed_columns] = self.terms.amounts.take(who, 0)
        if types is not None:
            rows = indices_of(self.invited[who])
            tallies[rows, self._summed_columns + types[who[rows]]] = 1
        return tallies

    def totals(self, joined: Mask) -> Floats:
        """The totals of the coalition of these devices. The first is its size."""
        worth, types = self.seen.worth, self.terms.types
        data = [count_of(joined)] if worth is None else worth.curve.totals(joined)
        labels = np.empty(0, dtype=np.int64) if types is None else types[joined]
        counts = np.bincount(labels, minlength=self._type_count)
        amounts = () if self.terms.amounts is None else self.terms.amounts.T
        sums = [column[joined].sum() for column in amounts]
        return np.concatenate([data, sums, counts], dtype=np.float64)

    @cached_property
    def batch_size(self) -> int:
        """How many devices to quote at once, for the arrays to stay in the processor's cache."""
        return max(16, min(16_384, 2**18 // (self._summed_columns + self._type_count)))

    def batches(self, devices: Mask) -> list[Ints]:
        """These devices, in batches of a size to quote."""
        who = indices_of(devices)
        return [who[at : at + self.batch_size] for at in range(0, len(who), self.batch_size)]

    def __getstate__(self) -> dict[str, Any]:
        """A quote may be a closure. Mechanisms are pure, so a copy can ask for its terms again."""
        plain = isinstance(self.terms.quote, Fixed)
        return {f.name: getattr(self, f.name) for f in fields(self) if plain or f.name != "terms"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "terms" not in state:
            vars(self)["terms"] = terms_of(self.mechanism, self.seen, self.planned)

    @property
    def _fixed_rewards(self) -> Floats | None:
        """The rewards, if they are all that is paid, and the same whoever joins."""
        quote = self.terms.quote
        return quote.rewards if isinstance(quote, Fixed) and not self.for_sale else None

    @cached_property
    def _data_columns(self) -> int:
        return 1 if self.seen.worth is None else int(self.seen.worth.curve.tallies.shape[1])

    @cached_property
    def _summed_columns(self) -> int:
        amounts = self.terms.amounts
        return self._data_columns + (0 if amounts is None else int(amounts.shape[1]))

    @cached_property
    def _type_count(self) -> int:
        return 0 if self.terms.types is None else int(self.terms.types.max(initial=-1)) + 1

    def _fill(
        self, amounts: Floats, devices: Mask, totals: Floats, move: int, *, joining: bool
    ) -> None:
        """These devices' rewards or prices, if each alone joins (1), leaves (-1) or stays (0)."""
        for who in self.batches(devices):
            asked, copies = self._examples(who)
            rows = totals + move * self.tallies(asked)
            coalitions = self.coalitions(rows, asked, members=len(asked) * joining)
            amounts[who] = self.quote(asked, coalitions)[0 if joining else 1, copies]

    def _examples(self, who: Ints) -> tuple[Ints, Ints | slice]:
        """The devices to ask, and for each of `who` the place of its answer."""
        if not self.by_type or len(who) < FEW:
            return who, slice(None)
        alike = Types.of(np.ones(len(who), dtype=bool), self.kinds[who])
        return who[alike.examples], alike.labels

    @cached_property
    def kinds(self) -> Ints:
        """Under a `ByType` quote, a label that two devices share only if they are quoted alike."""
        seen, terms = self.seen, self.terms
        assert terms.types is not None
        data = seen.samples if seen.worth is None else seen.worth.curve.classes
        amounts = () if terms.amounts is None else terms.amounts.T
        return labels_of(terms.types, data, terms.work, seen.online, *amounts)


def terms_of(mechanism: Mechanism, seen: Observation, planned: State) -> Terms:
    return checked_terms(mechanism.terms(seen, copied(planned)), seen)
