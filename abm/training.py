"""A task's model in training: the bridge from money and devices to the `learning` package."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abm.faults import RunError, round_name
from abm.settings.scenario import Scenario
from abm.settings.task import Task
from abm.streams import stream_seed
from abm.world.population import Population
from abm.world.work import Delivery
from learning.faults import PartError
from learning.records import ClientScores, DivergedError, Integers, Jobs, Score, Signal
from mechanisms.arrays import Floats, Ints, Mask, indices_of, within
from mechanisms.parts import failure_in, file_of, load_from_file
from mechanisms.settings import SettingError, faults_under
lazy from learning.federation import Federation, Trained, Weights

MAX_LOCAL_STEPS = 10**7
_LONGEST_BACKLOG = 50
_COPY = "model.safetensors"


@dataclass(frozen=True)
class Progress:
    """What one round of training did. Arrays have a row for each device.

    `learning.records.UpdateSignals` describes the signals, which are None unless asked for.
    A device whose update did not arrive has NaN for its norm and loss, and otherwise 0.
    """

    gains: Floats
    """Each device's, as `market.returns` measures it."""
    seconds: float | None = None
    score_of: Callable[[Mask], float] | None = None
    norms: Floats | None = None
    sketches: Floats | None = None
    losses: Floats | None = None
    cosines: Floats | None = None
    model_cosines: Floats | None = None
    biases: Floats | None = None
    signals: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Those that were wanted, under the names by which mechanisms know them."""

    @classmethod
    def counted(cls, delivery: Delivery) -> Progress:
        """The progress where steps are counted and nothing is trained."""
        return cls(delivery.steps.astype(np.float64))


class Training:
    """The model, and the throwaway one during the pilot."""

    def __init__(self, scenario: Scenario, task: Task, population: Population) -> None:
        assert task.learning is not None
        self.scenario, self.task, self.settings = scenario, task, task.learning
        self._population = population
        self.postpones = False
        """Whether a round of which no signal is wanted may wait until the model is next needed.

        A small model trains faster, and so do the rounds between, when each keeps the processor's
        caches to itself. Meanwhile `model` lags, so nobody else may look at it.
        """
        self.postponed_seconds: dict[int, float] = {}
        """The time that each such round took, which its `Progress` could not tell."""
        self._backlog: list[tuple[int, Jobs]] = []
        own_model = self.settings.model.kind
        with self.reporting("the set-up"):
            self.federation = Federation(
                self.settings,
                population.clients(),
                stream_seed(scenario.seed, "learning", task=task.name),
                validation=task.validates,
                build=load_from_file(own_model) if file_of(own_model) else None,
            )
            self.model = self.throwaway = self.federation.initial_model()
            self.score = self.federation.test(self.model)
            """The model's, when it was last tested."""

    def train(
        self,
        round: int,
        delivery: Delivery,
        *,
        signals: Collection[Signal] = (),
        data_shares: Floats | None = None,
        noise_multipliers: Floats | None = None,
        deltas: Floats | None = None,
        losses: Floats | None = None,
    ) -> Progress:
        """One round on the updates that arrived. The efforts have an entry for each device.

        Real devices train for themselves: `deltas` and `losses` have a row for each that arrived.
        """
        who = indices_of(delivery.arrived)
        if not within(steps := delivery.steps[who], 0, MAX_LOCAL_STEPS):
            raise RunError(
                f"{round_name(round)} buys {steps.max():,} SGD steps from one device, over the"
                f" limit of {MAX_LOCAL_STEPS:,}; lower market.cap or market.budget"
            )
        wanted = set(signals)
        if self.task.market.returns == "accuracy-gain":
            wanted.add("gains")
        if self.task.mechanism.scores_subsets:
            wanted.add("subsets")
        shares, noise = (None if e is None else e[who] for e in (data_shares, noise_multipliers))
        jobs = Jobs(who, steps, shares, noise, deltas, losses)
        if self.postpones and not wanted and len(self._backlog) < _LONGEST_BACKLOG:
            self._backlog.append((round, jobs))
            return Progress.counted(delivery)
        trained = self._train(round, jobs, wanted)

        def by_device(values: NDArray[Any] | None, absent: float) -> Floats | None:
            if values is None:
                return None
            spread = np.full((len(delivery.steps), *values.shape[1:]), absent, values.dtype)
            spread[who] = values
            return spread

        def score_of(devices: Mask) -> float:
            assert measured.score_of is not None
            with self.reporting(round_name(round)):
                return measured.score_of(devices[who])

        measured = trained.signals
        gains = by_device(measured.gains, 0)
        return Progress(
            gains=Progress.counted(delivery).gains if gains is None else gains,
            seconds=trained.seconds,
            score_of=score_of if measured.score_of else None,
            norms=by_device(measured.norms, np.nan),
            sketches=by_device(measured.sketches, 0),
            losses=by_device(measured.losses, np.nan),
            cosines=by_device(measured.cosines, 0),
            model_cosines=by_device(measured.model_cosines, 0),
            biases=by_device(measured.biases, 0),
        )

    def test(self, round: int) -> tuple[Score, float | None] | None:
        """If one is due: the score, and the accuracy gained since the last.

        That gain is FL-IMP's equation 4.
        """
        if round % self.settings.evaluate_every and round != self.scenario.rounds:
            return None
        before = self.score.accuracy
        with self.reporting(round_name(round)):
            self.score = self.federation.test(self.model)
        now = self.score.accuracy
        return self.score, None if now is None or before is None else now - before

    def validate(self, round: int) -> Score:
        """The validation score of the model that this round trains. It needs `task.validates`."""
        with self.reporting(round_name(round)):
            return self.federation.validate(self._model_in(round))

    def class_bias(self, round: int) -> Floats:
        """That of the model that this round trains. It needs `task.validates`."""
        with self.reporting(round_name(round)):
            return self.federation.class_bias(self._model_in(round)).astype(np.float64)

    def probe(self, round: int, devices: Ints) -> Floats:
        """Each of these devices' loss on its own shard, under the model that this round trains."""
        with self.reporting(round_name(round)):
            return self.federation.local_losses(self._model_in(round), devices).astype(np.float64)

    @cached_property
    def class_counts(self) -> Integers | None:
        """(devices, classes), with wrong labels and copies counted in. None for regression."""
        with self.reporting("the set-up"):
            return self.federation.class_counts()

    def own_scores(self) -> ClientScores:
        """The present model's scores on each device's own kind of test data."""
        with self.reporting("the test on each device's data"):
            return self.federation.own_scores(self.model)

    def alone_scores(self, rounds: int | None = None) -> ClientScores:
        """The same, had each trained alone: one unit of work at its nominal compute each round."""
        devices = self._population
        steps = np.rint(devices.compute * self.settings.steps_per_unit(devices.samples))
        with self.reporting("training alone"):
            rounds = self.scenario.rounds if rounds is None else rounds
            return self.federation.alone_scores(steps.astype(np.int64), rounds)

    def save(self, path: Path) -> None:
        """Write all that later rounds of training depend on."""
        self.federation.save(self.model, path)
        self.model.save_state(path.with_suffix(".state"))
        path.with_suffix(".json").write_text(json.dumps(asdict(self.score)), "utf-8")

    def restore(self, path: Path) -> None:
        self.model = self.federation.load(path).with_state(path.with_suffix(".state"))
        self.score = Score(**json.loads(path.with_suffix(".json").read_bytes()))

    def __getstate__(self) -> dict[str, Any]:
        """A copy reads the data again, and takes the arrays that a checkpoint would."""
        with TemporaryDirectory() as folder:
            self.save(Path(folder, _COPY))
            files = {file.name: file.read_bytes() for file in Path(folder).iterdir()}
        return {"arguments": (self.scenario, self.task, self._population), "files": files}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Training.__init__(self, *state["arguments"])
        with TemporaryDirectory() as folder:
            for name, content in state["files"].items():
                Path(folder, name).write_bytes(content)
            self.restore(Path(folder, _COPY))

    def _model_in(self, round: int) -> Weights:
        return self.throwaway if round < 1 else self.model

    def _train(self, round: int, jobs: Jobs, signals: Collection[Signal] = ()) -> Trained:
        pilot = round < 1
        with self.reporting(round_name(round)):
            trained = self.federation.train(
                self._model_in(round),
                jobs,
                round + self.task.market.pilot_rounds if pilot else round,
                pilot=pilot,
                signals=signals,
            )
        if pilot:
            self.throwaway = trained.model
        else:
            self.model = trained.model
        return trained

    def _catch_up(self) -> None:
        backlog, self._backlog = self._backlog, []
        for round, jobs in backlog:
            self.postponed_seconds[round] = self._train(round, jobs).seconds

    @contextmanager
    def reporting(self, when: str) -> Iterator[None]:
        """Use the engine, once no round waits. Its failures, and users' parts', become messages."""
        self._catch_up()
        try:
            with faults_under(self.scenario.key_of(self.task, "learning")):
                yield
        except SettingError, MemoryError:
            raise
        except PartError as error:
            raise RunError(f"{error.args[0]} failed in {when}: {error.args[1]}") from error
        except DivergedError as error:
            key = self.scenario.key_of(self.task, "learning.learning_rate")
            cure = f"try a lower {key}"
            if any(self._population.clients().attacks) and not self.settings.aggregator.robust:
                cure += ", a weaker attack, or a robust aggregator such as median"
            raise RunError(f"training diverged in {when}; {cure}") from error
        except Exception as error:
            kind = self.settings.model.kind
            if (path := file_of(kind)) is None:
                raise
            raise RunError(
                f"model {kind} failed in {when}: {failure_in(str(path), error)}"
            ) from error
