import json
import subprocess
import sys

import pandas as pd
import pytest

from scenarios import InputError, load, read, run
from scenarios.cli import main
from scenarios.files.catalogue import bundled


@pytest.fixture
def flabm(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def flabm(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["flabm", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        output = capsys.readouterr()
        assert stop.value.code == status, output.err
        return output

    return flabm


def test_the_quickstart_learns_the_digits(flabm):
    output = flabm("run", "quickstart", "--out", "out")
    accuracy = pd.read_parquet("out/rounds.parquet").test_accuracy.iloc[-1]
    assert accuracy >= 0.9
    assert f"{accuracy:.1%} test accuracy" in output.out
    assert "20/20" in output.err


@pytest.mark.parametrize("mechanism", ["fl-imp", "auction", "greedy", "random"])
def test_fl_imps_example_learns_mnist(shared, mechanism):
    overrides = {"mechanism": mechanism, "market.pilot_rounds": 2}
    rounds = run(load(shared / "examples/fl-imp-mnist.yaml", overrides)).rounds
    assert rounds.test_accuracy.iloc[-1] >= 0.85
    assert rounds.rewards_paid.tolist() == pytest.approx([400] * 10)


def test_a_stored_run_equals_one_in_memory_and_repeats_from_its_record(flabm, tmp_path):
    flabm("run", "semts", "--set", "capacity.breakdown=0.2", "--set", "seed=7", "--out", "first")
    flabm("run", "first/run.json", "--out", "again")
    in_memory = run(load("semts", {"capacity.breakdown": 0.2, "seed": 7}))
    for table in ("rounds", "groups", "devices", "population"):
        for stored in (pd.read_parquet(f"first/{table}.parquet"), getattr(read("again"), table)):
            pd.testing.assert_frame_equal(stored, getattr(in_memory, table), check_exact=True)
    record = json.loads((tmp_path / "first/run.json").read_text())
    assert (record["format_version"], record["scenario"]["capacity"]["repair"]) == (1, 0.5)


def test_a_result_is_never_overwritten_by_another_scenario(flabm):
    flabm("run", "semts", "--out", "out")
    flabm("run", "semts", "--out", "out")
    assert "different" in flabm("run", "semts", "--set", "seed=1", "--out", "out", status=2).err
    assert read("out").record["scenario"]["seed"] == 0


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text('{"format_version": 99, "scenario": {"rounds": 1}}')
    with pytest.raises(InputError, match="upgrade"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["quikstart"], "did you mean 'quickstart'?"),
        (["missing.yaml"], "missing.yaml is neither a file"),
        (["semts", "--set", "rounds"], "expected KEY=VALUE"),
        (["quickstart", "--set", "devices.phone.samples=500"], "5,600"),
        (["fl-imp", "--set", "learning.learning_rate=1e9"], "diverged in the pilot"),
    ],
)
def test_bad_input_leaves_one_message_and_no_result(flabm, tmp_path, arguments, message):
    output = flabm("run", *arguments, "--out", "out", status=2)
    assert message in output.err
    assert not output.out
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size]


def test_list_init_and_check(flabm, tmp_path):
    listing = flabm("list").out
    assert all(name in listing for name in [*bundled(), "guided", "logit"])
    flabm("init", "semts")
    assert "is valid" in flabm("check", "semts.yaml").out
    (tmp_path / "semts.yaml").write_text("mine")
    assert "exists" in flabm("init", "semts", status=2).err
    assert (tmp_path / "semts.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "pydantic"}),
        (["check", "quickstart"], {"torch", "solara", "mesa"}),
        (["run", "semts"], {"torch", "solara", "matplotlib", "sklearn"}),
    ],
)
def test_heavy_imports_are_late(arguments, unwanted):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"
    script += "from scenarios.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, check=True, text=True
    )
    assert not unwanted & set(done.stdout.split())


@pytest.mark.parametrize("command", ["analyze", "audit"])
def test_a_name_cannot_steer_the_terminal(flabm, command):
    output = flabm(command, "semts", "--set", 'devices.large.name="big\\e[2J"').out
    assert "big\\x1b[2J" in output
    assert "\x1b" not in output


def test_coalitions_in_training_are_shown(flabm, monkeypatch, tmp_path):
    monkeypatch.setenv("FLABM_CACHE", str(tmp_path))
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TTY_INTERACTIVE", "1")
    monkeypatch.setenv("TERM", "xterm")
    market = {"error": {"kind": "measured", "learning": {}}, "utility": "exponential"}
    scenario = {"devices": [{"count": 2, "samples": 20, "cost": 1}], "market": market}
    (tmp_path / "s.json").write_text(json.dumps(scenario | {"mechanism": "guided", "rounds": 1}))
    assert "training coalition 2 of 2" in flabm("analyze", "s.json").err
    assert "training coalition" not in flabm("analyze", "s.json").err


def test_the_help_cuts_no_command_s_summary_short(flabm):
    shown = flabm("--help").out
    assert "price" in shown
    assert "..." not in shown.partition("Commands:")[2]


def test_mesas_spaces_load_only_when_a_plug_in_uses_them():
    script = """
import sys
from scenarios.commands.startup import importing
with importing(mesa=True):
    import abm.model
print("networkx" in sys.modules, "scipy.spatial" in sys.modules, sys.get_lazy_imports())
from mesa.discrete_space import Network
import networkx, random
print(len(Network(networkx.path_graph(3), random=random.Random(0)).all_cells))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["False", "False", "normal", "3"], done.stderr
