# FL-IMP's Figure 3: the portfolio under FedAvg and FedProx, on IID data and on two classes a device.
scenario: fl-imp-mnist          # or fl-imp-fashion-mnist

set:
  learning.evaluate_every: 10

vary:
  learning.partition: [iid, classes]

cases:
  FedAvg: {learning.algorithm: fedavg}
  FedProx: {learning.algorithm: {kind: fedprox, mu: 0.1}}

seeds: 6
