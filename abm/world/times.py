"""A column of times as seconds, and the ways to write them that could be read in two ways."""

from __future__ import annotations

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm.settings.fleet import TIME_UNITS
from learning.datasets.tables.cells import words_of
from learning.datasets.tables.reader import UserTable

# As Unix time this is the year 5138, so a larger number is in some smaller unit.
_MOST_SECONDS = 1e11
_SHORT_UNITS = {"ms": "milliseconds", "millis": "milliseconds", "min": "minutes", "h": "hours"}
_DIGITS = {
    "%Y": r"(?:19[7-9]\d|20\d\d)",
    "%y": r"[23]\d",
    "%m": "(?:0[1-9]|1[0-2])",
    "%d": r"(?:0[1-9]|[12]\d|3[01])",
    "%H": r"(?:[01]\d|2[0-3])",
    "%M": r"[0-5]\d",
    "%S": r"[0-5]\d",
}
_COMPACT = [
    date + clock
    for date in ("%Y%m%d", "%d%m%Y", "%m%d%Y", "%y%m%d")
    for clock in ("", "%H", "%H%M", "%H%M%S")
]
_YEAR_LAST = r"^(?:[^\W\d]+,? )?(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4})\b"
_WHOLE_DATE = (
    r"\d{4}[-/.](?:0?[1-9]|1[0-2])[-/.]\d"  # 2026/1/31
    r"|(?=.*[a-zA-Z]{3}).*\b\d{4}\b"  # January 31, 2026
    r"|\d\d?-[a-zA-Z]{3}-\d\d\b"  # 31-Jan-26
)
_EXPECTED = "expected seconds, or a time such as 2026-01-31 14:05:00, and found {}"


def read_seconds(table: UserTable, name: str, form: str | None) -> NDArray[np.float64]:
    """Seconds from the earliest time. `form` is one of `TIME_UNITS` or a `strptime` pattern."""
    codes, distinct = pd.factorize(table.text(name))
    times = pd.Series(distinct, dtype=object)
    if form in TIME_UNITS or (
        not form and not times.str.contains(r"\d[-/:T]\d|\d-[a-zA-Z]|\d\.\d+\.\d| \d{4}").any()
    ):
        seconds = table.numbers([name])[0].astype(float)
        if not form:
            _require_seconds(table, name, times, seconds)
        return np.asarray((seconds - seconds.min()) * TIME_UNITS[form or "seconds"])
    readings = [_parsed(times, form)] if form else [_dates(t) for t in _orders(times)]
    readings.sort(key=lambda dates: dates.isna().sum())
    expected = f"{{}} does not fit {form!r}" if form else f"{_EXPECTED}; or set `time_format`"
    table.refuse(name, readings[0].isna().to_numpy()[codes], expected)
    first, *others = ((d - d.min()).dt.total_seconds() for d in readings if d.notna().all())
    for other in others:
        problem = (
            "{} could have its day or its month first; write dates as 2026-01-31, or set "
            "`time_format`, such as '%d/%m/%Y %H:%M'"
        )
        table.refuse(name, (first != other).to_numpy()[codes], problem)
    return np.asarray(first.to_numpy(np.float64)[codes])


def _require_seconds(
    table: UserTable, name: str, times: pd.Series[Any], seconds: NDArray[np.float64]
) -> None:
    """Refuse numbers that look like anything but seconds."""

    def doubt(what: str, form: str) -> None:
        problem = f"{{}} looks like {what}. If so, set `time_format: {form}`; if not, `seconds`"
        raise table.cell_fault(name, 0, problem)

    def all_fit(form: str) -> bool:
        pattern = re.sub("%.", lambda code: _DIGITS[code[0]], form) + r"(?:\.0+)?"
        return bool(re.fullmatch(pattern, times[0]) and times.str.fullmatch(pattern).all())

    for form in _COMPACT:
        if all_fit(form):
            doubt("a date", repr(form))
    for form in ("%H%M", "%H%M%S") if times.str.match(r"0\d").any() else ():
        if all_fit(form):
            doubt("a time of day", repr(form))
    problem = "expected seconds, not a smaller unit, and found {}; set `time_format: milliseconds`"
    table.refuse(name, np.abs(seconds) > _MOST_SECONDS, problem)
    # Spreadsheets count days from 1900, and these are the years 2000 to 2049.
    if seconds.min() >= 36526 and seconds.max() < 54789 and 0 < np.ptp(seconds) < 3660:
        doubt("a spreadsheet's count of days", "days")
    for word in words_of(name):
        if (unit := _SHORT_UNITS.get(word, word.rstrip("s") + "s")) in TIME_UNITS.keys() - {
            "seconds"
        }:
            doubt(f"{unit}, by the column's name", unit)


def _orders(times: pd.Series[Any]) -> list[pd.Series[Any]]:
    """Dates such as 13/03/2026 with the year first: if the day led, and if the month did."""
    if not times.str.match(_YEAR_LAST).any():
        return [times]
    return [times.str.replace(_YEAR_LAST, iso, regex=True) for iso in (r"\3-\2-\1", r"\3-\1-\2")]


def _dates(times: pd.Series[Any]) -> pd.Series[Any]:
    """Missing wherever the text does not settle the moment."""
    times = times.str.replace(r"\s*(?:UTC|GMT)", "", regex=True)
    # A zone's letters, as in CET, give no offset. If all rows share them, none is needed.
    zones = times.str.extract(r"\s([A-Z]{2,4}T)$")[0]
    if zones.nunique(dropna=False) == 1:
        times = times.str.replace(r"\s[A-Z]{2,4}T$", "", regex=True)
    dates = _parsed(times, "ISO8601")
    if (left := dates.isna()).any():
        # The loose parser would make up a year, swap a month over 12, and drop a zone's letters.
        whole = times.str.match(_WHOLE_DATE)
        loose = left & whole & ~times.str.contains(r"\d:\d\d\S*(?: [AP]M)? [A-Z]{3,5}\b")
        dates = dates.where(~loose, _parsed(times.where(loose), "mixed"))
    return dates


def _parsed(times: pd.Series[Any], form: str) -> pd.Series[Any]:
    if "%d" in form and "%y" not in form.lower():  # `strptime` takes no day without a year.
        times, form = "1900 " + times, f"%Y {form}"
    with warnings.catch_warnings(action="ignore"):
        return pd.to_datetime(times, format=form, utc=True, errors="coerce").dt.as_unit("us")
