"""Prints Stable-Baselines3's steady-state steps per second. Usage: time_sb3.py WORKLOAD THREADS FOLDER"""

import os
import sys
import time

import torch
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from workloads import WORKLOADS


def steps_per_second(name: str, folder: str) -> float:
    work = WORKLOADS[name]
    shared = {
        "policy": "MlpPolicy",
        "env": make_vec_env(work.env, n_envs=work.envs),
        "policy_kwargs": {"net_arch": list(work.net)},
    }
    if work.algo == "ppo":  # on the CPU, as its documentation advises for these networks
        batch = work.envs * work.rollout // work.minibatches
        model = PPO(**shared, n_steps=work.rollout, n_epochs=work.epochs, batch_size=batch, device="cpu")
    else:
        model = SAC(**shared, batch_size=work.batch, buffer_size=work.buffer, learning_starts=work.warmup)
    model.set_logger(configure(folder, ["json"]))

    model.learn(work.warmup + 1)  # up to and including the first update
    first, began = model.num_timesteps, time.perf_counter()
    model.learn(work.steps - first, reset_num_timesteps=False)
    return (model.num_timesteps - first) / (time.perf_counter() - began)


if __name__ == "__main__":
    os.chdir(sys.argv[3])  # MuJoCo writes a log file in the working folder
    torch.set_num_threads(int(sys.argv[2]))
    print(steps_per_second(sys.argv[1], sys.argv[3]))
