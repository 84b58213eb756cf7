"""Excel workbooks, through openpyxl."""

import warnings
import zipfile
from collections.abc import Collection
from contextlib import closing
from datetime import timedelta
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
lazy from openpyxl import load_workbook

from learning.datasets.tables.cells import TITLE_LINES, Sheet, header_score, require_size


def read_workbook(path: Path, wanted: Collection[str]) -> Sheet:
    """The visible sheet whose header names the most wanted columns. Formulas give their values."""
    try:
        with zipfile.ZipFile(path) as archive:
            require_size(size=sum(entry.file_size for entry in archive.infolist()))
        with (
            warnings.catch_warnings(action="ignore"),  # They are about styles.
            closing(load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            return _best_sheet([s for s in book.worksheets if s.sheet_state == "visible"], wanted)
    except OSError, ValueError:
        raise
    except Exception as error:  # A damaged workbook raises a dozen unrelated types.
        raise ValueError(f"it is not a whole .xlsx workbook ({error})") from None


def _best_sheet(sheets: list[Any], wanted: Collection[str]) -> Sheet:
    headers = {}
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs write wrong ones.
        rows = sheet.iter_rows(max_row=TITLE_LINES + 1, values_only=True)
        top = [[(_text(cell) or "").strip() for cell in row] for row in rows]
        if any(map(any, top)):
            names = max(top, key=lambda row: header_score(row, wanted))
            headers[sheet] = header_score(names, wanted)[0], top.index(names) + 1, names
    if not headers:
        raise ValueError(f"it is empty, or has no header in its first {TITLE_LINES} rows")
    best, *others = sorted(headers, key=lambda sheet: -headers[sheet][0])
    score, above, names = headers[best]
    if others and 0 < score == headers[others[0]][0]:
        both = f"{best.title!r} and {others[0].title!r}"
        raise ValueError(f"the sheets {both} both fit; hide one, or save one as its own file")
    body, cells = [], 0
    for row in best.iter_rows(min_row=above + 1, values_only=True):
        body.append(row)
        require_size(cells=(cells := cells + max(len(row), len(names))))
    columns = list(zip_longest(names, *body))
    passed = ", ".join(repr(sheet.title) for sheet in others)
    return Sheet(
        [column[0] or "" for column in columns],
        [_column(column[1:]) for column in columns],
        above + 1 + np.arange(len(body)),
        remarks=(f"the sheet {best.title!r} was read, and not {passed}",) if others else (),
    )


def _column(cells: tuple[Any, ...]) -> pa.Array:
    if {*map(type, cells)} <= {int, float, type(None)} and any(type(c) is float for c in cells):
        return pa.array([None if cell is None else float(cell) for cell in cells])
    return pa.array(map(_text, cells), pa.large_string())


def _text(cell: Any) -> str | None:
    if isinstance(cell, timedelta):
        return str(cell.total_seconds())
    return None if cell is None else str(cell)
