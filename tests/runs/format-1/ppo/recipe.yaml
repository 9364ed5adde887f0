name: ppo-pendulum
description: PPO swings a pendulum up and holds it
env:
  id: Pendulum-v1
  num_envs: 4
  backend: auto
  kwargs:
    max_episode_steps: 20
  action_limit: null
  import_from: []
algo:
  name: ppo
  gamma: 0.95
  lr: 0.002
  lr_schedule: linear
  net:
  - 8
  activation: tanh
  normalize_observations: true
  normalize_rewards: true
  max_grad_norm: 0.5
  rollout: 20
  epochs: 2
  minibatches: 2
  gae_lambda: 0.95
  clip: 0.2
  entropy_weight: 0.0
  value_weight: 0.5
  initial_std: 0.6
steps: 240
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
