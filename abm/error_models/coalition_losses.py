"""Coalitions that are really trained, and the cache of their test losses."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from filelock import FileLock

from abm.market.context import TaskContext
from abm.settings.fingerprint import code_on_disk, fingerprint
from abm.settings.sources import files_behind, homes_of, installed_code, relocated
from abm.settings.task import files_of
from abm.streams import stream
from abm.training import Training
from abm.world.work import rounded_steps
from learning.datasets.cache import cache_folder
from learning.records import Jobs
from mechanisms.arrays import Floats, Ints
from mechanisms.atomic import write_whole
from mechanisms.parts import parts_in
from mechanisms.settings import Settings

log = logging.getLogger("abm.errors.trials")
"""Tells of each training, which can take minutes before a run's first round."""


class CoalitionLosses:
    """A coalition's test loss, after it has worked in every round at its nominal compute.

    It meets the run's own shards, first weights and batches. Nothing fluctuates or breaks down.
    """

    def __init__(self, context: TaskContext, rounds: int) -> None:
        assert context.task.learning is not None
        self.context, self.rounds, self.settings = context, rounds, context.task.learning

    def losses(self, coalitions: Sequence[Ints]) -> Floats:
        """The loss of each sorted array of devices. Each is trained once, by whoever is first."""
        files = [self._folder / _digest(members.astype(np.int64)) for members in coalitions]
        losses = np.array([_stored(file) for file in files])
        # Workers share out the training: each first passes over what another has begun.
        for wait in (False, True):
            for at in np.flatnonzero(np.isnan(losses)).tolist():
                self._folder.mkdir(parents=True, exist_ok=True)
                with suppress(TimeoutError), _turn(files[at], wait=wait):
                    if np.isnan(_stored(files[at])):
                        log.info("training coalition %d of %d", at + 1, len(files))
                        write_whole(files[at], repr(self._train(coalitions[at])).encode())
                    losses[at] = _stored(files[at])
        return losses

    def _train(self, members: Ints) -> float:
        scenario, task, devices = self.context.scenario, self.context.task, self.context.population
        federation = self._training.federation
        model, unit = federation.initial_model(), self.settings.steps_per_unit(devices.samples)
        with self._training.reporting("a trial for market.error"):
            for round in range(1, self.rounds + 1):
                rng = stream(scenario.seed, "step rounding", round, task.name)
                steps = rounded_steps((devices.compute * unit)[members], members, len(devices), rng)
                jobs = Jobs(members[steps > 0], steps[steps > 0].astype(np.int64))
                model = federation.train(model, jobs, round).model
            return float(federation.test(model, members).loss)

    @cached_property
    def _training(self) -> Training:
        return Training(self.context.scenario, self.context.task, self.context.population)

    @cached_property
    def _folder(self) -> Path:
        """Named by all that training is handed, so that a new setting or trait counts unasked.

        Files count by their contents, not by their paths.
        """
        scenario, task, devices = self.context.scenario, self.context.task, self.context.population
        clients = vars(devices.clients())
        parts = list(parts_in((self.settings, *clients.values())))
        files = files_behind(parts, files_of(self.settings))
        homes = homes_of({path: f"{place}/{path.suffix}" for place, path in enumerate(files)})
        decisive = {
            "learning": self.settings.model_dump(mode="json", exclude={"evaluate_every"}),
            "clients": {name: _plain(trait) for name, trait in clients.items()},
            "compute": _plain(devices.compute),
            "trial": [self.rounds, scenario.seed, task.name, task.validates],
            # A module that was edited before its first import differs from the code at the start.
            "code": [code_on_disk(), installed_code(parts), version("numpy"), version("torch")],
        }
        return cache_folder() / "coalitions" / fingerprint(relocated(decisive, homes), files)[:32]


@contextmanager
def _turn(file: Path, *, wait: bool) -> Iterator[None]:
    """Keep others from training this coalition. Without locks, some are only trained twice."""
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(file.with_suffix(".lock"), blocking=wait))
        except TimeoutError:
            raise
        except OSError, NotImplementedError:
            pass
        yield


def _plain(trait: Any) -> Any:
    if isinstance(trait, np.ndarray):
        return _digest(trait.astype(str) if trait.dtype == object else trait)
    if isinstance(trait, tuple):
        return [_plain(entry) for entry in trait]
    return trait.model_dump(mode="json") if isinstance(trait, Settings) else trait


def _digest(array: NDArray[Any]) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()[:32]


def _stored(file: Path) -> float:
    """NaN if there is no loss to read."""
    try:
        return float(file.read_bytes())
    except FileNotFoundError, ValueError:
        return np.nan
