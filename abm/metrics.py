"""Every column of the result tables, declared once.

The terminal, the statistics, the plots, the reports, the dashboard and docs/columns.md all follow
from these entries. A new column needs one entry here, and the code that computes it.
"""

from __future__ import annotations

from collections.abc import Callable, Container
from dataclasses import KW_ONLY, dataclass, replace
from enum import Enum
from math import inf
from typing import TYPE_CHECKING, Literal, NamedTuple

from abm.settings.audit import EXPLOITS, exploitability_column

if TYPE_CHECKING:
    from abm.settings.task import Task


class Span(Enum):
    """What a column's values cover, and so how a whole run is judged by it."""

    LEVEL = "A level: a run is judged by its last round."
    FLOW = "A flow: a run is judged by the sum over its rounds."
    RATE = "A flow: a run is judged by the mean over its rounds."
    TOTAL = "One value for a whole run."


class Unit(NamedTuple):
    name: str
    """As it follows a label, in brackets."""
    type: type = float
    bounds: tuple[float, float] = (0, inf)
    percent: bool = False


class Requirement(NamedTuple):
    """What a task must have for a column to have values."""

    words: str
    met_by: Callable[[Task], bool]


@dataclass(frozen=True)
class Metric:
    """A column of results."""

    label: str
    unit: Unit
    span: Span
    better: Literal["higher", "lower"] | None
    meaning: str
    _: KW_ONLY
    bounds: tuple[float, float] | None = None
    """Where they differ from the unit's."""
    at_most: tuple[str, ...] = ()
    """The columns of its row whose sum it cannot pass."""
    needs: tuple[Requirement, ...] = ()
    until_goal: bool = False
    """Whether it is null in a run that missed the goal, which is worse than any value."""

    @property
    def limits(self) -> tuple[float, float]:
        return self.bounds or self.unit.bounds

    def lacks(self, task: Task) -> str | None:
        """What the task would need for this column to have values."""
        return next((need.words for need in self.needs if not need.met_by(task)), None)


LEVEL, FLOW, RATE, TOTAL = Span
ANY = (-inf, inf)

NUMBER = Unit("", bounds=ANY)
AMOUNT = Unit("")
COUNT = Unit("", int)
SHARE = Unit("", bounds=(0, 1), percent=True)
INDEX = Unit("", bounds=(0, 1))
OF_BUDGET = Unit("of the budget", percent=True)
YES_NO = Unit("share of runs", bool, (0, 1), percent=True)
MONEY = Unit("money", bounds=ANY)
PAYMENT = Unit("money")
"""Fees can make one negative. An interval keeps a bound only where all its values do."""
SECONDS = Unit("s")
STEPS = Unit("SGD steps", int)
HEADS = Unit("devices", int)

TRAINING = Requirement("a `learning` section", lambda task: task.learning is not None)
CLASSES = Requirement(
    "data with classes, and this is a regression",
    lambda task: not (task.learning and task.learning.dataset.regression),
)
UTILITY = Requirement("market.utility", lambda task: task.market.utility is not None)
WHOLE_WORK = Requirement(
    "market.work: whole, since an expected error knows nothing of the amount of work",
    lambda task: task.market.work == "whole",
)
WELFARE = (UTILITY, WHOLE_WORK)
CONTRIBUTION = Requirement("learning.contribution", lambda task: task.contribution is not None)
DEVICE_SCORES = Requirement(
    "learning.device_scores: true", lambda task: bool(task.learning and task.learning.device_scores)
)
ERROR = Requirement("market.error", lambda task: task.market.error is not None)
UNVERIFIED = Requirement(
    "an effort that market.verifies leaves out",
    lambda task: set(task.market.verifies) != set(type(task.market)().verifies),
)

HEADCOUNTS = ("joined", "bought", "abstained", "offline")
"""They sum to the population."""

