description: PPO rocks a weak car up a hill with three discrete actions
extends: ppo
env:
  id: MountainCar-v0
algo:
  lr: 3e-3
  rollout: 32
  epochs: 4
  minibatches: 2
  gae_lambda: 0.98
  entropy_weight: 0.01
steps: 1_000_000
