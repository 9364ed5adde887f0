description: Discrete SAC balances a pole
extends: sac
env:
  id: CartPole-v1
algo:
  lr: 1e-3
  lr_schedule: linear
  net: [64, 64]
  batch_size: 128
  tau: 0.01
  n_step: 3
steps: 30_000
