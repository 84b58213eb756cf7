"""The macro base station: it holds one task's platform and its model in training."""

from dataclasses import replace
from functools import partial

import mesa
import numpy as np

from abm.faults import blame
from abm.market.context import TaskContext
from abm.market.fairness import Earnings
from abm.market.game import Game
from abm.market.ledger import COLUMNS, Account, Entry, with_probes
from abm.market.privacy import PrivacyAccount
from abm.market.private import PrivateInfo
from abm.market.signals import Signals
from abm.settings.checks import check_needs, check_precision
from abm.settings.scenario import Scenario
from abm.settings.task import Task
from abm.streams import stream
from abm.training import Progress, Training
from abm.world.conditions import Conditions
from abm.world.links import Links
from abm.world.work import Delivery, deliver
from learning.records import ClientScores
from mechanisms import Chart, Effort, Observation, Outcome, State
from mechanisms.arrays import Floats, Ints, Mask, any_of, read_only, selection
from mechanisms.platform.validation import checked_charts, checked_columns
from mechanisms.records.effort import varies
from mechanisms.records.outcome import JOIN
lazy from abm.model import FederatedModel


class MacroStation(mesa.Agent):  # type: ignore[misc]
    """Has a method for each phase of its task's round. Only `work` and `learn` change anything."""

    model: FederatedModel

    def __init__(self, model: FederatedModel, index: int, task: Task) -> None:
        super().__init__(model)
        self.index, self.task = index, task
        self.context = TaskContext(model.settings, task, model.population)
        check_needs(self.context)  # Overlapping ranges can be more varied than `checked` tried.
        self.training = self._new_training()
        if task.market.error and task.market.error.needs_training:
            check_precision(self.context)
        # The platform allows for links at the low end of their range, down to half their speed.
        slowest = max(1 - model.settings.capacity.fluctuation, 0.5)
        self.platform = self.context.platform(sum(self._transfers(model.world.links)) / slowest)
        self.platform.checks_needs = False
        self.signals = Signals(self.context, self.training)
        self.account = Account()
        self.privacy = PrivacyAccount(len(model.population), task.market.privacy_delta)
        self.earnings = Earnings(model.population.attacker | model.population.free_rider)
        self.closed = False
        """Whether it was removed from the model, after which its task reaches nobody."""

    @property
    def scenario(self) -> Scenario:
        """A property, as every Mesa agent has a read-only one of this name."""
        return self.context.scenario

    def remove(self) -> None:
        self.closed = True
        super().remove()

    def private_info(self, round: int, conditions: Conditions) -> PrivateInfo:
        """What devices know of themselves as they face this task."""
        scenario, devices, learning = self.scenario, self.context.population, self.task.learning
        own, relay = self._transfers(conditions.links)
        unit_seconds, compute = scenario.network.unit_seconds, conditions.compute
        scales = self.context.cost_scales
        if any_of((changed := self.model.cost_scales[self.index]) != scales):
            scales = read_only(changed.copy())
        return PrivateInfo(
            round=round,
            scales=scales,
            curves=self.context.cost_curves,
            free_riders=devices.free_rider,
            unit=Effort(samples=devices.samples, unit_seconds=unit_seconds, transfer_seconds=own),
            steps_per_unit=compute * learning.steps_per_unit(devices.samples)
            if learning
            else compute,
            relay_seconds=relay,
            deadline=scenario.deadline,
            reliability=(1 - scenario.capacity.breakdown) * (1 - scenario.network.edge_outage),
            pay_on_delivery=self.task.market.pay == "delivery",
        )

    def observe(self, asks: Floats, online: Mask) -> Observation:
        """What the platform knows as its next round begins, with any losses that it pays for."""
        platform, round = self.platform, self.platform.round + 1
        signals, samples = self.signals.before(round, platform.samples)
        seen = platform.observe(asks, False if self.closed else online, signals, samples)
        if self.model.round < 1 or not self.task.mechanism.probes:
            return seen
        with blame("mechanism", self.task.mechanism, round):
            loss_of = partial(self.signals.fresh_losses, round)
            return platform.probe(seen, loss_of, self.task.market.probe_work)

    def offer(self, seen: Observation, private: PrivateInfo, state: State | None = None) -> Game:
        """The terms as devices face them. With an earlier `state`, an audit may ask what-ifs."""
        with blame("mechanism", self.task.mechanism, seen.round):
            posting = self.platform.offer(seen, state)
        return Game(posting, private, private.doing(posting.terms.work))

    def work(self, game: Game, actions: Ints, conditions: Conditions) -> tuple[Delivery, Progress]:
        """The joiners work, and the model is trained on what arrives."""
        round, private = game.seen.round, game.private
        who = selection(actions == JOIN)
        effort = game.effort.of(who)
        delivery = deliver(
            who,
            private.steps(who, effort),
            private.due(who, effort),
            conditions,
            self.context.population.undisguised,
            private.deadline,
            stream(self.scenario.seed, "step rounding", round, self.task.name),
        )
        if self.training is None:
            progress = Progress.counted(delivery)
        else:
            shares, noise = (
                np.asarray(each) if varies(each) else None
                for each in (game.effort.data_share, game.effort.noise)
            )
            progress = self.training.train(
                round,
                delivery,
                signals=self.signals.from_engine,
                data_shares=shares,
                noise_multipliers=noise,
            )
        releases = self.training.settings.edge_rounds if self.training else 1
        self.privacy.add(delivery.arrived & ~private.free_riders, game.effort.noise, releases)
        signals = self.signals.after(round, delivery, progress)
        return delivery, replace(progress, signals=signals) if signals else progress

    def pay(self, game: Game, actions: Ints, delivery: Delivery, progress: Progress) -> Outcome:
        mechanism = self.task.mechanism
        with blame("mechanism", mechanism, game.seen.round):
            return self.platform.pay(
                game.posting,
                actions,
                delivery.steps,
                progress.gains,
                score_of=progress.score_of if mechanism.scores_subsets else None,
                signals={k: v for k, v in progress.signals.items() if k in mechanism.signals},
            )

    def learn(self, game: Game, outcome: Outcome) -> None:
        with blame("mechanism", self.task.mechanism, game.seen.round):
            self.platform.learn(game.posting, outcome)
        if game.seen.round < 1:
            self.account.book_pilot(float(outcome.rewards.sum()))
            self.earnings.add(outcome.rewards, None)

    def book(
        self,
        game: Game,
        conditions: Conditions,
        delivery: Delivery,
        progress: Progress,
        outcome: Outcome,
        *,
        settled: bool,
    ) -> Entry:
        """Test the model if that is due, and enter the round in the books."""
        round, scenario = game.seen.round, self.scenario
        with blame("mechanism", self.task.mechanism, round):
            columns = checked_columns(self.platform.explain(game.posting), taken=COLUMNS)
        tested = self.training.test(round) if self.training else None
        trace, task = scenario.capacity.trace, self.task
        contributions = progress.signals[task.contribution] if task.contribution else None
        own, alone = self._device_scores(round, tested=tested is not None)
        self.earnings.add(with_probes(outcome.rewards, game.seen), contributions)
        entry = Entry(
            task=self.task.name,
            game=game,
            conditions=conditions,
            settled=settled,
            delivery=delivery,
            # `score_of` holds every update.
            outcome=replace(outcome, score_of=None) if outcome.score_of else outcome,
            curve=self.context.curve,
            has_model=self.platform.has_model or bool(outcome.steps.any()),
            score=tested[0] if tested else None,
            accuracy_gain=tested[1] if tested else None,
            clock_seconds=self.account.clock_seconds
            + (trace.round_seconds if trace else delivery.seconds),
            train_seconds=progress.seconds,
            extra_columns=columns,
            probe_work=task.market.probe_work,
            epsilons=self.privacy.epsilons(),
            contributions=contributions,
            own_scores=own,
            alone_scores=alone,
            fairness=self.earnings.fairness(
                own.accuracy if own else None, contributions=contributions is not None
            ),
        )
        self._add_to_account(entry)
        return entry

    def charts(self, entry: Entry) -> list[Chart]:
        """The mechanism's own view of a round."""
        with blame("the chart of mechanism", self.task.mechanism, entry.game.seen.round):
            return checked_charts(self.platform.explain(entry.game.posting))

    def _add_to_account(self, entry: Entry) -> None:
        goal = self.scenario.goal
        self.account.book(entry.summary, reaches_goal=goal is not None and goal.met_by(entry.row))

    def _new_training(self) -> Training | None:
        task, model = self.task, self.model
        return Training(model.settings, task, model.population) if task.learning else None

    def _device_scores(
        self, round: int, *, tested: bool
    ) -> tuple[ClientScores | None, ClientScores | None]:
        """On each device's own kind of data: the shared model's, and at the end its own."""
        training = self.training
        if not (training and training.settings.device_scores and tested):
            return None, None
        return (
            training.own_scores(),
            training.alone_scores() if round == self.scenario.rounds else None,
        )

    def _transfers(self, links: Links) -> tuple[Floats | float, Floats | float]:
        """The seconds that each device's own transfers take, and those of its stations."""
        mbit, training = self.scenario.network.model_mbit, self.training
        if mbit is None:
            mbit = training.federation.model_mbit if training else 0
        edge_rounds = self.task.learning.edge_rounds if self.task.learning else 1
        return links.transfer_seconds(mbit, edge_rounds), links.relay_seconds(self.index, mbit)
