"""What in a scenario could read a setting: the facts from which `unused` argues."""

from dataclasses import dataclass

from abm.settings.devices import Group
from abm.settings.families import MECHANISMS
from abm.settings.fleet import Fleet
from abm.settings.scenario import Scenario
from abm.settings.task import Market, Task
from learning.settings import Learning
from mechanisms import Mechanism
from mechanisms.parts import FAMILIES
from mechanisms.settings import Part

# What each built-in kind never reads, of the budget, the cap, the price, the history, its window of
# recent rounds, the regions, and the devices' reports of their data. Others may read them all.
_BLIND = "window regions"
_SELLS = f"price history {_BLIND}"
_IGNORES = {
    "auction": f"reports {_BLIND}",
    "balanced": "history window",
    "contract": f"history reports {_BLIND}",
    "dynamic": _SELLS,
    "fl-imp": "reports",
    "fmore": f"history {_BLIND}",
    "greedy": f"reports {_BLIND}",
    "guided": f"budget cap reports {_SELLS}",
    "modified-fl": f"budget cap reports {_SELLS}",
    "oort": _BLIND,
    "power-of-choice": _BLIND,
    "proportional-share": f"history {_BLIND}",
    "random": f"history reports {_BLIND}",
    "reputation": f"reports {_BLIND}",
    "semts": f"budget cap {_SELLS}",
    "shapley": f"reports {_BLIND}",
    "shapley-pay": f"reports {_BLIND}",
    "stackelberg": f"history reports {_BLIND}",
    "uniform-price": f"history reports {_BLIND}",
    "vcg": f"budget cap reports {_SELLS}",
}
_POST_PLAIN_JOBS = _IGNORES.keys() - {"contract", "shapley-pay", "stackelberg"}
# These see only their own arguments, as do the parts of `learning`. Others could read anything.
_CONFINED = {"mechanism", "utility", "schedule", "misreport"}


def builtin_kind(mechanism: Mechanism) -> str | None:
    """Its kind, if it is a built-in itself and not a subclass, which could read anything."""
    return mechanism.kind if MECHANISMS.builtin.get(mechanism.kind) is type(mechanism) else None


def ignores(mechanism: Mechanism, what: str) -> bool:
    """Whether it is known never to read this. A plug-in must say so in its own class."""
    promised = {*vars(type(mechanism)).get("ignores", ())}
    promised |= {*_IGNORES.get(builtin_kind(mechanism) or "", "").split()}
    return what in promised or (what == "window" and "history" in promised)


def _buys(mechanism: Mechanism) -> set[str]:
    return {*vars(mechanism)["buys"]} if builtin_kind(mechanism) == "posted-price" else set()


def takes_budget(mechanism: Mechanism) -> bool:
    """Whether a budget limits what it pays, so that a least budget means something."""
    return mechanism.keeps_budget and not ignores(mechanism, "budget")


def own_code(scenario: Scenario) -> list[str]:
    """The user's own parts that are handed enough of the scenario to read any setting."""

    def sees_all(part: Part) -> bool:
        return any(
            isinstance(part, family.base) and type(part) not in family.builtin.values()
            for name, family in FAMILIES.items()
            if name not in _CONFINED and not family.base.__module__.startswith("learning.")
        )

    agents = [group.agent for group in scenario.groups if group.agent]
    return list(dict.fromkeys(part.kind for part in [*filter(sees_all, scenario.parts), *agents]))


