description: PPO walks on four legs; needs the mujoco extra
extends: ppo
env:
  id: Ant-v5
  kwargs: {include_cfrc_ext_in_observation: false}
algo:
  minibatches: 16
  initial_std: 0.3
steps: 1_000_000
