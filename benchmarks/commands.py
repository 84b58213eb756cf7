"""Time every command, and a run under every mechanism, on a small and a large scenario.

    python benchmarks/commands.py [--small 60] [--large 30000]

Each figure is the wall time of a fresh `flabm` process, imports included. The scenarios are those
of `scale.py`, with 7 types and 5 rounds. A mechanism that refuses a scenario is shown as such.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scale import world

from abm.settings.families import MECHANISMS

COMMANDS = (
    "--help",
    "list",
    "init semts",
    "check semts.json",
    "run semts.json --out run",
    "report run",
    "analyze semts.json",
    "audit semts.json",
    "audit auction.json",
    "compare auction.json --mechanisms auction,greedy,random --seeds 4 --out compared",
    "sweep sweep.json --out swept",
    "report swept",
)
SWEEP = {
    "scenario": "semts.json",
    "vary": {"mechanism": ["semts", "guided"], "market.cost_per_sample": [0.001, 0.002, 0.004]},
    "seeds": 2,
}


def write_inputs(folder: Path, devices: int) -> None:
    """JSON is YAML too."""
    (folder / "sweep.json").write_text(json.dumps(SWEEP))
    for kind, mechanism in MECHANISMS.builtin.items():
        scenario = world(devices, kind, types=7) | {"rounds": 5}
        if mechanism.scores_subsets:
            scenario["learning"] = {"dataset": "digits", "reuse": True}
        (folder / f"{kind}.json").write_text(json.dumps(scenario))


def seconds(command: str, folder: Path) -> str:
    flabm = Path(sys.executable).with_name("flabm")
    start = time.perf_counter()
    done = subprocess.run([flabm, *command.split()], cwd=folder, capture_output=True)
    if done.returncode not in {0, 2}:
        sys.exit(done.stderr.decode())
    return "refused" if done.returncode else f"{time.perf_counter() - start:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--small", type=int, default=60)
    parser.add_argument("--large", type=int, default=30_000)
    given = parser.parse_args()
    print(f"| Command | {given.small:,} devices, s | {given.large:,} devices, s |\n|---|---:|---:|")
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        write_inputs(Path(small), given.small)
        write_inputs(Path(large), given.large)
        for command in (*COMMANDS, *(f"run {kind}.json" for kind in MECHANISMS.builtin)):
            times = " | ".join(seconds(command, Path(folder)) for folder in (small, large))
            print(f"| `{command}` | {times} |", flush=True)


if __name__ == "__main__":
    main()
