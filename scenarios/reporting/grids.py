"""Figures with a panel for each value of the keys that the plot itself does not show."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scenarios import plots
from scenarios.plots.canvas import FONT
from scenarios.plots.words import title_of

MOST_PANELS = 12


@dataclass(frozen=True)
class Panels:
    """A table split by keys. Nothing is ever averaged over a varied key."""

    parts: list[tuple[str, pd.DataFrame]]
    count: int
    """Of the parts that there are, of which `parts` may be a sample."""
    columns: int

    @classmethod
    def of(cls, table: pd.DataFrame, keys: Sequence[str]) -> "Panels":
        if not keys:
            return cls([("", table)], 1, 1)
        groups = table.groupby(list(keys), sort=False, observed=True).indices
        places = sorted(groups.values(), key=lambda rows: rows[0])
        picked = np.linspace(0, len(places) - 1, min(len(places), MOST_PANELS)).round().astype(int)
        parts = [table.iloc[places[place]] for place in picked]
        titles = ["\n".join(_naming(key, part[key].iloc[0]) for key in keys) for part in parts]
        # Where it fits, the last key runs along each row.
        abreast = table[keys[-1]].nunique()
        if abreast not in {2, 3} or len(parts) < len(places):
            abreast = 2 if len(parts) in {2, 4} else min(len(parts), 3)
        return cls(list(zip(titles, parts, strict=True)), len(places), abreast)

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
        rows, alone = math.ceil(len(self.parts) / self.columns), len(self.parts) == 1
        title = 0.17 * (self.parts[0][0].count("\n") + 1)
        width = (4.8 if alone else 7.0) + 0.6 * names
        size = (width, rows * (height + title) + (0.9 if alone else 0.6))
        whole, axes = plots.figure(rows, self.columns, size=size, squeeze=False)
        used = list(axes.flat[: len(self.parts)])
        for ax in axes.flat[len(self.parts) :]:
            ax.remove()
        for ax, (name, part) in zip(used, self.parts, strict=True):
            draw(ax, part)
            ax.set_title(name, fontsize=FONT)
        if not alone:
            _unite(used, self.columns)
            plots.shared_legend(whole)
        return whole


def _unite(axes: list[Axes], columns: int) -> None:
    """One scale for all panels, with its labels only on the outside."""
    drawn = [ax for ax in axes if ax.axison and ax.has_data()]
    for side in "xy":
        limits = np.array([getattr(ax, f"get_{side}lim")() for ax in drawn]).reshape(-1, 2)
        for ax in drawn:
            ends = sorted([limits.min(), limits.max()], reverse=bool(limits[0, 0] > limits[0, 1]))
            ax.set(**{f"{side}lim": ends})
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


def _naming(key: str, value: object) -> str:
    text = plots.label_of(value)
    named = key in {"case", "mechanism"}
    return plots.literal(text if named else f"{title_of(key)} = {text}", 36)
