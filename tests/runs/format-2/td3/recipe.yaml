name: td3
description: TD3 with defaults for an unknown env; give it env.id
env:
  id: Pendulum-v1
  num_envs: 2
  backend: auto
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
  name: td3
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
  n_step: 2
  policy_delay: 2
  target_noise: 0.2
  target_noise_clip: 0.5
  noise: ou
  noise_std: 0.1
  noise_pull: 0.05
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
