"""The books: who paid and gained what in a round, and a task's running totals."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from abm.faults import blame
from abm.market.fairness import Fairness
from abm.market.game import TIE, Game
from abm.world.conditions import Conditions
from abm.world.work import Delivery
from learning.records import ClientScores, Score
from mechanisms import Action, Observation, Outcome
from mechanisms.arrays import Floats, Ints, Mask, any_of, count_of
from mechanisms.error import ErrorCurve
from mechanisms.platform.posting import Offers
from mechanisms.records.effort import EFFORTS, varies


@dataclass(frozen=True)
class Summary:
    """A row of the table of rounds. What does not apply is None."""

    task: str
    round: int
    joined: int
    bought: int
    abstained: int
    offline: int
    invited: int
    refused: int
    settled: bool
    price: float | None
    rewards_paid: float
    fees: float
    paid_for_nothing: float
    revenue: float
    platform_balance: float
    work_cost: float
    joules: float | None
    noise: float | None
    epsilon: float | None
    money_left: float | None
    expected_error: float | None
    expected_welfare: float | None
    optimal_welfare: float | None
    device_payoff: float | None
    realised_welfare: float | None
    steps_delivered: int
    test_loss: float | None
    test_accuracy: float | None
    accuracy_gain: float | None
    clock_seconds: float
    train_seconds: float | None
    jain_index: float | None
    attackers_share: float | None
    pay_contribution_correlation: float | None
    worst_tenth_accuracy: float | None


COLUMNS = tuple(field.name for field in fields(Summary))
OFFLINE = len(Action)


@dataclass(frozen=True)
class Entry:
    """All that happened in one task's round."""

    task: str
    game: Game
    conditions: Conditions
    settled: bool
    delivery: Delivery
    outcome: Outcome
    curve: ErrorCurve | None
    has_model: bool
    """Whether any training has arrived, in this round or before."""
    score: Score | None
    accuracy_gain: float | None
    clock_seconds: float
    train_seconds: float | None
    extra_columns: dict[str, float | None]
    probe_work: float
    epsilons: Floats | None
    contributions: Floats | None
    own_scores: ClientScores | None
    """The shared model's, on each device's own kind of data."""
    alone_scores: ClientScores | None
    """The same for a model that each device trained alone."""
    fairness: Fairness

    @cached_property
    def joined(self) -> Mask:
        return self.outcome.joined

    @cached_property
    def holders(self) -> Mask:
        """The devices that get the model, by joining or by buying."""
        return self.outcome.actions.astype(bool)

    @cached_property
    def states(self) -> Ints:
        """Each device's action, or `OFFLINE`."""
        return np.where(self.game.seen.online, self.outcome.actions, np.int8(OFFLINE))

    @cached_property
    def steps(self) -> Ints:
        """The SGD steps that truly arrived. `outcome.steps` are those that were claimed."""
        return self.game.unless_free_riding(self.outcome.steps)

    @cached_property
    def costs(self) -> Floats:
        costs = self.joined * self.game.job_costs
        if (fresh := self.game.seen.signals.get("fresh_losses")) is not None:
            costs += ~np.isnan(fresh) * self.probe_work * self.game.costs
        return costs

    @cached_property
    def rewards(self) -> Floats:
        return with_probes(self.outcome.rewards, self.game.seen)

    @cached_property
    def joules(self) -> Floats | None:
        joules = self.game.private.curves.joules(self.game.effort)
        return None if joules is None else joules * (self.joined & ~self.game.free_riders)

    @property
    def offers(self) -> Offers:
        """What each device was offered, given the others' actions."""
        posting = self.game.posting
        with blame("mechanism", posting.mechanism, posting.seen.round):
            return posting.offers(self.joined)

    @cached_property
    def invited(self) -> Mask:
        """The devices that got an offer. A pay rule is none once its money has run out."""
        terms, invited = self.game.terms, self.game.posting.invited
        if not terms.rules:
            return invited
        invited, claims = invited.copy(), np.where(self.joined, self.offers.rewards, 0)
        for posted in terms.rules:
            late = posted.too_late(claims)
            invited[late] = terms.work[late] > 0
        return invited

    @cached_property
    def refused(self) -> Mask:
        """The invited devices that abstained."""
        return self.invited & ~self.holders

    @cached_property
    def contributors(self) -> Mask:
        """The joiners whose data are in the model. Free riders' are not."""
        return self.joined & ~self.game.free_riders & self.has_model

    @cached_property
    def efforts(self) -> dict[str, Floats]:
        """The efforts other than work that devices were left to choose; NaN unless they joined."""
        chosen = {name: getattr(self.game.effort, name) for name in EFFORTS[1:]}
        return {k: np.where(self.joined, v, np.nan) for k, v in chosen.items() if varies(v)}

    @cached_property
    def errors(self) -> Floats | None:
        """Where errors are personal: each device's, with the model that it holds or its own."""
        curve = self._curve
        if curve is None or not curve.personal:
            return None
        own, members = curve.tallies_of(np.asarray(curve.samples)), self.contributors
        errors = curve.own(own, own)
        if members.any():
            shared = curve.own(curve.totals(members), curve.tallies * members[:, None])
            errors = np.where(self.holders, shared, errors)
        return errors

    @cached_property
    def utility(self) -> Floats | float:
        """U of the expected error: one number, unless each device has its own."""
        worth = self.game.seen.worth
        return 0.0 if worth is None else worth.each(self.contributors)

    @cached_property
    def payoffs(self) -> Floats:
        """SEMTS's equation 6."""
        return self._surplus(self.utility) + self.rewards - self.outcome.prices

    @cached_property
    def row(self) -> dict[str, Any]:
        """The summary, followed by the mechanism's own columns."""
        return vars(self.summary) | self.extra_columns

    @cached_property
    def summary(self) -> Summary:
        seen, outcome, score = self.game.seen, self.outcome, self.score
        joined, online = count_of(self.joined), count_of(seen.online)
        bought = count_of(self.holders) - joined
        paid, revenue = _net(self.rewards), _net(outcome.prices)
        charged = outcome.rewards < 0
        valued = seen.worth is not None and bool(seen.valuations.any())
        # An expected error knows nothing of work or noise, so slivers would pass for jobs.
        has_welfare = valued and seen.whole and "noise" not in self.efforts
        best = self.game.optimum if has_welfare else None
        return Summary(
            task=self.task,
            round=seen.round,
            joined=joined,
            bought=bought,
            abstained=online - joined - bought,
            offline=len(seen.online) - online,
            invited=count_of(self.invited),
            refused=count_of(self.refused),
            settled=self.settled,
            price=revenue / bought if bought else None,
            rewards_paid=paid,
            fees=-float(outcome.rewards.sum(where=charged)) if any_of(charged) else 0.0,
            paid_for_nothing=float(np.maximum(outcome.rewards[self.steps == 0], 0).sum()),
            revenue=revenue,
            platform_balance=_unless_rounding(revenue - paid, abs(revenue) + abs(paid)),
            work_cost=float(self.costs.sum()),
            joules=None if self.joules is None else float(np.nansum(self.joules)),
            noise=float(np.mean(self.efforts["noise"], where=self.joined))
            if joined and "noise" in self.efforts
            else None,
            epsilon=None if self.epsilons is None else _finite(float(self.epsilons.max())),
            money_left=None
            if seen.money_left is None
            else max(seen.money_left - _net(outcome.rewards), 0.0),
            expected_error=self._expected_error(),
            expected_welfare=float(self._surplus(self.utility).sum()) if has_welfare else None,
            optimal_welfare=None if best is None else best.welfare,
            device_payoff=float(self.payoffs.sum()) if has_welfare else None,
            realised_welfare=self._realised_welfare() if valued else None,
            steps_delivered=int(self.steps.sum()),
            test_loss=None if score is None else score.loss,
            test_accuracy=None if score is None else score.accuracy,
            accuracy_gain=self.accuracy_gain,
            clock_seconds=self.clock_seconds,
            train_seconds=self.train_seconds,
            **vars(self.fairness),
        )

    def _surplus(self, utility: Floats | float) -> Floats:
        """Each device's value from the model, less its cost. Transfers cancel in the sum."""
        seen, alone = self.game.seen, self.game.alone
        values = 0.0 if seen.worth is None else self.holders * seen.valuations * utility
        surplus = values - self.costs
        return surplus if alone is None else surplus + alone * (seen.online & ~self.holders)

    def _expected_error(self) -> float | None:
        if (curve := self._curve) is None or not self.contributors.any():
            return None
        if self.errors is not None:
            return float(self.errors[self.contributors].mean())
        return float(curve(curve.totals(self.contributors)))

    @cached_property
    def _curve(self) -> ErrorCurve | None:
        """The error curve at the shares of their data that devices chose."""
        shares = self.game.effort.data_share
        return self.curve.with_shares(shares) if self.curve and varies(shares) else self.curve

    def _realised_welfare(self) -> float | None:
        worth = self.game.seen.worth
        if worth is None or self.score is None:
            return None
        utility = float(worth.utility(np.array(self.score.loss))) if self.contributors.any() else 0
        return float(self._surplus(utility).sum()) if np.isfinite(utility) else None


