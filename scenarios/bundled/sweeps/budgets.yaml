# FL-IMP and its baselines at three budgets, in calm and in stormy weather; economics only.
scenario: fl-imp                # a bundled name, or a file beside this one

set:                            # for every run
  learning: null                # remove this line to train as well
  goal: {steps_delivered: 700}

vary:                           # every combination is run
  mechanism: [fl-imp, auction, greedy, random]
  market.budget: [400, 600, 900]

cases:                          # named bundles of settings, crossed with the grid
  calm: {capacity.fluctuation: 0}
  stormy: {capacity.fluctuation: 0.5, network.edge_outage: 0.1}

seeds: 10                       # 0 to 9 in every cell, or a list
