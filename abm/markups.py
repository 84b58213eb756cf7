"""Markups learnt by trial and error, from a device's own earnings alone."""

import numpy as np

from mechanisms import State
from mechanisms.arrays import Floats, Mask

# The weight of the latest round in what a device is used to earning.
_RECENCY = 0.3


def learnt_markups(first: Floats, step: float, state: State) -> Floats:
    """The markups to try now. Learning never takes an ask below the cost."""
    if "markup_trial" not in state:
        return first
    tried: Floats = first + step * (state["markup_steps"] + state["markup_trial"])
    return np.maximum(tried, np.minimum(first, 0))


def markups_after(payoffs: Floats, online: Mask, state: State, rng: np.random.Generator) -> State:
    """Keep each trial that earned more than usual, and pick the next: a step up, or a step down."""
    steps = state.get("markup_steps", np.zeros(len(payoffs), dtype=np.int64))
    usual = state.get("usual_payoff", payoffs)
    better = online & (payoffs > usual) & ~np.isclose(payoffs, usual, rtol=1e-9, atol=1e-12)
    return {
        "markup_steps": steps + better * state.get("markup_trial", 0),
        "markup_trial": rng.choice([-1, 1], len(payoffs)),
        "usual_payoff": np.where(online, usual + _RECENCY * (payoffs - usual), usual),
    }
