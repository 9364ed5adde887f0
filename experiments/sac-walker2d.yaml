description: SAC walks on two legs; needs the mujoco extra
extends: sac
env:
  id: Walker2d-v5
algo:
  warmup: 10_000
steps: 1_000_000
