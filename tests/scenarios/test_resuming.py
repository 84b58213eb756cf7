import errno
import os
import shutil
from itertools import count

import pandas as pd
import pytest

from abm.faults import RunError
from scenarios import InputError, load, read, run
from scenarios.files.document import Document
from scenarios.files.loading import scenario_of
from scenarios.runs import streaming

WORLD = """
rounds: 4
goal: {steps_delivered: 3}
devices:
  - {name: early, count: 9, samples: 20, cost: {min: 1, max: 3}, stays: {min: 2, max: 9}}
  - {name: late, count: 6, samples: 30, cost: {min: 1, max: 3}, arrives: {min: 1, max: 3}}
network: {edge_stations: 3, edge_outage: 0.2, tasks_per_edge: 1, task_review: 0.6}
capacity: {fluctuation: 0.5, persistence: 0.8, breakdown: 0.2}
behaviour: {markup: 0.2, markup_step: 0.1}
tasks:
  - {name: a/b, mechanism: reputation, market: {budget: 9}}
  - name: portfolio
    mechanism: {kind: fl-imp, rebalance_every: 2}
    market: {budget: 12, cap: 4, work: divisible, pilot_rounds: 3, history_rounds: 12}
"""
TRAINING = {
    "rounds": 13,
    "tasks.a/b.learning": {"local_steps": 2, "evaluate_every": 3, "decay": "inverse"},
    "tasks.a/b.mechanism": "shapley",
    "tasks.portfolio.learning": {"local_steps": 2, "model": {"kind": "mlp", "hidden": [4]}},
    "tasks.portfolio.market.returns": "accuracy-gain",
}


def world(overrides=None):
    return scenario_of(Document.parse(WORLD, "world"), overrides)


@pytest.fixture(autouse=True)
def _a_checkpoint_after_every_round(monkeypatch):
    clock = count()
    monkeypatch.setattr(streaming, "perf_counter", lambda: 100 ** next(clock))


def assert_same(folder, expected):
    result = read(folder)
    for table in ("rounds", "groups", "devices", "population", "totals"):
        ours, theirs = (
            getattr(each, table).drop(columns="train_seconds", errors="ignore")
            for each in (result, read(expected))
        )
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    assert sorted(path.name for path in folder.rglob(".*")) == [".lock"]
    for model in expected.glob("*.safetensors"):
        assert (folder / model.name).read_bytes() == model.read_bytes()


def interrupt(scenario, folder, round, **options):
    def watch(entries):
        if entries[0].summary.round == round:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(scenario, folder, watch=watch, **options)


def test_a_kill_before_any_change_to_the_disk_loses_nothing(tmp_path, monkeypatch):
    scenario, live, moments, copying = world({"rounds": 3}), tmp_path / "live", [], []

    def photographed(change):
        def call(*arguments, **options):
            if live.exists() and not copying:
                copying.append(True)
                moments.append(shutil.copytree(live, tmp_path / f"moment-{len(moments)}"))
                copying.clear()
            return change(*arguments, **options)

        return call

    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "rmdir"):
            patch.setattr(os, name, photographed(getattr(os, name)))
        run(scenario, live)
    assert len(moments) > 25
    for moment in moments:
        if (moment / "run.json").exists():
            assert len(read(moment).devices) == len(read(live).devices)
        run(scenario, moment, resume=True)
        assert_same(moment, live)


def test_training_goes_on_exactly_where_it_stopped(tmp_path):
    scenario, played = world(TRAINING), []
    run(scenario, tmp_path / "whole")
    for round in (2, 5, 12):
        interrupt(scenario, tmp_path / "out", round, resume=True)
    run(scenario, tmp_path / "out", resume=True, watch=lambda e: played.append(e[0].summary.round))
    assert played == [12, 13]
    assert len(list((tmp_path / "whole").glob("*.safetensors"))) == 2
    assert_same(tmp_path / "out", tmp_path / "whole")


@pytest.mark.parametrize("writes", range(0, 20, 3))
def test_a_full_disk_loses_nothing(tmp_path, monkeypatch, writes):
    run(world(), tmp_path / "whole")
    done = count()

    def fsync(_):
        if next(done) >= writes:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(OSError, match="No space"):
            run(world(), tmp_path / "out")
    assert not (tmp_path / "out/run.json").exists()
    run(world(), tmp_path / "out", resume=True)
    assert_same(tmp_path / "out", tmp_path / "whole")


def test_no_round_is_stored_without_its_population(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch:
        patch.setattr("scenarios.runs.storage.RunFolder.add_population", refuse)
        with pytest.raises(OSError, match="Input/output"):
            run(world(), tmp_path)
    assert list(tmp_path.rglob("*.parquet")) == []
    assert len(run(world(), tmp_path).rounds) == 8


def test_checkpoints_are_neither_dropped_nor_given_to_another_scenario(tmp_path):
    interrupt(world(), tmp_path, 3)
    with pytest.raises(InputError, match="add --resume"):
        run(world(), tmp_path)
    with pytest.raises(InputError, match="different scenario"):
        run(world({"seed": 1}), tmp_path, resume=True)
    assert len(run(world(), tmp_path, resume=True).rounds) == 8


def test_a_run_stopped_before_its_first_checkpoint_claims_no_folder(tmp_path):
    interrupt(world(), tmp_path, 1)
    assert len(run("semts", tmp_path).rounds) == 5


def test_a_users_own_file_is_not_overwritten(tmp_path):
    (tmp_path / "devices.parquet").write_text("my fleet")
    with pytest.raises(InputError, match=r"already holds devices\.parquet"):
        run("semts", tmp_path)


def test_a_damaged_checkpoint_is_named(tmp_path):
    interrupt(world(), tmp_path, 3)
    (state,) = tmp_path.rglob("state.npz")
    state.write_bytes(state.read_bytes()[:500])
    with pytest.raises(InputError, match="damaged"):
        run(world(), tmp_path, resume=True)


PLUG_IN = """
from pathlib import Path
import numpy as np
from mechanisms import Explanation, Mechanism, Terms

class Late(Mechanism):
    def terms(self, seen, state):
        if seen.round == 4:
            Path(__file__).with_name("needed").read_bytes()
        return Terms.fixed(1.0 * seen.online, 1.0 * seen.online)

    def explain(self, seen, state):
        return Explanation({"late": seen.round} if seen.round == 3 else {})
"""


def test_a_plug_ins_passing_trouble_keeps_the_checkpoint_and_its_late_column(tmp_path):
    (tmp_path / "mine.py").write_text(PLUG_IN)
    scenario, played = load("semts", {"mechanism": f"{tmp_path}/mine.py:Late"}), []
    with pytest.raises(RunError, match="FileNotFoundError"):
        run(scenario, tmp_path / "out")
    (tmp_path / "needed").touch()
    result = run(scenario, tmp_path / "out", resume=True, watch=played.append)
    assert len(played) == 2
    assert result.rounds.late.fillna(0).tolist() == [0, 0, 3, 0, 0]
