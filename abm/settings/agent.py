"""A user's own class of device, as a scenario names it."""

import inspect
from typing import Any, Self

from pydantic import ConfigDict, model_validator

from mechanisms.parts import class_named, did_you_mean, name_of
from mechanisms.settings import Part, SettingError, spelt_out
lazy from abm.agents.device import Device


class AgentClass(Part):
    """A subclass of `abm.Device`. Any other key sets the class attribute of that name."""

    model_config = ConfigDict(extra="allow")

    @staticmethod
    def parse(typed: Any) -> Any:
        return spelt_out(name_of(typed) if inspect.isclass(typed) else typed)

    @property
    def cls(self) -> type[Device]:
        found: type[Device] = class_named(self.kind)
        return found

    @property
    def attributes(self) -> dict[str, Any]:
        return self.model_extra or {}

    @model_validator(mode="after")
    def _is_a_device(self) -> Self:
        if not (inspect.isclass(self.cls) and issubclass(self.cls, Device)):
            raise ValueError(f"{self.kind} must be a subclass of abm.Device")
        added = sorted({*dir(self.cls)} - {*dir(Device)})
        own = [name for name in added if not inspect.isroutine(getattr(self.cls, name))]
        for name in self.attributes.keys() - own:
            raise SettingError(name, f"the class has no such attribute; {did_you_mean(name, own)}")
        return self
