"""Stable-Baselines3, and SBX, which is its interface over JAX. Both step Gymnasium."""

from importlib import import_module

import numpy as np
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import VecNormalize

from benchmarks.workloads import Workload

SAC_STEPS_PER_CALL = 50


class Baselines:
    def __init__(self, peer: str, work: Workload) -> None:
        library = import_module("stable_baselines3" if peer == "sb3" else "sbx")
        envs = make_vec_env(work.env, n_envs=work.envs, seed=0)
        self._envs = envs if work.goal is None else VecNormalize(envs, gamma=work.gamma)
        shared = {
            "policy": "MlpPolicy",
            "env": self._envs,
            "gamma": work.gamma,
            "learning_rate": work.lr,
            "seed": 0,
            "policy_kwargs": {"net_arch": list(work.net)},
        }
        if work.algo == "ppo":  # on the CPU, as SB3's documentation advises for these networks
            batch = work.stride // work.minibatches
            self._model = library.PPO(
                **shared, n_steps=work.rollout, n_epochs=work.epochs, batch_size=batch, device="cpu"
            )
        else:
            self._model = library.SAC(
                **shared, batch_size=work.batch, buffer_size=work.buffer, learning_starts=work.warmup
            )
        self._model.set_logger(configure(".", ["json"]))
        self._work = work

    def advance(self) -> int:
        before, work = self._model.num_timesteps, self._work
        steps = work.stride if work.algo == "ppo" else SAC_STEPS_PER_CALL if before else work.warmup + 2
        self._model.learn(steps, reset_num_timesteps=False)
        return self._model.num_timesteps - before

    def act(self, observations: np.ndarray) -> np.ndarray:
        return self._model.predict(self._envs.normalize_obs(observations[0]), deterministic=True)[0]


make = Baselines