@dataclass
class Account:
    """A task's running totals."""

    clock_seconds: float = 0.0
    pilot_paid: float = 0.0
    total_paid: float = 0.0
    """With the pilot."""
    rounds_to_goal: int | None = None
    paid_to_goal: float | None = None

    def book(self, summary: Summary, *, reaches_goal: bool) -> None:
        self.clock_seconds = summary.clock_seconds
        self.total_paid += summary.rewards_paid
        if reaches_goal and self.rounds_to_goal is None:
            self.rounds_to_goal, self.paid_to_goal = summary.round, self.total_paid

    def book_pilot(self, paid: float) -> None:
        self.pilot_paid += paid
        self.total_paid += paid


def _finite(value: float) -> float | None:
    return value if np.isfinite(value) else None


def with_probes(rewards: Floats, seen: Observation) -> Floats:
    """The rewards, with what candidates were paid for a fresh loss."""
    return rewards if seen.probe_fees is None else rewards + seen.probe_fees


def _net(amounts: Floats) -> float:
    """The sum of payments."""
    total = float(amounts.sum())
    return _unless_rounding(total, float(np.abs(amounts).sum())) if total else 0.0


def _unless_rounding(total: float, turnover: float) -> float:
    """Where payments cancel their total is 0, and not what rounding leaves over."""
    return 0.0 if abs(total) <= TIE * turnover else total
