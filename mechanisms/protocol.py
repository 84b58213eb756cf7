"""The protocol that every mechanism follows."""

from abc import abstractmethod
from typing import Any, ClassVar

from numpy.typing import NDArray

from mechanisms.explanation import Explanation
from mechanisms.needs import Need
from mechanisms.observation import Observation
from mechanisms.outcome import Outcome
from mechanisms.settings import Part
from mechanisms.terms import Terms

State = dict[str, NDArray[Any]]
"""All that a part remembers. It starts empty. Audits copy it and checkpoints store it."""


class Mechanism(Part):
    """Frozen settings and pure methods. Only `terms` is required.

    A round calls `plan`, `terms`, `explain` and, once the work is done, `learn`.
    A pilot round calls `learn` alone.
    """

    needs: ClassVar[tuple[Need, ...]] = ()
    keeps_budget: ClassVar[bool] = True
    """Whether `market.budget` and `market.cap` bind it, where they are set."""
    scores_subsets: ClassVar[bool] = False
    """Whether it reads `Outcome.score_of`, for which the round's updates are kept."""

    def plan(self, seen: Observation, state: State) -> State:
        """The state with any decision that later rounds should remember."""
        return state

    @abstractmethod
    def terms(self, seen: Observation, state: State) -> Terms:
        """This round's offer."""

    def explain(self, seen: Observation, state: State) -> Explanation:
        """Extra columns and charts about the offer."""
        return Explanation()

    def learn(self, seen: Observation, outcome: Outcome, state: State) -> State:
        """The state after this outcome."""
        return state
