# Worlds that were fixed before `balanced` was finished, and that it was not developed on.
# Their goals are what `random` scored on a schedule with 300, 600 and 1,200, to half a point.
scenario: league.yaml
set: {rounds: 50, market.total_budget: 1000}
cases:
  mnist: {learning.dataset: mnist}
  iid: {learning.partition: iid}
  unequal:
    devices:
      - {name: tag, count: 150, samples: {min: 20, max: 80}, cost: {min: 0.5, max: 4}}
      - {name: phone, count: 80, samples: {min: 100, max: 400}, cost: {min: 1, max: 8}}
      - {name: server, count: 10, samples: 1200, cost: {min: 6, max: 20}}
    capacity.compute: {min: 0.5, max: 6}
  cnn-classes:
    devices: [{name: tablet, count: 30, samples: 36, cost: {min: 1, max: 4}}]
    learning.dataset: digits
    learning.partition: {kind: classes, classes: 3}
    learning.model: cnn
    learning.learning_rate: 0.08
    learning.batch_size: 16
  churn:
    devices:
      - {name: visitor, count: 300, samples: 100, cost: {min: 1, max: 3}, arrives: {min: 1, max: 50}, stays: {min: 3, max: 15}}
      - {name: resident, count: 15, samples: 300, cost: {min: 1.5, max: 3}}
    learning.dataset: mnist
    learning.partition: {kind: dirichlet, alpha: 0.5}
    learning.model: {kind: mlp, hidden: [32]}
    learning.learning_rate: 0.03
