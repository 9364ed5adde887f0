description: PPO walks on two legs; needs the mujoco extra
extends: ppo
env:
  id: Walker2d-v5
algo:
  minibatches: 32
  initial_std: 0.5
steps: 1_000_000
