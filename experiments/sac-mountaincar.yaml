description: SAC with gSDE rocks a weak car up a hill
extends: sac
env:
  id: MountainCarContinuous-v0
algo:
  gamma: 0.999
  net: [64, 64]
  tau: 0.01
  warmup: 0
  initial_temperature: 0.1
  exploration: gsde
  initial_std: 3
  noise_period: 32
steps: 50_000