# fmt: off
ROUNDS = {
    "joined": Metric("Joined", HEADS, RATE, None,
        "Devices that took a training job.", at_most=HEADCOUNTS),
    "bought": Metric("Bought", HEADS, RATE, None,
        "Devices that bought the model without training it.", at_most=HEADCOUNTS),
    "abstained": Metric("Abstained", HEADS, RATE, None,
        "Devices that were online, and neither trained nor bought, invited or not.",
        at_most=HEADCOUNTS),
    "offline": Metric("Offline", HEADS, RATE, "lower",
        "Devices that the task could not reach.", at_most=HEADCOUNTS),
    "invited": Metric("Invited", HEADS, RATE, None,
        "Devices that were offered a training job, or a pay rule while its money lasted.",
        at_most=HEADCOUNTS),
    "refused": Metric("Refused", HEADS, RATE, None,
        "Devices that were invited, and abstained.", at_most=HEADCOUNTS),
    "settled": Metric("Settled", YES_NO, LEVEL, "higher",
        "Whether no device wanted to change its action, in any task."),
    "price": Metric("Mean price", PAYMENT, RATE, None,
        "The mean price paid for the model; null with no buyer."),
    "rewards_paid": Metric("Rewards paid", PAYMENT, FLOW, "lower",
        "What devices were paid, net of fees, which are negative rewards."),
    "fees": Metric("Fees", PAYMENT, FLOW, None,
        "The negative rewards: what joiners paid in fees and forfeits."),
    "paid_for_nothing": Metric("Paid for nothing", PAYMENT, FLOW, "lower",
        "The rewards of devices whose updates never arrived, with no fees taken off."),
    "revenue": Metric("Sales", PAYMENT, FLOW, "higher",
        "The prices that buyers paid for the model."),
    "platform_balance": Metric("Platform balance", MONEY, FLOW, None,
        "Sales less rewards."),
    "work_cost": Metric("Cost of the work", PAYMENT, FLOW, "lower",
        "What the work truly cost the devices that did it."),
    "joules": Metric("Energy", Unit("J"), FLOW, "lower",
        "What the joiners used, where their `cost_curve` knows it."),
    "noise": Metric("Mean noise", AMOUNT, RATE, None,
        "The joiners' mean noise, in clip norms, where a pay rule leaves it to them."),
    "epsilon": Metric("Epsilon", AMOUNT, LEVEL, "lower",
        "The largest of any device so far; null without noise, or once one sent an exact update."),
    "money_left": Metric("Money left", PAYMENT, LEVEL, None,
        "Of `market.total_budget`, after the round."),
    "expected_error": Metric("Expected error", AMOUNT, LEVEL, "lower",
        "Of the joiners' model; null with no joiner.", needs=(ERROR,)),
    "expected_welfare": Metric("Expected welfare", MONEY, RATE, "higher",
        "What the model is worth to its holders, less the cost of the work.", needs=WELFARE),
    "optimal_welfare": Metric("Optimal welfare", MONEY, RATE, None,
        "The most welfare that any choice of actions could give.", needs=WELFARE),
    "device_payoff": Metric("Devices' payoff", MONEY, RATE, None,
        "The sum of the devices' payoffs: welfare plus any subsidy.", needs=WELFARE),
    "realised_welfare": Metric("Realised welfare", MONEY, RATE, "higher",
        "Welfare with the trained model's test loss as the error.", needs=(TRAINING, UTILITY)),
    "steps_delivered": Metric("Work delivered", STEPS, FLOW, "higher",
        "The SGD steps that reached the macro station."),
    "test_loss": Metric("Test loss", AMOUNT, LEVEL, "lower",
        "On the test set; null in rounds without a test.", needs=(TRAINING,)),
    "test_accuracy": Metric("Test accuracy", SHARE, LEVEL, "higher",
        "On the test set; null in rounds without a test.", needs=(TRAINING, CLASSES)),
    "accuracy_gain": Metric("Accuracy gain", SHARE, FLOW, "higher",
        "Since the last test, or the untrained model.", bounds=(-1, 1), needs=(TRAINING, CLASSES)),
    "clock_seconds": Metric("Simulated time", SECONDS, LEVEL, "lower",
        "From the start of round 1 to the end of this round."),
    "train_seconds": Metric("Training time", SECONDS, FLOW, "lower",
        "The real time that this round's training and averaging took.", needs=(TRAINING,)),
    "jain_index": Metric("Jain's index of pay", INDEX, LEVEL, "higher",
        "Of all devices' pay so far: 1 if it is equal, and 1/n if one of n took it all."),
    "attackers_share": Metric("Attackers' share of pay", SHARE, LEVEL, "lower",
        "The share of all pay so far that went to attackers and free riders."),
    "pay_contribution_correlation": Metric("Pay against contribution", INDEX, LEVEL, "higher",
        "Pearson's correlation, over devices, of their pay so far with their contributions.",
        bounds=(-1, 1), needs=(TRAINING, CONTRIBUTION)),
    "worst_tenth_accuracy": Metric("Worst tenth's accuracy", SHARE, LEVEL, "higher",
        "The mean `own_accuracy` of the tenth of the devices that the model serves worst.",
        needs=(TRAINING, CLASSES, DEVICE_SCORES)),
}

