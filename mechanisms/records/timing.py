"""What a platform knows of the time that a job takes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mechanisms.arrays import Floats


def punctual(seconds: Any, deadline: float | None) -> Any:
    """Whether each of these times keeps the deadline, rounding apart."""
    return seconds < np.inf if deadline is None else seconds <= deadline * (1 + 1e-12)


@dataclass(frozen=True)
class Timing:
    """A job takes its work times `unit_seconds`, plus its transfers."""

    deadline: float | None = None
    unit_seconds: float = 1.0
    transfer_seconds: Floats | float = 0.0
    """The time to allow for each device's transfers. This round's true times are hidden."""

    def __post_init__(self) -> None:
        vars(self)["transfer_seconds"] = np.asarray(self.transfer_seconds, dtype=np.float64)

    @property
    def unit_fits(self) -> bool:
        """Whether one unit of work alone keeps the deadline."""
        return bool(punctual(self.unit_seconds, self.deadline))

    def in_time(self, work: Floats) -> Floats:
        """Divisible jobs, each cut to what leaves time for its transfers."""
        if self.deadline is None or not self.unit_seconds:
            return work
        fitting = np.maximum(self.deadline - self.transfer_seconds, 0) / self.unit_seconds
        cut: Floats = np.minimum(work, fitting)
        return cut
