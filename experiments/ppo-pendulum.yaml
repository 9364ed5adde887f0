description: PPO swings a pendulum up and holds it
extends: ppo
env:
  id: Pendulum-v1
algo:
  gamma: 0.97
  lr: 2e-3
steps: 200_000
