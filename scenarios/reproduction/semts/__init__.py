"""SEMTS (arXiv 2408.13223): its experiments and its claims."""

from collections.abc import Mapping

from scenarios.reproduction.findings import Findings
from scenarios.reproduction.frame import Experiment
from scenarios.reproduction.semts import claims, exhibits, regions
from scenarios.reproduction.semts.welfare import Curves
from scenarios.sweeps.result import SweepResult

__all__ = ["experiments", "findings"]

_TRAINING = "market.error.learning"
_NAMES = {"mnist": "MNIST", "cifar10": "CIFAR-10"}
_QUICK_NAMES = {"mnist": "Digits, IID", "cifar10": "Digits, by class"}
_QUICK_SHARDS = {"small": 20, "medium": 45, "large": 115}
_SCALED_DOWN = (
    "CIFAR-10 is scaled down: 8 devices for the paper's 20, 30 rounds for 600 and batches of 16"
    " for 64. It has 4 seeds and MNIST 5, for the paper's 30."
)
_QUICK = (
    "This is the quick form: short trainings on the digits, which the paper does not use, on few"
    " seeds. It shows the method, and its verdicts are not about the paper's data."
)


def experiments(*, quick: bool) -> dict[str, Experiment]:
    """One sweep over the cost per sample for each data set, or for its stand-in on the digits."""
    if not quick:
        return {
            data: Experiment(f"semts-costs-{data}", data, training=_TRAINING) for data in _NAMES
        }
    digits = {
        "market.error.rounds": 10,
        f"{_TRAINING}.dataset": "digits",
        f"{_TRAINING}.model": "logistic",
        f"{_TRAINING}.reuse": True,
        f"{_TRAINING}.learning_rate": 0.01,
    }
    small_shards = {f"devices.{name}.samples": size for name, size in _QUICK_SHARDS.items()}
    costs = {"market.cost_per_sample": [0, *(5e-5 * 2**step for step in range(9))]}
    return {
        "mnist": Experiment("semts-costs-mnist", seeds=3, overrides=digits, vary=costs),
        "cifar10": Experiment(
            "semts-costs-cifar10", seeds=3, overrides=digits | small_shards, vary=costs
        ),
    }


def findings(results: Mapping[str, SweepResult], *, quick: bool) -> Findings:
    """The claims, tables and figures, from the sweeps of `experiments`."""
    names = _QUICK_NAMES if quick else _NAMES
    curves = {names[data]: Curves(sweep) for data, sweep in results.items()}
    fits = claims.fits_of(results["mnist"])
    judged = [regions.claim(), claims.equation_3_fits(names["mnist"], fits)]
    for start in ("optimum", "nobody"):
        judged += [claims.reaches_optimum(name, each, start) for name, each in curves.items()]
        judged += [claims.beats_benchmarks(name, each, start) for name, each in curves.items()]
    judged += [claims.trading_gains(names[d], curves[names[d]], g) for d, g in claims.GAINS.items()]
    unfinished = [
        f"On {name}, some welfare is still positive at the highest cost, so the gains are too low."
        for name, each in curves.items()
        if not each.vanish
    ]
    return Findings(
        "SEMTS (arXiv 2408.13223)",
        judged,
        tables={
            "mechanisms": exhibits.mechanisms(curves),
            "gain-by-range": exhibits.gain_by_range(curves),
            "fits": fits,
        },
        figures={
            "figure-3": regions.figure(),
            "figure-5": exhibits.figure_5(curves),
            "figure-6": exhibits.figure_6(curves),
        },
        notes=[_QUICK if quick else _SCALED_DOWN, *unfinished],
    )
