description: TD3 runs MuJoCo's half cheetah; needs the mujoco extra
extends: td3
env:
  id: HalfCheetah-v5
algo:
  warmup: 25_000
steps: 1_000_000
