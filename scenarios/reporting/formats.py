"""Tables and settings as CSV, LaTeX and YAML, in which users' names stay text."""

import re
from io import StringIO
from typing import Any

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from scenarios.sweeps.summary import as_text

_MINUS = "\N{MINUS SIGN}"
_LATEX = {
    **{letter: f"\\{letter}" for letter in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\textquotedbl{}",
    # After the end of a row or a rule, these would be read as its options.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    _MINUS: "$-$",
    "\N{GREEK SMALL LETTER SIGMA}": r"$\sigma$",
    "\N{SUPERSCRIPT TWO}": "$^2$",
}


def amounts(table: pd.DataFrame, share: bool = False, *, signed: bool = False) -> list[list[str]]:
    """Rows of numbers as text, all to the decimal that gives a typical one four digits."""
    values = table.to_numpy(dtype=float, na_value=np.nan) * (100 if share else 1)
    known = values[~np.isnan(values)]
    # What is this small beside the rest is rounding.
    sizes = np.abs(known[np.abs(known) > 1e-12 * np.abs(known).max(initial=0)])
    decimals = 3 - int(np.floor(np.log10(np.median(sizes)))) if len(sizes) else 0
    if share or signed:
        decimals = 1 + signed if share else decimals - 1
    while decimals > 0 and not share and np.allclose(known.round(decimals - 1), known, 1e-12, 0):
        decimals -= 1
    plain = decimals < 8 and sizes.max(initial=0) < 1e12
    form = f"{'+' * signed}z" + (f",.{max(decimals, 0)}f" if plain else ".4g")
    unit = "%" if share and not signed else ""

    def text(value: float) -> str:
        return "" if np.isnan(value) else re.sub("^-", _MINUS, f"{value:{form}}{unit}")

    return [[text(value) for value in row] for row in values]


def as_yaml(settings: dict[str, Any]) -> str:
    text, yaml = StringIO(), YAML(typ="safe", pure=True)
    yaml.default_flow_style = False
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(settings, text)
    return text.getvalue()


def as_csv(table: pd.DataFrame) -> bytes:
    """Full numbers, no cell that a spreadsheet takes for a formula, and a mark for UTF-8."""
    safe = table.rename(columns=as_text)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        texts = {cell: as_text(cell) for cell in safe[name].unique() if isinstance(cell, str)}
        if any(cell != text for cell, text in texts.items()):
            safe[name] = safe[name].astype(object).replace(texts)
    return safe.to_csv(index=False).encode("utf-8-sig")


def as_latex(shown: pd.DataFrame, words: int) -> bytes:
    """A `tabular` for booktabs, of cells that are text. The first `words` columns are names."""

    def row(cells: list[str]) -> str:
        return " & ".join(map(latex_text, cells)) + r" \\"

    lines = [
        r"% Needs \usepackage{booktabs} and \usepackage[T1]{fontenc}.",
        rf"\begin{{tabular}}{{{'l' * words}{'r' * (shown.shape[1] - words)}}}",
        r"\toprule",
        row(list(shown.columns)),
        r"\midrule",
        *map(row, shown.to_numpy().tolist()),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join([*lines, ""]).encode()


def latex_text(text: str) -> str:
    escaped = "".join(_LATEX.get(letter, letter) for letter in " ".join(text.split()))
    return re.sub(r"-(?=-)", "-{}", escaped)
