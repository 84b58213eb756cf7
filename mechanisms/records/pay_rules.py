"""What a mechanism may post in place of a job, for devices to choose their own effort.

A rule is plain data: it can be stored, and sent to a device.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from mechanisms.arrays import Floats, Ints
from mechanisms.records.effort import EFFORTS, Effort
from mechanisms.settings import Amount, PositiveAmount, SettingError, Settings, Share


def _ordered(bounds: tuple[float, float | None]) -> tuple[float, float | None]:
    if bounds[1] is not None and not (bounds[0] <= bounds[1] > 0):
        raise ValueError("expected (least, most), with the most above 0")
    return bounds


_ORDERED = AfterValidator(_ordered)


class PayRule(Settings):
    """Pay as a function of a device's effort, and of the total of all joiners' contributions.

    An effort is open if it is given (least, most). The others stay as in a plain unit of work.
    """

    work: Annotated[tuple[Amount, Amount | None], _ORDERED] | None = None
    """The most may be None, for no limit."""
    data_share: Annotated[tuple[Share, Share], _ORDERED] | None = None
    speed: Annotated[tuple[PositiveAmount, PositiveAmount], _ORDERED] | None = None
    noise: Annotated[tuple[Amount, Amount], _ORDERED] | None = None
    uses_total: ClassVar[bool] = True
    """False promises that `pay` ignores the total. Devices are then served while money lasts."""

    @property
    def open_efforts(self) -> dict[str, tuple[float, float | None]]:
        return {name: bounds for name in EFFORTS if (bounds := getattr(self, name))}

    def contribution(self, effort: Effort) -> Any:
        """What the total sums. By default the product of work, samples used, speed and fidelity,
        each only if its effort is open."""
        measures = {"work": "work", "data_share": "data", "speed": "speed", "noise": "fidelity"}
        first, *others = [getattr(effort, measures[name]) for name in self.open_efforts] or [1.0]
        for factor in others:
            first = first * factor
        return first

    @abstractmethod
    def pay(self, effort: Effort, total: Floats | float) -> Any:
        """The reward for each effort. `total` includes the device's own contribution."""


class PerUnit(PayRule):
    """A fixed price for each unit of contribution."""

    price: Amount
    uses_total = False

    def pay(self, effort: Effort, total: Floats | float) -> Any:
        return self.price * self.contribution(effort)


class Contest(PayRule):
    """A pot shared in proportion to contribution: Tullock's contest."""

    pot: Amount

    def pay(self, effort: Effort, total: Floats | float) -> Any:
        return self.pot / total * self.contribution(effort)


class Menu(Settings):
    """Items to pick one from. Item m pays `rewards[m]` for entry m of each effort."""

    rewards: tuple[float, ...] = Field(min_length=1)
    work: tuple[PositiveAmount, ...] | None = None
    data_share: tuple[Annotated[float, Field(gt=0, le=1)], ...] | None = None
    speed: tuple[PositiveAmount, ...] | None = None
    noise: tuple[Amount, ...] | None = None
    uses_total: ClassVar[bool] = False

    @model_validator(mode="after")
    def _an_entry_for_each_item(self) -> Self:
        if any(len(entries) != len(self.rewards) for entries in self.open_efforts.values()):
            raise ValueError("give each effort as many entries as there are rewards")
        return self

    @property
    def open_efforts(self) -> dict[str, tuple[float, ...]]:
        return {name: entries for name in EFFORTS if (entries := getattr(self, name))}

    def contribution(self, effort: Effort) -> Any:
        return 1.0

    def pay(self, effort: Effort, total: Floats | float) -> Any:
        """The reward of the item that each effort is; nothing for one that is not on the menu."""
        rewards: Any = -np.inf
        for item, reward in enumerate(self.rewards):
            picked: Any = True
            for name, entries in self.open_efforts.items():
                picked = picked & (getattr(effort, name) == entries[item])
            rewards = np.where(picked, np.maximum(rewards, reward), rewards)
        return np.where(np.isinf(rewards), 0.0, rewards)


@dataclass(frozen=True)
class PostedRule:
    """A rule, with the devices that may answer it and the money behind it."""

    rule: PayRule | Menu
    devices: Ints
    """In the order in which they are served."""
    purse: float = np.inf
    cap: float = np.inf
    expected_total: float | None = None
    """Where the search for the devices' equilibrium starts. A good guess saves only time."""

    def check(self, effort: Effort) -> None:
        """Refuse efforts that the rule does not allow."""
        for name in EFFORTS:
            allowed = self.rule.open_efforts.get(name) or (getattr(Effort, name),)
            ends = [np.inf if end is None else end for end in allowed]
            given = np.asarray(getattr(effort, name))
            if ((given < min(ends)) | (given > max(ends))).any():
                raise SettingError(name, f"the rule allows {min(ends):g} to {max(ends):g}")

    def rewards(self, effort: Effort) -> Floats:
        """What these joiners are owed, in the order in which they are served."""
        size, rule = np.shape(effort.work), self.rule
        total = np.broadcast_to(rule.contribution(effort), size).sum()
        owed: Floats = np.broadcast_to(rule.pay(effort, total) if total else 0.0, size).clip(
            max=self.cap
        )
        if rule.uses_total:
            return owed
        return np.minimum(owed, self._left(owed))

    def too_late(self, rewards: Floats) -> Ints:
        """The devices whose turn comes once the money has run out, given each one's reward."""
        if self.rule.uses_total or self.purse == np.inf:
            return self.devices[:0]
        cheapest = min(self.rule.rewards) if isinstance(self.rule, Menu) else 0
        dust = 1e-7 * self.purse  # Efforts are found to about seven digits.
        return self.devices[self._left(rewards[self.devices]) <= max(cheapest - dust, dust)]

    def _left(self, rewards: Floats) -> Floats:
        """The money that is left as each of these rewards falls due."""
        spent = rewards.clip(min=0)
        left: Floats = np.maximum(self.purse - (spent.cumsum() - spent), 0)
        return left
