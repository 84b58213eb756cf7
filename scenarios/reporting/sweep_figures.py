"""The figures that fit a sweep's grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pandas as pd

from abm import metrics
from scenarios import plots, statistics
from scenarios.formatting.words import moment_of, title_of
from scenarios.plots.cells import cell_means, is_numeric, values_of
from scenarios.plots.market import MOST_GROUPS
from scenarios.reporting.contents import CURVES, Curve, Illustration, curves_of
from scenarios.reporting.grids import Panels
from scenarios.statistics.attacks import ATTACK_COLUMNS

_MOST_BARS = 48
_WELFARE = "expected_welfare"
_FILES = {
    "goal_reached": "goal",
    "accuracy_kept": "accuracy-kept",
    "paid_to_attackers": "money-lost",
}


@dataclass(frozen=True)
class Design:
    """Which varied key goes where."""

    varied: list[str]
    x: str
    y: str
    """A column of the table of runs."""
    by: str | None
    seeds: int

    @classmethod
    def fitting(
        cls, runs: pd.DataFrame, varied: list[str], x: str | None, y: str | None, by: str | None
    ) -> Design:
        """Mechanisms get the colours, and the number with the most values the x axis."""

        def fit_for_x(key: str) -> tuple[bool, bool, int]:
            return is_numeric(runs[key]), not key.endswith("mechanism"), runs[key].nunique()

        def fit_for_colour(key: str) -> tuple[bool, bool, int]:
            return key.endswith("mechanism"), not is_numeric(runs[key]), -runs[key].nunique()

        free = [key for key in varied if key not in {x, by}]
        x = x or max(free, key=fit_for_x, default=by or "case")
        by = by or max((key for key in free if key != x), key=fit_for_colour, default=None)
        y = metrics.judged_by(y or statistics.default_metric(runs), runs)
        return cls(varied, x, y, None if by == x else by, runs["seed"].nunique())

    @property
    def lead(self) -> str:
        """The key whose values are compared."""
        return self.by or self.x

    def beside(self, *shown: str | None) -> list[str]:
        return [key for key in self.varied if key not in shown]

    def spread(self, marks: str = ", with 95% intervals") -> str:
        """What the marks mean, for a caption."""
        if self.seeds == 1:
            return "One seed gives no interval."
        return f"Means over {self.seeds:,} seeds{marks}."


def illustrations(
    design: Design, runs: pd.DataFrame, rounds: pd.DataFrame, groups: pd.DataFrame, against: str
) -> Iterator[Illustration]:
    """One task's figures. Each appears only if there is something for it to show."""
    filled = {name for name in runs if runs[name].notna().any()}
    # A value whose runs all failed has no rounds, and must not pass its colour on to the next.
    colours = {design.lead: pd.CategoricalDtype(values_of(runs[design.lead]))}
    if design.varied:
        welfare = design.y if design.y == _WELFARE else metrics.whole_run(_WELFARE)
        welfare = welfare if "optimal_welfare" in filled else ""
        for column in dict.fromkeys([*ATTACK_COLUMNS, design.y, welfare, "goal_reached"]):
            if column in filled:
                yield _against_key(design, runs, column, optimum=column == welfare)
        if design.by and design.y in filled:
            yield _heat_map(design, runs)
    sources = [name for name in rounds if design.y in {name, metrics.whole_run(str(name))}]
    wanted = [
        column
        for column in dict.fromkeys([*map(str, sources), *CURVES])
        if rounds[column].notna().any() and (not design.varied or _moves(design, rounds, column))
    ]
    spent = statistics.with_spending(rounds, runs).astype(colours)
    for curve in curves_of(spent, wanted, against):
        yield _curves(design, spent, curve)
    quality = "test_accuracy" if "test_accuracy" in filled else statistics.default_metric(runs)
    quality = metrics.judged_by(quality, runs)
    if design.varied and runs["total_paid"].fillna(0).ne(0).any():
        yield _cost(design, runs, quality)
    if groups["group"].nunique():
        yield _who_joined(design, groups.astype(colours))


