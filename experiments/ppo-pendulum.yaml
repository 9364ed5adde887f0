description: PPO swings a pendulum up and holds it
extends: ppo
env:
  id: Pendulum-v1
algo:
  gamma: 0.98
  lr: 1e-3
steps: 400_000
