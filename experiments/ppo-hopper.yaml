description: PPO hops on one leg; needs the mujoco extra
extends: ppo
env:
  id: Hopper-v5
algo:
  minibatches: 16
steps: 1_000_000
