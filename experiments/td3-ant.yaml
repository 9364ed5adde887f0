description: TD3 walks on four legs; needs the mujoco extra
extends: td3
env:
  id: Ant-v5
  kwargs: {include_cfrc_ext_in_observation: false}
algo:
  warmup: 25_000
steps: 1_000_000
