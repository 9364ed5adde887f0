description: PPO runs MuJoCo's half cheetah; needs the mujoco extra
extends: ppo
env:
  id: HalfCheetah-v5
algo:
  gamma: 0.98
  gae_lambda: 0.92
  minibatches: 16
steps: 1_000_000
