"""Users' names as text in a figure."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby, takewhile
from textwrap import fill
from unicodedata import east_asian_width


def literal(text: str, longest: int = 120) -> str:
    """Text that Matplotlib draws as it stands: never as mathematics, and never left out."""
    return _escaped(_cut(_one_line(text), longest))


def told_apart(names: Iterable[str], width: int, lines: int = 1) -> list[str]:
    """Names as `literal` labels that are about so many letters wide, and that all differ.

    A long name is wrapped, and then cut. Of names that begin alike, what they share is cut.
    """
    whole = [_one_line(name) for name in names]
    widths = {name: max(int(width / _letter_width(name)), 3) for name in whole}
    short = {name: _cut(name, widths[name] * lines) for name in whole}
    long = [name for name in short if short[name] != name]
    for likeness in (lambda name: name[: widths[name] * lines // 2], short.__getitem__):
        for _, run in groupby(sorted(long, key=likeness), likeness):
            if len(alike := list(run)) > 1:
                short |= _where_they_differ(alike, min(widths[name] for name in alike) * lines)
    seen: Counter[str] = Counter()
    for name, label in short.items():
        seen[label] += 1
        short[name] += f" #{seen[label]}" * (seen[label] > 1)
    if lines > 1:
        short = {name: fill(label, widths[name]) for name, label in short.items()}
    return [_escaped(short[name]) for name in whole]


def letters(text: str) -> float:
    """The width of a text's longest line, in Latin letters."""
    return max(len(line) * _letter_width(line) for line in text.split("\n"))


def _where_they_differ(names: list[str], longest: int) -> dict[str, str]:
    alike = takewhile(lambda column: len(set(column)) == 1, zip(*names, strict=False))
    shared, kept = "".join(column[0] for column in alike), longest // 3
    # From the start of the word that differs, if that is near.
    start = max(shared.rfind(" ") + 1, len(shared) - longest // 4, kept)
    rests = {name: f"{name[:kept]}{'…' * (start > kept)}{name[start:]}" for name in names}
    return {
        name: rest if len(rest) <= longest else f"{rest[: longest - 1]}…"
        for name, rest in rests.items()
    }


def _letter_width(text: str) -> float:
    return 1 + sum(east_asian_width(c) in "WF" for c in text) / max(len(text), 1)


def _one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def _cut(text: str, longest: int) -> str:
    head, tail = longest // 2, (longest - 1) // 2
    return f"{text[:head]}…{text[-tail:]}" if len(text) > longest else text


def _escaped(text: str) -> str:
    # A legend skips a label that is empty or begins with an underscore.
    return ("\u200b" if text[:1] in {"", "_"} else "") + text.replace("$", r"\$")
