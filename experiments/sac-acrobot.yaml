description: Discrete SAC swings a two-link arm over a bar
extends: sac
env:
  id: Acrobot-v1
  num_envs: 64
algo:
  lr: 2e-3
  lr_schedule: linear
  net: [64, 64]
  batch_size: 128
  updates_per_step: 0.05
  warmup: 100_000
  tau: 0.02
  n_step: 5
  initial_temperature: 0.01
  target_entropy: 0.2
steps: 1_500_000
