"""A mechanism that plays another one, with the settings that each round's action stands for."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mechanisms import Explanation, Mechanism, Need, Observation, Outcome, State, Terms
from mechanisms.arrays import Floats, Mask
from mechanisms.learned.features import observed, summary_of
from mechanisms.learned.interface import Interface
from mechanisms.parts import failure_in, source_of
from mechanisms.platform.validation import ContractError, checked_state
from mechanisms.records.signals import BEFORE
from mechanisms.settings import SettingError
from mechanisms.state import nested, under

_INNER = "inner"


class Controlled(Mechanism):
    """Its state holds the round's `action`, a summary of the `last`, and the inner mechanism's.

    Training and use differ only in who puts the action there.
    """

    @property
    @abstractmethod
    def interface(self) -> Interface: ...

    def observation(self, seen: Observation, state: State) -> NDArray[np.float32]:
        return observed(self.interface.features, seen, state.get("last"))

    @property
    def needs(self) -> tuple[Need, ...]:  # type: ignore[override]
        return self.interface.mechanism.needs

    @property
    def keeps_budget(self) -> bool:  # type: ignore[override]
        return self.interface.mechanism.keeps_budget

    @property
    def paces_itself(self) -> bool:  # type: ignore[override]
        return self.interface.mechanism.paces_itself

    @property
    def scores_subsets(self) -> bool:  # type: ignore[override]
        return self.interface.mechanism.scores_subsets

    @property
    def signals(self) -> frozenset[str]:  # type: ignore[override]
        return self.interface.mechanism.signals | BEFORE.intersection(self.interface.features)

    @property
    def needs_learning(self) -> bool:
        observes_training = not BEFORE.isdisjoint(self.interface.features)
        return self.interface.mechanism.needs_learning or observes_training

    @property
    def probes(self) -> bool:
        return self.interface.mechanism.probes

    @property
    def sets_pay(self) -> bool:
        return self.interface.mechanism.sets_pay

    def candidates(self, seen: Observation, state: State) -> Mask:
        """They are paid before the policy acts, so the last round's action still holds."""
        wanted: Mask = self._call("candidates", state, seen)
        return wanted

    def plan(self, seen: Observation, state: State) -> State:
        return _with_inner(state, self._call("plan", state, seen))

    def terms(self, seen: Observation, state: State) -> Terms:
        terms: Terms = self._call("terms", state, seen)
        return terms

    def explain(self, seen: Observation, state: State) -> Explanation:
        told: Explanation = self._call("explain", state, seen)
        chosen = self.interface.settings(state["action"].tolist())
        columns = {f"chosen_{name}": value for name, value in chosen.items()}
        return replace(told, columns={**told.columns, **columns})

    def pay(self, seen: Observation, outcome: Outcome, state: State) -> Floats:
        rewards: Floats = self._call("pay", state, seen, outcome)
        return rewards

    def learn(self, seen: Observation, outcome: Outcome, state: State) -> State:
        learnt = _with_inner(state, self._call("learn", state, seen, outcome))
        return learnt | {"last": summary_of(seen, outcome)}

    def _call(self, method: str, state: State, *arguments: Any) -> Any:
        """The inner mechanism's answer. Until the first action it has its own settings."""
        interface, action = self.interface, state.get("action")
        own = interface.mechanism
        try:
            inner = own if action is None else interface.applied(action.tolist())
            return getattr(inner, method)(*arguments, under(_INNER, state))
        except SettingError, ContractError, MemoryError:
            raise
        except Exception as error:
            fault = failure_in(source_of(type(own)), error)
            raise ContractError(f"in {own.kind}, {fault}") from error


def _with_inner(state: State, inner: State) -> State:
    own = {name: state[name] for name in ("action", "last") if name in state}
    return own | nested(_INNER, checked_state(inner))
