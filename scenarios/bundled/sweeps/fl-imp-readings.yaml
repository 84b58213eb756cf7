# FL-IMP's Figure 2 under other readings of what the paper leaves open.
scenario: fl-imp-mnist

set:
  learning.evaluate_every: 10

vary:
  mechanism: [fl-imp, auction, greedy, random]

cases:
  all-devices: {learning.weighting: all-devices}    # Algorithm 1's line 9, to the letter
  delivered-work: {market.returns: delivered-work}  # returns without the noise of scoring
  long-pilot: {market.pilot_rounds: 10}

seeds: 6
