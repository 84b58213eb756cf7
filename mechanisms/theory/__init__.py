"""SEMTS's theory (arXiv 2408.13223, sections 3 and 4) as functions. A coalition is a list of
its devices' sample counts or, in a `Market`, its counts by type."""

from mechanisms.theory.market import Market, SocialState
from mechanisms.theory.network_effects import (
    Region,
    error,
    merger_helps,
    network_effect,
    region,
    threshold,
    turning_point,
    weighted_errors,
)
from mechanisms.theory.participation import all_or_none, fits_proposition_4_6, utility_condition

__all__ = [
    "Market",
    "Region",
    "SocialState",
    "all_or_none",
    "error",
    "fits_proposition_4_6",
    "merger_helps",
    "network_effect",
    "region",
    "threshold",
    "turning_point",
    "utility_condition",
    "weighted_errors",
]
