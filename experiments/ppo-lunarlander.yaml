description: PPO lands between two flags; needs the box2d extra
extends: ppo
env:
  id: LunarLanderContinuous-v3
algo:
  gamma: 0.999
  lr: 1e-3
  epochs: 6
  gae_lambda: 0.98
steps: 800_000
