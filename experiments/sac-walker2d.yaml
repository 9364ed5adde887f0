description: SAC walks on two legs; needs the mujoco extra
extends: sac
env:
  id: Walker2d-v5
  num_envs: 4
algo:
  lr: 1e-3
  lr_schedule: linear
  net: [128, 128]
  layer_norm: true
  batch_size: 128
  updates_per_step: 0.5
  warmup: 10_000
  tau: 0.01
  n_step: 3
steps: 1_000_000
