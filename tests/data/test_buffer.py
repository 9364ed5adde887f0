import torch
from tensordict import TensorDict

from rlexp.data.buffer import RingBuffer


def numbered(*numbers):
    return TensorDict(number=torch.tensor(numbers), batch_size=[len(numbers)], device="cpu")


def test_samples_come_evenly_from_the_filled_rows_and_the_oldest_are_replaced():
    torch.manual_seed(0)
    buffer = RingBuffer(numbered(0)[0], capacity=5, sized_by="nothing")
    buffer.extend(numbered(1, 2, 3))
    assert buffer.sample(300)["number"].unique().tolist() == [1, 2, 3]

    buffer.extend(numbered(4, 5, 6).set("passing", torch.zeros(3)))
    numbers, counts = buffer.sample(10_000)["number"].unique(return_counts=True)
    assert numbers.tolist() == [2, 3, 4, 5, 6]
    assert (counts - 2000).abs().max() < 150
    assert list(buffer.rows.keys()) == ["number"]
