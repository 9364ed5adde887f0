description: PPO swings a pendulum up and holds it
extends: ppo
env:
  id: Pendulum-v1
  num_envs: 64
algo:
  gamma: 0.98
  lr: 2e-3
  epochs: 4
  minibatches: 32
  entropy_weight: 0.02
  initial_std: 2
steps: 2_000_000
