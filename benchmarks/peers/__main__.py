"""Times one peer, and prints JSON. Usage: python -m benchmarks.peers PEER WORKLOAD"""

import json
import sys
import time
from importlib import import_module

import gymnasium as gym
import numpy as np

from benchmarks.peers import Learner
from benchmarks.workloads import RACE_EPISODES, RACE_PERIOD, WORKLOADS, Workload

MODULES = {"rejax": "whole_program", "sb3": "baselines", "sbx": "baselines", "torchrl": "stock_torchrl"}
STEADY_SECONDS = 4


def score(learner: Learner, work: Workload) -> float:
    """The median over seeds of the mean return in Gymnasium, from the starts that rlexp is given."""
    envs = gym.make_vec(work.env, work.seeds * RACE_EPISODES, vectorization_mode="sync")
    observations, _ = envs.reset(seed=[*range(RACE_EPISODES)] * work.seeds)
    returns, running = np.zeros(envs.num_envs), np.ones(envs.num_envs, bool)
    while running.any():
        actions = learner.act(observations.reshape(work.seeds, RACE_EPISODES, -1))
        observations, rewards, terminated, truncated, _ = envs.step(actions.reshape(envs.action_space.shape))
        returns += rewards * running
        running &= ~(terminated | truncated)
    return float(np.median(returns.reshape(work.seeds, -1).mean(1)))


def measure(peer: str, work: Workload) -> dict[str, float | None]:
    learner = import_module(f"benchmarks.peers.{MODULES[peer]}").make(peer, work)
    first = steps = learner.advance()
    updated_at, seconds, goal_steps = time.time(), 0.0, None
    while seconds < STEADY_SECONDS if work.goal is None else steps < work.steps and not goal_steps:
        began = time.perf_counter()
        steps += learner.advance()
        seconds += time.perf_counter() - began
        if work.goal is not None and steps % RACE_PERIOD == 0 and score(learner, work) >= work.goal:
            goal_steps = steps
    return {"rate": (steps - first) * work.seeds / seconds, "updated_at": updated_at, "goal": goal_steps}


print(json.dumps(measure(sys.argv[1], WORKLOADS[sys.argv[2]])))
