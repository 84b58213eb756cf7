"""The Mesa model. One step is one training round, in six phases that can be called one by one."""

from collections.abc import Callable, Mapping
from functools import partial, wraps
from typing import Any

import numpy as np

from abm.agents.conventions import MesaModel
from abm.agents.edge import EdgeStation
from abm.agents.macro import MacroStation
from abm.agents.mixture import Mixture
from abm.agents.relaying import first_relays, review_tasks
from abm.faults import RunError
from abm.market.efforts.stages import settle_efforts
from abm.market.game import Game
from abm.market.ledger import Entry
from abm.market.round import PHASES, OpenRound
from abm.settings.checks import checked
from abm.settings.scenario import Scenario
from abm.settings.task import Task
from abm.world.conditions import Conditions
from abm.world.work import Delivery
from mechanisms import Observation, Outcome
from mechanisms.arrays import Floats, Ints
from mechanisms.records.outcome import JOIN


def _phase[Phase: Callable[..., Any]](method: Phase) -> Phase:
    @wraps(method)
    def in_turn(model: FederatedModel) -> Any:
        if model.phase != method.__name__:
            raise RunError(f"{model.phase}() comes next, and not {method.__name__}()")
        made = method(model)
        model.phase = PHASES[(PHASES.index(model.phase) + 1) % len(PHASES)]
        return made

    return in_turn  # type: ignore[return-value]


