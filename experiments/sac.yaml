description: SAC with defaults for an unknown env; give it env.id
env:
  num_envs: 1
algo:
  name: sac
  gamma: 0.99
  lr: 3e-4
  lr_schedule: constant
  net: [256, 256]
  activation: relu
  layer_norm: false
  normalize_observations: true
  normalize_rewards: false
  max_grad_norm: null
  batch_size: 256
  updates_per_step: 1
  warmup: 1000
  tau: 0.005
  n_step: 1
  initial_temperature: 1
  target_entropy: auto
  exploration: default
  initial_std: 1
  noise_period: 4
  lattice_alpha: 1
steps: 100_000
