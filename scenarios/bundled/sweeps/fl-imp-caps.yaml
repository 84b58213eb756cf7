# FL-IMP's claim that its ranking holds for caps from 8% to 12% of the budget.
scenario: fl-imp-mnist

set:
  learning.evaluate_every: 10

vary:
  mechanism: [fl-imp, auction, greedy, random]

cases:
  8%: {market.cap: 32}
  12%: {market.cap: 48}

seeds: 4
