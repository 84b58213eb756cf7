"""Running a mechanism on real devices, through Flower. It needs the extra `flower`."""

import os

# A SuperNode starts a process for every message, which should import only the device's side.
lazy from scenarios.deployment.client import take_part
lazy from scenarios.deployment.ledger import read_ledger
lazy from scenarios.deployment.participant import Participant
lazy from scenarios.deployment.strategy import IncentiveStrategy

__all__ = ["IncentiveStrategy", "Participant", "read_ledger", "take_part"]

OFFLINE_FLOWER = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
}
"""Without these, Flower reports its use, looks for updates and installs an app's packages."""
for _name, _value in OFFLINE_FLOWER.items():
    os.environ.setdefault(_name, _value)
