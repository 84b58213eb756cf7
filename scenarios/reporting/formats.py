"""Tables as CSV and LaTeX, in which users' names stay text."""

import re

import pandas as pd

from scenarios.sweeps.summary import as_text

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
    "\N{MINUS SIGN}": "$-$",
    "\N{GREEK SMALL LETTER SIGMA}": r"$\sigma$",
    "\N{SUPERSCRIPT TWO}": "$^2$",
}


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
