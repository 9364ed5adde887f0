description: SAC lands between two flags; needs the box2d extra
extends: sac
env:
  id: LunarLanderContinuous-v3
  num_envs: 8
algo:
  gamma: 0.995
  lr: 2e-3
  lr_schedule: linear
  net: [64, 64]
  layer_norm: true
  batch_size: 128
  updates_per_step: 0.5
  warmup: 20_000
  tau: 0.01
  # With short targets or less entropy, many seeds learn to hover and never land.
  n_step: 10
  initial_temperature: 0.2
  target_entropy: 0.5
steps: 300_000
