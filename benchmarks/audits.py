"""Audit every mechanism in the arena's two markets, and print the table of docs/mechanisms.md.

    python benchmarks/audits.py [MECHANISM...]

Each cell sums up `flabm audit SCENARIO --set mechanism=M --set rounds=10 --set seed=S`.
"""

import sys
from collections import Counter

from abm.settings.families import MECHANISMS
from scenarios import InputError, audit, load

SEEDS = range(3)
PROPERTIES = {
    "IC": "truthfulness",
    "IR": "individual rationality",
    "Budget": "budget balance",
    "Efficient from nobody": "efficiency from nobody",
    "Efficient from the optimum": "efficiency from optimum",
}
MARKETS = {
    "arena": ({}, ["IC", "IR", "Budget"]),
    "arena-whole": ({"market.error.rounds": 20}, list(PROPERTIES)),
}


def cell(findings):
    verdicts = Counter(finding.verdict for finding in findings)
    if verdicts["fails"]:
        return f"✗ {verdicts['fails']} of {len(findings)}"
    return "untested" if verdicts["untested"] else "✓"


def main(kinds):
    for name, (settings, columns) in MARKETS.items():
        print(f"\n| `{name}` | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
        for kind in kinds:
            try:
                scenario = load(name, settings | {"mechanism": kind, "rounds": 10})
            except InputError as lack:
                print(lack, file=sys.stderr)
                continue
            audits = [audit(scenario, {"seed": seed}) for seed in SEEDS]
            cells = [cell([one.finding(PROPERTIES[c]) for one in audits]) for c in columns]
            print(f"| `{kind}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or MECHANISMS.kinds())
