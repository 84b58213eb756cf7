"""The simulator's macro station, in a model that knows only what a real server can."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import mesa
import numpy as np

from abm import checkpoint
from abm.agents.macro import MacroStation
from abm.agents.mixture import Mixture
from abm.agents.roster import Roster
from abm.behaviours.best_response import BestResponse
from abm.market.context import TaskContext
from abm.market.signals import Signals
from abm.settings.limits import MAX_ROUNDS
from abm.settings.scenario import Scenario
from abm.settings.task import Task
from abm.training import Progress, Training
from abm.world.conditions import World
from abm.world.population import Population
from abm.world.work import Delivery, Loss
from learning.records import DivergedError
from mechanisms import Platform, State
from mechanisms.arrays import Mask
from mechanisms.platform.pilot import Pilot
from scenarios.deployment.learner import Learner
lazy from abm.model import FederatedModel

PUBLIC_TRAITS = (
    *("group_names", "edge_count", "ids", "edge_ids"),
    *("group", "edge", "samples", "valuation"),
)
"""The fields of a `Population` that a server is told."""


def public_population(scenario: Scenario, traits: Mapping[str, Any]) -> Population:
    """Devices with these `PUBLIC_TRAITS`, and placeholders for the rest."""
    known: dict[str, Any] = {
        k: np.array(v) if isinstance(v, list) else v for k, v in traits.items()
    }
    ones = np.ones(len(known["samples"]))
    rest: dict[str, Any] = {
        "group_names": tuple(traits["group_names"]),
        "settings": scenario.groups * len(traits["group_names"]),
        "arrives": ones.astype(np.int64),
        "leaves": np.full(len(ones), MAX_ROUNDS + 1),
        **dict.fromkeys(("cost", "compute", "bandwidth"), ones),
        **dict.fromkeys(("markup", "label_noise"), 0 * ones),
        **dict.fromkeys(("free_rider", "attacker", "misreporter"), ones < 0),
    }
    return Population(**known | rest)


class ServerModel(mesa.Model):  # type: ignore[misc]
    """As much of a `FederatedModel` as its station, its tables and its checkpoints use."""

    def __init__(
        self,
        scenario: Scenario,
        population: Population,
        platform: Platform,
        learner: Learner | None,
    ) -> None:
        super().__init__(rng=scenario.seed)
        self.population, self.learner = population, learner
        self.world, self.roster = World(scenario, population), Roster(self.simulated)
        everyone = np.ones(len(population), dtype=bool)
        self.behaviours = Mixture([(scenario.behaviour, everyone)], scenario.seed)
        self.round, self.relays = 0, np.ones((1, population.edge_count), dtype=bool)
        self.cost_scales = np.ones((1, len(population)))
        """The asks stand in for the costs."""
        self.actions = np.zeros(self.cost_scales.shape, dtype=np.int8)

        # The station would make a platform and a model of its own, so it is first given no task.
        (task,), plain = scenario.all_tasks, {"behaviour": BestResponse()}
        self.settings = scenario.model_copy(update=plain)
        self.station = station = MacroStation(
            self.simulated, 0, Task(name=task.name, mechanism=Pilot())
        )
        self.settings = scenario
        station.task, station.context = task, TaskContext(scenario, task, population)
        station.platform, station.training = platform, cast(Training, learner)
        station.signals = Signals(station.context, station.training)
        self.macro_stations = [station]

    @property
    def simulated(self) -> FederatedModel:
        return cast("FederatedModel", self)

    def aggregate(
        self, round: int, joined: Mask, updates: Mapping[int, State], seconds: float
    ) -> tuple[Delivery, Progress]:
        """Train the model on the updates that came, less any that would leave its loss infinite."""
        try:
            return self._aggregate(round, joined, updates, seconds)
        except DivergedError:
            learner = cast(Learner, self.learner)
            sound = {
                device: each
                if each and each["steps"] and learner.is_sound(round, each["delta"])
                else {}
                for device, each in updates.items()
            }
        try:
            return self._aggregate(round, joined, sound, seconds)
        except DivergedError:
            return self._aggregate(round, joined, {device: {} for device in updates}, seconds)

    def files(self) -> dict[str, bytes]:
        """A checkpoint."""
        with TemporaryDirectory() as folder:
            checkpoint.save(self.simulated, Path(folder))
            return {file.name: file.read_bytes() for file in Path(folder).iterdir()}

    def restore(self, files: Mapping[str, bytes]) -> None:
        with TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, Path(name).name).write_bytes(content)
            checkpoint.restore(self.simulated, Path(folder))

    def _aggregate(
        self, round: int, joined: Mask, updates: Mapping[int, State], seconds: float
    ) -> tuple[Delivery, Progress]:
        steps, due = np.zeros(len(joined), dtype=np.int64), np.where(joined, seconds, 0.0)
        lost = joined * np.int8(Loss.DEADLINE)
        for device, update in updates.items():
            lost[device] = Loss.NONE if update else Loss.BREAKDOWN
            if update:
                steps[device], due[device] = update["steps"], update["seconds"]
        delivery, signals = Delivery(steps > 0, steps, lost, due, seconds), self.station.signals
        if self.learner is None:
            progress = Progress.counted(delivery)
        else:
            arrived = [updates[device] for device in np.flatnonzero(steps).tolist()]
            deltas, losses = (
                np.array([each[key] for each in arrived]) for key in ("delta", "loss")
            )
            progress = self.learner.train(
                round, delivery, signals=signals.from_engine, deltas=deltas, losses=losses
            )
        return delivery, replace(progress, signals=signals.after(round, delivery, progress))
