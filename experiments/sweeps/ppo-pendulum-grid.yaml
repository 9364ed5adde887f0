recipe: ppo-pendulum
seeds: 5
overrides:
  steps: 300_000
grid:
  algo.lr: [1e-3, 3e-3]
  algo.gamma: [0.9, 0.98]
