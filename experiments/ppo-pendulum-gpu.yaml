description: PPO on 4,096 pendulums at once, sized for a GPU
extends: ppo
env:
  id: Pendulum-v1
  num_envs: 4096
algo:
  gamma: 0.98
  lr: 2e-3
  rollout: 32
  epochs: 4
  minibatches: 64
  entropy_weight: 0.02
  initial_std: 2
steps: 10_000_000
