"""The three tiers in one round: macro stations, edge stations and devices."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D

from abm.market.ledger import OFFLINE, Entry
from abm.world.population import Population
from mechanisms import Action
from mechanisms.arrays import Floats, Ints, Mask
from scenarios.formatting.numbers import number
from scenarios.plots.canvas import legend, note
from scenarios.plots.palette import GREEN, GREY, INDIGO, INK, OUTCOMES, VERMILION
from scenarios.plots.style import font_size
from scenarios.plots.text import letters, told_apart
lazy from abm.model import FederatedModel

MOST_DEVICES = 1200
MOST_REGIONS = 40
"""Past either, a region is a bar of shares. Past this many regions, neighbours share a bar."""

_MOST_BANDS = 6
_ROW_LETTERS, _LEAST_LETTERS = 46, 6
_MACRO, _EDGE, _TOP = 0.95, 0.78, 0.70
_REFUSED, _ELSEWHERE = OFFLINE + 1, OFFLINE + 2
_STATES = {
    Action.JOIN: ("Joins", OUTCOMES["joined"], "o"),
    Action.BUY: ("Buys", OUTCOMES["bought"], "s"),
    _ELSEWHERE: ("Joins another task", GREEN, "D"),
    _REFUSED: ("Refuses", OUTCOMES["refused"], "v"),
    Action.ABSTAIN: ("Not invited", "#AEB3BB", "."),
    OFFLINE: ("Offline", OUTCOMES["offline"], "x"),
}


@dataclass(frozen=True)
class Seating:
    """Each device's place, which depends on the roster alone."""

    x: Floats
    y: Floats
    spacing: float
    """The least distance between two devices, in points."""
    bands: dict[float, str]
    """The height of each band of devices, with its name."""


def network(
    ax: Axes, model: FederatedModel, task: int = 0, most_money: float | None = None
) -> None:
    """What each device did for a task in the last round.

    A marker's area shows its money. Networks with the same `most_money` share that scale.
    """
    if not model.last:
        return note(ax, "The network appears after the first round")
    entry, population = model.last[task], model.population
    working = np.logical_or.reduce([each.outcome.joined for each in model.last])
    elsewhere = working & (entry.states == Action.ABSTAIN)
    states = np.select([elsewhere, entry.refused], [_ELSEWHERE, _REFUSED], entry.states)
    columns = min(population.edge_count, MOST_REGIONS)
    column_of = np.arange(population.edge_count) * columns // population.edge_count
    ax.set(xlim=(0, columns), ylim=(0, 1))

    if len(population) > MOST_DEVICES or columns < population.edge_count:
        keys = _shares(ax, states, column_of[population.edge], columns)
        bands = {_TOP / 2: f"{len(population):,}\ndevices,\nas shares"}
    else:
        whole = ax.get_figure(root=True)
        assert whole is not None
        width, height = 72 * whole.get_size_inches() * ax.get_position().size
        seating = seat(population, width, height)
        keys, bands = _devices(ax, entry, states, seating, columns, most_money), seating.bands
    if len(model.last) == 1:
        keys = [key for key in keys if key.get_label() != _STATES[_ELSEWHERE][0]]
    if not model.relays.all():
        next(key for key in keys if key.get_label() == "Offline").set_label("Offline or unreached")
    keys += _stations(ax, model, task, column_of)

    tiers = {_MACRO: "Macro station", _EDGE: "Edge stations"} | bands
    ax.set_yticks(list(tiers), list(tiers.values()))
    firsts = np.unique(column_of, return_index=True)[1]
    names = firsts if population.edge_ids is None else population.edge_ids[firsts]
    _name_regions(ax, [str(name) for name in names])
    together = math.ceil(population.edge_count / columns)
    ax.set_xlabel("Region" if together == 1 else f"Regions, up to {together:,} to a bar")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return legend(ax, keys)


def _name_regions(ax: Axes, names: list[str]) -> None:
    """On one row if they fit, or else on two by turns. Only in a crowd are some left out."""
    room, longest = _ROW_LETTERS / len(names), max(map(letters, names)) + 1
    rows = 1 if longest <= room else 2
    step = math.ceil(min(longest, _LEAST_LETTERS) / (rows * room))
    labels = told_apart(names[::step], int(step * rows * room) - 1)
    staggered = ["\n" * (place % rows) + label for place, label in enumerate(labels)]
    ax.set_xticks(np.arange(0.5, len(names), step), staggered)