class FederatedModel(MesaModel):
    """Devices, edge stations and macro stations, as a scenario describes them.

    Keyword arguments override settings by dotted key. `rng` is a seed or a NumPy generator. With
    no seed there or in the scenario, the model draws one, and keeps it as `settings.seed`.
    `check=False` spares a scenario without overrides the checks that it passed on another seed.
    """

    def __init__(
        self, scenario: Scenario, rng: Any = None, *, check: bool = True, **kwargs: Any
    ) -> None:
        # Mesa's SolaraViz passes dotted keys only to a parameter that is called `kwargs`.
        overrides = _seeded(scenario, rng, kwargs)
        if check or overrides.keys() - {"seed"}:
            settings = checked(scenario, overrides)
        else:
            settings = scenario.model_copy(update=overrides)
        super().__init__(settings)
        devices = self.population
        self.round = 0
        self.phase = PHASES[0]
        """The phase that comes next."""
        self.conditions: Conditions | None = None
        """Those of the latest round that was begun."""
        self.macro_stations = [self._station(*each) for each in enumerate(settings.all_tasks)]
        self.edge_stations = [EdgeStation(self, index) for index in range(devices.edge_count)]
        self.relays = first_relays(settings, devices.edge_count)
        self.behaviours = Mixture(
            devices.sharing(lambda group: group.behaviour or settings.behaviour), settings.seed
        )
        self.cost_scales = np.array([each.context.cost_scales for each in self.macro_stations])
        """The `cost` for each task and device, which an agent may change."""
        self.usual_asks: dict[str, Floats] = {}
        """What devices' behaviours would ask of each task in the latest round."""
        self.actions: Ints = np.zeros(self.cost_scales.shape, dtype=np.int8)
        self.roster.make_own()

    def step(self) -> None:
        """Play a round, and note it in `datacollector`. After the last round, nothing happens."""
        if self.running:
            with self._collecting():
                self.play_round()

    def play_round(self) -> list[Entry]:
        """Play a round, and keep no record but `last`."""
        self.observe()
        self.offer()
        self.decide()
        self.work()
        self.pay()
        return self.learn()

    @_phase
    def observe(self) -> list[Observation]:
        """The world moves on, and devices ask. Returns what each task's platform sees."""
        if self.round >= self.settings.rounds:
            raise RunError(f"the run has ended, with round {self.round}")
        if self.round == 0:
            self._pilot()
        self.round += 1
        self._now = self._begin(self.round)
        return self._now.seen

    @_phase
    def offer(self) -> list[Game]:
        """Each platform posts its terms."""
        now = self._now
        tasks = zip(self.macro_stations, now.seen, now.private, strict=True)
        now.games = [station.offer(seen, private) for station, seen, private in tasks]
        return now.games

    @_phase
    def decide(self) -> Ints:
        """Devices settle on an `Action` for each task and, under a pay rule, on their efforts."""
        now, behaviours = self._now, self.behaviours
        start = behaviours.first_actions(now.games) if self.round == 1 else self.actions
        settle = partial(behaviours.settle, start=start, agents=self.roster.deciding())
        now.games, settlement = settle_efforts(now.games, settle)
        self.actions, now.settled = settlement.actions, settlement.settled
        return self.actions

    @_phase
    def work(self) -> list[Delivery]:
        """The joiners train, and what arrives is averaged into each task's model."""
        now = self._now
        tasks = zip(self.macro_stations, now.games, self.actions, strict=True)
        now.work = [station.work(game, row, now.conditions) for station, game, row in tasks]
        return [delivery for delivery, _ in now.work]

    @_phase
    def pay(self) -> list[Outcome]:
        """Each platform pays its joiners, and charges its buyers."""
        now = self._now
        tasks = zip(self.macro_stations, now.games, self.actions, now.work, strict=True)
        now.outcomes = [station.pay(game, row, *work) for station, game, row, work in tasks]
        return now.outcomes

    @_phase
    def learn(self) -> list[Entry]:
        """The round is booked. Mechanisms, behaviours, agents and edge stations learn from it."""
        now, entries = self._now, []
        for station, game, work, outcome in zip(
            self.macro_stations, now.games, now.work, now.outcomes, strict=True
        ):
            entries.append(station.book(game, now.conditions, *work, outcome, settled=now.settled))
            station.learn(game, outcome)
        self.last = entries
        del self._now  # It may hold every update.

        payoffs = sum((entry.payoffs for entry in entries), np.zeros(len(self.population)))
        self.roster.remove(self.behaviours.learn(now.games, self.actions, payoffs))
        self.roster.step(self.round)
        review_tasks(self.settings, self.edge_stations, entries)
        self.running = self.running and self.round < self.settings.rounds
        return entries

    def _station(self, index: int, task: Task) -> MacroStation:
        return MacroStation(self, index, task)

    def _begin(self, round: int) -> OpenRound:
        self.conditions = conditions = self.world.advance(round)
        stations, devices = self.macro_stations, self.population
        private = [station.private_info(round, conditions) for station in stations]
        honest = np.array([each.honest_asks for each in private])
        usual = self.behaviours.asks(honest, devices.markup, round)
        self.usual_asks = {each.task.name: usual[each.index] for each in stations}
        asks = self.roster.asks(usual, conditions.online, round)
        # A platform reaches only the regions that relay its task.
        reached = conditions.online & self.relays.take(devices.edge, axis=1)
        seen = [each.observe(asks[each.index], reached[each.index]) for each in stations]
        return OpenRound(conditions, private, seen)

    def _pilot(self) -> None:
        """Rounds in which every device takes the job that it is given, if it can."""
        for round in range(min(each.platform.round for each in self.macro_stations) + 1, 1):
            now = self._begin(round)
            for station, seen, private in zip(
                self.macro_stations, now.seen, now.private, strict=True
            ):
                if seen.round == round:
                    game = station.offer(seen, private)
                    actions = game.invited * JOIN
                    work = station.work(game, actions, now.conditions)
                    station.learn(game, station.pay(game, actions, *work))


def _seeded(scenario: Scenario, rng: Any, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The overrides, with the seed that a `seed` among them, `rng` or the scenario gives."""
    others = {key: value for key, value in overrides.items() if key != "seed"}
    seed = rng if overrides.get("seed") is None else overrides["seed"]
    if seed is None and "seed" in scenario.model_fields_set:
        return others
    if seed is None or not np.isscalar(seed):
        seed = np.random.default_rng(seed).integers(2**53)  # It survives a table of floats.
    return {"seed": seed.item() if isinstance(seed, np.generic) else seed} | others
