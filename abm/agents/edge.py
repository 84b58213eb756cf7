"""The edge base station: the manager of one region."""

import mesa
import numpy as np

from mechanisms.arrays import Floats
lazy from abm.agents.device import Device
lazy from abm.model import FederatedModel


class EdgeStation(mesa.Agent):  # type: ignore[misc]
    """Relays terms down and updates up. While it is down, its region is offline."""

    model: FederatedModel

    def __init__(self, model: FederatedModel, index: int) -> None:
        super().__init__(model)
        self.index = index

    @property
    def down(self) -> bool:
        return bool(self.model.world.down[self.index])

    @property
    def bandwidth(self) -> float:
        """Mbit/s to the macro stations in the latest round; infinite if that takes no time."""
        return float((self.model.conditions or self.model.world).links.edges[self.index])

    @property
    def tasks(self) -> list[str]:
        """The names of the tasks that it relays."""
        relayed = np.flatnonzero(self.model.relays[:, self.index])
        return [self.model.macro_stations[task].task.name for task in relayed]

    @property
    def devices(self) -> list[Device]:
        members = np.flatnonzero(self.model.population.edge == self.index)
        return [self.model.devices[member] for member in members]

    def remove(self) -> None:
        """Without their station, the region's devices have left too."""
        self.model.roster.remove(np.flatnonzero(self.model.population.edge == self.index))
        super().remove()

    def review_tasks(self, pay_per_device: Floats, room: int) -> None:
        """Take up the tasks that pay most per device, and leave the rest. A tie changes nothing."""
        relays = self.model.relays[:, self.index]
        best = np.lexsort((~relays, -pay_per_device))[:room]
        relays[:] = False
        relays[best] = True
