description: TD3 hops on one leg; needs the mujoco extra
extends: td3
env:
  id: Hopper-v5
algo:
  warmup: 25_000
steps: 1_000_000
