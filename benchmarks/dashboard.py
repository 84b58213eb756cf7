"""Time the dashboard in Chromium, from a click on Step until the new figures are painted.

    python benchmarks/dashboard.py [--steps 9] [--only NAME]

It needs the `dev` extra and Chromium. The server and the browser share the machine's cores.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.scenarios.dashboard.browser import Tab, chromium, private_network, server

CROWD = """
rounds: 100
devices: [{name: iot, count: 10000, samples: 50, cost: {min: 4, max: 8}}]
network: {edge_stations: 100, edge_outage: 0.02}
capacity: {compute: {min: 3, max: 7}, fluctuation: 0.15, regional_correlation: 0.6}
market: {work: divisible, budget: 20000, cap: 30, pilot_rounds: 10}
mechanism: fl-imp
"""
# The scenario, and the mechanism that runs beside its own.
CASES = {
    "190 devices": ("fl-imp", None),
    "190 devices, compared": ("fl-imp", "auction"),
    "10,000 devices": ("crowd.yaml", None),
}
TIMED_CLICK = """async button => {
    const page = document.querySelector(".flabm"), serial = page.dataset.serial;
    const answered = new Promise(done => new MutationObserver(
        () => page.dataset.serial !== serial && done()).observe(page, {attributes: true}));
    const began = performance.now();
    button.click();
    await answered;
    await Promise.all([...page.querySelectorAll("img")].map(image => image.decode()));
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    return (performance.now() - began) / 1000;
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=9, choices=range(1, 10))
    parser.add_argument("--only", choices=CASES)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, private_network() as network:
        (folder := Path(name)).joinpath("crowd.yaml").write_text(CROWD)
        with server(network, folder, "crowd.yaml") as (address, _), chromium(network, folder) as ui:
            tab = Tab(ui, address)
            print(f"{'':<24}{'figures':>8}{'median step':>13}{'slowest':>10}{'reset':>9}")
            for case in [options.only] if options.only else CASES:
                scenario, rival = CASES[case]
                tab.choose("Scenario", scenario)
                if rival:
                    tab.choose("Compare with", rival)
                steps = [tab.button("Step").evaluate(TIMED_CLICK) for _ in range(options.steps)]
                assert tab.round == options.steps + 1
                reset = tab.button("Reset").evaluate(TIMED_CLICK)
                print(
                    f"{case:<24}{len(tab.figures):>8}{statistics.median(steps):>11.2f} s"
                    f"{max(steps):>8.2f} s{reset:>7.2f} s"
                )


if __name__ == "__main__":
    main()
