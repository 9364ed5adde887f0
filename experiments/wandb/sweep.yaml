# For W&B's own sweep agent: `wandb sweep` this file, then run the `wandb agent` line that it prints.
method: bayes
metric:
  name: eval/return
  goal: maximize
parameters:
  algo.lr:
    distribution: log_uniform_values
    min: 0.0001
    max: 0.01
  algo.net:
    values: [[64, 64], [128, 128]]
command: [rlexp, run, ppo-pendulum, "${args}"]
