description: TD3 swings a pendulum up and holds it
extends: td3
env:
  id: Pendulum-v1
algo:
  gamma: 0.98
  lr: 2e-3
  lr_schedule: linear
  net: [64, 64]
  batch_size: 128
  tau: 0.01
  warmup: 1000
steps: 25_000
