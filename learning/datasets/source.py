"""What every kind of `learning.dataset` does."""

from abc import abstractmethod
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from learning.datasets.blame import blamed_on
from learning.datasets.dataset import Dataset
from learning.datasets.federated import FederatedData
from learning.datasets.tables.usage import TableUsage
from learning.partitions.dealing import deal
from learning.records import Clients
from mechanisms.settings import Part, SettingError
lazy from learning.settings import Learning


class DataSource(Part):
    """Where the samples come from. Most kinds extend `DataReader`."""

    @property
    @abstractmethod
    def regression(self) -> bool:
        """Whether the targets are real numbers, so that there is a loss and no accuracy."""

    @abstractmethod
    def outline(self) -> Dataset:
        """The data set as far as it is known without a download or a seed."""

    @abstractmethod
    def check(self, settings: Learning, clients: Clients, *, validation: bool) -> None:
        """Raise `SettingError` if `federate` would, on any seed. It downloads nothing."""

    @abstractmethod
    def federate(
        self, settings: Learning, clients: Clients, seed: int, *, validation: bool
    ) -> FederatedData:
        """The samples, and whose they are."""

    def files(self) -> list[Path]:
        """The user's local files that it reads: by default, those that its settings name."""
        return [v for v in vars(self).values() if isinstance(v, Path) and not v.is_dir()]

    def usage(self, settings: Learning, clients: Clients) -> list[TableUsage]:
        """What was made of the user's tables."""
        return []


class DataReader(DataSource):
    """A fixed set of samples, which `learning.partition` deals to the clients."""

    @abstractmethod
    def read(self) -> Dataset:
        """The samples. It is called once in a process, and again if one of `files` changes."""

    def load(self) -> Dataset:
        versions = tuple(self._version(path) for path in self.files())
        return _read(_Request(self), versions)

    @property
    def regression(self) -> bool:
        return self.outline().classes is None

    def outline(self) -> Dataset:
        return self.load()

    def check(self, settings: Learning, clients: Clients, *, validation: bool) -> None:
        data = self.outline()
        if settings.standardise == "per-client" and data.test_owners is None:
            message = "per-client needs `dataset.client`, for the test rows too"
            raise SettingError("standardise", message)
        deal(settings, data, clients, None, validation=validation)

    def federate(
        self, settings: Learning, clients: Clients, seed: int, *, validation: bool
    ) -> FederatedData:
        data = self.load()
        shards = deal(settings, data, clients, seed, validation=validation)
        owners = settings.partition.owners(data, len(clients.samples), clients.ids)
        return FederatedData.scaled(data, shards, settings.standardise, owners)

    def usage(self, settings: Learning, clients: Clients) -> list[TableUsage]:
        data = self.outline()
        dealt = settings.partition.remarks(data, clients)
        first = [replace(usage, remarks=(*usage.remarks, *dealt)) for usage in data.usage[:1]]
        return [*first, *data.usage[1:]]

    def _version(self, path: Path) -> tuple[object, ...]:
        """Changes whenever the file does."""
        if not path.is_file():
            key = next((key for key, value in vars(self).items() if value == path), "path")
            raise SettingError(f"dataset.{key}", f"there is no file {path}")
        status = path.stat()
        return path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class _Request:
    """A reader as a cache's key: a plug-in's settings may hold lists, which have no hash."""

    def __init__(self, reader: DataReader) -> None:
        self.reader = reader

    def __hash__(self) -> int:
        return hash(type(self.reader))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Request) and other.reader == self.reader


@lru_cache(maxsize=3)
def _read(request: _Request, _versions: object) -> Dataset:
    with blamed_on(request.reader, "dataset"):
        data: object = request.reader.read()
    if not isinstance(data, Dataset):
        message = f"{request.reader.kind}: `read` must return a Dataset, as `from_arrays` does"
        raise SettingError("dataset", message)
    return data
