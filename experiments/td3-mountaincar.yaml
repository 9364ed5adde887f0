description: TD3 with drifting noise rocks a weak car up a hill
extends: td3
env:
  id: MountainCarContinuous-v0
  num_envs: 4
algo:
  lr: 1e-3
  lr_schedule: linear
  net: [64, 64]
  batch_size: 128
  updates_per_step: 0.5
  warmup: 0
  n_step: 5
  noise: ou
  noise_std: 0.8
  noise_pull: 0.03
steps: 60_000
