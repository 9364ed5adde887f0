description: PPO swings a two-link arm over a bar
extends: ppo
env:
  id: Acrobot-v1
algo:
  lr: 3e-3
  epochs: 4
steps: 1_500_000
