"""Real processes, real signals, and a real Dask scheduler on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import Future
from itertools import islice
from pathlib import Path

import mesa
import pandas as pd
import psutil
import pytest

from abm import FederatedModel
from scenarios import load, read_sweep, sweep
from scenarios.sweeps.dispatch import Job, Reply, dispatch
from scenarios.sweeps.journal import Run
from tests.scenarios.sweeps.tables import assert_same

resource = pytest.importorskip("resource")

MINE = "mechanisms.py:Cheapest"
FLABM = [sys.executable, "-P", "-c", "from scenarios.cli import main; main()"]
SWEEP = [*FLABM, "sweep", "grid.yaml", "--out", "out", "--workers", "1"]


def grid(seeds=3, **settings):
    mechanism = {"kind": MINE, **settings}
    vary = {"market.budget": [6, 9, 12]}
    return {"scenario": "world.yaml", "set": {"mechanism": mechanism}, "vary": vary, "seeds": seeds}


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def stored_bytes():
    return sum(path.stat().st_size for path in Path("out").glob("journal*"))


@pytest.mark.parametrize("slots", [1, 3])
def test_only_a_run_that_kills_a_worker_on_its_own_is_failed(slots):
    class Fragile:
        """Seed 7 always kills, and seed 20 does until all others are out of its way."""

        def slots(self):
            return slots

        def submit(self, batch, early):
            future, runs, death = Future(), [], None
            for job in batch[:5]:
                if job.seed == 7 or (job.seed == 20 and len(finished) < 98):
                    death = "killed"
                    break
                finished.append(job.seed)
                runs.append(Run("", job.seed))
            future.set_result(Reply(runs, death))
            return future

    runs, finished = [], []
    for update in dispatch((Job("", seed, "") for seed in range(100)), 100, Fragile()):
        runs += update.runs
    assert sorted(run.seed for run in runs) == list(range(100))
    assert [(run.seed, run.failure) for run in runs if run.failure] == [(7, "killed")]


def test_runs_behind_a_slow_one_go_to_other_workers():
    class Stalling:
        """Seed 30 lasts until all others have finished."""

        def slots(self):
            return 2

        def submit(self, batch, early):
            future, seeds = Future(), [job.seed for job in batch]
            if 30 in seeds:
                runs = [Run("", seed) for seed in seeds[: seeds.index(30) + 1]]
                early(runs[:-1])
                slow.append((future, Reply(runs), len(seeds) - len(runs)))
            else:
                future.set_result(Reply([Run("", seed) for seed in seeds]))
            return future

    seeds, slow = [], []
    updates = dispatch((Job("", seed, "") for seed in range(200)), 200, Stalling())
    for update in islice(updates, 60):
        seeds += [run.seed for run in update.runs]
        if len(seeds) == 199:
            ((future, reply, behind),) = slow
            assert (update.longest.seed, behind > 0) == (30, True)
            future.set_result(reply)
    assert sorted(seeds) == list(range(200))


@pytest.mark.parametrize(
    ("gpu", "asked", "count"), [(True, None, 1), (False, None, 6), (True, 3, 3)]
)
def test_workers_do_not_crowd_one_gpu(monkeypatch, gpu, asked, count):
    def hire(count, _):
        raise LookupError(count)

    monkeypatch.setattr("scenarios.sweeps.local.trains_on_gpu", lambda *_: gpu)
    monkeypatch.setattr("scenarios.sweeps.local.cpu_count", lambda: 6)
    monkeypatch.setattr("scenarios.sweeps.runner.local_workers", hire)
    with pytest.raises(LookupError, match=f"^{count}$"):
        sweep(grid(), "out", workers=asked, overrides={"learning": {}})


def test_a_run_that_kills_its_worker_harms_no_other():
    before = set(psutil.Process().children())
    result = sweep(grid(seeds=1, dies_at=9), "out", workers=2)
    assert result.runs.status.tolist() == ["ok", "failed", "ok"]
    assert "killed" in result.failures.reason[0]
    assert set(psutil.Process().children()) == before


def test_a_worker_that_cannot_start_ends_the_sweep(tmp_path, monkeypatch):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/numpy.py").write_text("raise ImportError")
    monkeypatch.syspath_prepend(tmp_path / "broken")
    with pytest.raises(OSError, match="cannot start"):
        sweep(grid(), "out", workers=1)


def test_kills_an_interrupt_and_a_full_disk_change_no_table(played):
    spec = grid(seeds=40, naps=0.005)
    Path("grid.yaml").write_text(json.dumps(spec))

    def limited():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    full = subprocess.run(SWEEP, preexec_fn=limited, capture_output=True, text=True)
    assert (full.returncode, "Traceback" in full.stderr) == (1, False)
    assert "cannot write" in full.stderr

    for stop in (signal.SIGINT, signal.SIGKILL):
        size = stored_bytes()
        with psutil.Popen(SWEEP, stderr=subprocess.PIPE, start_new_session=True) as parent:
            (worker,) = until(parent.children)
            until(lambda size=size: stored_bytes() > size + 100_000)
            if stop == signal.SIGINT:
                os.killpg(parent.pid, stop)
            else:
                worker.kill()
                (worker,) = until(lambda old=worker: set(parent.children()) - {old})
                parent.kill()
            assert b"Traceback" not in parent.communicate()[1]
        assert parent.returncode == {signal.SIGINT: 130, signal.SIGKILL: -9}[stop]
        until(lambda worker=worker: is_gone(worker))
        so_far = read_sweep("out")
        assert not so_far.finished
        assert set(so_far.runs.status) == {"ok", "unfinished"}

    sweep(spec, "out")
    assert 0 < len(played) < 110
    sweep(spec, "undisturbed")
    assert_same("out", "undisturbed")


def test_one_worker_two_workers_and_dask_agree(tmp_path):
    distributed = pytest.importorskip("distributed")
    project = tmp_path / "project"
    project.mkdir()
    for name in ("world.yaml", "mechanisms.py"):
        Path(name).rename(project / name)
    (project / "fleet.csv").write_text("device,samples,cost\na,10,1\nb,10,2\nc,10,5\n")
    (project / "log.csv").write_text("device,time,online\na,0,1\nb,600,0\nb,9000,1\nc,0,1\n")
    (project / "notes.txt").write_text("3")
    spec = grid(fails_at=9, notes=str(project / "notes.txt"))
    spec["set"] |= {"devices": {"file": "fleet.csv"}, "capacity.trace.path": "log.csv"}
    (project / "grid.yaml").write_text(json.dumps(spec))
    sweep(project / "grid.yaml", "one", workers=1)
    sweep(project / "grid.yaml", "two", workers=2)
    assert_same("two", "one")

    def hide_the_files_and_kill_a_worker(tally):
        if tally.played and project.exists():
            project.rename(tmp_path / "hidden")
            psutil.Process(cluster.workers[0].pid).kill()

    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        local_directory=str(tmp_path / "dask"),
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        **loopback,
    ) as cluster:
        address, watch = cluster.scheduler_address, hide_the_files_and_kill_a_worker
        sweep(project / "grid.yaml", "dask-out", scheduler=address, watch=watch)
        assert not list(tmp_path.glob("dask/**/flabm-*"))
    assert_same("dask-out", "one")
    (tmp_path / "hidden").rename(project)
    sweep(project / "grid.yaml", "dask-out", watch=(tallies := []).append)
    assert tallies[0].stored == 6


def test_mesas_batch_run_agrees_with_a_sweep(played):
    ours = sweep(grid(), "out").runs
    scenario = load("world.yaml", {"mechanism": MINE})
    parameters = {"scenario": scenario, "market.budget": [6, 9, 12], "seed": range(3)}
    theirs = pd.DataFrame(mesa.batch_run(FederatedModel, parameters, display_progress=False))
    columns = ["market.budget", "seed", "round", "steps_delivered", "rewards_paid", "offers"]
    pd.testing.assert_frame_equal(theirs[columns], ours[columns], check_exact=True)
