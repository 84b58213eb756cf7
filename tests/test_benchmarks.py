"""The quick benchmarks still run, at tiny sizes. Nothing here depends on how long they take."""

import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.mark.parametrize(
    ("command", "last_line"),
    [
        ("efforts.py 50", "menu"),
        ("markets.py --devices 50 --repeats 1", "all costs differ"),
        ("plain_mesa.py --devices 200", "ratio"),
        ("rebalancing.py 300", "moved"),
        ("sweeps.py --runs 20 --workers 1", "mesa-tuned"),  # It fails if its tools disagree.
    ],
)
def test_a_benchmark_runs_to_its_end(command, last_line, tmp_path):
    script, *arguments = command.split()
    words = [sys.executable, BENCHMARKS / script, *arguments]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert last_line in done.stdout.splitlines()[-1]
