"""Samples from a table, and which of its columns are numbers and which categories."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from learning.datasets.builtin.file import OwnData
from learning.datasets.own.samples import FileSamples
from learning.datasets.tables.cells import folded, tidy, words_of
from learning.datasets.tables.numbers import as_numbers, is_missing
from learning.datasets.tables.reader import UserTable
from mechanisms.settings import SettingError

_TO_LEAVE_OUT = "To leave it out, list it in dataset.ignore"
_IDS = {"id", "idx", "index", "row", "unnamed"}
# An amount with a unit or a currency, a percentage, a date.
_ALMOST_A_NUMBER = r"^(?:[^\pL\d]*|(?:USD|EUR|GBP|CHF) ?)\pN"


def read_table_samples(
    source: OwnData, path: Path, key: str, like: FileSamples | None
) -> FileSamples:
    """A test file has the features of the training file, which is `like`."""
    roles = [source.outcome, *filter(None, [source.client])]
    listed = [*like.number_names, *like.categories] if like else [*(source.features or ())]
    table = UserTable(path, key, [*roles, *listed, *source.categories])
    for name in [source.outcome, *(() if like else (*source.ignore, *source.categories))]:
        table.cells(name)
    owned = source.client is not None and (like is None or source.client in table)
    owners = table.text(source.client) if source.client and owned else None
    left_out = {*map(folded, [*roles, *source.ignore])}
    features = listed or [name for name in table.unused() if folded(name) not in left_out]
    if not features:
        raise table.fault("has no columns of features")
    asked = {*map(folded, like.categories if like else source.categories)}
    if stray := asked - {*map(folded, features)}:
        raise SettingError("dataset.categories", f"{min(stray)!r} is not among the features")
    categories = {
        name: table.text(name, blank=True)
        for name in features
        if folded(name) in asked or not (like or source.tokens or _holds_numbers(table, name))
    }
    names = [name for name in features if name not in categories]
    try:
        target = [source.outcome] if source.regression else []
        numbers = table.numbers([*names, *target], blank=() if source.tokens else {*names})
    except SettingError as error:
        if (
            like
            or "expected a number" not in error.message
            or repr(source.outcome) in error.message
        ):
            raise
        hint = f"If it holds categories, list it in dataset.categories. {_TO_LEAVE_OUT}"
        raise SettingError(key, f"{error.message}. {hint}") from None
    _refuse_totals(table, [*names, *target], numbers)
    for name, values in zip(names, numbers, strict=False) if not listed else ():
        if (
            _IDS & {*words_of(name)[-1:]}
            and len(np.unique(values)) == len(values)
            and not any(values % 1)
        ):
            message = f"has ids in {name!r}, from which a model can learn the order of the rows"
            raise table.fault(f"{message}. {_TO_LEAVE_OUT}; to keep it, list dataset.features")
    outcomes = numbers[-1] if source.regression else table.text(source.outcome)
    return FileSamples(
        numbers[: len(names)].T,
        names,
        categories,
        outcomes,
        owners,
        table.usage(),
        table.cell_fault,
    )


def _holds_numbers(table: UserTable, name: str) -> bool:
    """One number among words makes them suspect, so only a column with none holds categories."""
    cells = table.cells(name)
    if re.fullmatch(r"-?\d+([.,]\d+)?", str(cells[0])) or as_numbers(cells, {}).null_count < len(
        cells
    ):
        return True
    filled = tidy(cells).filter(pc.invert(is_missing(cells)))
    if not as_numbers(filled).null_count:  # Yes and no.
        return True
    if 2 * pc.match_substring_regex(filled, _ALMOST_A_NUMBER).true_count > len(filled):
        return True
    if 2 * (count := len(pd.unique(table.text(name, blank=True)))) > max(len(table), 20):
        message = f"has {count:,} different texts in the {len(table):,} rows of {name!r}"
        raise table.fault(f"{message}, like ids or remarks. {_TO_LEAVE_OUT}")
    return False


def _refuse_totals(table: UserTable, names: list[str], numbers: NDArray[Any]) -> None:
    """Refuse a row that holds the sum of all the others, in every column that it fills."""
    if len(table) < 10 or not names:
        return
    totals = numbers.sum(axis=1, dtype=float)
    totals[np.isnan(totals)] = np.nansum(numbers[np.isnan(totals)], axis=1)
    widest = int(np.abs(totals).argmax())
    sizes: NDArray[np.float64] = np.abs(numbers[widest])
    row = int(np.nan_to_num(sizes).argmax())
    summed = np.isclose(2.0 * numbers[:, row], totals, rtol=1e-4) | np.isnan(numbers[:, row])
    if np.count_nonzero(numbers[widest]) > 3 and summed[widest] and summed.mean() >= 0.5:
        raise table.cell_fault(
            names[widest], row, "{} is the total of the other rows; remove the row"
        )
