"""What columns, settings and numbers are called in figures and tables."""

import re
from pathlib import PurePath
from typing import Any

import pandas as pd

from scenarios.terminal import amount

_NAMES = {
    "joined": "Joined (devices)",
    "bought": "Bought the model (devices)",
    "abstained": "Abstained (devices)",
    "offline": "Offline (devices)",
    "settled": "Settled (share of runs)",
    "price": "Mean price (money)",
    "rewards_paid": "Rewards paid (money)",
    "paid_for_nothing": "Paid for nothing (money)",
    "revenue": "Revenue (money)",
    "platform_balance": "Platform balance (money)",
    "expected_welfare": "Expected welfare (money)",
    "optimal_welfare": "Optimal welfare (money)",
    "realised_welfare": "Realised welfare (money)",
    "device_payoff": "Devices' payoff (money)",
    "steps_delivered": "Work delivered (SGD steps)",
    "clock_seconds": "Simulated time (s)",
    "train_seconds": "Training time (s)",
    "pilot_paid": "Paid for the pilot (money)",
    "total_paid": "Paid in all (money)",
    "paid_to_goal": "Paid until the goal (money)",
    "goal_reached": "Reached the goal (share of runs)",
    "market.budget": "Budget per round (money)",
    "market.cap": "Cap per device (money)",
    "market.price": "Price (money)",
    "market.cost_per_sample": "Cost per sample (money)",
    "market.error.client_variance": "Client variance σ²",
    "network.deadline": "Deadline (s)",
    "network.edge_outage": "Edge outage (chance per round)",
    "capacity.breakdown": "Breakdown (chance per round)",
    "capacity.bandwidth": "Bandwidth (Mbit/s)",
    "capacity.fluctuation": "Capacity fluctuation",
    "capacity.regional_correlation": "Regional correlation",
}
_PLAIN = {
    *("round", "rounds", "mechanism", "behaviour", "case", "task", "group", "seed"),
    *("test_accuracy", "test_loss", "accuracy_gain", "expected_error", "rounds_to_goal"),
    "payoff",
}
MINUS = "\N{MINUS SIGN}"
SHARES = {"test_accuracy", "accuracy_gain", "goal_reached", "settled"}
"""The columns that are shown as percentages."""

WELFARE_CAPTION = "What the model is worth to its holders, less the cost of the work."

_KIND_WITH_SETTINGS = re.compile(r"^\{kind: ([^,]+), (.+)\}$")


def name_of(column: str) -> str:
    """A column or a dotted key in words, with its unit. One that we do not know stays as it is."""
    if column in _PLAIN:
        return column.replace("_", " ").capitalize()
    return _NAMES.get(column, column)


def title_of(column: str) -> str:
    """The same without the unit."""
    return name_of(column).partition(" (")[0] if column in _NAMES else name_of(column)


def moment_of(column: str) -> str:
    """The part of a run that a column of the table of runs is about, as a sentence."""
    if column in {"rounds_to_goal", "paid_to_goal"}:
        return "Of the runs that reached the goal."
    whole = column in {"pilot_paid", "total_paid", "goal_reached", "clock_seconds"}
    return "Over the whole run." if whole else "In the last round."


def label_of(value: Any) -> str:
    """A swept value, or the name of a mechanism or a group, as text."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "none"
    if pd.api.types.is_bool(value):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.12g}"
    return _KIND_WITH_SETTINGS.sub(r"\1 (\2)", str(value))


def short_kind(kind: str) -> str:
    """A part's kind, without the folders of a plug-in's file."""
    return PurePath(kind).name


def number(value: float, digits: int = 4) -> str:
    """An amount, short enough for a figure."""
    return re.sub("^-", MINUS, amount(float(value), digits, longest=1e9))


def literal(text: str, longest: int = 60) -> str:
    """Text that Matplotlib draws as it stands: never as mathematics, and never left out."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    # A legend skips a label that is empty or begins with an underscore.
    return ("\u200b" if text[:1] in {"", "_"} else "") + text.replace("$", r"\$")
