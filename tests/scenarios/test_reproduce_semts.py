"""The SEMTS reproduction's arithmetic, on a market whose curves have closed forms."""

import numpy as np
import pytest

from scenarios import sweep
from scenarios.reproduction import semts
from scenarios.reproduction.semts import claims, exhibits, regions
from scenarios.reproduction.semts.welfare import OPTIMUM, PLAIN_OPTIMUM, Curves
from scenarios.sweeps.spec import open_sweep

# One device works, and is worth 1 to each of three: welfare is 3 - c, or 1 - c without trading.
LONE_WORKER = {
    "rounds": 1,
    "devices": [
        {"name": "worker", "count": 1, "samples": 1},
        {"name": "dear", "count": 2, "samples": 1, "cost": 100},
    ],
    "market": {"error": {"data_variance": 1}, "utility": {"scale": 1, "exponent": 1}},
    "mechanism": "semts",
}


@pytest.fixture(scope="module")
def curves(tmp_path_factory):
    cases = open_sweep("semts-costs-mnist", "")[0].data["cases"]
    spec = {
        "scenario": LONE_WORKER,
        "vary": {"behaviour.start": ["optimum", "nobody"], "market.cost_per_sample": [0, 1, 2, 3]},
        "cases": {
            name: {**case, "rounds": min(case.get("rounds", 1), 4)} for name, case in cases.items()
        },
        "seeds": 2,
    }
    return Curves(sweep(spec, tmp_path_factory.mktemp("semts"), workers=1))


def test_areas_and_gains_match_the_closed_forms(curves):
    assert curves.vanish
    assert curves.areas(OPTIMUM) == pytest.approx([4.5, 4.5])
    assert curves.vanishing_costs(PLAIN_OPTIMUM) == pytest.approx([1, 1])
    assert curves.gains("guided", "nobody") == pytest.approx([8, 8])
    assert curves.gains(OPTIMUM, "optimum", np.array([0.5, 1])) == pytest.approx([8 / 3, 4])


def test_dynamic_is_credited_with_its_best_settled_round(curves):
    rounds = curves.sweep.rounds
    assert rounds[rounds["case"] == "dynamic"]["expected_welfare"].min() < -90
    assert curves.of("dynamic", "nobody")[0].tolist() == pytest.approx([3, 2, 1, 0])


def test_verdicts_follow_their_rules(curves):
    assert claims.trading_gains("", curves, 3).verdict == "holds"
    assert claims.trading_gains("", curves, 9).verdict == "partly"
    assert claims.beats_benchmarks("", curves, "optimum").verdict == "partly"  # dynamic ties.
    assert claims.reaches_optimum("", curves, "optimum").verdict == "holds"
    assert regions.claim().verdict == "holds"


def test_the_exhibits_show_every_case(curves):
    assert exhibits.gain_by_range({"toy": curves})["guided, cold"].iloc[-1].startswith("800%")
    assert len(exhibits.mechanisms({"toy": curves})) == 7
    assert [len(ax.lines) for ax in exhibits.figure_5({"toy": curves}).axes] == [6, 6]
    assert [len(ax.lines) for ax in exhibits.figure_6({"toy": curves}).axes] == [5]


def test_the_quick_form_needs_no_download():
    for experiment in semts.experiments(quick=True).values():
        grid = experiment.grid({})
        assert grid.cells
        assert not grid.published
