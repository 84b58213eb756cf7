# SEMTS's Figures 5b and 6b: welfare against the cost per sample, with errors from CIFAR-10.
# Scaled down. The paper has 10, 5 and 5 devices, 600 rounds and batches of 64.
scenario: semts

set:
  rounds: 1
  devices:
    - {name: small, count: 4, samples: 1000}
    - {name: medium, count: 2, samples: 2250}
    - {name: large, count: 2, samples: 5750}
  market.error:                 # equation 3 knows nothing of classes, so every coalition is trained
    kind: measured
    rounds: 30
    learning:
      dataset: {kind: cifar10}
      partition: {kind: classes, classes: {small: 1, medium: 5, large: 10}}
      model: lenet
      weighting: uniform
      local_steps: 30
      batch_size: 16
      learning_rate: 0.1
      decay: inverse

vary:
  behaviour.start: [optimum, nobody]
  market.cost_per_sample: [0, 1e-8, 2e-8, 3e-8, 4e-8, 5e-8, 6.3e-8, 8e-8, 1e-7, 1.25e-7, 1.6e-7, 2e-7,
    2.5e-7, 3.2e-7, 4e-7, 5e-7, 6.3e-7, 8e-7, 1e-6, 1.25e-6, 1.6e-6, 2e-6, 2.5e-6, 3.2e-6]

cases:                          # dynamic takes two rounds for each device that it recruits
  semts: {mechanism: semts}
  semts, ties stay: {mechanism: semts, behaviour.ties: stay}
  guided: {mechanism: guided}
  modified-fl: {mechanism: modified-fl}
  dynamic: {mechanism: dynamic, behaviour.kind: expectations, rounds: 20}
  dynamic, no trading:
    {mechanism: dynamic, behaviour.kind: expectations, rounds: 20, market.trading: false}

seeds: 4
