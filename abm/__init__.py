"""The simulated world: its settings, the Mesa model, and how devices behave."""

from abm.agents.offer import Offer
from abm.behaviours.protocol import Behaviour, Settlement
from abm.cost_curves.protocol import CostCurve
from abm.market.game import Game
from abm.settings.scenario import Scenario

# Mesa takes a second to import, and checking a scenario does not need it.
lazy from abm.agents.device import Device
lazy from abm.model import FederatedModel

__all__ = [
    "Behaviour",
    "CostCurve",
    "Device",
    "FederatedModel",
    "Game",
    "Offer",
    "Scenario",
    "Settlement",
]
