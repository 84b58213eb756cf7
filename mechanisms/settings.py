"""The base of all settings, and the error that names a bad one."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidatorFunctionWrapHandler, field_validator

Share = Annotated[float, Field(ge=0, le=1)]


class SettingError(ValueError):
    """A setting that cannot work. `key` is dotted, such as `market.budget`."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(key, message)
        self.key = key
        self.message = message

    def __str__(self) -> str:
        return f"{self.key}: {self.message}" if self.key else self.message


class Settings(BaseModel):
    """Frozen, typed settings. A docstring under a field describes it to users."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @field_validator("*", mode="wrap")
    @classmethod
    def _refuse_booleans_as_numbers(cls, typed: Any, parse: ValidatorFunctionWrapHandler) -> Any:
        value = parse(typed)
        if isinstance(typed, bool) and not isinstance(value, bool):
            raise ValueError("expected a number")
        return value


class Part(Settings):
    """Settings whose `kind` selects their class."""

    kind: str = ""
