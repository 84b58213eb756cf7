"""Dealing the training set to the clients."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from learning.datasets.blame import blamed_on
from learning.datasets.dataset import Dataset, hold_out
from learning.draws import Purpose, generator
from learning.partitions.pool import SamplePool, ShortageError
from learning.records import Clients, Integers
from mechanisms.settings import SettingError
lazy from learning.settings import Learning

MAX_SAMPLES = 2**28
"""In all shards together: 1 GiB of row numbers."""


@dataclass(frozen=True)
class Shards:
    """Rows of the training set: the clients' one after another, and those held out."""

    rows: Integers
    validation: Integers


def deal(
    settings: Learning, data: Dataset, clients: Clients, seed: int | None, *, validation: bool
) -> Shards:
    """Give every client its samples. With no seed, raise if any seed would.

    Validation rows are kept from the clients even when nothing needs them, unless the shards
    cannot be dealt without. So runs that differ in that need still compare in pairs.
    """
    if (total := clients.samples.sum(dtype=float)) > MAX_SAMPLES:
        message = f"the devices want {total:,.0f} samples, and the limit is {MAX_SAMPLES:,}"
        raise SettingError("dataset", message)
    rows, held = _validation_split(data, settings.validation)
    if validation and not len(held):
        raise SettingError("validation", "needs a training set of at least 10 samples")
    try:
        return Shards(_deal_from(rows, settings, data, clients, seed), held)
    except SettingError as error:
        if not validation:
            everything = np.arange(len(data.targets))
            return Shards(_deal_from(everything, settings, data, clients, seed), held[:0])
        if not isinstance(error, ShortageError):
            raise
        note = f" ({len(held):,} more are held out for validation)"
        raise SettingError(error.key, error.message + note) from None


def default_samples(
    settings: Learning, count: int, ids: NDArray[Any] | None, *, validation: bool
) -> Integers | None:
    """The training rows that each of `count` clients owns, if the partition goes by owner."""
    data = settings.dataset.outline()
    if (owners := settings.partition.owners(data, count, ids)) is None or data.owners is None:
        return None
    rows = _validation_split(data, settings.validation)[0] if validation else slice(None)
    # An owner with no row wants one, so that dealing refuses it by its name.
    return np.bincount(data.owners[rows], minlength=len(data.owner_names))[owners].clip(1)


@lru_cache(maxsize=1)
def _validation_split(data: Dataset, wanted: int) -> tuple[Integers, Integers]:
    return hold_out(data.strata(), min(wanted, len(data.targets) // 10))


def _deal_from(
    rows: Integers, settings: Learning, data: Dataset, clients: Clients, seed: int | None
) -> Integers:
    partition, pool = settings.partition, SamplePool(data, rows, settings.reuse)
    with blamed_on(partition, "partition"):
        if seed is not None:
            dealt = partition.deal(pool, clients, generator(seed, Purpose.SHARDS))
        elif (tried := partition.check(pool, clients)) is None:
            return rows[:0]
        else:
            dealt = tried
        listed = not isinstance(dealt, np.ndarray)
        joined = np.concatenate(dealt) if listed else np.ravel(dealt)
        sizes = [*map(len, dealt)] if listed else clients.samples
    if len(joined) != clients.samples.sum() or not np.array_equal(sizes, clients.samples):
        pool.must_overlap(clients)
        problem = "give each client exactly its `samples`"
    elif joined.dtype.kind not in "iu" or not np.isin(joined, rows, kind="table").all():
        problem = "deal only from `pool.rows`"
    elif not settings.reuse and np.bincount(joined).max(initial=0) > 1:
        problem = "deal no row twice, unless `reuse` is true"
    else:
        return joined
    raise SettingError("partition", f"{partition.kind} must {problem}")
