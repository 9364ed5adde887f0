description: TD3 lands between two flags; needs the box2d extra
extends: td3
env:
  id: LunarLanderContinuous-v3
  num_envs: 8
algo:
  lr: 2e-3
  lr_schedule: linear
  net: [64, 64]
  layer_norm: true
  batch_size: 128
  updates_per_step: 0.5
  warmup: 5000
  tau: 0.01
  n_step: 10
  noise_std: 0.6
steps: 300_000
