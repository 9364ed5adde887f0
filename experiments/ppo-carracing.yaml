description: PPO drives from pixels, and wants a GPU; needs the box2d extra
extends: ppo
env:
  id: CarRacing-v3
  num_envs: 8
  frame_stack: 2
  workers: 2
algo:
  lr: 1e-4
  net: [256]
  activation: relu
  rollout: 512
  minibatches: 32
  initial_std: 0.5
eval:
  episodes: 5
critic:
  episodes: 1
steps: 4_000_000
