"""The evidence for fl-imp's defaults, on seeds that the reproduction does not use.

    python benchmarks/portfolio_defaults.py

Each figure is the steps delivered in a round, as a share of the auction's, over four networks.
"""

import tempfile

import pandas as pd

from scenarios import sweep

CHANGES = [
    *({"target": target} for target in (0.8, 0.9, 0.95, 0.98, 1)),
    {"covariance": "shrunk"},
    {"rebalance_every": 5},
    {"rebalance_every": 5, "exploration": 0.05},
]
SWEEP = {
    "scenario": "fl-imp",
    "set": {"learning": None, "rounds": 30, "market.cap": 40},
    "vary": {"mechanism": ["auction", *({"kind": "fl-imp", **change} for change in CHANGES)]},
    "cases": {
        "paper": {},
        "rough": {"capacity.fluctuation": 0.6, "capacity.regional_correlation": 0.9},
        "outages": {"network.edge_outage": 0.1},
        "both": {"capacity.fluctuation": 0.6, "network.edge_outage": 0.25},
    },
    "seeds": range(1000, 1012),
}


def main() -> None:
    with tempfile.TemporaryDirectory() as out:
        rounds = sweep(SWEEP, out).rounds
    steps = rounds.groupby(["mechanism", "case", "seed"], sort=False)["steps_delivered"]
    runs = steps.agg(mean="mean", spread="std", worst_tenth=lambda own: own.nsmallest(3).mean())
    cells = runs.groupby(["mechanism", "case"], sort=False).mean()
    shares = cells.div(cells.xs("auction"), level="case").groupby("mechanism", sort=False).mean()
    with pd.option_context("display.float_format", "{:.1%}".format):
        print(shares.to_string())


if __name__ == "__main__":
    main()
