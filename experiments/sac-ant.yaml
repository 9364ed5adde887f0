description: SAC walks on four legs; needs the mujoco extra
extends: sac
env:
  id: Ant-v5
  kwargs: {include_cfrc_ext_in_observation: false}
  num_envs: 4
algo:
  lr: 1e-3
  lr_schedule: linear
  net: [128, 128]
  layer_norm: true
  updates_per_step: 0.5
  warmup: 10_000
  tau: 0.01
  initial_temperature: 0.1
steps: 1_000_000
