"""The page in Chromium, against headless runs. Starting both is slow, so each test is a story."""

import re
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import pandas as pd
import pytest

from scenarios import load, run
from tests.scenarios.dashboard.browser import Tab, chromium, private_network, server

NAME = "<img src=x onerror=alert(1)> {{ 6*7 }} $\\x$"
OWN = f"""
rounds: 4
devices:
  - {{name: '{NAME}', count: 12, samples: 30, cost: {{min: 1, max: 2}}}}
network: {{edge_stations: 3, edge_outage: 0.1}}
capacity: {{fluctuation: 0.3}}
tasks:
  - {{name: '{NAME}', mechanism: "mine.py:Cheapest", market: {{budget: 6}}}}
  - {{name: other, mechanism: random, market: {{budget: 3}}}}
"""
PLUG_IN = '''
from mechanisms import Mechanism

class Cheapest(Mechanism):
    """Funds the lowest asks."""

    def terms(self, seen, state):
        return seen.fund_in_order(seen.asks.argsort())
'''
SHOWN = ["joined", "bought", "abstained", "offline", "rewards_paid", "revenue", "steps_delivered"]
WELFARE = ["expected_welfare", "optimal_welfare"]


@pytest.fixture(scope="module")
def site(with_browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    (folder / "own.yaml").write_text(OWN)
    (folder / "mine.py").write_text(PLUG_IN)
    (folder / "marker.py").write_text("open('imported', 'w').close()")
    # Asking for telemetry must change nothing.
    environment = {"FLABM_CACHE": str(folder), "SOLARA_TELEMETRY_MIXPANEL_ENABLE": "true"}
    with (
        private_network() as network,
        server(network, folder, "own.yaml", **environment) as (address, process),
        chromium(network, folder) as window,
    ):
        yield SimpleNamespace(folder=folder, address=address, window=window, process=process)
    assert process.returncode == 0


@pytest.fixture
def tab(site):
    """A new tab. Whatever a test does in it, nothing may go wrong or leave the machine."""
    tab = Tab(site.window, site.address)
    with closing(tab.page):
        yield tab
    own = site.address.removeprefix("http")
    assert [
        url for url in tab.requests if not re.match(f"data:|(blob:)?(http|ws){own}/", url)
    ] == []
    assert tab.errors == []
    assert (site.folder / "server.log").read_text() == ""


def assert_shows(shown, result, round, columns, task=0):
    row = result.rounds[result.rounds["round"] == round].iloc[task]
    for column in columns:
        number = float(shown[column].replace(",", "").replace("\N{MINUS SIGN}", "-").rstrip("%"))
        scale, digits = (100, 0.051) if column == "test_accuracy" else (1, 0)
        assert number == pytest.approx(scale * row[column], rel=5.1e-4, abs=digits), column


def test_step_slide_reset_switch_play_and_download(tab, tmp_path):
    tab.choose("Scenario", "semts")
    tab.press("Step")
    assert tab.round == 2
    assert tab.figures == ["network", "mechanism", "welfare", "actions", "money", "mechanism"]
    assert_shows(tab.numbers[0], run("semts"), 2, SHOWN + WELFARE)

    tab.slide("Cost per sample", "0.05")
    tab.choose("Start", "nobody")
    changes = {"market.cost_per_sample": 0.05, "behaviour.start": "nobody"}
    changed = run(load("semts", changes))
    for _ in range(2):
        tab.press("Step")
        tab.press("Reset")
        assert tab.round == 1
        assert tab.control("Cost per sample").get_attribute("aria-valuetext") == "0.05"
        assert_shows(tab.numbers[0], changed, 1, SHOWN + WELFARE)

    tab.choose("Mechanism", "guided")
    tab.choose("Compare with", "semts")
    tab.play_to_the_end()
    guided = run(load("semts", changes | {"mechanism": "guided"}))
    assert tab.round == 5
    assert tab.button("Step").is_disabled()
    assert tab.numbers[0] != tab.numbers[1]
    for shown, result in zip(tab.numbers, (guided, changed), strict=True):
        assert_shows(shown, result, 5, SHOWN + WELFARE)

    saved = tab.download("Download scenario", tmp_path)
    pd.testing.assert_frame_equal(run(saved).rounds, guided.rounds)
    with ZipFile(tab.download("Download results", tmp_path)) as archive:
        kept = pd.read_csv(archive.open("compared/rounds.csv"))
    assert kept["expected_welfare"].tolist() == pytest.approx(changed.rounds["expected_welfare"])


def test_two_tabs_train_models_of_their_own(tab, site):
    if not find_spec("torch"):
        pytest.skip("needs torch")
    other = Tab(site.window, site.address)
    with closing(other.page):
        tab.choose("Scenario", "fl-imp")
        tab.slide("Budget per round", "600")
        tab.press("Step")
        other.press("Reset")
        assert (tab.round, other.round) == (2, 1)
        assert len(other.numbers) == 2
        tab.press("Step")
    result = run(load("fl-imp", {"market.budget": 600, "rounds": 3}))
    assert_shows(tab.numbers[0], result, 3, [*SHOWN, "test_accuracy", "test_loss"])
    assert {"mechanism", "accuracy", "loss", "capacity"} <= set(tab.figures)


def test_own_file_with_a_plug_in_and_two_tasks_then_a_bad_setting(tab, site):
    tab.press("Step")
    result = run(site.folder / "own.yaml")
    for task in (0, 1):
        assert_shows(tab.numbers[task], result, 2, SHOWN, task)
    assert tab.page.locator(".readout tbody th").first.inner_text() == f"{NAME}: mine.py:Cheapest"
    assert "network" in tab.figures
    tab.choose("Task in view", "other")
    assert tab.round == 2

    tab.choose("Mechanism", "semts")
    assert "tasks.other.market.utility" in tab.page.get_by_role("alert").inner_text()
    assert tab.numbers == []
    assert tab.button("Step").is_disabled()
    tab.choose("Mechanism", "random")
    tab.press("Step")
    assert tab.page.locator(".problem").count() == 0
    assert_shows(tab.numbers[1], result, 2, SHOWN, 1)

    tab.choose("Scenario", "semts-mnist")
    assert "flabm data fetch mnist" in tab.page.get_by_role("alert").inner_text()


def test_a_visitor_can_load_nothing_and_it_listens_on_loopback(tab, site):
    sockets = Path(f"/proc/{site.process.pid}/net/tcp")
    if sockets.exists():
        port = f"{int(site.address.rpartition(':')[2]):04X}"
        assert re.findall(rf"(\w+):{port} 0+:0+ 0A", sockets.read_text()) == ["0100007F"]

    tab.page.evaluate(
        "document.querySelector('.flabm').__vue__.ask(['pick', 'scenario', 'a.yaml'])"
    )
    tab.settle()
    assert len(tab.numbers) == 2
    status = tab.page.evaluate("fetch('/assets/absent@1.0.0/a.js').then(reply => reply.status)")
    assert status == 404
    tab.errors.remove(f"{site.address}/assets/absent@1.0.0/a.js")

    # This is the message with which ipyvue's own script asks Python for a widget.
    with tab.page.expect_websocket():
        tab.page.evaluate(
            """async () => {
                const page = document.querySelector(".flabm").__vue__;
                const manager = page.viewCtx.getView().model.widget_manager;
                for (const model of await Promise.all(Object.values(manager._models)))
                    if (model.get("view"))
                        model.send({create_widget: ["marker", "Widget"], props: {}, id: "1"}, {});
            }"""
        )
    assert not (site.folder / "imported").exists()
