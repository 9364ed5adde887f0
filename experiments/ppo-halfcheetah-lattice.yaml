description: PPO with Lattice exploration runs the half cheetah; needs the mujoco extra
extends: ppo-halfcheetah
algo:
  net: [64, 64]
  minibatches: 8
  exploration: lattice
  initial_std: 0.25
