name: ppo
description: PPO with defaults for an unknown env; give it env.id
env:
  id: Pendulum-v1
  num_envs: 4
  backend: gymnasium
  kwargs:
    max_episode_steps: 25
  wrappers: []
  frame_stack: 1
  observe: null
  critic_observe: []
  workers: 0
  action_limit: null
  import_from: []
algo:
  name: ppo
  gamma: 0.99
  lr: 0.01
  lr_schedule: linear
  net:
  - 8
  activation: tanh
  layer_norm: false
  normalize_observations: true
  normalize_rewards: true
  max_grad_norm: 0.5
  exploration: lattice
  initial_std: 0.6
  noise_period: 4
  lattice_alpha: 1.0
  rollout: 20
  epochs: 2
  minibatches: 2
  gae_lambda: 0.95
  clip: 0.2
  entropy_weight: 0.0
  value_weight: 0.5
extractor:
  make: null
  kwargs: {}
  run: null
  frozen: false
hooks: []
steps: 240
seed: 0
seeds: 2
device: cpu
speed: auto
threads: auto
buffer:
  device: auto
  size: 1000000
log:
  every: 0
eval:
  every: 0
  episodes: 2
  seed: 0
  video: false
  video_seconds: 15.0
critic:
  every: 0
  resolution: auto
  episodes: 0
  rollouts: auto
  video: true
  dims: null
  states: []
checkpoint:
  every: 0
  keep: 1
wandb:
  mode: disabled
  project: rlexp
  entity: null
  media_seeds: 1
