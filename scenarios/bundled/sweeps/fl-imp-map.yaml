# Where a portfolio pays: FL-IMP against the auction as the network gets rougher, on the digits.
scenario: fl-imp

set:
  rounds: 30
  market.cap: 40
  mechanism.target: 0.95

vary:
  mechanism: [fl-imp, auction]
  capacity.regional_correlation: [0, 0.6, 0.9]
  capacity.fluctuation: [0.15, 0.5, 0.9]
  network.edge_outage: [0, 0.1, 0.3]

seeds: 5
