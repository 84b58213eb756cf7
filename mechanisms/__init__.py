"""The economics, as functions of arrays. A plug-in needs only the names exported here."""

from mechanisms.explanation import Chart, Explanation, Series
from mechanisms.needs import Need
from mechanisms.observation import Observation
from mechanisms.outcome import Action, Outcome
from mechanisms.protocol import Mechanism, State
from mechanisms.terms import ByType, Coalitions, Quote, Terms

__all__ = [
    "Action",
    "ByType",
    "Chart",
    "Coalitions",
    "Explanation",
    "Mechanism",
    "Need",
    "Observation",
    "Outcome",
    "Quote",
    "Series",
    "State",
    "Terms",
]
