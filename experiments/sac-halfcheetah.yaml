description: SAC runs MuJoCo's half cheetah; needs the mujoco extra
extends: sac
env:
  id: HalfCheetah-v5
algo:
  warmup: 10_000
steps: 1_000_000
