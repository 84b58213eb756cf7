"""The differential privacy that each device has left, by Opacus's Renyi accountant."""

import math
from functools import lru_cache

import numpy as np
lazy from opacus.accountants.analysis import rdp

from mechanisms import State
from mechanisms.arrays import Floats, Mask
from mechanisms.records.effort import Numbers, varies

# Two data sets can give opposite updates, which lie two clip norms apart.
_SENSITIVITY = 2
_ORDERS = (1 + np.geomspace(1e-7, 1e7, 300)).tolist()


class PrivacyAccount:
    """Gaussian releases compose into one, whose 1 / noise^2 is the sum of theirs."""

    def __init__(self, devices: int, delta: float) -> None:
        self.delta = delta
        self.state: State = {"precision": np.zeros(devices), "noisy": np.array(False)}

    def add(self, senders: Mask, noise: Numbers, releases: int) -> None:
        if not varies(noise):
            self.state["precision"][senders] = np.inf
            return
        with np.errstate(divide="ignore"):
            self.state["precision"] += np.where(senders, releases / np.square(noise), 0)
        self.state["noisy"] = np.array(True)

    def epsilons(self) -> Floats | None:
        """An upper bound for each device: infinite once it has sent an exact update."""
        if not self.state["noisy"]:
            return None
        # Rounded up to a grid of 0.2%, so that a million devices need few calls.
        with np.errstate(divide="ignore"):
            steps = np.ceil(np.log(self.state["precision"]) * 500)
        distinct, places = np.unique(steps, return_inverse=True)
        return np.array([_epsilon(step / 500, self.delta) for step in distinct.tolist()])[places]


@lru_cache(maxsize=100_000)
def _epsilon(log_precision: float, delta: float) -> float:
    if log_precision == -math.inf:
        return 0.0
    if log_precision > 25:
        return math.inf
    noise = math.exp(-max(log_precision, -12) / 2) / _SENSITIVITY
    spent = rdp.compute_rdp(q=1, noise_multiplier=noise, steps=1, orders=_ORDERS)
    return max(float(rdp.get_privacy_spent(orders=_ORDERS, rdp=spent, delta=delta)[0]), 0)