def _against_key(design: Design, runs: pd.DataFrame, column: str, *, optimum: bool) -> Illustration:
    panels, x, by = Panels.of(runs, design.beside(design.x, design.by)), design.x, design.by
    plot = plots.welfare_against_optimum if optimum else plots.metric_against
    dots = 0 if is_numeric(runs[x]) else runs[x].nunique() * (runs[by].nunique() if by else 2)
    height = min(max(1.5, 0.14 * dots), 9) if dots else 2.3
    return Illustration(
        "welfare" if optimum else _FILES.get(column, "metric"),
        "Welfare against the optimum" if optimum else f"{title_of(column)} by {_lower(x)}",
        f"{moment_of(column)} {design.spread()}{panels.remark}",
        partial(panels.figure, partial(plot, x=x, y=column, by=by), height, names=bool(dots)),
    )


def _heat_map(design: Design, runs: pd.DataFrame) -> Illustration:
    numbers = [key for key in design.beside(design.x) if is_numeric(runs[key])]
    up = design.lead if design.lead in numbers or not numbers else numbers[0]
    panels, means = (
        Panels.of(runs, design.beside(design.x, up)),
        cell_means(runs, design.varied, design.y),
    )
    limits = means["mean"].min(), means["mean"].max()
    draw = partial(plots.heat_map, x=design.x, y=up, value=design.y, limits=limits)
    return Illustration(
        "heat-map",
        f"{title_of(design.y)} by {_lower(design.x)} and {_lower(up)}",
        f"{moment_of(design.y)} {design.spread(marks='')}{panels.remark}",
        partial(panels.figure, draw, names=True),
    )


def _curves(design: Design, rounds: pd.DataFrame, curve: Curve) -> Illustration:
    optimum = (curve.x, curve.y) == ("round", _WELFARE)
    plot = plots.welfare_against_optimum if optimum else plots.learning_curves
    panels = Panels.of(rounds, _number_last(design, rounds))
    draw = partial(plot, x=curve.x, y=curve.y, by=design.lead if design.varied else None)
    caption = f"{curve.caption} {design.spread()}{panels.remark}".strip()
    height = 1.9 if panels.count > 3 else 2.3
    return Illustration(curve.name, curve.title, caption, partial(panels.figure, draw, height))


def _cost(design: Design, runs: pd.DataFrame, quality: str) -> Illustration:
    along = design.x if is_numeric(runs[design.x]) else None
    by = design.by if along else design.lead
    panels = Panels.of(runs, design.beside(along, by))
    line = f" A line follows {_lower(along)}." if along else ""
    return Illustration(
        "cost",
        f"{title_of(quality)} against cost",
        f"{moment_of(quality)} The cost is the rewards of all rounds and the pilot.{line}"
        f" {design.spread()}{panels.remark}",
        partial(panels.figure, partial(plots.cost_against, y=quality, by=by, along=along)),
    )


def _who_joined(design: Design, groups: pd.DataFrame) -> Illustration:
    by = design.lead if design.varied else None
    each, values = min(groups["group"].nunique(), MOST_GROUPS), values_of(groups[design.lead])
    step = -(-len(values) * each // _MOST_BARS)
    some = f" One value of {_lower(design.lead)} in {step} is shown." if step > 1 else ""
    panels = Panels.of(
        groups[groups[design.lead].isin(values[::step])], _number_last(design, groups)
    )
    height = max(1.0, 0.21 * len(values[::step]) * (each + 0.5 * (each > 1)))
    return Illustration(
        "who-joined",
        "Who joined",
        f"The numbers are devices per round, over all rounds and seeds.{some}{panels.remark}",
        partial(panels.figure, partial(plots.who_joined, by=by), height, names=True),
    )


def _moves(design: Design, rounds: pd.DataFrame, column: str) -> bool:
    """Whether the column changes from round to round in any run."""
    return bool(rounds.groupby([*design.varied, "seed"])[column].nunique().max() > 1)


def _number_last(design: Design, table: pd.DataFrame) -> list[str]:
    numeric = {key: is_numeric(table[key]) for key in design.beside(design.lead)}
    return sorted(numeric, key=numeric.__getitem__)


def _lower(key: str) -> str:
    return key if title_of(key) == key else title_of(key).lower()
