description: PPO with defaults for an unknown env; give it env.id
env:
  num_envs: 16
algo:
  name: ppo
  gamma: 0.99
  lr: 3e-4
  lr_schedule: linear
  net: [64, 64]
  activation: tanh
  layer_norm: false
  normalize_observations: true
  normalize_rewards: true
  max_grad_norm: 0.5
  rollout: 128
  epochs: 10
  minibatches: 8
  gae_lambda: 0.95
  clip: 0.2
  entropy_weight: 0
  value_weight: 0.5
  initial_std: 0.6
  exploration: default
  noise_period: 4
  lattice_alpha: 1
steps: 1_000_000
