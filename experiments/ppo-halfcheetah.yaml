description: PPO runs MuJoCo's half cheetah; needs the mujoco extra
extends: ppo
env:
  id: HalfCheetah-v5
algo:
  gamma: 0.98
  net: [128, 128]
  activation: relu
  minibatches: 32
  gae_lambda: 0.92
  initial_std: 0.5
steps: 1_000_000
