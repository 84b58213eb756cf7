"""Writing a scenario out as a Flower app, with what the server and each device may know."""

import json
import math
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from ruamel.yaml import YAML

from abm.model import FederatedModel
from abm.settings.scenario import Scenario
from abm.settings.sources import files_behind, relocated
from abm.settings.unused import notes
from abm.streams import stream_seed
from mechanisms.arrays import Floats
from mechanisms.settings import SettingError
from scenarios.deployment import layout
from scenarios.deployment.checks import check_platform, check_scenario
from scenarios.deployment.layout import ServerSettings, TrainingSettings
from scenarios.deployment.participant import Participant, RoundCapacity
from scenarios.deployment.settling import MAX_EXCHANGES
from scenarios.deployment.station import PUBLIC_TRAITS
from scenarios.files.document import InputError
from scenarios.files.inputs import identity, input_files
from scenarios.runs.folders import locked

MAX_DEVICES = 10_000
_SERVERS_OWN = {"dataset", "partition", "aggregator", "server", "weighting", "contribution"}
_PROJECT = """\
[project]
name = "flabm-deployment"
version = "1.0.0"
description = "A scenario of fl-abm, on real devices"
license = "MIT"
dependencies = ["fl-abm[flower]"]

[tool.flwr.app]
publisher = "flabm"

[tool.flwr.app.components]
serverapp = "flabm_server:app"
clientapp = "flabm_client:app"

[tool.flwr.app.config]
# Both folders are on the machine of the SuperLink.
server = {server}
out = {out}
timeout = {timeout}
"""


def write_deployment(
    scenario: Scenario, out: Path, timeout: float, most: int = MAX_DEVICES
) -> list[str]:
    """Fill `out`, unless it holds this scenario's deployment, with its edits. Returns its notes."""
    check_scenario(scenario)
    out, fingerprint = out.absolute(), identity(scenario)
    server = out / layout.SERVER / layout.SERVER_FILE
    if not server.exists():
        if out.is_dir() and any(not entry.name.startswith(".") for entry in out.iterdir()):
            raise InputError(f"{out} holds other files; choose an empty folder")
        model = FederatedModel(scenario, rng=scenario.seed)
        check_size(len(model.population), most)
        writer = _Writer(model, fingerprint)
        with locked(out):
            shutil.rmtree(draft := out / ".draft", ignore_errors=True)
            writer.write(draft, out, timeout)
            for name in (layout.DEVICES, layout.APP, layout.SERVER):
                (draft / name).rename(out / name)
            draft.rmdir()
    settings = ServerSettings.model_validate_json(server.read_bytes())
    if settings.fingerprint != fingerprint:
        raise InputError(
            f"{out} holds the deployment of a different scenario, or of files or code that have"
            " changed since; choose another folder"
        )
    check_size(len(settings.keys), most)
    return settings.notes


def check_size(devices: int, most: int) -> None:
    if devices > most:
        raise SettingError("devices", f"there are {devices:,}, and this deployment takes {most:,}")


