"""The contract tests that any mechanism should pass. Subclass `MechanismContract` to run them."""

from abm.testing.suite import MechanismContract

__all__ = ["MechanismContract"]
