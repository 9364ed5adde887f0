"""n-step transitions, put together as they are sampled, so that the buffer holds only single steps."""

import torch
from tensordict import TensorDict

from rlexp.data.buffer import RingBuffer


def sample_n_step(buffer: RingBuffer, count: int, envs: int, steps: int, gamma: torch.Tensor) -> TensorDict:
    rows = buffer.sample_rows(count)
    return buffer[rows] if steps == 1 else n_step_from(buffer, rows, envs, steps, gamma)


def n_step_from(
    buffer: RingBuffer, rows: torch.Tensor, envs: int, steps: int, gamma: torch.Tensor
) -> TensorDict:
    """Each stops early at its episode's end or at its env's newest row. An env's rows are `envs` apart."""
    ahead = torch.arange(steps, device=rows.device)
    chain = (rows[:, None] + ahead * envs) % buffer.capacity
    newer_rows = (buffer.written - 1 - rows) % buffer.capacity
    done, rewards = (buffer.rows["next", key][chain, 0] for key in ("done", "reward"))
    counted = (done.cumsum(1) == done) & (ahead * envs <= newer_rows[:, None])
    length = counted.sum(1, keepdim=True)

    outcome = buffer.rows["next"][chain.gather(1, length - 1)[:, 0]]
    outcome["reward"] = (rewards * counted * gamma**ahead).sum(1, keepdim=True)
    # TorchRL's value estimator raises the discount to this power.
    return buffer.rows.exclude("next")[rows].update({"next": outcome, "steps_to_next_obs": length})
