"""A deployed run's result: the usual tables, and what the simulator needs to replay it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from ruamel.yaml import YAML

from abm.market.ledger import Entry
from abm.settings.scenario import Scenario
from mechanisms.atomic import write_whole
from scenarios.deployment.ledger import read_ledger
from scenarios.deployment.station import ServerModel
from scenarios.files.document import InputError
from scenarios.runs.folders import RUN_RECORD
from scenarios.runs.record import FORMAT_VERSION, read_record, totals_of, versions
from scenarios.runs.storage import RunFolder, write_table
from scenarios.runs.tables import Recorder, population_table
from scenarios.terminal import in_words

FLEET, TRACE, REPLAY, MODEL = "fleet.parquet", "log.parquet", "replay.yaml", "model.safetensors"

UNKNOWN = frozenset(
    {
        *("cost", "work_cost", "joules", "markup", "payoff", "device_payoff"),
        *("expected_welfare", "optimal_welfare", "realised_welfare"),
        *("compute", "bandwidth", "arrives", "leaves", "train_seconds"),
        *("free_rider", "attacker", "misreporter", "label_noise", "attackers_share"),
    }
)
"""The columns that need what only the devices know."""

_ROUND_SECONDS = 1e6
"""In the log. A replayed round's length is its deadline too, which no job should come near."""
_NO_STEP = 1e-12


def deployed_record(scenario: Scenario, fingerprint: str, notes: list[str]) -> dict[str, Any]:
    """What `run.json` says before the run."""
    nulls = (
        "This run was deployed, so its times are real, and true costs and capacities, payoffs and"
        " welfare are unknown. Its scenario has only defaults for `devices` and `capacity`."
    )
    return {
        "format_version": FORMAT_VERSION,
        "scenario": scenario.model_dump(mode="json"),
        "fingerprint": fingerprint,
        "inputs": {},
        "versions": dict(versions()),
        "notes": [nulls, *notes],
        "error_fits": {},
        "hardware": "devices that were reached through Flower",
    }


class ResultWriter:
    """A round's rows are stored before the ledger closes it, and count only once it has."""

    def __init__(
        self, out: Path, model: ServerModel, record: dict[str, Any], ids: Sequence[str]
    ) -> None:
        self.folder, self.model, self.record, self.ids = RunFolder(out), model, record, ids
        self.recorder = Recorder(model.simulated)
        if model.round == model.settings.rounds and (self.folder.ready / RUN_RECORD).exists():
            self.folder.begin(record, resume=True)  # It was stopped while moving the result up.
        if self.folder.finished:
            if read_record(out / RUN_RECORD)["fingerprint"] != record["fingerprint"]:
                raise InputError(f"{out} holds the results of another run; choose another folder")
        elif not model.round and (self.folder.last_checkpoint() or self.folder.progress()):
            raise InputError(f"{out} holds an unfinished run without its ledger; choose another")
        else:
            self.folder.start(model.round)
            self.folder.add_population(_masked(population_table(model.population)))
            self.note()

    def add(self, entry: Entry) -> None:
        self.recorder.add(entry)
        tables = {name: _masked(table) for name, table in self.recorder.take().items()}
        if "devices" in tables:
            asks = pa.array(entry.game.seen.asks, mask=~entry.game.seen.online)
            tables["devices"] = _with(tables["devices"], "ask", asks)
        self.folder.add(entry.summary.round, tables)

    def note(self) -> None:
        """Let readers see the rounds so far."""
        if round := self.model.round:
            reason = "it is still running, or was killed"
            stop = {"rounds": round, "of": self.model.settings.rounds, "reason": reason}
            self.folder.note(self._record() | {"unfinished": stop})

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            with suppress(OSError):
                if record := self.folder.progress():
                    record["unfinished"]["reason"] = in_words(error)
                    self.folder.note(record)
            raise

    def finish(self, undelivered: Sequence[str]) -> None:
        """`undelivered` are the devices that are still owed a model."""
        if self.folder.finished:
            return
        self._write_replay()
        record, learner = self._record(), self.model.learner
        record["models"] = {}
        if undelivered:
            note = f"These devices were away, and are still owed a model: {', '.join(undelivered)}."
            record["notes"] = [*record["notes"], note]
        if learner and (saved := learner.sold().get(MODEL)) is not None:
            (self.folder.ready / MODEL).write_bytes(saved.tobytes())
            record["models"] = {self.model.station.task.name: MODEL}
        self.folder.finish(record)

    def _record(self) -> dict[str, Any]:
        return self.record | {"totals": totals_of(self.model.simulated)}

    def _write_replay(self) -> None:
        """Asks stand for costs, and a device's compute is what its delivered steps imply."""
        scenario, devices, out = self.model.settings, self.model.population, self.folder.path
        market, ids = scenario.market, list(self.ids)
        rounds = np.arange(1 - market.pilot_rounds, scenario.rounds + 1)
        entries = read_ledger(out).set_index(["round", "device"])
        asks, work, steps = (
            entries[name].astype(float).unstack().reindex(index=rounds, columns=ids)
            for name in ("ask", "work", "steps")
        )
        per_unit = scenario.learning.steps_per_unit(devices.samples) if scenario.learning else 1
        compute = steps / (work * per_unit)
        usual = compute.where(compute > 0).median().fillna(1)
        # A device that knows it can deliver nothing turns the job down, and so would go unpaid.
        lost = _NO_STEP if market.pay == "acceptance" else 0
        log = {
            "time": np.repeat((rounds - rounds[0]) * _ROUND_SECONDS, len(ids)),
            "device": ids * len(rounds),
            "online": asks.notna().to_numpy().ravel(),
            "compute": compute.replace(0, lost).fillna(usual).to_numpy().ravel(),
        }
        fleet = {
            "device": ids,
            "group": np.array(devices.group_names)[devices.group],
            "edge": (
                devices.edge if devices.edge_ids is None else devices.edge_ids[devices.edge]
            ).astype(str),
            "samples": devices.samples,
            "cost": asks.median().fillna(float(self.model.cost_scales.max())).to_numpy(),
        }
        if worth := self.model.station.platform.worth:
            fleet["valuation"] = devices.valuation
        write_table(out / FLEET, pa.table(fleet))
        write_table(out / TRACE, pa.table(log))
        if worth and not market.utility:
            return  # It was given as code, which a scenario cannot hold.
        trace = {
            "path": TRACE,
            "time_format": "seconds",
            "round_seconds": _ROUND_SECONDS,
            "start": market.pilot_rounds * _ROUND_SECONDS,
            "repeat": False,
        }
        own = {"devices": {"file": FLEET, "refuse_totals": False}, "capacity": {"trace": trace}}
        YAML().dump(self.record["scenario"] | own, text := BytesIO())
        write_whole(out / REPLAY, text.getvalue())


def _masked(table: pa.Table) -> pa.Table:
    for name in UNKNOWN.intersection(table.column_names):
        table = _with(table, name, pa.nulls(len(table), table[name].type))
    return table


def _with(table: pa.Table, name: str, column: pa.Array) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, column)
