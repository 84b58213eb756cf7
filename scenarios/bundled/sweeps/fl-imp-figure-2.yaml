# FL-IMP's Figure 2: the portfolio and its three baselines.
scenario: fl-imp-mnist          # or fl-imp-fashion-mnist, or fl-imp-cifar10

vary:
  mechanism: [fl-imp, auction, greedy, random]

seeds: 20
