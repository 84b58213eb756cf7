"""Tables and settings as CSV, LaTeX and YAML, in which users' names stay text."""

import math
import re
from io import StringIO
from typing import Any

import numpy as np
import pandas as pd
from pylatexenc.latexencode import RULE_DICT, UnicodeToLatexConversionRule, UnicodeToLatexEncoder
from ruamel.yaml import YAML

from mechanisms.arrays import Floats
from scenarios.plots.words import MINUS
from scenarios.sweeps.summary import as_text

# What is this small beside the largest number is rounding.
_DUST = 1e-12
# After the end of a row or a rule, the first three would be read as its options.
_KEPT_AS_TEXT = {"[": "{[}", "]": "{]}", "*": "{*}", '"': r"\textquotedbl"}
_LATEX = UnicodeToLatexEncoder(
    conversion_rules=[
        UnicodeToLatexConversionRule(RULE_DICT, str.maketrans(_KEPT_AS_TEXT)),
        "defaults",
    ],
    unknown_char_warning=False,
)


def amounts(table: pd.DataFrame, share: bool = False, *, signed: bool = False) -> list[list[str]]:
    """Rows of numbers as text, to the decimal that gives a typical one four digits.

    A row that would lose its size or its spread at that decimal gets more.
    """
    values = table.to_numpy(dtype=float, na_value=np.nan) * (100 if share else 1)
    dust = _DUST * np.abs(np.nan_to_num(values)).max(initial=0)
    values[np.abs(values) <= dust] = 0
    sizes = np.abs(values[np.abs(values) > 0])
    usual = 1 + signed if share else _decimals(np.median(sizes), 4 - signed) if len(sizes) else 0
    while usual > 0 and not share and np.allclose(sizes.round(usual - 1), sizes, _DUST, 0):
        usual -= 1
    unit = "%" if share and not signed else ""

    def texts(row: Floats) -> list[str]:
        known = row[~np.isnan(row)]
        size = np.abs(known).max(initial=0)
        spread = np.ptp(known) if len(known) else 0
        least = [_decimals(amount, 1) for amount in (size, spread / 2) if amount > 1e-6 * size]
        decimals = max(0, usual, *least)
        form = "+" * signed + (f"z,.{decimals}f" if decimals < 8 and size < 1e12 else "z.4g")
        return ["" if np.isnan(v) else re.sub("^-", MINUS, f"{v:{form}}{unit}") for v in row]

    return [texts(row) for row in values]


def _decimals(amount: float, digits: int) -> int:
    """The decimals at which an amount shows this many significant digits."""
    return digits - 1 - math.floor(math.log10(amount))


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
    escaped = _LATEX.unicode_to_latex(" ".join(text.split()))
    return re.sub(r"-(?=-)", "-{}", escaped)
