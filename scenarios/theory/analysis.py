"""What theory says of a scenario's market, before any mechanism runs."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from abm.market.context import TaskContext
from abm.settings.checks import check_precision
from abm.settings.scenario import Scenario
from abm.world.population import Population
from mechanisms import theory
from mechanisms.arrays import Floats, Ints, Mask
from mechanisms.error import ErrorCurve, Fit
from mechanisms.theory.stability import stability
from mechanisms.welfare.device_types import Types
from mechanisms.welfare.hull import is_equation_3
from mechanisms.welfare.optimum import OUT_OF_REACH, Optimum, optimum
from scenarios.files.document import InputError
from scenarios.files.loading import load
lazy from scenarios.theory.analysis_text import in_words


@dataclass(frozen=True)
class Framework:
    """The optimum with trading, or without."""

    welfare: float
    joined: int
    bought: int
    error: float | None
    utility: float


@dataclass(frozen=True)
class TypeRow:
    """The devices of one group with equal samples."""

    group: str
    samples: int
    count: int
    mean_cost: float
    joined_with_trading: int | None
    joined_without_trading: int | None
    high_heterogeneity: bool
    """Whether it has more samples than d gamma^2 / sigma^2."""
    network_effect: float | None
    """The fall in the reference coalition's error if one more such device joins."""
    region: int | None
    turning_point: int | None
    """How many more join before the effect changes its sign."""
    error_alone: float | None = None
    error_together: float | None = None
    """Where each device has its own error: that in the coalition of all."""
    breaks_away: int | None = None
    """How many of these are in the smallest set of devices that would all gain by leaving it."""


@dataclass(frozen=True)
class TaskAnalysis:
    """One task's market, with every device online and at its true cost. None does not apply."""

    task: str
    devices: int
    error_model: str
    fit: Fit | None
    with_trading: Framework | None
    without_trading: Framework | None
    no_optimum: str | None
    """Why an optimum is missing."""
    reference: str
    """The coalition that network effects refer to: `optimum` (with trading) or `everybody`."""
    threshold: float | None
    """Theorem 1's eta for that coalition."""
    all_or_none: bool | None
    """Whether Proposition 4.6 promises an optimum that splits no type."""
    types: tuple[TypeRow, ...]
    better_off_alone: int | None = None
    """Where each device has its own error: how many do better alone than with everybody."""
    stable: bool | None = None
    """Whether no set of devices would all gain by leaving; None if there are too many to try."""


@dataclass(frozen=True)
class Analysis:
    """Each task that has a `market.error`."""

    seed: int
    tasks: tuple[TaskAnalysis, ...]

    def to_dict(self) -> dict[str, Any]:
        """What `flabm analyze --json` prints."""
        return asdict(self)

    def __str__(self) -> str:
        return in_words(self)


def analyze(
    scenario: Scenario | str | Path, overrides: Mapping[str, Any] | None = None
) -> Analysis:
    """The optima of both frameworks, and network effects and regions by type."""
    settings = load(scenario, overrides)
    devices = Population.draw(settings)
    tasks = [task for task in settings.all_tasks if task.market.error]
    if not tasks:
        name = "the scenario" if isinstance(scenario, Scenario) else scenario
        raise InputError(f"{name}: market.error: an analysis needs one, such as {{kind: analytic}}")
    return Analysis(settings.seed, tuple(_task(TaskContext(settings, t, devices)) for t in tasks))


def _task(context: TaskContext) -> TaskAnalysis:
    devices, market, curve = context.population, context.task.market, context.curve
    assert curve is not None
    assert market.error is not None
    check_precision(context)
    able = ~devices.free_rider
    trade, plain, no_optimum = _optima(context)
    optimal = trade is not None and bool(trade.joined.any())
    reference = trade.joined if trade is not None and optimal else able | ~able.any()
    form = curve.form if is_equation_3(curve) else None
    found = TaskAnalysis(
        task=context.task.name,
        devices=len(devices),
        error_model=market.error.kind,
        fit=curve.fit,
        with_trading=_framework(context, trade, trading=True),
        without_trading=_framework(context, plain, trading=False),
        no_optimum=no_optimum,
        reference="optimum" if optimal else "everybody",
        threshold=(
            theory.threshold(form, devices.samples[reference])
            if form and form.data_variance
            else None
        ),
        all_or_none=(
            theory.all_or_none(form, market.utility, devices.samples)
            if form and market.utility
            else None
        ),
        types=_rows(context, curve, reference, trade, plain),
    )
    return _with_stability(found, context, curve) if curve.personal else found


