"""Price `balanced` against its rivals, and print the tables of docs/arena.md.

    python benchmarks/exam.py FOLDER [scheduled] [even] [held-out] [balanced] [tables]

The same command again finishes what is missing, and more trials reuse the runs of fewer.
All rivals are screened by one short search in the calm world, and the better of them in the others.
The most promising go on to a longer search, and only then are the seeds from 0 touched.
"""

import argparse
import math
from functools import partial
from operator import is_
from pathlib import Path

import numpy as np
import pandas as pd

from scenarios import load, price, read_prices
from scenarios.files.document import Document
from scenarios.statistics import MoneyCurve, price_ratio

LEAGUE = Path(__file__).parent / "league"
EXAM = dict.fromkeys(("calm", "volatile", "strategic"), (0.77, 0.785, 0.8))
FURTHER = {"cnn": (0.825, 0.9, 0.935), "phones": (0.765, 0.775, 0.785)}
HELD_OUT = {
    "mnist": (0.865, 0.875, 0.885),
    "iid": (0.79, 0.805, 0.815),
    "unequal": (0.76, 0.77, 0.78),
    "cnn-classes": (0.82, 0.9, 0.935),
    "churn": (0.885, 0.9, 0.905),
}
GOALS = EXAM | FURTHER | HELD_OUT
OLD = ["random", "greedy", "auction", "fl-imp", "shapley", "reputation", "proportional-share"]
OLD += ["stackelberg", "contract"]
NEW = ["oort", "power-of-choice", "fmore", "uniform-price", "posted-price", "shapley-pay"]
STRONGEST = ["random", "fmore"]
RIVALS = {"all": OLD + NEW, "even": OLD}
# Even spending has far fewer settings to search.
SHARE_OF_TRIALS = {"all": 1, "even": 0.375}
SPENDING = {"none": "its own", "all": "scheduled", "even": "even"}


def world(name, options):
    file = "exam" if name in EXAM else "further" if name in FURTHER else "held-out"
    sweep = Document.read(LEAGUE / f"{file}.yaml").data
    changes = sweep.get("set", {}) | sweep["cases"][name]
    if name == "phones":
        changes["capacity.trace"] |= {"path": str(options.log.absolute())}
    data = changes.get("learning.dataset", "fashion-mnist")
    if path := vars(options).get(data.replace("-", "_")):
        changes["learning.dataset.path"] = str(path.absolute())
    return load(LEAGUE / "league.yaml", changes)


def priced(name, mechanisms, search, options, trials, *, measured=True):
    seeds = 20 if name in EXAM else options.held_out_seeds
    prices = price(
        world(name, options),
        mechanisms,
        goals=GOALS[name],
        search=search,
        trials=round(trials * SHARE_OF_TRIALS.get(search, 1)),
        seeds=seeds if measured else 0,
        out=options.folder / name / search,
        workers=options.workers,
    )
    assert prices.runs["reason"].isna().all(), prices.runs["reason"].dropna().iloc[0]
    return prices


def mean_prices(table, column):
    """Geometric means over the goals, cheapest first. A miss counts as the ceiling."""
    logs = np.log(table[column].clip(upper=table["ceiling"]))
    return np.exp(logs.groupby(table["mechanism"], sort=False).mean()).sort_values(kind="stable")


def chosen(worlds, options):
    possible = [name for name in worlds if options.log or name != "phones"]
    return [name for name in possible if name in (options.worlds or worlds)]


def rivals(search, options):
    for name in chosen(EXAM, options):
        entrants = RIVALS[search]
        if name != "calm":
            calm = pd.read_csv(options.folder / "calm" / f"screening-{search}.csv")
            kept = mean_prices(calm, "expected").index[: math.ceil(options.kept * len(entrants))]
            entrants = list(dict.fromkeys(["random", *kept]))
        screened = priced(name, entrants, search, options, options.screening, measured=False).table
        screened.to_csv(options.folder / name / f"screening-{search}.csv", index=False)
        others = mean_prices(screened, "expected").drop("random").index
        best = others[: options.finalists - (search == "even")]
        priced(name, ["random", *best], search, options, options.trials)


def balanced(options):
    for name in chosen(GOALS, options):
        priced(name, ["balanced"], "none", options, trials=8)


def held_out(options):
    for name in chosen(FURTHER | HELD_OUT, options):
        priced(name, STRONGEST, "all", options, options.screening)
        priced(name, ["random"], "even", options, options.trials)


def tables(options):
    for name, goals in GOALS.items():
        stored = {s: options.folder / name / s for s in SPENDING}
        results = {s: read_prices(at) for s, at in stored.items() if (at / "price.json").exists()}
        if "none" in results:
            print(f"\n### {name}\n")
            markdown(
                ["Mechanism", "Spending", *map("{:.1%}".format, goals), "Times `balanced`"],
                rows(results),
            )


def rows(results):
    """Prices for a round: in bold if clearly below `balanced`'s, and in italics if above."""
    ours = results["none"].money_curves({"mechanism": "balanced"})
    for search, prices in results.items():
        rounds, ceiling = prices.record["scenario"]["rounds"], prices.table["ceiling"].iloc[0]
        names = prices.ranking["mechanism"]
        entrants = {f"`{name}`": prices.money_curves({"mechanism": name}) for name in names}
        # Picked after the fact, which favours the rivals.
        best = [min(goal, key=MoneyCurve.price) for goal in zip(*entrants.values(), strict=True)]
        if not any(all(map(is_, best, curves, strict=True)) for curves in entrants.values()):
            entrants["The best at each goal"] = best
        for name, theirs in entrants.items():
            cells = []
            for curve, own in zip(theirs, ours, strict=True):
                _, low, high = price_ratio([curve], [own], ceiling)
                mark = "**" if high < 1 else "*" if low > 1 else ""
                cells.append(interval(*np.array(curve.estimate()[:3]) / rounds, mark))
            ratio = interval(*price_ratio(theirs, ours, ceiling), digits=2)
            yield [name, SPENDING[search], *cells, ratio * (search != "none")]


def interval(middle, low, high, mark="", digits=1):
    if not np.isfinite(middle):
        return f"{mark}out of reach{mark}" if middle > 0 else ""
    end = "or more" if high == np.inf else f"to {high:z.{digits}f}"
    return f"{mark}{middle:z.{digits}f}{mark}" + f" ({low:z.{digits}f} {end})" * bool(low < high)


def markdown(header, rows):
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    stages = {"scheduled": partial(rivals, "all"), "even": partial(rivals, "even")}
    stages |= {"held-out": held_out, "balanced": balanced, "tables": tables}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("stages", nargs="*", default=list(stages))
    parser.add_argument("--screening", type=int, default=32, help="trials for every rival")
    parser.add_argument("--trials", type=int, default=64, help="trials for each finalist")
    parser.add_argument("--finalists", type=int, default=2, help="beside random")
    parser.add_argument("--kept", type=float, default=0.44, help="the share that leaves calm")
    parser.add_argument("--held-out-seeds", type=int, default=10)
    parser.add_argument("--worlds", nargs="+", help="by default, all")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--log", type=Path, help="when phones were online; else no such world")
    for data in ("fashion-mnist", "mnist"):
        parser.add_argument(f"--{data}", type=Path, help="its folder, in place of a download")
    options = parser.parse_args()
    for stage in options.stages:
        stages[stage](options)