TOTALS = {
    "pilot_paid": Metric("Paid for the pilot", PAYMENT, TOTAL, "lower",
        "The rewards of the pilot rounds."),
    "total_paid": Metric("Paid in all", PAYMENT, TOTAL, "lower",
        "All rewards, with the pilot's."),
    "goal_reached": Metric("Reached the goal", YES_NO, TOTAL, "higher",
        "Whether any round met the `goal`; null for a task that lacks a column of the goal."),
    "rounds_to_goal": Metric("Rounds to goal", COUNT, TOTAL, "lower",
        "The first round that met the goal.", bounds=(1, inf), at_most=("round",), until_goal=True),
    "paid_to_goal": Metric("Paid until the goal", PAYMENT, TOTAL, "lower",
        "`total_paid` by the end of that round.", until_goal=True),
    **{exploitability_column(kind): Metric(f"Exploitability by {kind}", OF_BUDGET, TOTAL, "lower",
        f"The most that {kind} gained, over the budget; in sweeps, if `audit.exploits` asks.",
        needs=(UNVERIFIED,) if kind == "shirking" else ())
       for kind in EXPLOITS},
}

GROUPS = {
    **{name: ROUNDS[name] for name in (*HEADCOUNTS, "refused")},
    **{name: ROUNDS[name] for name in ("rewards_paid", "revenue", "steps_delivered")},
    "work": Metric("Work", AMOUNT, FLOW, None, "The units of work that devices took on."),
    "payoff": Metric("Payoff", MONEY, RATE, "higher", "The sum of the devices' payoffs."),
}

OF_SWEEPS = {
    "unsettled_rounds": Metric("Unsettled rounds", COUNT, TOTAL, "lower",
        "The rounds in which the devices' decisions reached no equilibrium.", at_most=("round",)),
    "accuracy_kept": Metric("Accuracy kept", SHARE, TOTAL, "higher",
        "In a report: the last test accuracy, over that of the same run without attackers.",
        bounds=(0, inf)),
    "paid_to_attackers": Metric("Paid to attackers", PAYMENT, TOTAL, "lower",
        "In a report: all that attackers and free riders were paid, with the pilot."),
}
# fmt: on

