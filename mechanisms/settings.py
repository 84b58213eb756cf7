"""The base of all settings, and the error that names a bad one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidatorFunctionWrapHandler, model_validator

MAX_AMOUNT = 1e15

Amount = Annotated[float, Field(ge=0, le=MAX_AMOUNT)]
PositiveAmount = Annotated[float, Field(gt=0, le=MAX_AMOUNT)]
Count = Annotated[int, Field(ge=1, le=10**9)]
Share = Annotated[float, Field(ge=0, le=1)]


class SettingError(ValueError):
    """A setting that cannot work. `key` is dotted, such as `market.budget`."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(key, message)
        self.key = key
        self.message = message

    def __str__(self) -> str:
        return f"{self.key}: {self.message}" if self.key else self.message


@contextmanager
def faults_under(key: str) -> Iterator[None]:
    """Put this key before that of any `SettingError` raised inside."""
    try:
        yield
    except SettingError as error:
        raise SettingError(f"{key}.{error.key}".strip("."), error.message) from error


class Settings(BaseModel):
    """Frozen, typed settings. A docstring under a field describes it to users."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
    )

    @model_validator(mode="wrap")
    @classmethod
    def _refuse_booleans_as_numbers(cls, typed: Any, parse: ValidatorFunctionWrapHandler) -> Any:
        settings = parse(typed)
        for key, value in typed.items() if isinstance(typed, dict) else ():
            if _took_for_number(value, getattr(settings, key, value)):
                raise SettingError(key, "expected a number, not true or false")
        return settings


def _took_for_number(typed: Any, parsed: Any) -> bool:
    if isinstance(typed, dict) and isinstance(parsed, dict):
        typed, parsed = [*typed.values()], [*parsed.values()]
    if isinstance(typed, list | tuple) and isinstance(parsed, list | tuple):
        return any(map(_took_for_number, typed, parsed, strict=False))
    return isinstance(typed, bool) and not isinstance(parsed, bool)


class Part(Settings):
    """Settings whose `kind` selects their class."""

    kind: str = ""


def spelt_out(typed: Any) -> Any:
    """A part that was typed as its kind alone, as a mapping."""
    return {"kind": typed} if isinstance(typed, str) else typed


def listed(typed: Any) -> Any:
    """A word that was typed alone, as a list."""
    return [typed] if isinstance(typed, str) else typed