def _with_stability(found: TaskAnalysis, context: TaskContext, curve: ErrorCurve) -> TaskAnalysis:
    types = _types(context.population)
    # Groups with equal samples are alike here, which leaves fewer coalitions to try.
    sizes = Types.of(np.ones(len(found.types), dtype=bool), context.samples[types.examples])
    counts = np.bincount(sizes.labels, types.counts).astype(np.int64)
    verdict = stability(curve, curve.tallies[types.examples[sizes.examples]], counts)
    leavers = np.zeros_like(counts) if verdict.blocking is None else verdict.blocking.copy()
    rows = []
    for row, size in zip(found.types, sizes.labels, strict=True):
        leavers[size] -= (leaving := min(int(leavers[size]), row.count))
        errors = float(verdict.alone[size]), float(verdict.together[size])
        rows.append(
            replace(row, error_alone=errors[0], error_together=errors[1], breaks_away=leaving)
        )
    loners = int(counts[verdict.better_alone].sum())
    return replace(found, types=tuple(rows), better_off_alone=loners, stable=verdict.stable)


def _types(devices: Population) -> Types:
    return Types.of(np.ones(len(devices), dtype=bool), devices.group, devices.samples)


def _optima(context: TaskContext) -> tuple[Optimum | None, Optimum | None, str | None]:
    devices, worth = context.population, context.worth
    if worth is None or not devices.valuation.any():
        return None, None, "no device values the model"
    if context.task.market.work != "whole":
        return None, None, "it is defined for market.work: whole"
    everybody, able = np.ones(len(devices), dtype=bool), ~devices.free_rider
    trade, plain = (
        optimum(worth, everybody, context.costs, devices.valuation, trading=trading, able=able)
        for trading in (True, False)
    )
    return trade, plain, OUT_OF_REACH if trade is None or plain is None else None


def _framework(context: TaskContext, best: Optimum | None, *, trading: bool) -> Framework | None:
    if best is None or context.worth is None:
        return None
    curve, joined = context.worth.curve, int(best.joined.sum())
    return Framework(
        welfare=best.welfare,
        joined=joined,
        bought=len(best.joined) - joined if trading and joined else 0,
        error=float(curve(curve.totals(best.joined))) if joined else None,
        utility=context.worth.of(best.joined),
    )


def _rows(
    context: TaskContext, curve: ErrorCurve, reference: Mask, *optima: Optimum | None
) -> tuple[TypeRow, ...]:
    devices = context.population
    types = _types(devices)
    samples = devices.samples[types.examples]
    missing = [None] * len(samples)
    joined = [
        missing if best is None else np.bincount(types.labels, best.joined).astype(int).tolist()
        for best in optima
    ]
    regions, turns = missing, missing
    if is_equation_3(curve):
        effects = theory.network_effect(curve.form, devices.samples[reference], samples)
        if curve.form.data_variance:
            regions = theory.region(curve.form, devices.samples[reference], samples).tolist()
            after = theory.turning_point(curve.form, devices.samples[reference], samples)
            turns = [int(count) if np.isfinite(count) else None for count in after]  # type: ignore[misc]
    else:
        effects = _tried_effects(curve, reference, types.labels)
    columns = (
        [devices.group_names[group] for group in devices.group[types.examples]],
        samples.tolist(),
        types.counts.tolist(),
        (np.bincount(types.labels, context.costs) / types.counts).tolist(),
        *joined,
        (samples > curve.ample_samples).tolist(),
        [None if np.isnan(effect) else effect for effect in effects.tolist()],
        regions,
        turns,
    )
    return tuple(TypeRow(*row) for row in zip(*columns, strict=True))


def _tried_effects(curve: ErrorCurve, reference: Mask, labels: Ints) -> Floats:
    """Without a form, only a device that exists can be added. NaN where a type has none left."""
    effects, totals = np.full(labels.max() + 1, np.nan), curve.totals(reference)
    outsiders = np.flatnonzero(~reference)
    effects[labels[outsiders]] = curve(totals) - curve(totals + curve.tallies[outsiders])
    return effects
