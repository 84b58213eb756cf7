"""CSV and its kin. Arrow parses them; here we find the header, the separator and the lines."""

import csv
import gzip
import re
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from itertools import islice, product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from learning.datasets.tables.cells import (
    TITLE_LINES,
    Sheet,
    folded,
    header_score,
    holds,
    require_size,
)
from learning.datasets.tables.numbers import is_fraction, is_typed
from learning.records import Integers

SEPARATORS = ",;\t|"

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_LONGEST_ROW = 2**23


def read_delimited(path: Path, wanted: Collection[str]) -> Sheet:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        content, breaks = bytearray(), 0
        while block := file.read(2**20):
            content += block
            breaks += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            require_size(size=len(content))
    top = [line[0] for line in islice(_LINE.finditer(content.decode("utf-8-sig")), TITLE_LINES + 1)]
    above, separator, names = _header(top, wanted)
    require_size(cells=len(names) * (breaks or content.count(b"\r")))
    content += f"\n{separator * len(names)}".encode()  # An empty row, unless a quote swallows it.
    quoted = b'"' in content
    parse = partial(_parse, content, above, separator, len(names), quoted)
    mark, types = _plain_numbers(top[above:], separator, names, wanted)
    try:
        columns, uneven = parse(types, mark)
    except pa.ArrowInvalid:  # Further down they hold something else, which the rules must see.
        try:
            columns, uneven = parse({}, mark)
        except pa.ArrowInvalid as error:
            if "straddl" not in str(error):
                raise
            raise ValueError("a row passes the limit of 8 MiB; is a quote left open?") from None
    lines = above + _first_lines(columns if quoted else columns[:1], uneven)
    even = np.delete(np.arange(len(lines)), list(uneven))
    _refuse_open_quotes(columns if quoted else [], lines[even], separator)
    needed = max(place for place, name in enumerate(names, 1) if name)
    if fitted := _fitted(uneven, lines, separator, needed, len(names)):
        lines = np.concatenate([lines[even], list(fitted)])
        order = np.argsort(lines)
        added = (pa.array(cells, pa.large_string()) for cells in zip(*fitted.values(), strict=True))
        columns = parse({}, mark)[0] if types else columns
        columns = [pa.concat_arrays(pair).take(order) for pair in zip(columns, added, strict=True)]
        lines = lines[order]
    else:
        lines = lines[even]
    # Arrow takes a quote after a space for part of the cell.
    if quoted and f'{separator} "'.encode() in content:
        unquoted = partial(pc.replace_substring_regex, pattern=r'^ +"(.*)" *$', replacement=r"\1")
        columns = [cells if is_typed(cells) else unquoted(cells) for cells in columns]
    return Sheet(names, columns, lines, separator, mark)


def _header(top: list[str], wanted: Collection[str]) -> tuple[int, str, list[str]]:
    """The header's last line, the separator, and the names."""
    best, found = (0, 0, 0), None
    for (start, line), separator in product(enumerate(top), SEPARATORS):
        if separator == SEPARATORS[0] and 0 < len({*wanted}) == best[0] < best[2]:
            break  # No later line can name more.
        rows = csv.reader(top[start:], delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):  # Under a wrong separator, a wide line is one huge cell.
            names = [cell.strip() for cell in next(rows)]
            if line.strip(SEPARATORS + ' \r\n"') and (score := header_score(names, wanted)) > best:
                best, found = score, (start + rows.line_num, separator, names)
    if found is None:
        raise ValueError(f"it is empty, or has no header in its first {TITLE_LINES} lines")
    return found


def _plain_numbers(
    top: list[str], separator: str, names: list[str], wanted: Collection[str]
) -> tuple[str, dict[int, pa.DataType]]:
    """The decimal mark of the first rows, and the types of the columns that they leave in no doubt.

    Arrow reads those straight into numbers. `wanted` columns may be ids, so they stay text.
    """
    named, mark, types = {*map(folded, wanted)}, "", {}
    rows = [line.strip().split(separator) for line in top[:4] if '"' not in line]
    for place, (name, *cells) in enumerate(zip(names, *rows, strict=False)):
        if not cells or folded(name) in named:
            continue
        if all(cell.removeprefix("-").isdecimal() and len(cell) < 9 for cell in cells):
            types[place] = pa.int32()
        elif fraction := next(filter(is_fraction, cells), None):
            mark, types[place] = mark or ("," if "," in fraction else "."), pa.float64()
    return mark, types


def _parse(
    content: bytearray,
    above: int,
    separator: str,
    width: int,
    quoted: bool,
    types: dict[int, pa.DataType],
    mark: str,
) -> tuple[list[pa.Array], dict[int, str]]:
    """The rows that are as wide as the header, and by their places the text of the others."""
    uneven: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        uneven[row.number - 1 - above] = row.text
        return "skip"

    names = [str(place) for place in range(width)]
    table = arrow_csv.read_csv(
        pa.py_buffer(content),
        # Only a single thread numbers the rows.
        arrow_csv.ReadOptions(
            column_names=names, skip_rows=above, use_threads=False, block_size=_LONGEST_ROW
        ),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=quoted,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(
            column_types={name: types.get(int(name), pa.large_string()) for name in names},
            decimal_point=mark or ".",
            strings_can_be_null=True,
            null_values=[""],
            check_utf8=False,
        ),
    )
    columns = table.columns
    del table
    for place, chunks in enumerate(columns):  # One by one, so the table is never held twice.
        columns[place] = chunks.combine_chunks()
    return columns, uneven


def _first_lines(columns: list[pa.Array], uneven: dict[int, str]) -> Integers:
    """The line on which each row starts, from 1. A quoted cell may hold line breaks."""
    heights = np.ones(len(columns[0]) + len(uneven), np.int64)
    even = np.delete(np.arange(len(heights)), list(uneven))
    heights[list(uneven)] += np.array([text.count("\n") for text in uneven.values()], np.int64)
    for cells in columns:
        if holds(cells, "\n"):
            heights[even] += pc.count_substring(cells, "\n").fill_null(0).to_numpy()
    return np.asarray(heights.cumsum() - heights + 1)


def _refuse_open_quotes(columns: list[pa.Array], lines: Integers, separator: str) -> None:
    """An open quote makes one cell of whole rows, up to the next quoted cell or the file's end."""
    cell = rf"[^{separator}\n]*"
    row = rf'\n({cell}[{separator}])+{cell}"\s*$|\n[{separator}]{{{min(len(columns), 999)},}}$'
    for cells in columns:
        if holds(cells, "\n") and (swallowed := pc.match_substring_regex(cells, row)).true_count:
            line = lines[pc.index(swallowed, True).as_py()]
            raise ValueError(f"line {line}: a cell takes in the next rows; is a quote left open?")


def _fitted(
    uneven: dict[int, str], lines: Integers, separator: str, needed: int, width: int
) -> dict[int, list[str | None]]:
    """By their lines, the rows that differ from the header only in empty cells at the end."""
    fitted = {}
    for place, text in uneven.items():
        if text.strip(separator + " \r\n\t\N{NO-BREAK SPACE}"):
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
            if len(cells) < needed or "".join(cells[width:]).strip():
                quote = "; is a quote left open?" if "\n" in text else ""
                message = f"it has {len(cells)} cells, and the header has {needed}{quote}"
                raise ValueError(f"line {lines[place]}: {message}")
            fitted[int(lines[place])] = [cell or None for cell in (cells + [""] * width)[:width]]
    return fitted