# Nothing is ranked by the columns of these two tables, so a meaning is all that they need.
DEVICES = {
    "device": "Devices count from 0; a real fleet keeps its own ids.",
    "group": "The name of its group.",
    "edge": "Its edge station. Stations count from 0; a real fleet keeps its own ids.",
    "action": "`A` for abstain, `J` for join or `B` for buy; null while offline.",
    "online": "Whether the task could reach it.",
    "compute": "Its compute capacity in this round.",
    "bandwidth": "Its bandwidth in this round.",
    "ask": "What it said that a unit of work costs it.",
    "offered_work": "The work that it was invited to do; null if it was not invited.",
    "offered_reward": "The reward that it was quoted for that work, given the others' actions.",
    "offered_price": "The price at which it could buy the model; null if it could not.",
    "work": "The units of work that it took on.",
    "data_share": "The share of its samples that it chose to train on, if that was its choice.",
    "speed": "The multiple of its usual frequency that it chose.",
    "noise": "The noise that it chose to add to its update, in clip norms.",
    "epsilon": "The differential privacy that all its updates so far have spent.",
    "cost": "What that work truly cost it.",
    "joules": "The energy that it used, if its `cost_curve` knows it.",
    "reward": "What it was paid.",
    "price_paid": "What it paid for the model.",
    "steps": "Its SGD steps that reached the macro station.",
    "lost": "Why its update never arrived: `breakdown`, `outage` or `deadline`.",
    "payoff": "Its reward and the model's expected worth to it, less its cost and the price.",
    "own_error": "Under `market.error: own`, its error with the model that it holds, or alone.",
    "contribution": "What its update added to the round's model, by `learning.contribution`.",
    "own_accuracy": "The model's on its own kind of data, in tested rounds with `device_scores`.",
    "own_loss": "The loss on the same data.",
    "alone_accuracy": "`own_accuracy` for a model that it trained alone; in the last round.",
    "alone_loss": "The loss of that model.",
}

POPULATION = {
    **{name: DEVICES[name] for name in ("device", "group", "edge")},
    "samples": "Its number of training samples.",
    "cost": "Of a unit of work, before any `market.cost_per_sample`.",
    "valuation": "The factor by which it values the model's utility.",
    "markup": "The markup on its cost, when it asks.",
    "compute": "Its nominal compute capacity.",
    "bandwidth": "Its nominal bandwidth.",
    "free_rider": "Whether it takes pay without training.",
    "attacker": "Whether it runs its group's `attack`.",
    "misreporter": "Whether it tells its group's `misreport`.",
    "label_noise": "The chance that one of its samples has the wrong label.",
    "arrives": "Its first round.",
    "leaves": "The first round without it, by `stays`; null without that.",
}

METRICS = GROUPS | ROUNDS | TOTALS | OF_SWEEPS

_PREFIXES = {FLOW: "total_", RATE: "mean_"}
LAST = "last_"
"""Before a flow's name, it asks for the last round alone."""


def metric(column: str) -> Metric:
    """Any column's entry.

    Nothing is known of a mechanism's own column. It has no bounds and no direction, and a run is
    judged by its mean, which is fair to a level and to a flow alike.
    """
    return METRICS.get(column) or _OF_RUNS.get(column) or Metric(column, NUMBER, RATE, None, "")


def whole_run(column: str) -> str:
    """The column of a sweep's table of runs that sums up a column of the table of rounds."""
    return _PREFIXES.get(metric(column).span, "") + column


def judged_by(name: str, columns: Container[str]) -> str:
    """Which of the columns of a table of runs is meant by a metric's name."""
    if whole_run(name) in columns:
        return whole_run(name)
    return name if name in columns else name.removeprefix(LAST)


def _over_run(flow: Metric) -> Metric:
    if flow.span is FLOW:
        return replace(flow, label=f"{flow.label} in all", span=TOTAL, at_most=())
    unit = flow.unit._replace(type=float)
    return replace(flow, label=f"{flow.label} per round", unit=unit, span=TOTAL)


_OF_RUNS = {
    _PREFIXES[entry.span] + name: _over_run(entry)
    for name, entry in ROUNDS.items()
    if entry.span in _PREFIXES
}
