"""The rules that any mechanism's answers must keep. The model checks them every round."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from mechanisms.arrays import Floats, Ints, Mask, any_of, count_of
from mechanisms.protocol import State
from mechanisms.records.explanation import Chart, Explanation
from mechanisms.records.observation import BUDGET_SLACK, Observation
from mechanisms.records.outcome import Outcome
from mechanisms.records.pay_rules import Menu, PayRule, PostedRule
from mechanisms.records.terms import ByType, Coalitions, Quote, Terms


class ContractError(ValueError):
    """An answer that breaks the protocol."""


class OverspendingError(ContractError):
    """Rewards that break the budget or the cap."""


def checked_terms(terms: object, seen: Observation) -> Terms:
    """The terms with no job for an offline device, and no whole job that cannot be in time."""
    if not isinstance(terms, Terms):
        raise ContractError(f"terms() must return Terms, not {type(terms).__name__}")
    work = checked_numbers("work", terms.work)
    if work.shape != seen.online.shape:
        raise ContractError(f"work must have the shape {seen.online.shape}, not {work.shape}")
    if any_of(work < 0):
        raise ContractError(f"work must not be negative, and is {work.min():g}")
    if seen.whole and any_of((work != 0) & (work != 1)):
        raise ContractError("work must be 0 or 1, since market.work is whole")
    work = work * (seen.online if not seen.whole or terms.rules or seen.timing.unit_fits else 0)
    types = None if terms.types is None else np.asarray(terms.types)
    if types is not None and (
        types.shape != work.shape or types.dtype.kind not in "iu" or (types[work > 0] < 0).any()
    ):
        raise ContractError("types must hold a whole number for each device, from 0 if invited")
    if isinstance(terms.quote, ByType) and types is None:
        raise ContractError("a quote that is ByType needs types")
    amounts = None if terms.amounts is None else checked_numbers("amounts", terms.amounts)
    if amounts is not None and (amounts.ndim != 2 or len(amounts) != len(work)):
        raise ContractError("amounts must have a row for each device")
    rules = tuple(_checked_rule(posted, work > 0, seen) for posted in terms.rules)
    if rules and sum(len(posted.devices) for posted in rules) != np.count_nonzero(work):
        raise ContractError("each invited device must be given exactly one rule")
    return replace(terms, work=work, types=types, amounts=amounts, rules=rules)


def _checked_rule(posted: PostedRule, invited: Mask, seen: Observation) -> PostedRule:
    rule = posted.rule
    if not isinstance(rule, PayRule | Menu):
        raise ContractError(f"expected a PayRule or a Menu, not {type(rule).__name__}")
    if seen.whole and rule.work is not None and set(rule.work) != {1}:
        raise ContractError("a rule cannot leave the work open, since market.work is whole")
    return replace(posted, devices=posted.devices[invited[posted.devices]])


def checked_quote(terms: Terms, who: Ints, joined: Coalitions) -> Quote:
    """What the terms quote to these devices."""
    given = terms.quote(who, joined)
    if not isinstance(given, Quote):
        raise ContractError(f"quote() must return a Quote, not {type(given).__name__}")
    if given.price is not None and not terms.sets_price:
        raise ContractError("a quote has a price, although sets_price is false")
    price = None if given.price is None else _one_each("price", given.price, who)
    return Quote(_one_each("reward", given.reward, who), price)


def checked_pay(paid: object, outcome: Outcome, seen: Observation) -> Floats:
    """The rewards that a mechanism has set once the work is in."""
    rewards = checked_numbers("pay", paid).copy()
    if rewards.shape != outcome.rewards.shape:
        raise ContractError(f"pay() must return the shape {seen.online.shape}, not {rewards.shape}")
    if rewards[~outcome.joined].any():
        raise ContractError("pay() paid or charged a device that did not join")
    if seen.pay_on_delivery and (rewards[outcome.steps == 0] > 0).any():
        raise ContractError("pay() paid for lost work, although market.pay is delivery")
    return rewards


def check_spending(rewards: Floats, seen: Observation) -> None:
    """Refuse a round's rewards if they break the budget or the cap."""
    allowance = 1 + 10 * BUDGET_SLACK
    if seen.budget is not None and (total := rewards.sum()) > seen.budget * allowance:
        raise OverspendingError(f"rewards of {total:.10g} are over the budget of {seen.budget:g}")
    if seen.cap is not None and any_of(rewards > seen.cap * allowance):
        largest = rewards.max()
        raise OverspendingError(f"a reward of {largest:.10g} is over the cap of {seen.cap:g}")


def checked_state(state: object) -> State:
    """The state as arrays that a checkpoint can store."""
    if not isinstance(state, dict):
        raise ContractError(f"the state must be a dict of arrays, not {type(state).__name__}")
    arrays = {name: np.asarray(value) for name, value in state.items()}
    for name, array in arrays.items():
        if not isinstance(name, str) or array.dtype.hasobject:
            raise ContractError(f"the state must map text to arrays of numbers; {name!r} does not")
    return arrays


def checked_columns(explanation: object, taken: Collection[str]) -> dict[str, float | None]:
    """An explanation's columns as plain numbers."""
    if not isinstance(explanation, Explanation):
        raise ContractError(
            f"explain() must return an Explanation, not {type(explanation).__name__}"
        )
    for name, value in explanation.columns.items():
        if not isinstance(name, str) or name in taken:
            raise ContractError(f"a column needs a name of its own, which {name!r} is not")
        if value is not None and checked_numbers(f"column {name}", value).ndim:
            raise ContractError(f"column {name} must hold one number, or None")
    return {name: None if v is None else float(v) for name, v in explanation.columns.items()}


def checked_charts(explanation: Explanation) -> list[Chart]:
    """An explanation's charts, each of which can be drawn."""
    charts = list(explanation.charts)
    for series in (series for chart in charts for series in chart.series):
        if np.asarray(series.x, dtype=float).shape != np.asarray(series.y, dtype=float).shape:
            raise ContractError(f"x and y of the series {series.label!r} differ in length")
    return charts


def checked_numbers(name: str, values: Any) -> Floats:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise ContractError(f"{name} must be numbers, not {values!r:.60}")
    array = array.astype(np.float64, copy=False)
    if count_of(np.isfinite(array)) < array.size:
        raise ContractError(f"{name} must be a finite number, not NaN or infinite")
    return array


def _one_each(name: str, values: Any, who: Ints) -> Floats:
    array = checked_numbers(name, values)
    if array.shape not in {(), who.shape}:
        raise ContractError(f"{name} must be one number, or one for each device in `who`")
    return array
