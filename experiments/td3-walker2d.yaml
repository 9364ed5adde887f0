description: TD3 walks on two legs; needs the mujoco extra
extends: td3
env:
  id: Walker2d-v5
algo:
  warmup: 25_000
steps: 1_000_000
