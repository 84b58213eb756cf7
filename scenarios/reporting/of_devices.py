"""The parts of a run's report that come from its table of devices.

That table can be far larger than memory, so it is read a batch at a time.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from scenarios import plots
from scenarios.files.document import InputError
from scenarios.formatting.numbers import amounts
from scenarios.formatting.tables import names, whole
from scenarios.reporting.contents import Illustration, Table, drawn_alone
from scenarios.runs.result import Result

_MOST_REGIONS = 200
_EFFORTS = {
    "work": ("Mean work", "mean"),
    "data_share": ("Mean share of data", "mean"),
    "speed": ("Mean speed", "mean"),
    "noise": ("Mean noise", "mean"),
    "epsilon": ("Largest epsilon", "max"),
    "joules": ("Energy in all (J)", "sum"),
}


def capacity_figures(result: Result, task: str) -> Iterator[Illustration]:
    roster = result.population
    if roster["compute"].isna().all():  # A deployed run does not know it.
        return
    edges, regions = pd.factorize(roster["edge"], sort=True)
    shown, rounds = min(len(regions), _MOST_REGIONS), int(result.rounds["round"].max())
    devices, sums = pd.Index(roster["device"]), np.zeros((2, rounds * shown))
    for rows in _batches(result, task, ["round", "device", "compute"], ds.field("online")):
        who = devices.get_indexer(rows["device"])
        kept = edges[who] < shown
        cells = ((rows["round"].to_numpy() - 1) * shown + edges[who])[kept]
        np.add.at(sums[0], cells, rows["compute"].to_numpy()[kept])
        np.add.at(sums[1], cells, roster["compute"].to_numpy()[who[kept]])
    if np.array_equal(*sums) and sums.all():
        return
    places = {
        "round": np.arange(rounds).repeat(shown) + 1,
        "edge": np.tile(regions[:shown], rounds),
    }
    online = pd.DataFrame(places | {"compute": sums[0], "nominal": sums[1]})
    some = f" The first {shown} of {len(regions):,} regions." if shown < len(regions) else ""
    caption = f"The compute of the devices that were online.{some}"
    draw = partial(drawn_alone, plots.capacity_by_region, online)
    yield Illustration("capacity", "Capacity by region", caption, draw)


def effort_tables(result: Result, task: str) -> Iterator[Table]:
    """What each group's joiners gave, where that is more than an amount of work."""
    joined = _batches(result, task, ["group", *_EFFORTS], ds.field("action") == "J")
    parts = [rows.groupby("group", sort=False).agg(["sum", "count", "max"]) for rows in joined]
    if not parts:
        return
    tallies, found = pd.concat(parts).groupby("group", sort=False), {}
    sums, most = tallies.sum(), tallies.max()
    for column, (_, way) in _EFFORTS.items():
        if (counts := sums[column, "count"]).any():
            total = sums[column, "sum"].where(counts > 0)
            found[column] = {"mean": total / counts, "sum": total, "max": most[column, "max"]}[way]
    if found.keys() - {"work"}:
        data = pd.DataFrame(found).reset_index()
        shown = names(data, ["group"]) | {
            _EFFORTS[column][0]: _texts(data[column], share=column == "data_share")
            for column in found
        }
        caption = "Over all the jobs that a group took. Noise is in clip norms."
        yield Table("efforts", "Efforts", caption, data, pd.DataFrame(shown), 1)


def alone_tables(result: Result, task: str) -> Iterator[Table]:
    """The shared model beside the one that each device trained alone, on its own kind of data."""
    scores = ["own_accuracy", "alone_accuracy", "own_loss", "alone_loss"]
    last = ds.field("round") == int(result.rounds["round"].max())
    batches = _batches(result, task, ["device", "group", *scores], last)
    parts = [known for rows in batches if len(known := rows.dropna(subset=scores[2:]))]
    if not parts:
        return
    data = pd.concat(parts, ignore_index=True)
    classes = bool(data["alone_accuracy"].notna().any())
    score = "accuracy" if classes else "loss"
    shared, alone = data[f"own_{score}"], data[f"alone_{score}"]
    gain = alone - shared if classes else shared - alone
    data = data.assign(better_alone=gain > 0).loc[(-gain).sort_values(kind="stable").index]

    def beside(rows: pd.DataFrame) -> dict[str, list[str]]:
        return {
            f"{score.capitalize()} {how}": _texts(rows[f"{prefix}_{score}"], share=classes)
            for prefix, how in (("own", "with the shared model"), ("alone", "alone"))
        }

    ways = {"devices": ("device", "size"), "better_alone": ("better_alone", "sum")}
    groups = data.groupby("group", as_index=False).agg(**ways, **{s: (s, "mean") for s in scores})
    counts = {"Devices": whole(groups["devices"]), "Better alone": whole(groups["better_alone"])}
    caption = (
        f"{(gain > 0).sum():,} of {len(data):,} devices would do better alone, by the last round's"
        f" {score} on their own kind of data. Pay and costs are not counted."
    )
    shown = pd.DataFrame(names(groups, ["group"]) | counts | beside(groups))
    yield Table("alone", "Who would do better alone", caption, groups, shown, 1)
    if len(better := data[data["better_alone"]]):
        shown = pd.DataFrame(names(better, ["device", "group"]) | beside(better))
        caption = "The largest gain comes first. The CSV file has every device."
        yield Table("alone-devices", "The devices that would", caption, data, shown, 2)


def _texts(values: pd.Series[float], *, share: bool) -> list[str]:
    return [text for (text,) in amounts(values.to_frame(), share)]


def _batches(
    result: Result, task: str, columns: list[str], wanted: ds.Expression
) -> Iterator[pd.DataFrame]:
    """A task's wanted rows. A column that an older run did not store is null."""
    files = result.files("devices")
    try:
        stored = ds.dataset(files)
        held = [column for column in columns if column in stored.schema.names]
        for batch in stored.to_batches(held, filter=(ds.field("task") == task) & wanted):
            if len(batch):
                yield batch.to_pandas().reindex(columns=columns)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"cannot read {files[0].parent}: it is missing or damaged") from error
