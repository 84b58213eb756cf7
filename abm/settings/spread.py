"""Settings that are one number for all, or a range to draw from."""

from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Discriminator, Tag, model_validator

from mechanisms.settings import Settings


class Range[N: float](Settings):
    """A uniform draw for each device or station. Both ends are included."""

    min: N
    max: N

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g})")
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # A class such as `Range[Amount]` is made as it is needed, and has no name to be found by.
        return Range.model_validate, (self.model_dump(),)


def _form(value: Any) -> str:
    return "(range)" if isinstance(value, dict | Range) else "(number)"


if TYPE_CHECKING:
    type Spread[N: float] = N | Range[N]
else:

    class Spread:
        """`Spread[N]` is N or a range of N. An alias would not pass N's bounds on to the range."""

        def __class_getitem__(cls, number):
            either = Annotated[number, Tag("(number)")] | Annotated[Range[number], Tag("(range)")]
            return Annotated[either, Discriminator(_form)]


def ends[N: float](spread: N | Range[N]) -> tuple[N, N]:
    """The least and the greatest value."""
    return (spread.min, spread.max) if isinstance(spread, Range) else (spread, spread)
