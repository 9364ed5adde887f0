description: SAC swings a pendulum up and holds it
extends: sac
env:
  id: Pendulum-v1
algo:
  gamma: 0.98
  lr: 1e-3
  warmup: 500
steps: 12_000
