"""Whether a mechanism is sound, found by playing a scenario and trying deviations."""

from abm.audit.examination import audit
from abm.audit.findings import Audit, Finding, Verdict

__all__ = ["Audit", "Finding", "Verdict", "audit"]
