"""Results stored in format 1 must open, whole, for ever. Never write the folders again."""

import shutil
from pathlib import Path

import pytest
from safetensors.numpy import load_file

from scenarios import load, read, read_sweep, report

STORED = Path(__file__).with_name("format-1")


def test_a_run_opens_whole():
    result = read(STORED / "run")
    tables = (result.rounds, result.groups, result.devices, result.population, result.totals)
    assert [table.shape for table in tables] == [(2, 23), (6, 12), (40, 16), (20, 13), (1, 6)]
    assert result.rounds.test_accuracy.tolist() == pytest.approx([187 / 297, 237 / 297])
    assert result.rounds.expected_error.tolist() == pytest.approx([17 / 24] * 2)
    assert result.rounds.price.isna().all()
    assert result.devices.steps.sum() == result.groups.steps_delivered.sum() == 400
    assert result.totals.rounds_to_goal.tolist() == [1]
    assert (10, 64) in [each.shape for each in load_file(STORED / "run/model.safetensors").values()]


def test_a_runs_record_is_still_a_scenario():
    scenario = load(STORED / "run/run.json")
    assert (scenario.mechanism.kind, scenario.market.error.data_variance) == ("semts", 200)


def test_a_sweep_opens_whole():
    result = read_sweep(STORED / "sweep")
    assert result.axes == ["market.cost_per_sample", "case"]
    assert (len(result.runs), len(result.rounds), len(result.groups)) == (4, 8, 24)
    welfare = result.summary.query("metric == 'expected_welfare'")["mean"]
    assert welfare.tolist() == pytest.approx([345.489, 240.489], abs=1e-3)


def test_a_stored_sweep_can_be_reported(tmp_path):
    report(shutil.copytree(STORED / "sweep", tmp_path / "sweep"))
    assert "345.5" in next(tmp_path.rglob("*.html")).read_text("utf-8")
