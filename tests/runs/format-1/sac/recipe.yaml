name: sac-pendulum
description: SAC swings a pendulum up and holds it
env:
  id: Pendulum-v1
  num_envs: 2
  backend: auto
  kwargs:
    max_episode_steps: 20
  action_limit: null
  import_from: []
algo:
  name: sac
  gamma: 0.98
  lr: 0.001
  lr_schedule: constant
  net:
  - 8
  activation: relu
  normalize_observations: true
  normalize_rewards: false
  max_grad_norm: null
  batch_size: 16
  updates_per_step: 1.0
  warmup: 20
  tau: 0.005
  initial_temperature: 1.0
  target_entropy: auto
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
  resolution: 4
  dims: null
checkpoint:
  every: 0
  keep: 1
wandb:
  mode: disabled
  project: rlexp
  entity: null
