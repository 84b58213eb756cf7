"""Figures with a panel for each value of the keys that the plot itself does not show."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scenarios import plots
from scenarios.formatting.words import labels_for, title_of
from scenarios.plots.cells import values_of
from scenarios.plots.style import FONT, font_size, setting
from scenarios.plots.text import letters, told_apart

MOST_PANELS = 12
_LEAST_WIDTH, _LETTER = 1.15, 0.08
"""Of a panel, and of a letter of its title, in inches."""


@dataclass(frozen=True)
class Panels:
    """A table split by keys. Nothing is ever averaged over a varied key."""

    parts: list[tuple[str, pd.DataFrame]]
    count: int
    """Of the parts that there are, of which `parts` may be a sample."""
    columns: int

    @classmethod
    def of(cls, table: pd.DataFrame, keys: Sequence[str]) -> Panels:
        if not keys:
            return cls([("", table)], 1, 1)
        values = {key: values_of(table[key]) for key in keys}
        kept = {key: len(values[key]) for key in keys}
        # Thinning the longest keys first leaves a grid, in which rows and columns still compare.
        while math.prod(kept.values()) > MOST_PANELS:
            kept[max(kept, key=lambda key: kept[key])] -= 1
        picks = [
            [values[key][round(at)] for at in np.linspace(0, len(values[key]) - 1, kept[key])]
            for key in keys
        ]
        headings = {key: _headings(key, values[key]) for key in keys}
        parts = [
            (
                "\n".join(headings[key][value] for key, value in zip(keys, cell, strict=True)),
                table[(table[list(keys)] == list(cell)).all(axis=1)],
            )
            for cell in product(*picks)
        ]
        abreast = kept[keys[-1]]
        if abreast not in {2, 3} and (abreast != 4 or len(keys) == 1):
            abreast = 2 if len(parts) in {2, 4} else min(len(parts), 3)
        return cls(parts, math.prod(map(len, values.values())), abreast)

    @property
    def remark(self) -> str:
        """For the caption."""
        shown = len(self.parts)
        left_out = f" Only {shown} of the {self.count:,} panels are shown; the tables hold all."
        return left_out if shown < self.count else ""

    def figure(
        self, draw: Callable[[Axes, pd.DataFrame], None], height: float = 2.3, names: bool = False
    ) -> Figure:
        """The panels on common scales. `height` is that of one; `names` are on the y axis."""
        alone = len(self.parts) == 1
        width = setting("figure.figsize", [4.6 + 0.8 * names if alone else 7.0])[0]
        larger = font_size() / FONT
        free = max(width - larger * (0.6 + (self._names_width(draw) if names else 0)), 1)
        columns = min(self.columns, max(int(free / larger / _LEAST_WIDTH), 1))
        rows = math.ceil(len(self.parts) / columns)
        room = free / columns / larger / _LETTER
        lines = max(
            sum(math.ceil(letters(line) / room) for line in name.split("\n"))
            for name, _ in self.parts
        )
        size = (width, (rows * (height + 0.17 * lines) + (0.9 if alone else 0.6)) * max(larger, 1))
        whole, axes = plots.figure(rows, columns, size=size, squeeze=False)
        used = list(axes.flat[: len(self.parts)])
        for ax in axes.flat[len(self.parts) :]:
            ax.remove()
        for ax, (name, part) in zip(used, self.parts, strict=True):
            if len(part):
                draw(ax, part)
            else:
                plots.note(ax, "No run finished")
            plots.title(ax, name)
        if not alone:
            _unite(used, columns)
        plots.shared_legend(whole)
        return whole

    def _names_width(self, draw: Callable[[Axes, pd.DataFrame], None]) -> float:
        """The room that the names on the y axis take, in inches."""
        _, ax = plots.figure()
        draw(ax, max((part for _, part in self.parts), key=len))
        return 0.75 * _LETTER * max(letters(name.get_text()) for name in ax.get_yticklabels())


def _unite(axes: list[Axes], columns: int) -> None:
    """One scale for all panels, with its labels only on the outside."""
    plots.share_scales(axes)
    ticks = [[label.get_text() for label in ax.get_yticklabels()] for ax in axes]
    for place, ax in enumerate(axes):
        if place % columns and ticks[place] == ticks[place - place % columns]:
            ax.tick_params(labelleft=False)
            ax.set_ylabel("")
        if place + columns < len(axes):
            ax.set_xlabel("")
        if (place + 1) % columns and place + 1 < len(axes):
            for colour_bar in list(ax.child_axes):
                colour_bar.remove()


def _headings(key: str, values: list[Any]) -> dict[Any, str]:
    prefix = "" if key in {"case", "mechanism"} else f"{plots.literal(title_of(key))} = "
    labels = told_apart(labels_for(key, values), 48)
    return {value: prefix + label for value, label in zip(values, labels, strict=True)}