class _Writer:
    """Draws from a simulated model what each machine is to know."""

    def __init__(self, model: FederatedModel, fingerprint: str) -> None:
        scenario, devices, (station,) = model.settings, model.population, model.macro_stations
        self.model, self.station, self.fingerprint = model, station, fingerprint
        self.ids = [
            str(each) for each in (range(len(devices)) if devices.ids is None else devices.ids)
        ]
        self.keys = {name: secrets.token_hex(16) for name in self.ids}
        self.rounds = range(station.platform.round + 1, scenario.rounds + 1)
        conditions = [model.world.advance(round) for round in self.rounds]
        private = list(map(station.private_info, self.rounds, conditions, strict=True))
        self.online = np.array([each.online for each in conditions])
        self.steps = np.array([each.steps_per_unit for each in private])
        self.transfers = np.array(
            [each.unit.transfer_seconds + 0 * self.steps[0] for each in private]
        )
        if not self.steps.all():
            raise SettingError(
                "capacity.compute", "cannot be deployed at 0; leave such devices out"
            )
        asks = np.array([each.honest_asks for each in private]) * (1 + devices.markup)
        first = -station.platform.round
        if (
            scenario.behaviour.start == "optimum"
            and (asks[first] != private[first].unit_costs).any()
        ):
            message = "the server finds the optimum from the asks, and these are not the costs"
            raise SettingError("behaviour.start", f"optimum cannot be deployed: {message}")
        self.asks = _loose_range(asks)
        check_platform(station.platform, self.asks)

    def write(self, folder: Path, out: Path, timeout: float) -> None:
        (app := folder / layout.APP).mkdir(parents=True)
        paths = {"server": out / layout.SERVER, "out": out}
        quoted = {key: json.dumps(str(path), ensure_ascii=False) for key, path in paths.items()}
        (app / "pyproject.toml").write_text(_PROJECT.format(**quoted, timeout=timeout), "utf-8")
        for side in ("server", "client"):
            line = f"from scenarios.deployment import {side}_app\n\napp = {side}_app.app\n"
            (app / f"flabm_{side}.py").write_text(line, "utf-8")

        samples = self._samples()
        (server := folder / layout.SERVER).mkdir(mode=0o700)
        classes = 0
        if held := next(samples, None):
            np.savez(server / layout.HELD_OUT, **held)
            classes = int(held["classes"]) * ("class_counts" in self.station.task.signals)
        self._server(server, classes or None)
        for place, name in enumerate(device_folders(self.ids)):
            (own := folder / layout.DEVICES / name).mkdir(mode=0o700, parents=True)
            self._device(own, place, next(samples, None))

    def _samples(self) -> Iterator[dict[str, Any]]:
        if not (learning := self.model.settings.learning):
            return iter(())
        from scenarios.deployment.shards import cut_up

        clients, task = self.model.population.clients(), self.station.task
        return cut_up(learning, clients, self._training_seed, validation=task.validates)

    @property
    def _training_seed(self) -> int:
        return stream_seed(self.model.settings.seed, "learning", task=self.station.task.name)

    def _server(self, folder: Path, classes: int | None) -> None:
        scenario, devices = self.model.settings, self.model.population
        private = {
            "devices": True,
            "capacity": True,
            "market": {"cost_per_sample"},
            "behaviour": {"markup"},
            "network": {"devices_per_edge", "edge_bandwidth", "macro_bandwidth"},
        }
        data = {*scenario.files()} - {file for file in scenario.files() if file.suffix == ".py"}
        code = [file for file in input_files(scenario) if file not in data]
        per_unit = scenario.learning.steps_per_unit(devices.samples) if scenario.learning else 1
        settings = ServerSettings(
            **_with_code(scenario.model_dump(mode="json", exclude=private), code, folder),  # type: ignore[arg-type]
            asks=self.asks,
            max_exchanges=MAX_EXCHANGES,
            steps_per_unit=np.full(len(devices), (self.steps / per_unit).max() * per_unit).tolist(),
            keys=self.keys,
            fingerprint=self.fingerprint,
            notes=[*notes(scenario), *self._differences()],
            traits={name: np.asarray(getattr(devices, name)).tolist() for name in PUBLIC_TRAITS},
            transfer_seconds=np.asarray(self.station.platform.timing.transfer_seconds).tolist(),
            classes=classes,
        )
        (folder / layout.SERVER_FILE).write_text(settings.model_dump_json(indent=1), "utf-8")

    def _differences(self) -> Iterator[str]:
        network = self.model.settings.network
        for key in ("edge_bandwidth", "macro_bandwidth"):
            if getattr(network, key):
                yield f"network.{key} has no effect: transfers take their real time."
        if "durations" in self.station.task.signals:
            yield (
                f"{self.station.task.mechanism.kind} is told the updates' real durations, so it may"
                " hire otherwise than in a simulation."
            )

    def _device(self, folder: Path, place: int, shard: dict[str, Any] | None) -> None:
        scenario, devices, name = self.model.settings, self.model.population, self.ids[place]
        rows = (each[:, place].tolist() for each in (self.online, self.steps, self.transfers))
        seconds = scenario.network.unit_seconds
        capacities = [
            RoundCapacity(
                online=on, steps_per_unit=steps, unit_seconds=seconds, transfer_seconds=transfer
            )
            for on, steps, transfer in zip(*rows, strict=True)
        ]
        curve, counts = devices.settings[devices.group[place]].cost_curve, None
        if shard and shard["classes"]:
            counts = np.bincount(shard["targets"], minlength=shard["classes"]).tolist()
        participant = Participant(
            device=name,
            key=self.keys[name],
            cost=self.model.cost_scales[0, place],
            valuation=devices.valuation[place],
            markup=devices.markup[place],
            cost_curve=curve,
            samples=int(devices.samples[place]),
            class_counts=counts,
            capacity=capacities[0],
            schedule={
                str(round): each
                for round, each in zip(self.rounds, capacities, strict=True)
                if each != capacities[0]
            },
        )
        own = _with_code(
            participant.model_dump(mode="json"), files_behind([curve], []), folder, "cost"
        )
        YAML().dump(own["settings"], text := BytesIO())
        (folder / layout.DEVICE_FILE).write_bytes(text.getvalue())
        if shard and (learning := scenario.learning):
            np.savez(folder / layout.SHARD, **shard)
            code = files_behind([learning.model, learning.algorithm], [])
            training = TrainingSettings(
                **_with_code(learning.model_dump(mode="json", exclude=_SERVERS_OWN), code, folder),
                place=place,
                seed=self._training_seed,
                pilot_rounds=scenario.market.pilot_rounds,
            )
            (folder / layout.TRAINING_FILE).write_text(training.model_dump_json(indent=1), "utf-8")


def device_folders(ids: Iterable[str]) -> list[str]:
    """Names that any file system can hold and tell apart. Drawn devices keep their numbers."""
    return [
        name if name == str(place) else f"{place}-{quote(name, safe='')[:100]}"
        for place, name in enumerate(ids)
    ]


def _with_code(
    settings: Any, files: list[Path], folder: Path, home: str = "code"
) -> dict[str, Any]:
    """Copy the user's files under `folder`, as they lie to each other, and name them there."""
    root = os.path.commonpath([file.absolute().parent for file in files]) if files else ""
    homes = {str(file): f"{home}/{file.absolute().relative_to(root).as_posix()}" for file in files}
    for file, name in homes.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / name)
    return {"settings": relocated(settings, homes), "code": list(homes.values())}


def _loose_range(asks: Floats) -> tuple[float, float]:
    """Powers of ten, at least ten times beyond the asks, which tell the server no device's cost."""
    least = 10.0 ** (math.floor(math.log10(asks.min())) - 1) if asks.min() else 0.0
    return least, min(10.0 ** (math.ceil(math.log10(asks.max() or 1)) + 1), 1e15)
