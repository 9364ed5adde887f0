description: TD3 swings a pendulum up and holds it
extends: td3
env:
  id: Pendulum-v1
algo:
  gamma: 0.98
  lr: 1e-3
  tau: 0.01
  warmup: 1000
steps: 15_000
