"""Time a sweep against `mesa.batch_run`, on the same model, grid and cores.

    python benchmarks/sweeps.py [--runs 2000] [--world small] [--tools flabm mesa] [--workers 1 2]

Each tool runs in a new process, from its imports to a table of every round, with one BLAS thread
for each worker and no progress bar. All must arrive at the same total of delivered steps.

flabm          `scenarios.sweep`. It stores each run, and also writes the tables by device group
               and the summary.
mesa           `batch_run(FederatedModel, ...)`, as the manual shows it. It stores nothing.
mesa-tuned     The same, behind a function that checks each cell once, as a sweep does.

The `league` world trains: 100 devices for 100 rounds on Fashion-MNIST, tested once, so give it
fewer runs. It needs Debian's `dataset-fashion-mnist`.

Memory is the peak of the resident sizes, sampled five times a second.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

SMALL = """
rounds: 5
devices: [{count: 20, samples: 50, cost: {min: 1, max: 3}}]
network: {edge_stations: 4}
capacity: {fluctuation: 0.3}
market: {budget: 20}
mechanism: auction
"""
LEAGUE = str(Path(__file__).absolute().parent / "league" / "league.yaml")
TESTED_ONCE = {
    "market": {"work": "divisible", "cap": 6, "budget": 24},
    "learning.dataset": {"kind": "fashion-mnist", "path": "/usr/share/datasets/fashion-mnist"},
    "learning.evaluate_every": 100,
}
WORLDS = {
    "small": ("small.yaml", {}, [10, 15, 20, 25, 30]),
    "fl-imp": ("fl-imp", {"learning": None}, [200, 400, 600, 800, 1000]),
    "league": (LEAGUE, TESTED_ONCE, [18, 21, 24, 27, 30]),
}
MECHANISMS = ["auction", "greedy", "random", "proportional-share"]


def with_flabm(world, seeds, workers):
    import pyarrow.parquet as pq

    from scenarios import sweep

    name, settings, budgets = WORLDS[world]
    vary = {"mechanism": MECHANISMS, "market.budget": budgets}
    sweep({"scenario": name, "set": settings, "vary": vary, "seeds": seeds}, "out", workers=workers)
    return pq.read_table("out/rounds.parquet", columns=["steps_delivered"])[0].to_numpy().sum()


@cache
def cell(world, mechanism, budget):
    from scenarios import load

    name, settings, _ = WORLDS[world]
    return load(name, settings | {"mechanism": mechanism, "market.budget": budget})


def tuned_model(world, mechanism, budget, **seeding):
    """Mesa would overwrite a parameter that is named `seed`."""
    from abm import FederatedModel

    return FederatedModel(cell(world, mechanism, budget), check=False, **seeding)


def with_mesa(world, seeds, workers, *, tuned):
    import mesa
    import pandas as pd

    from abm import FederatedModel
    from scenarios import load

    name, settings, budgets = WORLDS[world]
    if tuned:
        model, grid = tuned_model, {"world": world, "mechanism": MECHANISMS, "budget": budgets}
    else:
        model = FederatedModel
        grid = {"scenario": load(name, settings), "mechanism": MECHANISMS, "market.budget": budgets}
    rows = mesa.batch_run(
        model,
        grid | {"seed": range(seeds)},
        number_processes=workers,
        data_collection_period=1,
        display_progress=False,
    )
    return pd.DataFrame(rows)["steps_delivered"].sum()


def measure(tool, world, seeds, workers):
    """Seconds, the parent's and the largest worker's MiB, and the total of steps."""
    import psutil

    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    command = [sys.executable, Path(__file__).absolute(), "--child", tool, world, seeds, workers]
    parent = worker = 0
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "small.yaml").write_text(SMALL)
        began = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), cwd=folder, env=os.environ | threads, stdout=subprocess.PIPE
        )
        watched = psutil.Process(process.pid)
        while process.returncode is None:
            with suppress(psutil.Error):
                parent = max(parent, watched.memory_info().rss)
                worker = max([worker, *(each.memory_info().rss for each in watched.children())])
            with suppress(subprocess.TimeoutExpired):
                output, _ = process.communicate(timeout=0.2)
        return time.perf_counter() - began, parent / 2**20, worker / 2**20, int(output)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, nargs="+", default=[2000])
    parser.add_argument("--world", choices=WORLDS, default="small")
    parser.add_argument("--tools", nargs="+", default=["flabm", "mesa", "mesa-tuned"])
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--repeats", type=int, default=1, help="the median time is shown")
    options = parser.parse_args()
    cells = len(MECHANISMS) * len(WORLDS[options.world][2])
    print("tool         runs  workers  seconds  runs/s  parent MiB  worker MiB")
    for seeds in (runs // cells for runs in options.runs):
        totals = set()
        for workers in options.workers:
            for tool in options.tools:
                tries = [
                    measure(tool, options.world, seeds, workers) for _ in range(options.repeats)
                ]
                seconds, parent, worker, _ = map(statistics.median, zip(*tries, strict=True))
                totals |= {each[-1] for each in tries}
                print(
                    f"{tool:<10} {seeds * cells:>6} {workers:>8} {seconds:>8.2f}"
                    f" {seeds * cells / seconds:>7.1f} {parent:>11.0f} {worker:>11.0f}",
                    flush=True,
                )
        if len(totals) > 1:
            sys.exit(f"the tools disagree on the steps delivered: {totals}")


if __name__ == "__main__":
    if sys.argv[1:2] != ["--child"]:
        main()
    else:
        tool, world, seeds, workers = sys.argv[2:]
        if tool == "flabm":
            print(with_flabm(world, int(seeds), int(workers)))
        else:
            print(with_mesa(world, int(seeds), int(workers), tuned=tool == "mesa-tuned"))
