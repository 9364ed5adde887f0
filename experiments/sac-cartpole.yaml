description: Discrete SAC balances a pole
extends: sac
env:
  id: CartPole-v1
  num_envs: 4
algo:
  lr: 1e-3
  lr_schedule: linear
  net: [64, 64]
  batch_size: 128
  updates_per_step: 0.4
  tau: 0.01
  n_step: 5
steps: 60_000
