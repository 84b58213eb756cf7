"""Figures, axes and legends in the project's style. Nothing here touches pyplot."""

import math
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, FuncFormatter, MaxNLocator
from matplotlib.transforms import offset_copy

from scenarios.plots.palette import INK, PALE
from scenarios.plots.words import SHARES, literal, name_of

FONT = 9
"""In points. A figure is drawn at the size at which it is to be printed."""
LEGEND_DROP = 32
LEGEND_ROW = 11.5

_COUNTS = {"round", "rounds", "joined", "bought", "abstained", "offline", "seed"}
_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#6B7078",
    "axes.labelcolor": INK,
    "axes.labelsize": FONT,
    "axes.linewidth": 0.7,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": FONT + 1,
}
# Publishers refuse Type 3 fonts. Without dates and random ids, equal figures are equal files.
_EXPORT: dict[Any, Any] = {"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "fl-abm"}
_UNDATED: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def figure(
    rows: int = 1,
    columns: int = 1,
    *,
    size: tuple[float, float] | None = None,
    layout: str = "constrained",
    **subplots: Any,
) -> tuple[Figure, Any]:
    """A figure and its axes, as `pyplot.subplots` gives them. `size` is the whole, in inches."""
    size = size or (max(4.6, 3.5 * columns), 3.3 if rows == 1 else 3.0 * rows)
    whole = Figure(figsize=size, layout=layout)  # type: ignore[arg-type]
    with mpl.rc_context(_STYLE):
        axes = whole.subplots(rows, columns, **subplots)
    for ax in whole.axes:
        ax.tick_params(labelsize=FONT - 1, length=2.5, width=0.7, color="#6B7078", grid_color=PALE)
    return whole, axes


def encoded(whole: Figure, format: str, dpi: int = 300) -> bytes:
    """A figure as a PNG, PDF or SVG file's contents."""
    buffer = BytesIO()
    with mpl.rc_context(_EXPORT):
        whole.savefig(buffer, format=format, dpi=dpi, metadata=_UNDATED.get(format))
    return buffer.getvalue()


def save(whole: Figure, stem: str | Path) -> list[Path]:
    """Write STEM.png and STEM.pdf."""
    paths = [Path(f"{stem}.{format}") for format in ("png", "pdf")]
    for path in paths:
        path.write_bytes(encoded(whole, path.suffix[1:]))
        # The layout is found; finding it again would take as long as the drawing.
        whole.set_layout_engine("none")
    whole.set_layout_engine("constrained")
    return paths


def measure(axis: Axis, column: str, text: str | None = None) -> None:
    """Name a numeric axis after a column, and tick it in that column's unit."""
    axis.set_label_text(literal(name_of(column) if text is None else text))
    if axis.get_scale() == "linear":
        whole, most = column in _COUNTS, 7 if axis.axis_name == "y" else 6  # type: ignore[attr-defined]
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=1))
    axis.set_major_formatter(FuncFormatter(_percent) if column in SHARES else _Short())


def legend(ax: Axes, handles: Sequence[Artist] | None = None, title: str | None = None) -> None:
    """A legend under the axes, where it hides no data. `title` leads its first row."""
    handles = list(ax.get_legend_handles_labels()[0] if handles is None else handles)
    if not handles:
        return
    whole = ax.get_figure(root=True)
    assert whole is not None
    room = 72 * whole.get_figwidth() * ax.get_position().width * 1.12
    widths = [0.56 * (FONT - 1) * len(str(handle.get_label())) + 26 for handle in handles]
    columns = next((n for n in range(min(len(handles), 8), 1, -1) if _width(widths, n) <= room), 1)
    ax.legend(
        handles=handles,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=offset_copy(
            ax.transAxes, whole, y=-LEGEND_DROP if ax.axison else 0, units="points"
        ),
        ncols=math.ceil(len(handles) / math.ceil(len(handles) / columns)),
        title=title and literal(title),
        title_fontsize=FONT - 1,
        fontsize=FONT - 1,
        frameon=False,
        borderpad=0,
        borderaxespad=0,
        columnspacing=1.1,
        handlelength=1.6,
        handletextpad=0.5,
        labelspacing=0.35,
    )


def note(ax: Axes, text: str) -> None:
    """Words in place of a plot that has nothing to show."""
    ax.set_axis_off()
    ax.text(0.5, 0.5, literal(text, 200), ha="center", va="center", color="#6B7078", size=FONT)


def _width(widths: list[float], columns: int) -> float:
    return sum(max(column) for column in np.array_split(widths, columns))


def _percent(share: float, _place: int) -> str:
    return Formatter.fix_minus(f"{round(100 * share, 9) + 0.0:.10g}%")


class _Short(Formatter):
    """Ticks such as 0.25, 1.5k and 20M, with no offset or factor in the corner to overlook."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        top = max(np.abs(self.locs), default=abs(x))
        scale, suffix = next(
            ((s, letter) for s, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if top >= 10 * s),
            (1, ""),
        )
        if top >= 1e12 or not x:
            scale, suffix = 1, ""
        return self.fix_minus(f"{x / scale + 0.0:.10g}{suffix}".replace("e+", "e"))
