"""Who did what in a round: the network of stations and devices, and the groups as bars."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mechanisms.arrays import Ints
from scenarios.dashboard.directory import Subject
from scenarios.dashboard.focus import Focus, Panel, RunInView
from scenarios.dashboard.graphs import shown
from scenarios.dashboard.outlook import Status
from scenarios.dashboard.story import Row, misconduct, net, story

MOST_MARKS = 1200
"""Past this many devices, each row is a bar of shares."""

_WIDTH, _HEIGHT, _LEAST_BAND = 390, 320, 60
"""In pixels: the room for the marks in a figure of the usual size."""
_FLAGS = {"pays": "Paid a fee to join", "lost": "Work lost", "cheats": "Attacker or free rider"}


def networks(focus: Focus) -> Iterator[Panel]:
    """A mark's size is its device's money, on one scale in both runs."""
    directory, tables = focus.directory, [run.now.devices for run in focus.runs]
    devices = directory.population
    one_by_one = directory.rows == devices.edge_count
    rows: list[list[Row]] = [
        t.to_pylist() if t and one_by_one and len(devices) <= MOST_MARKS else [] for t in tables
    ]
    most = max((abs(net(row)) for run in rows for row in run), default=0)
    caption = f"Size shows money, up to {shown(most)}." if most else ""
    caption += "" if one_by_one else "Neighbours share a row."
    figures = [_network(focus, *each, most) for each in zip(focus.runs, rows, strict=True)]
    return focus.each("network", "Who takes part", caption, figures)


def groups(focus: Focus) -> Iterator[Panel]:
    several = len(focus.runs) > 1
    bars = [
        {"name": f"{band}: {run.name}" if several else band, "parts": parts(run.now.by_band[at])}
        for at, band in enumerate(focus.directory.bands)
        for run in focus.runs
    ]
    legend = parts(np.sum([run.now.by_band for run in focus.runs], axis=(0, 1)))
    figure = {"form": "bars", "bars": bars, "legend": legend}
    return focus.each("actions", "Actions by group", "Devices, in this round.", [figure])


def parts(counts: Ints) -> list[dict[str, Any]]:
    """The statuses that occur, each with its number of devices."""
    return [
        {"look": status.name.lower(), "label": status.words, "count": count}
        for status, count in zip(Status, counts.tolist(), strict=True)
        if count
    ]


def _network(focus: Focus, run: RunInView, rows: list[Row], most: float) -> Panel:
    directory, now = focus.directory, run.now
    one_by_one = directory.rows == directory.population.edge_count
    stations: list[dict[str, Any]] = [
        {
            "name": name if directory.population.edge_ids is not None else f"Station {name}",
            "title": f"Station {name}",
            "place": at if one_by_one else None,
            "down": bool(now.down[at]),
            "relayed": bool(now.relayed[at]),
            "parts": parts(now.by_row[at]),
            "cells": [[] for _ in directory.bands] if rows else None,
        }
        for at, name in enumerate(directory.row_names)
    ]
    marks = [_mark(run, device, row, most) for device, row in enumerate(rows)]
    for mark, row, band in zip(marks, directory.row, directory.band, strict=False):
        stations[row]["cells"][band].append(mark)
    legend = parts(now.by_row.sum(axis=0))
    for flag, label in _FLAGS.items():
        if count := sum(flag in mark["look"] for mark in marks):
            legend.append({"look": f"joined {flag}", "label": label, "count": count})
    fullest = np.zeros(1, dtype=int)
    if rows:
        fullest = np.max([list(map(len, station["cells"])) for station in stations], axis=0)
    return {
        "form": "network",
        "hint": f"Point at {'a device or ' * bool(rows)}a station, or click it. " * one_by_one,
        "task": run.model.settings.all_tasks[focus.task].name if run.model.settings.tasks else "",
        "bands": directory.bands if rows else [],
        "widths": fullest.tolist(),
        "cell": _cell(fullest, directory.rows),
        "stations": stations,
        "legend": legend,
        "subject": focus.subject,
    }


def _mark(run: RunInView, device: int, row: Row, most: float) -> dict[str, Any]:
    status, cheats = Status(row["status"]), misconduct(run.model.population, device)
    flags = {
        "pays": status is Status.JOINED and net(row) < 0,
        "lost": row["lost"],
        "cheats": cheats,
    }
    return {
        "place": device,
        "look": [status.name.lower(), *(flag for flag, holds in flags.items() if holds)],
        "size": round((0.3 + 0.7 * abs(net(row)) / (most or 1)) ** 0.5, 2),
        "title": run.model.directory.name(Subject("device", device)),
        "about": ", ".join([row["group"], *cheats]),
        "lines": story(row),
    }


def _cell(fullest: Ints, rows: int) -> int:
    """The widest square for each device with which the fullest rows would fit."""
    widths = np.maximum(_WIDTH * fullest / max(float(fullest.sum()), 1), _LEAST_BAND)
    widths *= _WIDTH / widths.sum()
    for size in range(48, 9, -1):
        if rows * size * np.ceil(fullest / np.maximum(widths // size, 1)).max() <= _HEIGHT:
            break
    return size
