description: TD3 runs MuJoCo's half cheetah; needs the mujoco extra
extends: td3
env:
  id: HalfCheetah-v5
  num_envs: 4
algo:
  gamma: 0.985
  lr: 1.5e-3
  lr_schedule: linear
  net: [128, 128]
  batch_size: 128
  updates_per_step: 0.5
  warmup: 25_000
  tau: 0.01
  noise_std: 0.15
steps: 1_000_000
