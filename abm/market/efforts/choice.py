"""Each device's best effort under one posted rule, given what the others do."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from abm.faults import RunError, blame
from abm.market.efforts.grids import Objective
from abm.market.efforts.search import maximise
from abm.market.game import TIE, Game, expected_pay
from mechanisms import Effort, Menu
from mechanisms.arrays import Floats, Ints, Mask
from mechanisms.platform.validation import ContractError
from mechanisms.records.pay_rules import PostedRule
from mechanisms.records.timing import punctual

LEAST, MOST = 1e-9, 1e9
"""They stand for 0 and for no limit. A contest has no best response to 0 without a least effort."""
BATCH = 16_384

Benefit = Callable[[Ints, Effort, Any], Any]
"""From devices, their efforts and the most that each may be paid, to all that they gain by them."""


class UnboundedError(RunError):
    """More work would always pay more."""


class Response(NamedTuple):
    """For some devices: the best effort that each could make, if it made any."""

    efforts: Floats
    """(open efforts, devices)."""
    gains: Floats
    """Over not joining."""
    active: Mask
    """Whether it would rather make that effort than none."""


@dataclass(frozen=True)
class Chooser:
    """A free rider chooses as an honest device with its stated cost would."""

    game: Game
    posted: PostedRule

    @cached_property
    def names(self) -> list[str]:
        return list(self.posted.rule.open_efforts)

    @cached_property
    def bounds(self) -> list[tuple[float, float]]:
        ranges: Any = self.posted.rule.open_efforts
        if isinstance(self.posted.rule, Menu):
            return [(min(entries), max(entries)) for entries in ranges.values()]
        return [
            (low if name == "noise" else max(low, LEAST), MOST if high is None else high)
            for name, (low, high) in ranges.items()
        ]

    @cached_property
    def _is_menu(self) -> bool:
        return isinstance(self.posted.rule, Menu)

    @cached_property
    def _limited(self) -> bool:
        return min(self.posted.cap, self.posted.purse) < np.inf

    def effort(self, who: Ints, values: Sequence[Floats] | Floats) -> Effort:
        return self._made(self.game.private.unit.of(who), values)

    def contributions(self, effort: Effort) -> Any:
        with self._blame():
            return self._numbers("contribution", self.posted.rule.contribution(effort))

    def pay(self, effort: Effort, total: Any, limit: Any = np.inf) -> Any:
        with self._blame():
            paid = self._numbers("pay", self.posted.rule.pay(effort, total))
        if self._is_menu:  # An item is paid in full, or cannot be picked.
            return np.where(paid <= limit * (1 + TIE), paid, -np.inf)
        return np.minimum(paid, limit) if self._limited else paid

    def expected(self, who: Ints, effort: Effort, pay: Any) -> Any:
        private = self.game.private
        return expected_pay(pay, private.chances(who, effort)) if private.pay_on_delivery else pay

    def gains(
        self, who: Ints, effort: Effort, benefit: Benefit, limit: Any, scales: Floats | None = None
    ) -> Floats:
        """The benefit less the cost. A rule pays only for effort that is in time."""
        private = self.game.private
        costs = (self._scales(who) if scales is None else scales) * private.curves(
            who, effort, private.round
        )
        gains: Floats = benefit(who, effort, limit) - costs
        if private.deadline is not None:
            gains = np.where(punctual(private.due(who, effort), private.deadline), gains, -np.inf)
        return gains

    def best(self, who: Ints, benefit: Benefit, limit: float, *, thorough: bool = True) -> Response:
        batches = [who[at : at + BATCH] for at in range(0, max(len(who), 1), BATCH)]
        with np.errstate(over="ignore"):
            found = [self._best(batch, benefit, limit, thorough) for batch in batches]
        return Response(*(np.concatenate(field, axis=-1) for field in zip(*found, strict=True)))

    def tokens(self, efforts: Floats) -> Mask:
        """The devices whose work or data is the least that stands for none."""
        least = efforts[[name != "noise" for name in self.names]] <= 2 * LEAST
        return np.asarray(least.any(axis=0))

    def refuse_unbounded(self, who: Ints, choice: Response) -> None:
        rule = self.posted.rule
        if isinstance(rule, Menu) or rule.work is None or rule.work[1] is not None:
            return
        for device in who[choice.active & (choice.efforts[0] > MOST / 2)][:1]:
            game = self.game
            curve = next(curve for curve, devices in game.private.curves.curves if devices[device])
            raise UnboundedError(
                f"in round {game.seen.round}, a device's best work is unbounded: pay rule"
                f" {type(rule).__name__} of mechanism {game.posting.mechanism.kind} outgrows cost"
                f" curve {curve.kind}; use a convex cost_curve, or set market.cap or market.budget"
            )

    def _best(self, who: Ints, benefit: Benefit, limit: float, thorough: bool) -> Response:
        def gains_of(some: Ints) -> Callable[[Sequence[Floats]], Floats]:
            unit, scales = self.game.private.unit.of(some), self._scales(some)
            return lambda values: self.gains(some, self._made(unit, values), benefit, limit, scales)

        def objective_of(places: Ints | slice) -> Objective:
            gains = gains_of(who[places])
            return lambda points: gains(self._values(points))

        if not len(who):
            return Response(np.empty((len(self.names), 0)), np.empty(0), np.empty(0, dtype=bool))
        if isinstance(menu := self.posted.rule, Menu):
            items = np.array([*menu.open_efforts.values()]).reshape(
                len(self.names), len(menu.rewards)
            )
            items = items[:, np.lexsort([*items[::-1], menu.rewards])]
            each = np.broadcast_to(
                gains_of(who)(list(items[..., None])), (items.shape[1], len(who))
            )
            picks = len(each) - 1 - each[::-1].argmax(axis=0)
            return Response(items[:, picks], each.max(axis=0), each.max(axis=0) >= 0)

        box = [
            (self._coordinate(k, low), self._coordinate(k, high))
            for k, (low, high) in enumerate(self.bounds)
        ]
        points, best = maximise(objective_of, box, len(who), thorough=thorough)
        efforts = np.reshape(self._values(points), (len(box), len(who)))
        for row, point, ends, scaled in zip(efforts, points, self.bounds, box, strict=True):
            for end, at in zip(ends, scaled, strict=True):  # Rounding must not miss a bound.
                row[np.abs(point - at) < 1e-12] = end
        # Next to no effort is worth making only if it earns something, as in an empty contest.
        margin = self.tokens(efforts) * 2 * TIE * LEAST * self._scales(who)
        return Response(efforts, best, best >= margin)

    def _made(self, unit: Effort, values: Sequence[Floats] | Floats) -> Effort:
        fields: dict[str, Any] = vars(unit) | dict(zip(self.names, values, strict=True))
        return Effort(**fields)

    def _scales(self, who: Ints) -> Floats:
        """The devices' `cost`, shaded by a hair so that ties go to more work."""
        return self.game.private.scales[who] * (1 - TIE)

    def _coordinate(self, place: int, value: float) -> float:
        """An effort's size is not known beforehand, so its scale is finest near 1 and spans all."""
        log = math.log1p(value) if self.names[place] == "noise" else math.log(value)
        return math.copysign(math.sqrt(abs(log) + 0.25) - 0.5, log)

    def _values(self, points: Sequence[Floats]) -> list[Floats]:
        logs = zip(self.names, (at * (1 + np.abs(at)) for at in points), strict=True)
        return [np.expm1(log) if name == "noise" else np.exp(log) for name, log in logs]

    def _numbers(self, what: str, values: Any) -> Any:
        if not math.isfinite(np.add.reduce(values, axis=None)):
            name = type(self.posted.rule).__name__
            raise ContractError(f"pay rule {name} gave a {what} that is NaN or infinite")
        return values

    def _blame(self) -> Any:
        return blame("mechanism", self.game.posting.mechanism, self.game.seen.round)
