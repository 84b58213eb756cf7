"""What an audit finds."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from abm.world.population import Population

# Sums of payments and payoffs carry more rounding than the single payoffs that devices compare.
ROUNDING = 1e-9


class Verdict(StrEnum):
    """`HOLDS` is only for what was checked in full. What was sampled is at best `NONE_FOUND`."""

    HOLDS = "holds"
    NONE_FOUND = "none found"
    FAILS = "fails"
    UNTESTED = "untested"


@dataclass(frozen=True)
class Breach:
    """A counter-example."""

    amount: float
    """The money at stake: the loss, the gain, the deficit or the welfare forgone."""
    story: str
    facts: Mapping[str, Any]


@dataclass(frozen=True)
class Finding:
    """One property of one task's mechanism."""

    task: str
    mechanism: str
    property: str
    verdict: Verdict
    tries: int
    detail: str
    """The worst counter-example in words, or else what was checked."""
    counterexample: dict[str, Any] | None
    """The same in numbers. Its `amount` is the money at stake."""

    def label(self) -> str:
        """The verdict, for a table's cell."""
        if self.verdict is Verdict.NONE_FOUND:
            return f"none found in {self.tries:,} {'try' if self.tries == 1 else 'tries'}"
        return self.verdict.value


@dataclass(frozen=True)
class Exploit(Finding):
    """The search for one kind of exploit, which is its `property`. `FAILS` means that one pays."""

    @property
    def exploitability(self) -> float | None:
        """The most that the search gained, as a share of the budget; None if untested."""
        if (example := self.counterexample) is None:
            return None if self.verdict is Verdict.UNTESTED else 0.0
        # Where honest play moves no money at all, the gain is the only money at stake.
        return float(example["amount"] / (example["budget"] or example["amount"]))

    def label(self) -> str:
        if self.verdict is Verdict.FAILS:
            return f"PAYS {percent(self.exploitability or 0)} of the budget"
        return super().label()


@dataclass
class Evidence:
    """The tries so far at one property of one task, and the worst breach among them."""

    note: str
    """What was checked or, if nothing was, why not."""
    sampled: bool = False
    tries: int = 0
    worst: Breach | None = None
    undecided: bool = False
    """Whether a try could be neither passed nor failed."""

    def add(self, tries: int, breach: Breach | None = None) -> None:
        self.tries += tries
        if breach is not None and (self.worst is None or breach.amount > self.worst.amount):
            self.worst = breach

    def finding(self, task: str, mechanism: str, property: str) -> Finding:
        if (worst := self.worst) is not None:
            facts = {**worst.facts, "amount": worst.amount}
            return Finding(task, mechanism, property, Verdict.FAILS, self.tries, worst.story, facts)
        passed = Verdict.NONE_FOUND if self.sampled else Verdict.HOLDS
        verdict = passed if self.tries and not self.undecided else Verdict.UNTESTED
        return Finding(task, mechanism, property, verdict, self.tries, self.note, None)


@dataclass(frozen=True)
class Audit:
    """The findings about one scenario under one seed."""

    seed: int
    rounds: int
    findings: tuple[Finding, ...]
    searches: tuple[Exploit, ...] = ()
    """One for each task and each kind of exploit that was asked for."""

    def finding(self, property: str, task: str | None = None) -> Finding:
        """The finding about a property, for this task or else the first."""
        return _first(self.findings, property, task)

    def search(self, kind: str, task: str | None = None) -> Exploit:
        """The search for a kind of exploit, whatever it found."""
        return _first(self.searches, kind, task)

    @property
    def failures(self) -> list[Finding]:
        return [found for found in self.findings if found.verdict is Verdict.FAILS]

    @property
    def exploits(self) -> list[Exploit]:
        """The searches that found a gain."""
        return [found for found in self.searches if found.verdict is Verdict.FAILS]

    def to_dict(self) -> dict[str, Any]:
        """What `flabm audit --json` prints."""
        return vars(self) | {
            "findings": [asdict(found) for found in self.findings],
            **{
                key: [asdict(one) | {"exploitability": one.exploitability} for one in found]
                for key, found in (("searches", self.searches), ("exploits", self.exploits))
            },
        }

    def __str__(self) -> str:
        tasks = dict.fromkeys((found.task, found.mechanism) for found in self.findings)
        lines = []
        for task, mechanism in tasks:
            where = f" in task {task}" if len(tasks) > 1 else ""
            rounds = f"{self.rounds:,} round{'' if self.rounds == 1 else 's'}"
            lines += ["", f"Audit of {mechanism}{where}: {rounds}, seed {self.seed}"]
            lines += _described(self.findings, task)
            if self.searches:
                lines += ["Exploits", *_described(self.searches, task)]
        return "\n".join(lines[1:])


def _first[Found: Finding](findings: Sequence[Found], property: str, task: str | None) -> Found:
    for found in findings:
        if found.property == property and task in {None, found.task}:
            return found
    raise KeyError(property if task is None else (property, task))


def _described(findings: Sequence[Finding], task: str) -> Iterator[str]:
    for found in (found for found in findings if found.task == task):
        yield f"  {found.property.capitalize():<28}{found.label().replace('fails', 'FAILS')}"
        yield from (f"      {line}" for line in textwrap.wrap(found.detail, 90))


def device_id(population: Population, device: int) -> int | str:
    """The device as the result tables name it."""
    return int(device) if population.ids is None else str(population.ids[device])


def percent(share: float) -> str:
    return f"{100 * share:,.0f}%" if share >= 0.1 else f"{100 * share:.2g}%"


def money(amount: float) -> str:
    return f"{amount + 0.0:,.6g}"
