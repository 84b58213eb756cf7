"""The values of a sweep's axes, as they stand in its tables."""

from collections import Counter
from typing import Any

from pydantic import BaseModel

from mechanisms.settings import SettingError

MAX_SEEDS = 1_000_000

Label = str | int | float | bool


def labels_of(key: str, values: Any) -> list[Label]:
    """A column's values: all numbers, all true or false, or else all text."""
    if isinstance(values, dict):
        raise SettingError(key, "expected a list of values; write a key inside it dotted, as a.b")
    if not isinstance(values, list) or not values:
        found = "an empty list" if values == [] else "nothing" if values is None else text(values)
        raise SettingError(key, f"expected a list of values, such as [1, 2], and found {found:.60}")
    kinds = {type(value) for value in values}
    labels: list[Label]
    if kinds == {bool} or (kinds <= {int, float} and all(abs(v) < 2**53 for v in values)):
        labels = [float(value) for value in values] if float in kinds else values
    else:
        labels = [text(value) for value in values]
    _refuse_repeats(key, labels)
    return labels


def seeds_of(typed: Any) -> list[int]:
    """The seeds that a count or a list stands for."""
    if isinstance(typed, str) and typed.isdecimal() and len(typed) < 20:
        typed = int(typed)  # In quotes, as any number in a scenario may be.
    if type(typed) is int and 1 <= typed <= MAX_SEEDS:
        return list(range(typed))
    listed = typed if isinstance(typed, list) else []
    if not listed or not all(type(seed) is int and 0 <= seed < 2**63 for seed in listed):
        wanted = f"a count from 1 to {MAX_SEEDS:,} or a list of whole numbers from 0"
        raise SettingError("seeds", f"expected {wanted}, and found {text(typed):.60}")
    _refuse_repeats("seeds", listed)
    return listed


def text(value: Any) -> str:
    """A value on one line, much as YAML has it. Null is `none`, which pandas keeps as text."""
    if isinstance(value, BaseModel):
        kind = {"kind": value.kind} if hasattr(value, "kind") else {}
        return text(kind | value.model_dump(mode="json", exclude_unset=True))
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {text(entry)}" for key, entry in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(text, value)) + "]"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _refuse_repeats(key: str, labels: list[Any]) -> None:
    label, count = Counter(labels).most_common(1)[0]
    if count > 1:
        raise SettingError(key, f"{text(label)} is listed {count} times")
