"""Play the arena's two leagues, and print the tables of docs/arena.md.

    python benchmarks/arena.py FOLDER

The same command again finishes what is missing.
"""

import sys
from pathlib import Path

import pandas as pd

from scenarios import sweep

# For each league: its title, the metric that ranks it, its format, and the other columns.
LEAGUES = {
    "arena-accuracy": (
        "Accuracy",
        "test_accuracy",
        "{:z.1%}",
        {"Paid a round": "paid", "Paid for nothing": "wasted", "Steps a round": "steps"},
    ),
    "arena-welfare": (
        "Welfare",
        "expected_welfare",
        "{:z.1f}",
        {"Realised": "realised_welfare", "Joined": "joined", "Platform's cost a round": "cost"},
    ),
}


def beside(result):
    """Means over the seeds: of the last round's columns, and of others over all rounds."""
    cells = ["case", "mechanism"]
    rounds = result.rounds.groupby(cells).mean(numeric_only=True)
    return (
        result.runs.groupby(cells)
        .mean(numeric_only=True)
        .assign(
            paid=rounds.rewards_paid,
            wasted=rounds.paid_for_nothing,
            steps=rounds.steps_delivered,
            cost=-rounds.platform_balance,
        )
    )


def interval(form, middle, low, high):
    if pd.isna(middle):
        return ""
    ends = "" if pd.isna(low) else f" ({form.format(low)} to {form.format(high)})"
    return (form.format(middle) + ends).replace("%", "")


def main(folder):
    for name, (title, metric, form, columns) in LEAGUES.items():
        result = sweep(name, folder / name)
        assert result.failures.empty, result.failures
        means = beside(result)
        for world, ranking in result.ranking(metric).groupby("case", sort=False):
            header = ["", "Mechanism", title, "Behind the leader", *columns]
            print(f"\n### {title}, {world}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
            for row in ranking.itertuples():
                gap = interval(form, -row.difference, -row.difference_high, -row.difference_low)
                others = means.loc[world, row.mechanism][list(columns.values())]
                cells = [
                    str(row.rank),
                    f"`{row.mechanism}`",
                    interval(form, row.mean, row.low, row.high),
                    f"**{gap}**" if row.verdict == "worse" else gap,
                    *(f"{value:z.1f}" for value in others),
                ]
                print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
