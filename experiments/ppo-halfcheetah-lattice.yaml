description: PPO with Lattice exploration runs the half cheetah; needs the mujoco extra
extends: ppo-halfcheetah
algo:
  lr: 1e-3
  net: [64, 64]
  minibatches: 16
  exploration: lattice
  initial_std: 0.7
  noise_period: 1
