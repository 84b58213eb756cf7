"""Pydantic's findings, as one message about one dotted key."""

import re
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from mechanisms.parts import FAMILIES, did_you_mean
from mechanisms.settings import SettingError

_COMMA = "write decimals with a point, and no thousands separator"
_WANTED = {
    "model_type": "a mapping of settings",
    "model_attributes_type": "a word or a mapping of settings",
    "dict_type": "a mapping",
    "tuple_type": "a list",
    "too_short": "at least one entry",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "int_from_float": "a whole number",
    "float_parsing": "a number",
    "float_type": "a number",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "path_type": "a path",
}


def validated[M: BaseModel](model: type[M], typed: Any) -> M:
    """The settings that were typed, or a `SettingError` about the first fault."""
    try:
        return model.model_validate(typed)
    except ValidationError as failure:
        # A misspelt key also makes the right one missing, and the spelling is what to report.
        fault = min(
            failure.errors(), key=lambda e: e["type"] not in {"extra_forbidden", "invalid_key"}
        )
        raise _describe(model, typed, fault) from None


def _describe(model: type[BaseModel], typed: Any, fault: ErrorDetails) -> SettingError:
    keys, known = _follow(model, typed, fault)
    kind, given, context = fault["type"], fault["input"], fault.get("ctx", {})
    if isinstance(own := context.get("error"), SettingError):
        return SettingError(".".join([*keys, own.key]), own.message)
    if kind == "invalid_key":
        message = f"found the number {given} where a key should be; {_COMMA}"
    elif kind == "extra_forbidden":
        glued = "put a space after the colon, or " if ":" in keys[-1] else ""
        message = f"unknown key; {glued}{did_you_mean(keys[-1], known)}"
    elif kind == "missing":
        message = "is required"
    elif kind == "value_error":
        message = str(context["error"])
    elif kind == "union_tag_not_found":
        message = "needs a `kind`"
    elif kind in {"literal_error", "union_tag_invalid"}:
        word = str(context.get("tag", given))
        choices = re.findall(r"'(.*?)'", context.get("expected") or context["expected_tags"])
        message = f"unknown value {word!r}; {did_you_mean(word, choices)}"
    else:
        wanted = _WANTED.get(kind) or re.sub(r"^\w+ should (be|have) ", "", fault["msg"])
        comma = f"; {_COMMA}" if re.fullmatch(r"[-\d.]+,[\d,.]+", str(given)) else ""
        found = "nothing" if given is None else f"{given!r:.60}"
        message = f"expected {wanted}, and found {found}{comma}"
    return SettingError(".".join(keys), message)


def _follow(model: type[BaseModel], typed: Any, fault: ErrorDetails) -> tuple[list[str], list[str]]:
    """The keys that lead to a fault, without pydantic's union tags, and those valid beside it."""
    keys: list[str] = []
    models, known = [model], []
    for depth, step in enumerate(fault["loc"], start=1):
        if isinstance(typed, list | tuple) and isinstance(step, int):
            typed = typed[step]
            name = typed.get("name") if isinstance(typed, dict) else None
            keys.append(name if isinstance(name, str) and name and "." not in name else str(step))
        elif isinstance(typed, dict) and step in typed:
            known = list(dict.fromkeys(name for each in models for name in each.model_fields))
            typed = typed[step]
            keys.append(str(step))
            models = _models_under(models, str(step), typed)
        elif fault["type"] == "missing" and depth == len(fault["loc"]):
            keys.append(str(step))
    return keys, known


def _models_under(models: list[type[BaseModel]], key: str, typed: Any) -> list[type[BaseModel]]:
    """The classes that the value under a key may be."""
    kind = typed.get("kind") if isinstance(typed, dict) else None
    fields = [model.model_fields[key] for model in models if key in model.model_fields]
    found = [cls for field in fields for cls in _models_in(field.annotation)]
    if (family := FAMILIES.get(key)) and family.base in found:
        try:
            return [family.resolve(str(kind or family.default))]
        except ValueError:
            return []
    tagged = [cls for cls in found if "kind" in cls.model_fields]
    return [cls for cls in tagged if kind in get_args(cls.model_fields["kind"].annotation)] or found


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
