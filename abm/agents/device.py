"""The IoT device: a Mesa agent that shows its row of the model's arrays."""

from operator import attrgetter
from typing import Any

import mesa
import numpy as np

from abm.agents.offer import Offer
from mechanisms import Action
from mechanisms.settings import MAX_AMOUNT
lazy from abm.agents.edge import EdgeStation
lazy from abm.model import FederatedModel


def _drawn(trait: str) -> Any:
    return property(lambda self: getattr(self.model.population, trait)[self.index].item())


def _this_round(capacity: str) -> Any:
    def read(self: Device) -> float:
        source = self.model.conditions or self.model.population
        return float(getattr(source, capacity)[self.index])

    return property(read)


def _summed(column: str) -> Any:
    read = attrgetter(column)
    return property(lambda self: sum(read(entry)[self.index].item() for entry in self.model.last))


class Device(mesa.Agent):  # type: ignore[misc]
    """Its figures are those of the last round, summed over tasks.

    A subclass may override `ask`, `decide` and `step`. Whatever it leaves alone is done for all
    devices at once, by their behaviour.
    """

    model: FederatedModel

    samples, valuation = _drawn("samples"), _drawn("valuation")
    free_rider, attacker = _drawn("free_rider"), _drawn("attacker")
    compute, bandwidth = _this_round("compute"), _this_round("bandwidth")
    work, steps = _summed("outcome.work"), _summed("steps")
    reward, price_paid = _summed("rewards"), _summed("outcome.prices")
    payoff = _summed("payoffs")

    def __init__(self, model: FederatedModel, index: int) -> None:
        self.index = index
        super().__init__(model)

    def ask(self, task: str) -> float:
        """What it says that a unit of this task's work costs it; by default, as its behaviour."""
        return float(self.model.usual_asks[task][self.index])

    def decide(self, offer: Offer) -> str:
        """`J` to join, `B` to buy or `A` to abstain. It may be asked again as others move."""
        return offer.best

    def step(self) -> None:
        """Learn from the round that has just ended."""

    @property
    def cost(self) -> float:
        """Its true cost, with the first task's `market.cost_per_sample`. It can be set."""
        return float(self.model.cost_scales[0, self.index])

    @cost.setter
    def cost(self, value: float) -> None:
        if not 0 <= value <= MAX_AMOUNT:
            raise ValueError(f"a cost must be a number from 0 to {MAX_AMOUNT:g}, not {value!r}")
        costs = self.model.cost_scales[:, self.index]
        costs[:] = np.maximum(costs - costs[0] + value, 0)

    @property
    def group(self) -> str:
        population = self.model.population
        return population.group_names[int(population.group[self.index])]

    @property
    def edge(self) -> EdgeStation:
        return self.model.edge_stations[int(self.model.population.edge[self.index])]

    @property
    def online(self) -> bool:
        return not self.model.conditions or bool(self.model.conditions.online[self.index])

    @property
    def action(self) -> str | None:
        """J if it joined a task, else B if it bought a model, else A; None while offline."""
        taken = {entry.outcome.actions[self.index] for entry in self.model.last}
        chosen = next((a for a in (Action.JOIN, Action.BUY) if a in taken), Action.ABSTAIN)
        return chosen.name[0] if self.online else None
