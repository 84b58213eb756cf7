"""FL-IMP (arXiv 2305.04081): its experiments, its claims, and where a portfolio pays."""

from collections import defaultdict
from collections.abc import Mapping

from scenarios.reproduction.findings import Findings
from scenarios.reproduction.fl_imp import claims, exhibits, payoff
from scenarios.reproduction.fl_imp.design import DATA_SETS, experiments
from scenarios.sweeps.result import SweepResult

__all__ = ["experiments", "findings"]

_QUICK = (
    "This is the quick form: the digits, which the paper does not use, on few seeds."
    " It shows the method, and its verdicts are not about the paper's data."
)


def findings(results: Mapping[str, SweepResult], *, quick: bool) -> Findings:
    """The claims, tables and figures, from the sweeps of `experiments`."""
    parts: dict[str, dict[str, SweepResult]] = defaultdict(dict)
    for name, sweep in results.items():
        part, data = name.split("/")
        parts[part][DATA_SETS[data]] = sweep
    race, budgets, algorithms = parts["figure-2"], parts["table-3"], parts["figure-3"]
    advantages = payoff.advantages(results["map/digits"].rounds)
    judged = [
        *(claims.ends_highest(data, sweep.runs) for data, sweep in race.items()),
        *(claims.leads_as_printed(data, sweep.runs) for data, sweep in parts["readings"].items()),
        *(claims.converges_fastest(data, sweep.rounds) for data, sweep in race.items()),
        *(claims.random_is_last(data, sweep.runs) for data, sweep in race.items()),
        *(claims.leads_at_any_cap(data, sweep.runs) for data, sweep in parts["caps"].items()),
        *(claims.reaches_levels(d, s.runs) for d, s in budgets.items() if d in claims.TABLE_3),
        *(claims.rises_with_budget(data, sweep.runs) for data, sweep in budgets.items()),
        *(claims.algorithms_agree(data, sweep.runs) for data, sweep in algorithms.items()),
        *(claims.fedprox_helps(data, sweep.runs) for data, sweep in algorithms.items()),
    ]
    return Findings(
        "FL-IMP (arXiv 2305.04081)",
        judged,
        tables={
            "mechanisms": exhibits.mechanisms(race),
            "table-3": exhibits.table_3(budgets),
            "readings": exhibits.mechanisms(parts["readings"]),
            "map": payoff.table(advantages),
        },
        figures={
            "figure-2": exhibits.figure_2(race),
            "figure-3": exhibits.figure_3(algorithms),
            "map": payoff.figure(advantages),
        },
        notes=[_QUICK] if quick else [],
    )