def seat(population: Population, width: float, height: float) -> Seating:
    """Devices in rows under their station, with a band for each group, on axes of this size."""
    banded = 1 < len(population.group_names) <= _MOST_BANDS
    band = population.group if banded else np.zeros_like(population.group)
    regions = population.edge_count
    cell = band * regions + population.edge
    sizes = np.bincount(cell, minlength=(band.max() + 1) * regions)
    order = np.lexsort((population.group, cell))
    place = np.argsort(order) - (sizes.cumsum() - sizes)[cell]

    fullest = sizes.reshape(-1, regions).max(axis=1)
    gap = 0.4 * (fullest > 0)

    def spacing(abreast: int) -> float:
        rows = (np.ceil(fullest / abreast) + gap).sum()
        return float(min(0.86 * width / regions / abreast, _TOP * height / rows))

    abreast = max(range(1, fullest.max() + 1), key=spacing)
    depths = np.ceil(fullest / abreast) + gap
    row_height = _TOP / depths.sum()
    tops = _TOP - row_height * (depths.cumsum() - depths)
    names = told_apart(population.group_names, 15, lines=2) if banded else ["Devices"]
    return Seating(
        x=population.edge + 0.07 + 0.86 * (place % abreast + 0.5) / abreast,
        y=tops[band] - row_height * (place // abreast + 0.7),
        spacing=spacing(abreast),
        bands={
            top - row_height * depth / 2: name
            for top, depth, name in zip(tops, depths, names, strict=False)
            if depth
        },
    )


def _devices(
    ax: Axes, entry: Entry, states: Ints, seating: Seating, columns: int, most_money: float | None
) -> list[Line2D]:
    boxes = _boxes(np.arange(columns), np.zeros(columns), np.full(columns, _TOP))
    ax.add_collection(PolyCollection(boxes, facecolors="#F1F3F5", linewidths=0))
    outcome, keys = entry.outcome, []
    money = outcome.rewards - outcome.prices
    widest, most = min(0.86 * seating.spacing, 20), max(np.abs(money).max(), most_money or 0)
    areas = widest**2 * (0.25 + 0.75 * np.abs(money) / (most or np.inf))

    def draw(who: Mask, label: str, marker: str, area: Floats, **colours: Any) -> None:
        if who.any():
            ax.scatter(seating.x[who], seating.y[who], area[who], marker=marker, **colours)
        edge = colours.get("edgecolors", colours["facecolors"])
        keys.append(_key(label, marker, colours["facecolors"], edge))

    pays_to_join = (states == Action.JOIN) & (money < 0)
    for state, (label, colour, marker) in _STATES.items():
        who, area = (states == state) & ~pays_to_join, areas * (0.75 if marker in "sD" else 1)
        draw(who, label, marker, area, facecolors=colour, linewidths=1.1 * (marker == "x"))
        if state == Action.JOIN and pays_to_join.any():
            draw(pays_to_join, "Joins and pays", "o", areas, facecolors="white", edgecolors=colour)
    if (lost := entry.delivery.lost > 0).any():
        ring = (np.sqrt(areas) + 3) ** 2
        draw(lost, "Work lost", "o", ring, facecolors="none", edgecolors=VERMILION, linewidths=1.4)
    if most:
        keys.append(_key(f"Size: money, up to {number(most, digits=3)}", "o", "white", GREY, 9))
    return keys


def _shares(ax: Axes, states: Ints, column: Ints, columns: int) -> list[Line2D]:
    cells = np.bincount(states * np.int64(columns) + column, minlength=len(_STATES) * columns)
    counts = cells.reshape(-1, columns)
    heights, low = _TOP * counts / np.maximum(counts.sum(axis=0), 1), np.zeros(columns)
    for state, (_, colour, _) in _STATES.items():
        boxes = _boxes(np.arange(columns), low, low + heights[state])
        ax.add_collection(PolyCollection(boxes, facecolors=colour, linewidths=0))
        low = low + heights[state]
    return [_key(label, "s", colour, colour) for label, colour, _ in _STATES.values()]


def _stations(ax: Axes, model: FederatedModel, task: int, column_of: Ints) -> list[Line2D]:
    columns, tasks = column_of[-1] + 1, len(model.macro_stations)
    edges, macros = np.arange(columns) + 0.5, (np.arange(tasks) + 0.5) * columns / tasks
    down = np.bincount(column_of, model.world.down) > 0
    links = [[(x, _EDGE), (x, _TOP)] for x in edges]
    others: list[Any] = []
    for place, entry in enumerate(model.last):
        # `model.relays` is already that of the next round.
        reached = np.bincount(column_of[model.population.edge], entry.game.seen.online, columns) > 0
        lines = [[(macros[place], _MACRO), (x, _EDGE)] for x in edges[reached]]
        links, others = (links + lines, others) if place == task else (links, others + lines)
    ax.add_collection(LineCollection(others, colors="#E3E5E8", linewidths=0.7, zorder=0.8))
    ax.add_collection(LineCollection(links, colors=GREY, linewidths=0.7, zorder=0.9))

    shades = [INDIGO if place == task else GREY for place in range(tasks)]
    ax.scatter(macros, np.full(tasks, _MACRO), 190, shades, marker="h", clip_on=False, zorder=3)
    if 1 < tasks <= _MOST_BANDS:
        names = told_apart((each.task.name for each in model.macro_stations), 36 // tasks)
        for x, name in zip(macros, names, strict=True):
            offset: dict[str, Any] = {"xytext": (10, 2), "textcoords": "offset points"}
            ax.annotate(name, (x, _MACRO), size=font_size(-1), **offset)
    area = min(75, 1800 / columns)
    ax.scatter(edges[~down], np.full((~down).sum(), _EDGE), area, INK, marker="^", linewidths=0)
    if not down.any():
        return []
    ax.scatter(edges[down], np.full(down.sum(), _EDGE), 1.3 * area, VERMILION, marker="X", lw=0)
    alone = columns == len(column_of)
    return [_key("Station down" if alone else "A station is down", "X", VERMILION, VERMILION)]


def _boxes(column: Ints, low: Floats, high: Floats) -> list[Floats]:
    left, right = column + 0.05, column + 0.95
    corners = np.array([(left, low), (right, low), (right, high), (left, high)])
    return list(corners.transpose(2, 0, 1))


def _key(label: str, marker: str, face: str, edge: str, size: float = 6) -> Line2D:
    return Line2D([], [], ls="", label=label, marker=marker, ms=size, mfc=face, mec=edge)
