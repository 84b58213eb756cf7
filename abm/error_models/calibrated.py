"""SEMTS's equation 3, fitted to coalitions that were really trained."""

import logging
import math
from functools import cache, cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
lazy from scipy.optimize import nnls

from abm.error_models.coalition_losses import CoalitionLosses
from abm.error_models.trained import FromTraining
from abm.streams import stream
from mechanisms.arrays import Floats, Ints
from mechanisms.error import GOOD_FIT, Analytic, Equation3, Fit, HasSamples
from mechanisms.settings import SettingError

_COEFFICIENTS = ("data_variance", "client_variance", "floor")
_DRAWS_PER_MIX = 20
_DEVICES_AVERAGED = 5


class Calibrated(FromTraining):
    """SEMTS's equation 3 with a floor, fitted to trained coalitions by least squares."""

    kind: Literal["calibrated"] = "calibrated"
    coalitions: Annotated[int, Field(ge=9, le=10_000)] = 24
    """How many different mixes of devices to train. Nearly half are held out, to test the fit."""
    min_r_squared: Annotated[float, Field(le=1)] | None = GOOD_FIT
    """A fit with a lower held-out R^2, or with too few mixes to test, is refused. Null: never."""

    def curve(self, context: HasSamples) -> Equation3:
        return FittedEquation3(self.trials(context), self.coalitions, self.min_r_squared)


class FittedEquation3(Equation3):
    """Trains its coalitions when the first error is asked for."""

    def __init__(self, trials: CoalitionLosses, coalitions: int, least: float | None) -> None:
        self.trials, self.coalitions, self.least = trials, coalitions, least
        self.samples = trials.context.samples
        self.tallies = self.tallies_of(self.samples)

    @cached_property
    def form(self) -> Analytic:  # type: ignore[override]
        return _form({name: getattr(self.fit, name) for name in _COEFFICIENTS})

    @cached_property
    def fit(self) -> Fit:
        context = self.trials.context
        rng = stream(context.scenario.seed, "calibration", task=context.task.name)
        mixes = varied_mixes(context.samples, self.coalitions, rng)
        alike = [stand_ins(context.samples, members) for members in mixes]
        losses = iter(self.trials.losses([members for each in alike for members in each]))
        means = np.array([np.mean([next(losses) for _ in each]) for each in alike])
        found = fitted(np.array([self.tallies[members].sum(axis=0) for members in mixes]), means)
        if self.least is not None and (found.r_squared is None or found.r_squared < self.least):
            raise SettingError(
                context.scenario.key_of(context.task, "market.error"),
                f"under seed {context.scenario.seed} the calibrated error cannot be relied on: it"
                f" has {found}. Use `kind: measured`, which assumes no formula, or accept the fit"
                " with `min_r_squared: null`",
            )
        if found.poor:
            _warn_once(f"warning: do not rely on the calibrated error, which has {found}")
        return found


def fitted(totals: Floats, losses: Floats) -> Fit:
    """The fit to these coalitions' losses. From the fourth on, every second is held out.

    The test predicts those, and each of the others from a fit that leaves it out too.
    """
    # The form is linear in its coefficients, so each column is its error with that one at 1.
    units = [_form({name: float(name == one) for name in _COEFFICIENTS}) for one in _COEFFICIENTS]
    terms = np.column_stack([unit.error(*totals.T) for unit in units])
    held = np.zeros(len(losses), dtype=bool)
    held[3::2] = True
    coefficients = nnls(terms[~held], losses[~held])[0]
    r_squared = rms_error = None
    if held.any() and losses.var():
        # The few small mixes carry most of the variance, and a split can put them all on one side.
        predicted = terms @ coefficients
        for at in np.flatnonzero(~held):
            others = ~held & (np.arange(len(losses)) != at)
            predicted[at] = terms[at] @ nnls(terms[others], losses[others])[0]
        mean_square = float(np.mean((predicted - losses) ** 2))
        r_squared, rms_error = 1 - mean_square / float(losses.var()), mean_square**0.5
    return Fit(
        **dict(zip(_COEFFICIENTS, coefficients.tolist(), strict=True)),
        fitted=int((~held).sum()),
        held_out=int(held.sum()),
        r_squared=r_squared,
        rms_error=rms_error,
    )


def varied_mixes(samples: Ints, count: int, rng: np.random.Generator) -> list[Ints]:
    """Up to `count` coalitions, no two with the same sample counts.

    They are everybody, the smallest device, the largest, and then a spread of sizes and leanings.
    """
    devices = len(samples)
    extremes = [np.arange(devices), np.array([samples.argmin()]), np.array([samples.argmax()])]
    found = {np.sort(samples[members]).tobytes(): members for members in extremes}
    logs = np.log(samples)
    standing = (logs - logs.mean()) / (logs.std() or 1)
    for draw in range(_DRAWS_PER_MIX * count):
        if len(found) == count:
            break
        # Steps of the golden ratio cover the scale of sizes evenly, as does every second one.
        size = round(devices ** ((0.5 + draw * 0.6180339887) % 1))
        leaning = rng.normal(scale=2) * standing + rng.standard_normal(devices)
        members = np.sort(np.argsort(leaning)[:size])
        found.setdefault(np.sort(samples[members]).tobytes(), members)
    return list(found.values())


def stand_ins(samples: Ints, members: Ints) -> list[Ints]:
    """The coalition and, if it is small, others with the same sample counts.

    A small coalition's loss depends much on the luck of its shards, which no form can follow.
    """
    peers = [np.flatnonzero(samples == each) for each in samples[members[:_DEVICES_AVERAGED]]]
    found = {members.tobytes(): members}
    for turn in range(1, math.ceil(_DEVICES_AVERAGED / len(members))):
        moved = [
            among[(among.searchsorted(device) + turn * np.isin(members, among).sum()) % len(among)]
            for device, among in zip(members, peers, strict=True)
        ]
        found[np.sort(moved).tobytes()] = np.sort(moved)
    return list(found.values())


def _form(coefficients: dict[str, float]) -> Analytic:
    # A fit may find no data variance at all, which a user may not type.
    return Analytic().model_copy(update=coefficients)


@cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)
