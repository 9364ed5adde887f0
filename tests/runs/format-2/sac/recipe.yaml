name: sac
description: SAC with defaults for an unknown env; give it env.id
env:
  id: Blackjack-v1
  num_envs: 2
  backend: auto
  kwargs: {}
  wrappers: []
  frame_stack: 1
  observe: null
  critic_observe:
  - '1'
  workers: 0
  action_limit: null
  import_from: []
algo:
  name: sac
  gamma: 0.99
  lr: 0.01
  lr_schedule: constant
  net:
  - 8
  activation: relu
  layer_norm: false
  normalize_observations: true
  normalize_rewards: false
  max_grad_norm: null
  batch_size: 16
  updates_per_step: 1.0
  warmup: 20
  tau: 0.005
  n_step: 1
  exploration: default
  initial_std: 1.0
  noise_period: 4
  lattice_alpha: 1.0
  initial_temperature: 1.0
  target_entropy: auto
extractor:
  make: null
  kwargs: {}
  run: null
  frozen: false
hooks: []
steps: 60
seed: 0
seeds: 1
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
