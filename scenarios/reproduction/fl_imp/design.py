"""Which sweeps stand for FL-IMP's experiments, and on how many seeds."""

from dataclasses import replace

from scenarios.reproduction.frame import Experiment

DATA_SETS = {
    "mnist": "MNIST",
    "fashion-mnist": "Fashion-MNIST",
    "cifar10": "CIFAR-10",
    "digits": "Digits",
}

# A run costs about 3 CPU-seconds on MNIST, 15 on Fashion-MNIST and 45 on CIFAR-10.
_SEEDS = {
    "figure-2": {"mnist": 20, "fashion-mnist": 4, "cifar10": 3},
    "table-3": {"mnist": 5, "fashion-mnist": 3, "cifar10": 3},
    "figure-3": {"mnist": 6, "fashion-mnist": 3},
    "caps": {"mnist": 4},
    "readings": {"mnist": 6},
}
_QUICK_SEEDS = 3
_ON_DIGITS = {
    "devices.iot.samples": 50,
    "learning.dataset": "digits",
    "learning.reuse": True,
    "learning.model.hidden": [32],
}
_CORNERS = {
    "capacity.regional_correlation": [0, 0.9],
    "capacity.fluctuation": [0.15, 0.9],
    "network.edge_outage": [0, 0.3],
}


def experiments(*, quick: bool) -> dict[str, Experiment]:
    """Each is named `PART/DATA SET`. The quick form has every part, on the digits."""
    rough = Experiment("fl-imp-map")
    if quick:
        parts = {
            f"{part}/digits": Experiment(f"fl-imp-{part}", seeds=_QUICK_SEEDS, overrides=_ON_DIGITS)
            for part in _SEEDS
        }
        return parts | {"map/digits": replace(rough, seeds=_QUICK_SEEDS, vary=_CORNERS)}
    parts = {
        f"{part}/{data}": Experiment(f"fl-imp-{part}", data, f"fl-imp-{data}", seeds)
        for part, counts in _SEEDS.items()
        for data, seeds in counts.items()
    }
    return parts | {"map/digits": rough}
