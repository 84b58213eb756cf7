"""The settings of the devices, their network and their capacities."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from abm.settings.spread import Spread
from mechanisms.settings import SettingError, Settings, Share

MAX_DEVICES = 10_000_000
MAX_STATIONS = 1_000_000
MAX_ROUNDS = 10_000_000
MAX_AMOUNT = 1e15

Name = Annotated[str, Field(min_length=1, max_length=200, coerce_numbers_to_str=True)]
Headcount = Annotated[int, Field(ge=0, le=MAX_DEVICES)]
Rounds = Annotated[int, Field(ge=1, le=MAX_ROUNDS)]
Samples = Annotated[int, Field(ge=1, le=10**12)]
Amount = Annotated[float, Field(ge=0, le=MAX_AMOUNT)]
PositiveAmount = Annotated[float, Field(gt=0, le=MAX_AMOUNT)]


class Traits(Settings):
    """What a group and a real fleet both say about their devices."""

    cost: Spread[Amount] = 0
    """What one unit of work costs a device."""
    valuation: Spread[Amount] = 1
    """Multiplies the model's utility."""
    arrives: Spread[Rounds] = 1
    """A device's first round. Those that arrive after round 1 miss the pilot."""
    stays: Spread[Rounds] | None = None
    """The number of rounds after which a device leaves for good."""
    free_riders: Share = 0
    """The share of devices that take their reward, bear no cost and return the model unchanged."""
    noisy: Share = 0
    """The share of devices whose labels are noisy."""
    label_noise: Share = 0.5
    """The chance that a noisy device has the wrong label on a sample."""

    @model_validator(mode="after")
    def _noise_has_owners(self) -> Self:
        if "label_noise" in self.model_fields_set and "noisy" not in self.model_fields_set:
            raise SettingError("label_noise", "needs `noisy`, the share of devices that have it")
        return self


class Group(Traits):
    """Devices drawn alike."""

    name: Name = "device"
    """Names the group in results and in dotted keys."""
    count: Headcount | None = None
    """The number of devices; 10 if there is no `share` either."""
    share: Share | None = None
    """In place of `count`: its share of the devices that `network.devices_per_edge` draws."""
    samples: Spread[Samples]
    """The size of a device's data set."""

    @model_validator(mode="before")
    @classmethod
    def _ten_by_default(cls, typed: Any) -> Any:
        if isinstance(typed, dict) and typed.get("count") is None and typed.get("share") is None:
            return {**typed, "count": 10}
        return typed

    @model_validator(mode="after")
    def _sized_once(self) -> Self:
        if self.count is not None and self.share is not None:
            raise ValueError("give a count or a share, not both")
        return self


FleetColumn = Literal[
    "device", "edge", "group", "samples", "cost", "valuation", "compute", "bandwidth"
]
TraceColumn = Literal["device", "time", "online", "compute", "bandwidth"]


class Fleet(Traits):
    """Real devices, one to a row. A column wins over the setting of the same name."""

    file: Path
    """A CSV or Parquet table."""
    columns: dict[FleetColumn, Name] = Field(default_factory=dict)
    """The table's own name for each column that it does not call as we do."""
    samples: Spread[Samples] | None = None
    """The size of a device's data set, if no column gives it."""


class Trace(Settings):
    """A log to replay. A value holds until the device's next row."""

    path: Path
    """A CSV or Parquet table with `device`, `time` and any of `online`, `compute`, `bandwidth`."""
    columns: dict[TraceColumn, Name] = Field(default_factory=dict)
    """The table's own name for each column that it does not call as we do."""
    round_seconds: PositiveFloat = 600
    """The log's time that passes in one round."""
    start: Literal["random"] | NonNegativeFloat = "random"
    """Seconds into the log at which round 1 falls; `random` draws a time at which the run fits."""


class Network(Settings):
    """The edge stations, and the time that work and transfers take."""

    edge_stations: Annotated[int, Field(ge=1, le=MAX_STATIONS)] = 1
    """The number of regions. Groups with a `count` are dealt to them in turn."""
    devices_per_edge: Spread[Headcount] | None = None
    """The devices in each region, for groups that give a `share`; at least one in all."""
    edge_outage: Share = 0
    """The chance per round that a station goes down."""
    tasks_per_edge: Annotated[int, Field(ge=1)] | None = None
    """The most tasks that one station relays; by default, all."""
    task_review: Share = 0.2
    """The chance per round that a station turns to the tasks that pay most per device."""
    unit_seconds: Amount = 1
    """The time that a unit of work takes."""
    deadline: PositiveAmount | None = None
    """Seconds for a round's transfers and work, after which an update is lost."""
    model_mbit: Amount | None = None
    """The size of one transfer; by default the trained model's, or 0 without one."""


class Capacity(Settings):
    """How fast and how steady the devices are."""

    compute: Spread[Amount] = 1
    """Nominal compute: it multiplies the SGD steps in a unit of work."""
    bandwidth: Spread[PositiveAmount] = 10
    """Nominal bandwidth, in Mbit/s."""
    fluctuation: Share = 0
    """The largest relative departure from the nominal capacities."""
    regional_correlation: Share = 0
    """The share of the fluctuation that a region has in common."""
    persistence: Annotated[float, Field(ge=-1, le=1)] = 0
    """The AR(1) coefficient of the fluctuation from round to round."""
    coupling: Annotated[float, Field(ge=-1, le=1)] = 0
    """The correlation between what drives compute and what drives bandwidth."""
    breakdown: Share = 0
    """The chance per round that a device breaks down."""
    repair: Share = 0.5
    """The chance per round that a broken device or station is repaired."""
    trace: Trace | None = None
    """A log of real capacities and availability."""
