"""Text on a terminal, in which users' names stay text."""

import sys
from collections.abc import Sequence
from typing import TextIO


def show(text: object, file: TextIO | None = None) -> None:
    print(*map(printable, str(text).split("\n")), sep="\n", file=file)


def notice(text: str) -> None:
    """Tell the user something that must not pass unseen, in a script as in a command."""
    show(f"flabm: {text}", sys.stderr)


def in_words(error: BaseException) -> str:
    """An error's message, with what Python leaves unsaid."""
    if isinstance(error, KeyboardInterrupt):
        return "it was interrupted"
    if isinstance(error, MemoryError) and "out of memory" not in str(error):
        return f"out of memory: {error}".removesuffix(": ")
    return str(error) or repr(error)


def printable(line: str) -> str:
    """A line with its control characters spelt out, so that a terminal obeys none."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in line)


def table(header: Sequence[str], rows: Sequence[Sequence[str]], sides: str = "") -> str:
    """Cells in columns. `sides` has a < or a > for each, and by default all keep left."""
    lines = [[printable(cell) for cell in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    styles = [f"{s}{w}" for s, w in zip(sides or "<" * len(widths), widths, strict=True)]
    return "\n".join("  ".join(map(format, line, styles, strict=True)).rstrip() for line in lines)


def amount(value: float, digits: int, sign: str = "", longest: float = 1e15) -> str:
    """A number to so many significant digits, or more if that spares an exponent."""
    style = ".0f" if 10 ** (digits - 1) <= abs(value) < longest else f".{digits}g"
    return f"{value + 0.0:{sign},{style}}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * bool(count != 1)}"
