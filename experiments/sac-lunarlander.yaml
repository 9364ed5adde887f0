description: SAC lands between two flags; needs the box2d extra
extends: sac
env:
  id: LunarLanderContinuous-v3
  num_envs: 4
algo:
  gamma: 0.997
  lr: 2e-3
  lr_schedule: linear
  net: [64, 64]
  batch_size: 128
  updates_per_step: 0.5
  warmup: 5000
  tau: 0.01
  n_step: 3
steps: 250_000
