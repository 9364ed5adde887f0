description: SAC swings a pendulum up and holds it
extends: sac
env:
  id: Pendulum-v1
algo:
  lr: 5e-3
  lr_schedule: linear
  net: [64, 64]
  batch_size: 128
  warmup: 500
steps: 15_000
