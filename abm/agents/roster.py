"""The device agents of a model, and the calls to those that act for themselves."""

import math
from copy import deepcopy
from numbers import Real

import numpy as np

from abm.agents.deciding import DecidingAgents
from abm.agents.device import Device
from abm.faults import RunError, blame
from mechanisms.arrays import Floats, Ints, Mask
from mechanisms.parts import failure_in, source_of
from mechanisms.platform.validation import ContractError
lazy from abm.model import FederatedModel


class Roster:
    """A plain device holds no numbers, so its agent is made only once someone looks."""

    def __init__(self, model: FederatedModel) -> None:
        self.model = model
        self.made: dict[int, Device] = {}
        self.own: list[Device] = []
        """The agents of the user's own classes."""

    def make_own(self) -> None:
        for agent, members in self.model.population.sharing(lambda group: group.agent):
            if agent is not None:
                cls = agent.cls
                try:
                    self.own += [
                        self._make(cls, i, agent.attributes)
                        for i in np.flatnonzero(members).tolist()
                    ]
                except Exception as error:
                    fault = failure_in(source_of(cls), error)
                    raise RunError(f"agent {cls.__name__} could not be made: {fault}") from error

    def everybody(self) -> list[Device]:
        """One agent for each device, in order. Those that have left are no longer in the model."""
        indices = range(len(self.model.population))
        return [self.made.get(index) or self._make(Device, index, {}) for index in indices]

    def remove(self, devices: Ints) -> None:
        """Let these devices leave for good."""
        if not len(devices):
            return
        gone = self.model.world.gone
        for index in self.made.keys() & devices[~gone[devices]].tolist():
            self.made[index].remove()
        gone[devices] = True

    def asks(self, usual: Floats, online: Mask, round: int) -> Floats:
        """The asks for each task and device, with those that agents make themselves."""
        if not (askers := self._overriding("ask")):
            return usual
        asks = usual.copy()
        for device in askers:
            with blame("agent", device, round):
                for row, task in zip(asks, self.model.usual_asks, strict=True):
                    if online[device.index]:
                        row[device.index] = _checked_ask(device.ask(task))
        return asks

    def deciding(self) -> DecidingAgents | None:
        if not (devices := {device.index: device for device in self._overriding("decide")}):
            return None
        mask = np.zeros(len(self.model.population), dtype=bool)
        mask[list(devices)] = True
        return DecidingAgents(mask, devices, list(self.model.usual_asks))

    def step(self, round: int) -> None:
        for device in self._overriding("step"):
            with blame("agent", device, round):
                device.step()

    def _overriding(self, method: str) -> list[Device]:
        usual, gone = getattr(Device, method), self.model.world.gone
        return [d for d in self.own if getattr(type(d), method) is not usual and not gone[d.index]]

    def _make(self, cls: type[Device], index: int, attributes: dict[str, object]) -> Device:
        # The scenario's values are in place before a subclass's `__init__` reads them.
        self.made[index] = device = cls.__new__(cls)
        device.__dict__.update(deepcopy(attributes) if attributes else ())
        cls.__init__(device, self.model, index)
        if self.model.world.gone[index]:
            device.remove()
        return device


def _checked_ask(ask: object) -> float:
    if not isinstance(ask, Real) or not 0 <= float(ask) < math.inf:
        raise ContractError(f"ask() must return a finite number from 0, not {ask!r:.60}")
    return float(ask)
