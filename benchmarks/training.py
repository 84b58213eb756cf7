"""Time `flabm run` beside a plain PyTorch loop, pfl, Flower and JAX, on the same workloads.

    python3.11 -m venv peers && peers/bin/pip install -r benchmarks/requirements.txt
    unshare -n sh -c 'ip link set lo up && python benchmarks/training.py peers/bin/python'

The private network keeps the ports that Ray and Gloo open away from other machines. The data are
those of Debian's `dataset-fashion-mnist`. A time is the median round after the first, training
and averaging only. A ratio is the median over the turns, with its range. All engines start
from the same weights; fl-abm draws its own shards, cohorts and batches.

`--cpu-time` is for a busy machine: every engine gets one core, and its processor time counts.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

HERE = Path(__file__).parent
WORKLOADS = ["logistic", "mlp", "crowd", "cnn"]
PEERS = ["flower", "pfl", "loop", "jax"]
FLOWER_ROUNDS = 3
"""Flower takes many seconds a round on `crowd`. Its models are the loop's, up to rounding."""
FLABM_BY_CPU_TIME = """
import time
time.perf_counter = time.process_time
from scenarios.cli import main
main()
"""


def output_of(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def run_flabm(workload: str, out: Path, *changes: str, cpu_time: bool = False) -> Path:
    script, scenario = Path(sys.executable).with_name("flabm"), HERE / "workloads" / workload
    flabm = [sys.executable, "-c", FLABM_BY_CPU_TIME] if cpu_time else [script]
    output_of(*flabm, "run", f"{scenario}.yaml", "--out", out, *(f"--set={c}" for c in changes))
    return out


def time_flabm(workload: str, rounds: int, folder: Path, cpu_time: bool) -> tuple[float, float]:
    """Seconds per round, and the last test accuracy."""
    out = run_flabm(workload, folder / "timed", f"rounds={rounds}", cpu_time=cpu_time)
    table = pd.read_parquet(out / "rounds.parquet").sort_values("round")
    return table["train_seconds"].iloc[1:].median(), table["test_accuracy"].iloc[-1]


def first_weights(workload: str, folder: Path) -> Path:
    """A run without money saves the model that it began with. The peers begin there too."""
    out = run_flabm(workload, folder / "idle", "rounds=1", "market.budget=0")
    state = load_file(next(out.rglob("*.safetensors")))
    layers = sorted({int(name.split(".")[0]) for name in state})
    np.savez(folder / "start.npz", *(state[f"{n}.{p}"] for n in layers for p in ("weight", "bias")))
    return folder / "start.npz"


def time_peer(
    python: Path, peer: str, workload: str, rounds: int, start: Path, cpu_time: bool
) -> tuple[float, float]:
    options = ["--peer", peer, "--workload", workload, "--rounds", rounds, "--start", start]
    options += ["--cpu-time"] * cpu_time
    report = json.loads(output_of(python, HERE / "peers.py", *options).splitlines()[-1])
    return report["seconds_per_round"], report["test_accuracy"]


def compare(
    python: Path, peers: list[str], workload: str, rounds: int, turns: int, cpu_time: bool
) -> None:
    """The engines take turns, so that a slow spell of the machine falls on all of them."""
    counts = {"fl-abm": rounds} | {
        p: min(rounds, FLOWER_ROUNDS) if p == "flower" else rounds for p in peers
    }
    with tempfile.TemporaryDirectory() as name:
        start = first_weights(workload, Path(name))
        found = [
            [time_flabm(workload, rounds, Path(name), cpu_time)]
            + [time_peer(python, peer, workload, counts[peer], start, cpu_time) for peer in peers]
            for _ in range(turns)
        ]
    seconds, accuracies = np.array(found).T
    for (engine, count), own, accuracy in zip(counts.items(), seconds, accuracies, strict=True):
        low, middle, high = np.percentile(own / seconds[0], [0, 50, 100])
        figures = f"{np.median(own):.3g} | {middle:.1f} ({low:.1f} to {high:.1f})"
        print(f"| {workload} | {engine} | {figures} | {count} | {accuracy[-1]:.3f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("python", type=Path, help="the interpreter that has the peers installed")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; no Flower")
    args = parser.parse_args()
    if args.rounds < 2:
        parser.error("--rounds must be at least 2: the first round is not timed")
    if args.cpu_time:
        args.peers = [peer for peer in args.peers if peer != "flower"]
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        os.environ["OMP_NUM_THREADS"] = "1"

    print("| Workload | Engine | Seconds a round | Times fl-abm's | Rounds | Test accuracy |")
    print("|---|---|---|---|---|---|")
    for workload in args.workloads:
        compare(args.python, args.peers, workload, args.rounds, args.turns, args.cpu_time)


if __name__ == "__main__":
    main()
