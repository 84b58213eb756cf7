"""What a visitor has picked, and the scenarios that it adds up to."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from abm.settings.checks import checked
from abm.settings.overrides import overridden
from abm.settings.problems import validated
from abm.settings.scenario import Scenario
from abm.settings.unused import unread
from mechanisms.settings import Part, SettingError
from scenarios.dashboard.controls import Control
from scenarios.dashboard.sidebar import Sidebar, step

DOTTED_KEY = re.compile(r"`?\b([a-z]+(?:\.[a-z_]+)+)\b`?")


@dataclass(frozen=True)
class Choices:
    """The picks for one scenario. One that no control offers at the moment is passed over."""

    scenario: Scenario
    plug_ins: Sequence[Part]
    picks: Mapping[str, str]
    """The text of a stop, by the key of its control."""

    def value(self, control: Control) -> Any:
        return control.offered.get(self.picks.get(control.key, ""), control.value)

    def picking(self, picks: Mapping[str, str]) -> Choices:
        return replace(self, picks={**self.picks, **picks})

    @cached_property
    def controls(self) -> list[Control]:
        """Those of all tasks."""
        return list(Sidebar(self.plug_ins, self.value, self.scenario).controls())

    @cached_property
    def changes(self) -> dict[str, str]:
        """The picks that count."""
        return {each.key: self.picks[each.key] for each in self._changed}

    @cached_property
    def task(self) -> int:
        """The task in view."""
        names = [task.name for task in self.scenario.all_tasks]
        return names.index(
            next((self.value(c) for c in self._changed if c.key == "task"), names[0])
        )

    def shown(self) -> Iterator[Control]:
        """The controls of the task in view, and those that all tasks share."""
        tasks = self.scenario.all_tasks
        compared = [tasks[each.task or 0].name for each in self._changed if each.runs == (1,)]
        for control in self.controls:
            if control.task not in {None, self.task}:
                continue
            if control.key.endswith(".compare") and compared and not self.value(control):
                help = f"The second run has another mechanism in task {', '.join(compared)}."
                yield replace(control, none="the same mechanism", help=help)
            else:
                yield control

    def scenarios(self) -> list[Scenario]:
        """What is to be run. A setting that cannot work raises `SettingError`."""
        return [checked(typed) for typed in self._typed()]

    def idle(self) -> dict[str, str]:
        """The shown controls that can change no result, by key, each with the reason."""
        try:
            runs = [validated(Scenario, typed) for typed in self._typed()]
        except SettingError:
            return {}
        found, idle = [_unread(run) for run in runs], {}
        for control in self.shown():
            reached = [(runs[at], found[at]) for at in control.runs if at < len(runs)]
            reasons = [_reason(control, unread) for _, unread in reached]
            if reasons and all(reasons) and not any(_matters(control, run) for run, _ in reached):
                idle[control.key] = self.in_words(reasons[0])
        return idle

    def control_of(self, key: str) -> Control | None:
        """The control of a dotted key, as a message gives it. A task's need not name the task."""
        key = _dotless(self.scenario, key)
        found = (
            control
            for control in (*self.shown(), *self.controls)
            if any(f".{setting}".endswith(f".{key}") for setting in control.settings)
        )
        return next(found, None)

    def in_words(self, message: str) -> str:
        """A message with the labels of controls in place of a file's keys."""

        def label(key: re.Match[str]) -> str:
            control = self.control_of(key[1])
            return f"“{control.label}”" if control else key[1]

        return DOTTED_KEY.sub(label, message)

    @cached_property
    def _changed(self) -> list[Control]:
        return [control for control in self.controls if self.value(control) != control.value]

    def _typed(self) -> Iterator[Any]:
        for run in range(1 + any(control.runs == (1,) for control in self._changed)):
            typed = self.scenario
            for control in self._changed:
                if run in control.runs:
                    typed = overridden(typed, control.overrides(self.value(control)))
            yield typed


def _unread(scenario: Scenario) -> dict[str, str]:
    return {_dotless(scenario, each.key): each.reason for each in unread(scenario) if each.certain}


def _reason(control: Control, unread: Mapping[str, str]) -> str:
    """Why nothing that the control sets is read, or else nothing."""
    reasons = [
        next((why for key, why in unread.items() if f"{setting}.".startswith(f"{key}.")), "")
        for setting in control.settings
    ]
    return reasons[0] if reasons and all(reasons) else ""


def _matters(control: Control, run: Scenario) -> bool:
    """Whether another stop would be read. A cap above the budget is idle, but its slider is not."""
    for stop in (*control.stops[:2], control.stops[-1]) if control.slider else control.stops:
        with suppress(SettingError):
            moved = validated(Scenario, overridden(run, control.overrides(stop)))
            if not _reason(control, _unread(moved)):
                return True
    return False


def _dotless(scenario: Scenario, key: str) -> str:
    for noun, entries in (("tasks", scenario.all_tasks), ("devices", scenario.groups)):
        for place, name in enumerate(getattr(entry, "name", "") for entry in entries):
            if key.startswith(start := f"{noun}.{name}."):
                return f"{noun}.{step(name, place)}.{key.removeprefix(start)}"
    return key
