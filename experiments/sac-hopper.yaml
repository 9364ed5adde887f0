description: SAC hops on one leg; needs the mujoco extra
extends: sac
env:
  id: Hopper-v5
algo:
  warmup: 10_000
steps: 1_000_000
