"""The sizes of shards that the data decide, where the scenario gives none."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from abm.settings.fleet import Fleet
from abm.settings.scenario import Scenario
from mechanisms.arrays import Ints
from mechanisms.settings import SettingError, faults_under
lazy from learning.partitions.dealing import default_samples


def owned_samples(scenario: Scenario, samples: Ints, ids: NDArray[Any] | None) -> Ints:
    """`samples`, with all that the device owns in place of each 0. Among tasks, the least."""
    found = []
    for task in scenario.all_tasks:
        if task.learning is not None:
            with faults_under(scenario.key_of(task, "learning")):
                own = default_samples(task.learning, len(samples), ids, validation=task.validates)
            found += [] if own is None else [own]
    if found:
        return np.where(samples > 0, samples, np.min(found, axis=0))
    if isinstance(devices := scenario.devices, Fleet):
        raise SettingError(
            "devices.samples",
            f"is required, as {devices.file} has no such column. If it has another name there, "
            "write `columns: {samples: YOURS}` under `devices`",
        )
    name = next(group.name for group in devices if group.samples is None)
    raise SettingError(f"devices.{name}.samples", "is required, unless `partition` is `column`")
