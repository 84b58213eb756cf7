# FL-IMP's Table III: the portfolio at six budgets, with a cap of a tenth of each.
scenario: fl-imp-mnist          # or fl-imp-fashion-mnist, or fl-imp-cifar10

set:
  learning.evaluate_every: 10

cases:
  "400": {market.budget: 400, market.cap: 40}
  "500": {market.budget: 500, market.cap: 50}
  "600": {market.budget: 600, market.cap: 60}
  "700": {market.budget: 700, market.cap: 70}
  "800": {market.budget: 800, market.cap: 80}
  "900": {market.budget: 900, market.cap: 90}

seeds: 5
