description: SAC walks on four legs; needs the mujoco extra
extends: sac
env:
  id: Ant-v5
  kwargs: {include_cfrc_ext_in_observation: false}
algo:
  warmup: 10_000
steps: 1_000_000
