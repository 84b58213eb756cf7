"""What a mechanism posts: the work it asks for, and what it pays and charges."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from mechanisms.arrays import Floats, Ints
from mechanisms.records.pay_rules import PostedRule


@dataclass(frozen=True)
class Coalitions:
    """A batch of coalitions, one for each device being quoted."""

    size: Floats
    """The number of joiners."""
    utility: Floats
    """U of their model; 0 with no joiner, or in a market without a utility."""
    counts: Floats
    """(batch, types): the joiners counted by `Terms.types`."""
    sums: Floats
    """(batch, k): the joiners' rows of `Terms.amounts`, summed."""


@dataclass(frozen=True)
class Quote:
    """For each device quoted: one number for all, or an array with one each."""

    reward: Floats | float
    """What it is paid if it is among the joiners. A negative reward is a fee."""
    price: Floats | float | None = None
    """What it pays if it buys. None leaves that to `market.price`."""


@dataclass(frozen=True)
class ByType:
    """A `quote` that gives one answer to all devices with one label, so one is asked for all."""

    quote: Callable[[Ints, Coalitions], Quote]

    def __call__(self, who: Ints, joined: Coalitions) -> Quote:
        return self.quote(who, joined)


@dataclass(frozen=True)
class Fixed:
    """A `quote` that is the same whoever joins. It is plain data, with an entry for each device."""

    rewards: Floats
    prices: Floats | None = None

    def __call__(self, who: Ints, joined: Coalitions) -> Quote:
        return Quote(self.rewards[who], None if self.prices is None else self.prices[who])


@dataclass(frozen=True)
class Terms:
    """A round's offer. Use `Terms.fixed` unless payments depend on who ends up joining."""

    work: Floats
    """The units of work asked of each device; 0: not invited."""
    quote: Callable[[Ints, Coalitions], Quote]
    """`quote(who, joined)`: the payments of device `who[k]` if coalition k trains the model."""
    types: Ints | None = None
    """A label from 0 for each invited device, if quotes need the joiners counted by label."""
    sets_price: bool = True
    """False promises that quotes carry no price, which spares asking devices not invited."""
    amounts: Floats | None = None
    """(devices, k): numbers whose sums over the joiners the quotes need, such as their asks."""
    rules: tuple[PostedRule, ...] = ()
    """If there are any, devices choose their own effort, and `work` only says who is invited."""

    @classmethod
    def fixed(cls, work: ArrayLike, rewards: ArrayLike, price: ArrayLike | None = None) -> Self:
        """A plain offer. `rewards` and `price` are one number, or one for each device."""
        work = np.asarray(work, dtype=np.float64)

        def each(amounts: ArrayLike) -> Floats:
            given = np.asarray(amounts, dtype=np.float64)
            return given if given.shape == work.shape else np.broadcast_to(given, work.shape)

        if price is None:
            return cls(work, Fixed(each(rewards)), sets_price=False)
        return cls(work, Fixed(each(rewards), each(price)))

    @classmethod
    def of_rules(
        cls, rules: Sequence[PostedRule], devices: int, price: ArrayLike | None = None
    ) -> Self:
        """Different rules for different devices. `Observation.post` posts one to all."""
        invited = np.zeros(devices)
        for posted in rules:
            invited[posted.devices] = 1
        return replace(cls.fixed(invited, 0, price), rules=tuple(rules))
