description: TD3 with defaults for an unknown env; give it env.id
env:
  num_envs: 1
algo:
  name: td3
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
  policy_delay: 2
  target_noise: 0.2
  target_noise_clip: 0.5
  noise: gaussian
  noise_std: 0.1
  noise_pull: 0.05
steps: 100_000
