import pytest
import torch
from tensordict import TensorDict

from rlexp.data import buffer as buffer_module
from rlexp.data.buffer import RingBuffer, place_buffer
from rlexp.data.n_step import n_step_from
from rlexp.errors import InputError


def numbered(*numbers):
    return TensorDict(number=torch.tensor(numbers), batch_size=[len(numbers)], device="cpu")


def test_samples_come_evenly_from_the_filled_rows_and_the_oldest_are_replaced():
    torch.manual_seed(0)
    buffer = RingBuffer(numbered(0)[0], capacity=5)
    buffer.extend(numbered(1, 2, 3))
    assert buffer[buffer.sample_rows(300)]["number"].unique().tolist() == [1, 2, 3]

    buffer.extend(numbered(4, 5, 6).set("passing", torch.zeros(3)))
    numbers, counts = buffer[buffer.sample_rows(10_000)]["number"].unique(return_counts=True)
    assert numbers.tolist() == [2, 3, 4, 5, 6]
    assert (counts - 2000).abs().max() < 150
    assert list(buffer.rows.keys()) == ["number"]


@pytest.mark.parametrize("capacity", [14, 15, 40])
def test_n_step_targets_stop_at_a_terminal_and_at_the_newest_row(capacity):
    """Two envs with reward 1 and V = 100. The first terminates at its step 5; the second never ends."""

    def step(time):
        done = torch.tensor([[time == 4], [False]])
        outcome = {"reward": torch.ones(2, 1), "done": done, "terminated": done}
        return TensorDict(next=outcome, batch_size=[2], device="cpu")

    buffer = RingBuffer(step(0)[0], capacity)
    for time in range(-3, 7):
        buffer.extend(step(time))
    batch = n_step_from(buffer, torch.arange(6, 20) % capacity, envs=2, steps=3, gamma=torch.tensor(0.5))
    outcome = batch["next"]
    targets = outcome["reward"] + 0.5 ** batch["steps_to_next_obs"] * 100 * ~outcome["terminated"]
    assert targets[0::2, 0].tolist() == [14.25, 14.25, 1.75, 1.5, 1, 26.5, 51]
    assert targets[1::2, 0].tolist() == [14.25] * 5 + [26.5, 51]


def test_auto_picks_the_gpu_only_where_the_rows_fit(monkeypatch):
    gpu = torch.device("cuda", 0)
    monkeypatch.setattr(buffer_module, "room_on", lambda device: 1e9 if device == gpu else 4e9)
    places = [
        place_buffer(*asked, "size").type
        for asked in [("auto", gpu, 10, 10**8), ("auto", gpu, 11, 10**8), ("cpu", gpu, 1, 1)]
    ]
    assert places == ["cuda", "cpu", "cpu"]
    with pytest.raises(InputError, match=r"buffer\.device=cpu"):
        place_buffer("cuda", gpu, 11, 10**8, "size")
    with pytest.raises(InputError, match=r"needs 5\.0 GB .* Lower size"):
        place_buffer("auto", gpu, 50, 10**8, "size")
