"""A log of availability and capacities, read from its table."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm.settings.fleet import Trace, TraceColumn
from abm.world.tables import DeviceTable, TableFile
from abm.world.times import read_seconds
from learning.datasets.tables.cells import folded
from learning.datasets.tables.usage import TableUsage
from mechanisms.arrays import Floats, Ints
from mechanisms.settings import SettingError

_VALUES = ("online", "compute", "bandwidth")
_DAY = 86_400


@dataclass(frozen=True)
class Log:
    devices: pd.Index[str]
    """Each id once, sorted, so that the order of the rows changes nothing."""
    times: Floats
    """Each moment once, in seconds from the first."""
    columns: dict[str, tuple[Ints, Floats]]
    """Filled cells by a key that orders by device and then time, so one search serves all."""
    first_seen: Floats
    """The time of each device's first `online` cell; infinite if it has none."""
    strangers: NDArray[Any]
    """The ids that are not in the fleet."""
    usage: TableUsage

    @property
    def period(self) -> float:
        """The seconds after which it repeats.

        The last rows last as long as rows usually do, unless they close a whole number of days.
        """
        span = float(self.times[-1])
        return span if span % _DAY == 0 else span + float(np.median(np.diff(self.times)))


def read_log(trace: Trace, fleet: NDArray[Any] | None) -> Log:
    """The rows of the fleet's devices or, without a fleet, all."""
    file = TableFile.at(trace.path, "capacity.trace.path", trace.columns, trace.ignore)
    return _read(file, trace.time_format, None if fleet is None else tuple(fleet))


@lru_cache(maxsize=2)
def _read(file: TableFile, time_format: str | None, fleet: tuple[str, ...] | None) -> Log:
    rows = DeviceTable(file, get_args(TraceColumn), required=["device", "time"])
    logged, names = pd.factorize(rows.table.text(rows.columns["device"]), sort=True)
    seconds = read_seconds(rows.table, rows.columns["time"], time_format)
    values = rows.numbers(_VALUES, blank=True)
    rows.refuse_lookalike("online", by_cells=True)
    rows.usage()
    if not values:
        raise rows.table.fault(f"needs a column of {', '.join(_VALUES)}; `columns` names yours")

    known = np.ones(len(names), dtype=bool) if fleet is None else pd.Index(names).isin(fleet)
    kept, remarks = known[logged], []
    if fleet is not None and not known.all():
        ours = {folded(name).rstrip(".") for name in fleet}
        slips = ~known & [folded(name).rstrip(".") in ours for name in names]
        rows.refuse("device", slips[logged], "an id to be spelt as in the fleet")
        rows.refuse("device", [not known.any()], f"a device of the fleet, such as {fleet[0]!r}")
        remarks.append(
            f"{np.sum(~kept):,} rows were passed over, as their devices are not in the fleet "
            f"({some(names[~known])})"
        )
    logged = (known.cumsum() - 1)[logged[kept]]
    times, moments = np.unique(seconds[kept] - seconds[kept].min(), return_inverse=True)
    keys = logged * len(times) + moments
    columns = {name: _by_key(keys, column[kept]) for name, column in values.items()}
    if overruled := max(_overruled(*column) for column in columns.values()):
        said = f"{overruled:,} rows give way to a later line for the same device and time"
        if overruled > max(len(keys) // 10, 1):
            message = f"{file.path}: {said}; does {rows.columns['time']!r} hold the whole time?"
            raise SettingError(file.key, message)
        remarks.append(said)
    first_seen = np.zeros(known.sum())
    if "online" in values:
        filled, first_seen = ~np.isnan(values["online"][kept]), first_seen + np.inf
        np.minimum.at(first_seen, logged[filled], times[moments[filled]])
    usage = rows.usage(*remarks)
    return Log(pd.Index(np.asarray(names[known])), times, columns, first_seen, names[~known], usage)


def some(names: NDArray[Any]) -> str:
    """The first few ids, for a message."""
    return ", ".join(map(repr, names[:3])) + (f" and {len(names) - 3:,} more" * (len(names) > 3))


def _by_key(keys: Ints, values: Floats) -> tuple[Ints, Floats]:
    filled = np.flatnonzero(~np.isnan(values))
    order = filled[np.argsort(keys[filled], kind="stable")]
    # The sentinel belongs to no device.
    return np.append(-1, keys[order]), np.append(np.nan, values[order])


def _overruled(keys: Ints, values: Floats) -> int:
    """The number of cells that a later one for the same device and moment contradicts."""
    return int(np.sum(values != values[np.searchsorted(keys, keys, side="right") - 1]) - 1)
