"""Saving a model between rounds, as plain arrays, and going on from there."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from abm.faults import RunError
from abm.market.ledger import Account
from mechanisms.state import nested, under
lazy from abm.model import FederatedModel

_BOOKS = ("signals", "earnings", "privacy")
"""The parts of a macro station that keep a `state`."""


def save(model: FederatedModel, folder: Path) -> None:
    """Write all that later rounds depend on. Random streams have names, so they have no state."""
    if model.roster.own:
        name = type(model.roster.own[0]).__name__
        raise RunError(f"a checkpoint holds only arrays, and cannot hold agents of class {name}")
    arrays: dict[str, Any] = {
        "round": model.round,
        "actions": model.actions,
        "relays": model.relays,
        "cost_scales": model.cost_scales,
        **nested("world", model.world.state_dict()),
        **nested("behaviours", model.behaviours.state_dict()),
    }
    for station in model.macro_stations:
        arrays |= nested(f"platform{station.index}", station.platform.state_dict())
        for name in _BOOKS:
            arrays |= nested(f"{name}{station.index}", getattr(station, name).state)
        arrays[f"account{station.index}"] = json.dumps(asdict(station.account))
        if station.training:
            station.training.save(folder / f"{station.index}.safetensors")
    np.savez(folder / "state.npz", **arrays)


def restore(model: FederatedModel, folder: Path) -> None:
    """Bring a new model of the same scenario to where the saved one was."""
    with np.load(folder / "state.npz", allow_pickle=False) as file:
        arrays = dict(file)
    model.round = int(arrays["round"])
    model.running = model.round < model.settings.rounds
    model.actions, model.relays = arrays["actions"], arrays["relays"]
    model.cost_scales = arrays["cost_scales"]
    model.world.load_state_dict(under("world", arrays))
    model.behaviours.load_state_dict(under("behaviours", arrays))
    for station in model.macro_stations:
        station.platform.load_state_dict(under(f"platform{station.index}", arrays))
        for name in _BOOKS:
            getattr(station, name).state = under(f"{name}{station.index}", arrays)
        station.account = Account(**json.loads(arrays[f"account{station.index}"].item()))
        if station.training:
            station.training.restore(folder / f"{station.index}.safetensors")
