description: PPO balances a pole with two discrete actions
extends: ppo
env:
  id: CartPole-v1
algo:
  gamma: 0.98
  lr: 1e-3
  epochs: 5
steps: 300_000
