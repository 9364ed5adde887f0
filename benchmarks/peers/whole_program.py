"""Rejax: env, policy and update in one JAX program, on gymnax's envs."""

import jax
import numpy as np
import rejax

from benchmarks.workloads import Workload

STEPS_PER_CALL = {"ppo": 20_480, "sac": 100}  # on a CPU; enough that dispatching costs nothing
GPU_FACTOR = 10


class Rejax:
    def __init__(self, work: Workload) -> None:
        shared = {"env": work.env, "num_envs": work.envs, "gamma": work.gamma, "learning_rate": work.lr}
        if work.algo == "ppo":
            algo = rejax.PPO.create(
                **shared,
                num_steps=work.rollout,
                num_epochs=work.epochs,
                num_minibatches=work.minibatches,
                ent_coef=0.0,
                normalize_observations=work.goal is not None,
                normalize_rewards=work.goal is not None,
                agent_kwargs={"activation": "tanh", "hidden_layer_sizes": work.net},
            )
        else:
            algo = rejax.SAC.create(
                **shared,
                batch_size=work.batch,
                buffer_size=work.buffer,
                fill_buffer=0,
                hidden_layer_sizes=work.net,
            )
        longer = GPU_FACTOR if jax.default_backend() == "gpu" and work.goal is None else 1
        rounds = max(STEPS_PER_CALL[work.algo] * longer // work.stride // work.seeds, 1)
        self._steps, self._batched = rounds * work.stride, work.seeds > 1

        def train(state):
            return jax.lax.fori_loop(0, rounds, lambda _, state: algo.train_iteration(state), state)

        def mode(state, observations):
            seen = algo.normalize_obs(state.obs_rms_state, observations)
            return algo.actor.apply(state.actor_ts.params, seen, method="_action_dist").mode()

        each = jax.vmap if self._batched else lambda function: function
        key = jax.random.PRNGKey(0)
        state = each(algo.init_state)(jax.random.split(key, work.seeds) if self._batched else key)
        # Weakly typed scalars would make the second call compile again.
        later = jax.eval_shape(each(train), state)
        self._state = jax.tree.map(lambda leaf, kind: jax.numpy.array(leaf, kind.dtype), state, later)
        self._train, self._mode = jax.jit(each(train), donate_argnums=0), jax.jit(each(mode))

    def advance(self) -> int:
        self._state = jax.block_until_ready(self._train(self._state))
        return self._steps

    def act(self, observations: np.ndarray) -> np.ndarray:
        return np.asarray(self._mode(self._state, observations if self._batched else observations[0]))


def make(_: str, work: Workload) -> Rejax:
    return Rejax(work)
