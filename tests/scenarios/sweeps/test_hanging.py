"""Runs that hang or crash, on real processes and on a real Dask cluster on loopback."""

from pathlib import Path
from threading import Event

import psutil
import pytest

from scenarios import InputError, load, read_sweep, sweep
from scenarios.commands.sweep import watching
from scenarios.sweeps.dispatch import Job
from scenarios.sweeps.runner import Tally, open_runner
from tests.scenarios.sweeps.test_workers import grid, is_gone, until


def runners():
    """The processes under this one that play runs."""
    children = [child for child in psutil.Process().children(recursive=True) if not is_gone(child)]
    return {child for child in children if "serve()" in " ".join(child.cmdline())}


def stop_at_the_hang(**where):
    """Six quick cells, then one that hangs: some of the quick runs share its batch."""

    def watch(tally):
        if tally.played == 6 and "budget=9" in tally.longest:
            seen.append((tally.longest, read_sweep("stopped")))
            raise KeyboardInterrupt

    seen = []
    spec = grid(1, hangs_at=9) | {"vary": {"market.budget": [*range(3, 20)]}}
    with pytest.raises(KeyboardInterrupt):
        sweep(spec, "stopped", watch=watch, **where)
    ((longest, meanwhile),) = seen
    assert longest == "market.budget=9, seed=0"
    assert meanwhile.runs.status.tolist() == ["ok"] * 6 + ["unfinished"] * 11
    until(lambda: not runners())


def test_a_hanging_run_is_named_and_holds_back_no_finished_one():
    stop_at_the_hang(workers=1)


def test_the_progress_names_the_longest_run_in_a_log_too(capsys):
    with watching(resumable=True) as (watch, _):
        for seconds in (0, 11, 12):
            watch(Tally(0, 0, 0, 5, "case=[b]\x1b, seed=1", seconds))
    assert (
        capsys.readouterr().err.count(r"flabm: 5 runs left; longest run, 11 s: case=[b]\x1b") == 1
    )


def test_workers_stay_warm_and_a_time_limit_fails_only_the_run_that_hangs():
    def pairs(*budgets):
        changes = {"mechanism": {"kind": "mechanisms.py:Cheapest", "hangs_at": 9}}
        return [(load("world.yaml", changes | {"market.budget": each}), 0) for each in budgets]

    with open_runner("out", workers=1, time_limit=2) as runner:
        runner.play(pairs(5))
        first = runners()
        runner.play(pairs(6))
        assert runners() == first
        failures = [run.failure for run in runner.play(pairs(7, 9, 12))]
    assert failures == [None, "it was stopped at the time limit of 2 s", None]
    assert (len(first), runners()) == (1, set())


def test_a_fork_that_outlives_its_worker_hides_no_death():
    Path("forking.py").write_text(
        "import os, time\n"
        "from mechanisms import Mechanism\n"
        "class Forks(Mechanism):\n"
        "    def terms(self, seen, state):\n"
        "        if not os.fork():\n"
        "            end = time.monotonic() + 60\n"
        "            while time.monotonic() < end and not os.path.exists('over'):\n"
        "                time.sleep(0.01)\n"
        "        os._exit(3)\n"
    )
    spec = {"scenario": "world.yaml", "set": {"mechanism": "forking.py:Forks"}, "seeds": 1}
    result = sweep(spec, "out", workers=1, time_limit=30)
    Path("over").touch()
    assert result.failures.reason.tolist() == ["its worker exited (3)"]


@pytest.mark.parametrize("limit", [0, -1, float("nan"), float("inf")])
def test_a_time_limit_is_a_positive_number(limit):
    with pytest.raises(InputError, match="time limit"):
        sweep(grid(), "out", time_limit=limit)


@pytest.fixture
def cluster(tmp_path):
    """One worker, in this process: it would take the tests down if a run could crash it."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        memory_limit=0,
        dashboard_address=None,
        worker_dashboard_address=None,
        local_directory=str(tmp_path / "dask"),
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster
        until(lambda: not [n for n in cluster.scheduler.worker_plugins if n.startswith("flabm")])


def test_on_a_cluster_no_run_hangs_or_crashes_a_worker(cluster):
    spec = grid(1, hangs_at=9, dies_at=12)
    result = sweep(spec, "out", scheduler=cluster.scheduler_address, time_limit=2)
    assert result.runs.status.tolist() == ["ok", "failed", "failed"]
    assert "time limit" in result.failures.reason[0]
    assert "killed" in result.failures.reason[1]


def test_on_a_cluster_a_hanging_run_is_named_and_ends_with_the_sweep(cluster):
    stop_at_the_hang(scheduler=cluster.scheduler_address)


def test_a_worker_without_our_package_is_named_and_no_plugin_stays(cluster, monkeypatch):
    from scenarios.sweeps.remote import Parcel

    def setup(self, worker):
        raise Exception("No module named 'scenarios'")

    monkeypatch.setattr(Parcel, "setup", setup)
    with pytest.raises(InputError, match="Install this version of fl-abm"):
        sweep(grid(), "out", scheduler=cluster.scheduler_address)


def test_a_killed_sweep_leaves_nothing_on_the_cluster(cluster):
    from scenarios.sweeps.cluster import cluster_workers

    with cluster_workers(cluster.scheduler_address, [], [], Path("out"), None) as workers:
        workers._client.close()
        until(lambda: not list(Path("dask").rglob("flabm-*")))


def test_a_result_that_never_arrives_holds_up_no_later_sweep(cluster, monkeypatch):
    from distributed import Future

    from scenarios.sweeps.cluster import cluster_workers

    def never(_):
        waiting.set()
        over.wait()

    def watch(tally):
        assert tally.seconds < 60

    waiting, over, address = Event(), Event(), cluster.scheduler_address
    try:
        with monkeypatch.context() as patch:
            patch.setattr(Future, "result", never)
            with cluster_workers(address, [], [], Path("out"), None) as workers:
                workers.submit([Job("", 0, "{}")], print)
                until(waiting.is_set)
        assert set(sweep(grid(1), "out", scheduler=address, watch=watch).runs.status) == {"ok"}
    finally:
        over.set()


@pytest.mark.parametrize("scheduler_knows", [True, False])
def test_a_paused_worker_cannot_hang_a_sweep(cluster, monkeypatch, scheduler_knows):
    from distributed.core import Status

    from scenarios.sweeps import cluster as module

    def pause():
        worker.loop.add_callback(setattr, worker, "status", Status.paused)
        until(lambda: not cluster.scheduler.running)

    def watch(tally):
        if tally.longest and not scheduler_knows and not paused:
            # The worker's one thread is taken, so it holds our task when it pauses.
            paused.append(until(lambda: worker.state.ready))
            pause()
            Path("paused").touch()
        held.append(len(worker.state.ready))

    worker, paused, held = cluster.workers[0], [], []
    monkeypatch.setattr(module, "PATIENCE_SECONDS", 1 if scheduler_knows else 4)
    with cluster.get_client() as other:
        if scheduler_knows:
            pause()
        else:
            busy = other.submit(until, Path("paused").absolute().exists)
            until(lambda: worker.state.executing and busy)
        with pytest.raises(ConnectionError, match="only paused ones"):
            sweep(grid(), "out", scheduler=cluster.scheduler_address, watch=watch)
    assert (max(held), held[-1]) == (not scheduler_knows, 0)
