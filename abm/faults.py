"""Failures during a run, with the part and the round that they belong to."""

from mechanisms.parts import failure_in, source_of
from mechanisms.platform.validation import ContractError
from mechanisms.settings import Part, SettingError


class RunError(RuntimeError):
    """A run that cannot go on, for a reason that its user can mend."""


def round_name(round: int) -> str:
    return f"round {round}" if round > 0 else "the pilot"


class blame:  # noqa: N801
    """Report whatever goes wrong inside as the fault of this part, or of this agent."""

    def __init__(self, role: str, part: object, round: int) -> None:
        self.role, self.part, self.round = role, part, round

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is None or isinstance(error, RunError | SettingError | MemoryError):
            return
        if isinstance(error, ContractError):
            fault = str(error)
        elif isinstance(error, Exception | SystemExit):
            fault = failure_in(source_of(type(self.part)), error)
        else:
            return
        name = self.part.kind if isinstance(self.part, Part) else type(self.part).__name__
        raise RunError(f"{self.role} {name} failed in {round_name(self.round)}: {fault}") from error