@dataclass(frozen=True)
class Readers:
    """Those of one setting. A task's own setting has only that task, and a group's its group."""

    scenario: Scenario
    tasks: tuple[Task, ...]
    group: Group | Fleet | None = None

    @property
    def market(self) -> Market:
        return self.tasks[0].market

    @property
    def learning(self) -> Learning:
        """Only a setting inside that section may ask."""
        assert self.tasks[0].learning is not None
        return self.tasks[0].learning

    def ignore(self, what: str) -> bool:
        return all(ignores(task.mechanism, what) for task in self.tasks)

    def are(self, *kinds: str) -> bool:
        return all(builtin_kind(task.mechanism) in kinds for task in self.tasks)

    @property
    def trains(self) -> bool:
        return any(task.trainings for task in self.tasks)

    @property
    def transfers(self) -> bool:
        mbit = self.scenario.network.model_mbit
        return any(task.learning for task in self.tasks) if mbit is None else mbit > 0

    @property
    def fluctuates(self) -> bool:
        return self.scenario.capacity.fluctuation > 0

    @property
    def fails(self) -> bool:
        return bool(self.scenario.capacity.breakdown or self.scenario.network.edge_outage)

    @property
    def relays_all(self) -> bool:
        """Whether every station has room for every task."""
        room = self.scenario.network.tasks_per_edge
        return room is None or room >= len(self.scenario.all_tasks)

    @property
    def regions_matter(self) -> bool:
        network, capacity = self.scenario.network, self.scenario.capacity
        in_the_world = network.edge_outage or (self.fluctuates and capacity.regional_correlation)
        in_the_work = self.trains or self.transfers or not self.relays_all
        unseen = self.ignore("regions") and network.devices_per_edge is None
        return bool(in_the_world or in_the_work or not unseen)

    @property
    def for_pay_alone(self) -> bool:
        """Whether no device values the model, under mechanisms that know it."""
        return self.are(*_IGNORES) and not any(task.market.utility for task in self.tasks)

    @property
    def decide_alone(self) -> bool:
        """Whether what a device does depends on no other's choice, nor on its own last one."""
        behaviour, (task, *others) = self.scenario.behaviour, self.scenario.all_tasks
        settles = getattr(behaviour, "ties", None) == "join" and vars(behaviour)["max_passes"] > 1
        plain = self.for_pay_alone and self.are(*_POST_PLAIN_JOBS) and task.market.price != 0
        return (
            settles and plain and not others and not any(g.behaviour for g in self.scenario.groups)
        )

    @property
    def efforts_fixed(self) -> bool:
        """Whether devices surely choose nothing but their work."""
        return all(
            builtin_kind(task.mechanism) in _IGNORES or _buys(task.mechanism) == {"work"}
            for task in self.tasks
        )

    @property
    def buys_speed(self) -> bool:
        return "speed" in _buys(self.tasks[0].mechanism)

    @property
    def pay_by_the_unit(self) -> bool:
        """Whether a large divisible job may be offered at the price of as many single units."""
        return any(
            task.market.work == "divisible" and builtin_kind(task.mechanism) in _POST_PLAIN_JOBS
            for task in self.tasks
        )

    @property
    def probes(self) -> bool:
        """Whether the mechanism may pay candidates for their loss."""
        mechanism = self.tasks[0].mechanism
        if self.are("power-of-choice"):
            return bool(vars(mechanism)["loss"] == "fresh")
        return type(mechanism).candidates is not Mechanism.candidates

    @property
    def lie_is_unheard(self) -> bool:
        """Whether the group lies only about its classes, for which nobody asks."""
        assert self.group is not None
        lie, asked = self.group.misreport, any("class_counts" in t.signals for t in self.tasks)
        return not asked and (lie is None or lie.kind == "wanted-classes")

    @property
    def unit_jobs(self) -> bool:
        return self.efforts_fixed and all(task.market.work == "whole" for task in self.tasks)

    @property
    def curve_is_flat(self) -> bool:
        """Whether the group's cost curve gives a unit of work its plain `cost`."""
        assert self.group is not None
        curve = self.group.cost_curve
        return curve.kind in {"linear", "power"} and not curve.privacy

    @property
    def attacks_the_market(self) -> bool:
        """Whether the group's attack does more than spoil its training."""
        assert self.group is not None
        attack = self.group.attack
        return attack is not None and attack.kind not in {"label-flip", "noise", "sign-flip"}

    @property
    def unweighted(self) -> bool:
        """Whether every average counts its updates equally."""
        rule, once = self.learning.aggregator, self.learning.edge_rounds == 1
        ranks = rule.kind in {"median", "trimmed-mean"} and rule.at != "stations"
        return ranks and once and self.learning.weighting != "all-devices"

    @property
    def budget_is_slack(self) -> bool:
        budget, total = self.market.budget, self.market.total_budget
        binds = self.tasks[0].mechanism.keeps_budget
        return binds and total is not None and (budget is None or budget >= total)

    @property
    def counts_samples(self) -> bool:
        costed = any(task.market.cost_per_sample or task.market.error for task in self.tasks)
        return costed or self.trains or not self.ignore("reports")

    @property
    def most_devices(self) -> float:
        """In all the groups; without a bound where a table or a draw decides."""
        groups = self.scenario.devices
        counts = [None] if isinstance(groups, Fleet) else [group.count for group in groups]
        return sum(float("inf") if count is None else count for count in counts)

    def rounds_to_none(self, share: str) -> bool:
        """Whether this share of the group is less than half a device."""
        count = getattr(self.group, "count", None)
        value: float = getattr(self.group, share)
        return not value or (count is not None and value * count < 0.5)

    @property
    def cap_is_slack(self) -> bool:
        budget, cap = self.market.budget, self.market.cap
        return self.are(*_IGNORES) and budget is not None and (cap is None or cap >= budget)

    @property
    def rebalances(self) -> bool:
        every = vars(self.tasks[0].mechanism).get("rebalance_every")
        return not self.market.pilot_rounds or (every is not None and every < self.scenario.rounds)
