"""A folder of stored runs, with warm workers that play those that it lacks."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from abm.settings.fingerprint import IMPORTED_CODE, code_on_disk
from abm.settings.scenario import Scenario
from learning.datasets.download import downloaded
from learning.datasets.settings import Images
from scenarios.files.document import InputError
from scenarios.files.inputs import identity, input_files, published_data
from scenarios.runs.folders import JOURNAL, locked
from scenarios.runs.record import other_code
from scenarios.runs.storage import RunFolder
from scenarios.sweeps.dispatch import Job, Workers, dispatch
from scenarios.sweeps.journal import Journal, Run, open_journal
from scenarios.sweeps.local import default_count, local_workers
from scenarios.terminal import notice
lazy from scenarios.sweeps.cluster import cluster_workers


class Tally(NamedTuple):
    """How far a sweep has come, in runs."""

    stored: int
    """Those that were there before."""
    played: int
    failed: int
    left: int
    longest: str = ""
    """The run that has been under way for longest."""
    seconds: float = 0
    """For how long."""


Watcher = Callable[[Tally], None]


class Wanted(NamedTuple):
    """One scenario on some seeds."""

    key: str
    settings: str
    """The scenario as JSON."""
    seeds: Sequence[int]
    name: Callable[[int], str]
    """What progress calls its run on a seed."""


@dataclass
class Runner:
    """Each run is stored as it ends, and none is played twice. `open_runner` makes one."""

    folder: Path
    journal: Journal
    workers: int | None
    scheduler: str | None
    time_limit: float | None
    _hired: ExitStack = field(default_factory=ExitStack)
    _workers: Workers | None = None
    _count: int = 0
    _files: dict[Path, None] = field(default_factory=dict)
    _downloads: dict[Path, None] = field(default_factory=dict)

    def play(
        self, pairs: Iterable[tuple[Scenario, int]], watch: Watcher | None = None
    ) -> list[Run]:
        """The run of each checked scenario on its seed, in order. A failed one has a `failure`."""
        pairs = list(pairs)
        scenarios = {id(scenario): scenario for scenario, _ in pairs}
        cells = {place: _wanted(scenario) for place, scenario in scenarios.items()}
        wanted = [cells[id(scenario)]._replace(seeds=[int(seed)]) for scenario, seed in pairs]
        files = [path for scenario in scenarios.values() for path in input_files(scenario)]
        published = {data for scenario in scenarios.values() for data in published_data(scenario)}
        self.fill(wanted, files, published, watch)
        return [run for each in wanted if (run := self.journal.get(each.key, each.seeds[0]))]

    def fill(
        self,
        wanted: Sequence[Wanted],
        files: Iterable[Path],
        published: Iterable[Images],
        watch: Watcher | None = None,
        meanwhile: Callable[[], object] = lambda: None,
    ) -> int:
        """Play what the journal lacks, and return how many. `meanwhile` runs as workers start."""
        cells = {each.key: each for each in wanted}
        missing = self._missing(wanted)
        left, count = (
            sum(seeds.total() for seeds in missing.values()),
            sum(map(len, missing.values())),
        )
        tally = Tally(sum(len(each.seeds) for each in wanted) - left, 0, 0, left)
        if count and self._workers is None:
            self._tell_of_other_code()
        watch = watch or (lambda _: None)
        watch(tally)
        if not count:
            return 0
        workers = self._hire([cells[key] for key in missing], files, published, count)
        meanwhile()
        jobs = (Job(key, seed, cells[key].settings) for key in missing for seed in missing[key])
        for runs, longest, seconds in dispatch(jobs, count, workers):
            self.journal.add(runs)
            played = sum(missing[run.key][run.seed] for run in runs)
            failed = sum(missing[run.key][run.seed] for run in runs if run.failure is not None)
            name = cells[longest.key].name(longest.seed) if longest else ""
            counts = tally.played + played, tally.failed + failed, tally.left - played
            tally = Tally(tally.stored, *counts, name, seconds)
            watch(tally)
        return count

    def _tell_of_other_code(self) -> None:
        made_with = self.journal.latest_versions()
        if made_with is not None and (other := other_code(made_with)):
            notice(
                f"the runs in {self.folder} were made by {other}. They stay in its journal, but"
                " results of different code are never mixed, so they are played anew."
            )

    def _missing(self, wanted: Sequence[Wanted]) -> dict[str, Counter[int]]:
        """How often each run that is not stored is wanted. Equal scenarios share their runs."""
        missing: dict[str, Counter[int]] = {}
        finished: tuple[str, set[int]] = "", set()
        for key, _, seeds, _ in wanted:
            if key != finished[0]:
                finished = key, self.journal.finished(key)
            if lacking := [seed for seed in seeds if seed not in finished[1]]:
                missing.setdefault(key, Counter()).update(lacking)
        return missing

    def _hire(
        self, wanted: list[Wanted], files: Iterable[Path], published: Iterable[Images], jobs: int
    ) -> Workers:
        """The workers of the last call, unless these runs need more of them or other files."""
        # Once and here, so that workers need no network and do not all download at once.
        downloads = [path for source in published for path in downloaded(source).files()]
        if self.scheduler is None:
            most = self.workers or default_count(each.settings for each in wanted)
            if self._workers is None or not min(most, jobs) <= self._count <= most:
                self._hired.close()
                self._count = min(most, jobs)
                self._workers = self._hired.enter_context(
                    local_workers(self._count, self.time_limit)
                )
            return self._workers
        sent = len(self._files) + len(self._downloads)
        self._files |= dict.fromkeys(files)
        self._downloads |= dict.fromkeys(downloads)
        if self._workers is None or len(self._files) + len(self._downloads) > sent:
            self._hired.close()
            parcel = list(self._files), list(self._downloads)
            cluster = cluster_workers(self.scheduler, *parcel, self.folder, self.time_limit)
            self._workers = self._hired.enter_context(cluster)
        return self._workers


@contextmanager
def open_runner(
    out: str | Path,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    time_limit: float | None = None,
    claim: Callable[[Path], None] = lambda _: None,
) -> Iterator[Runner]:
    """Hold a folder for one block. Workers start when first needed, and end with the block.

    A run that takes over `time_limit` seconds fails. `claim` may refuse the locked folder.
    """
    if workers is not None and scheduler is not None:
        raise InputError("give workers or a scheduler, not both: a cluster has its own workers")
    if workers is not None and workers < 1:
        raise InputError(f"workers: expected at least 1, and found {workers}")
    if time_limit is not None and not 0 < time_limit <= 10**6:
        raise InputError(f"time limit: expected over 0 and up to 1,000,000 s, not {time_limit:g}")
    if code_on_disk() != IMPORTED_CODE:
        raise InputError("fl-abm's files have changed since Python imported them; restart Python")
    with locked(folder := Path(out)):
        if RunFolder(folder).claimed:
            raise InputError(f"{folder} holds the results of a single run; choose another folder")
        claim(folder)
        with open_journal(folder / JOURNAL) as journal, ExitStack() as hired:
            yield Runner(folder, journal, workers, scheduler, time_limit, hired)


def _wanted(scenario: Scenario) -> Wanted:
    """Under the key that a sweep's cell would have, so that the two share their runs."""
    plain = scenario.model_copy(update={"seed": 0, "record_devices": False})
    kinds = ", ".join(f"mechanism={task.mechanism.kind}" for task in plain.all_tasks)
    settings = json.dumps(plain.model_dump(mode="json"))
    return Wanted(identity(plain), settings, [], lambda seed: f"{kinds}, seed={seed}")
