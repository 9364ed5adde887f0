"""A linear-quadratic env, x' = A x + B u with reward -(x'Q x + u^2 R), and agents whose weights are set."""

import gymnasium as gym
import numpy as np
import torch

import rlexp

A, B = np.array([[0.8, 0.1], [0.0, 0.6]]), np.array([[0.0], [0.3]])
Q, R, GAMMA = np.diag([1.0, 3.0]), 0.5, 0.9
AXES = (rlexp.Axis("first", "m", -1, 1), rlexp.Axis("second", "m/s", -0.5, 1.5))


class Linear(rlexp.Task):
    axes, action_space, time_limit = AXES, gym.spaces.Box(-2, 2, (1,)), 12

    def __init__(self, growth=1.0, noise=0.0):
        self.a, self.b, self.q = (torch.tensor(matrix).float() for matrix in (growth * A, B, Q))
        self.noise = noise

    def start(self, uniform):
        return uniform / 2

    def step(self, state, action):
        reward = -((state @ self.q) * state).sum(-1) - R * action[:, 0] ** 2
        reached = state @ self.a.T + action @ self.b.T + self.noise * torch.randn_like(state)
        return reached, reward, torch.zeros(len(state), dtype=torch.bool)

    def render(self, state):
        return np.full((20, 30, 3), 90, np.uint8)


class HostLinear(gym.Env):
    """The same as a Gymnasium env, with Dict observations."""

    axes, action_space = AXES, Linear.action_space
    observation_space = gym.spaces.Dict(x=gym.spaces.Box(-9, 9, (2,)))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.set_state(self.np_random.uniform(-0.5, 0.5, 2)), {}

    def step(self, action):
        reward = -self.x @ Q @ self.x - R * action[0] ** 2
        return self.set_state(A @ self.x + B @ action), reward, False, False, {}

    def get_state(self):
        return self.x

    def set_state(self, state):
        self.x = state
        return {"x": state}


gym.register("HostLinear-v0", HostLinear, max_episode_steps=12)


def quadratic(arrays, matrix):
    points = np.stack(np.meshgrid(arrays["x"], arrays["y"]), -1)
    return -np.einsum("yxi,ij,yxj->yx", points, matrix, points)


def cost_matrix(gain=None):
    """Of the policy u = gain x, or by Riccati's iteration of the best one."""
    matrix = np.zeros((2, 2))
    for _ in range(500):
        best = -GAMMA * B.T @ matrix @ A / (R + GAMMA * B.T @ matrix @ B)
        used = best if gain is None else np.array([gain])
        matrix = Q + R * used.T @ used + GAMMA * (A + B @ used).T @ matrix @ (A + B @ used)
    return matrix
