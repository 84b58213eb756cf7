# Further worlds that `balanced` was developed on. For the phones, give a log of when real ones
# were online, with --set capacity.trace.path=FILE.
scenario: league.yaml
set: {rounds: 50, market.total_budget: 1000}
cases:
  cnn:
    devices:
      - {name: sensor, count: 24, samples: 20, cost: {min: 1, max: 2}}
      - {name: phone, count: 16, samples: 50, cost: {min: 1.5, max: 3}}
    learning.dataset: digits
    learning.model: cnn
    learning.learning_rate: 0.05
  phones:
    devices:
      - {name: sensor, count: 434, samples: 40, cost: {min: 1, max: 2}}
      - {name: phone, count: 289, samples: 120, cost: {min: 1.5, max: 3}}
    capacity.trace: {path: phones-online.csv, round_seconds: 1800}
