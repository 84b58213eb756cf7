"""How hard a device works."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mechanisms.arrays import Floats, Ints

Numbers = Floats | Ints | float

EFFORTS = ("work", "data_share", "speed", "noise")
"""What a device may be left to choose."""


@dataclass(frozen=True)
class Effort:
    """Some devices' jobs. Each field is one number, or an array with devices on its last axis."""

    work: Numbers = 1.0
    """Units of work. One unit is `learning.local_steps` SGD steps at a compute capacity of 1."""
    data_share: Numbers = 1.0
    """The share of its samples that the device trains on. Its steps and its time shrink alike."""
    speed: Numbers = 1.0
    """Its processor's frequency, as a multiple of the usual one."""
    noise: Numbers = 0.0
    """The noise on its clipped update, as a multiple of `learning.clip_norm`."""
    samples: Numbers = 1.0
    """All that it holds."""
    unit_seconds: float = 1.0
    transfer_seconds: Numbers = 0.0

    @property
    def data(self) -> Any:
        """The samples that it trains on."""
        return self.data_share * self.samples

    @property
    def load(self) -> Any:
        """The computation, in units of work on all its samples."""
        return _times(self.work, self.data_share)

    @property
    def fidelity(self) -> Any:
        """1 / (1 + noise): 1 for an exact update, and near 0 for one that gives nothing away."""
        return 1 / (1 + self.noise)

    @property
    def compute_seconds(self) -> Any:
        return _times(self.load, self.unit_seconds / self.speed)

    @property
    def seconds(self) -> Any:
        return self.compute_seconds + self.transfer_seconds

    def of(self, who: Any) -> Self:
        """The efforts of some of the devices."""
        return type(self)(*[v[..., who] if varies(v) else v for v in vars(self).values()])


def varies(values: Numbers) -> bool:
    """Whether a field of an effort has an entry for each device."""
    return type(values) is not float and np.ndim(values) > 0


def _times(values: Numbers, factor: Numbers) -> Any:
    # Most efforts stay at 1, and a search multiplies by them millions of times.
    return values if isinstance(factor, float) and factor == 1 else values * factor
