import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from hypothesis import given, settings
from hypothesis import strategies as st

from rlexp.envs.actions import ActionDecoder, Actions


def decode(space, actions, limit=None):
    decoder = ActionDecoder(Actions.of(space, limit))
    return decoder.to_numpy(decoder(torch.tensor(actions)))


def test_each_dimension_uses_its_whole_range():
    space = Box(np.float32([-1, 0]), np.float32([1, 100]))
    assert decode(space, [[-1.0, -1], [0, 0], [1, 5]]).tolist() == [[-1, 0], [0, 50], [1, 100]]


def test_discrete_start_is_honoured():
    assert decode(Discrete(3, start=-1), [0, 1, 2]).tolist() == [-1, 0, 1]
    space = MultiDiscrete([[2, 3]], start=[[5, -1]], dtype=np.int8)
    assert decode(space, [[0, 0], [1, 2]]).tolist() == [[[5, -1]], [[6, 1]]]


def test_integer_actions_are_rounded():
    assert decode(Box(0, 10, (1,), np.int32), [[0.95], [-0.95]]).tolist() == [[10], [0]]


@pytest.mark.parametrize(("limit", "expected"), [(None, [[0, -2], [3, 3]]), (4, [[0, -4], [4, 4]])])
def test_unbounded_actions_pass_through_unless_given_a_limit(limit, expected):
    space = Box(np.float32([0, -np.inf]), np.float32([np.inf, np.inf]))
    assert decode(space, [[-2.0, -2], [3, 3]], limit).tolist() == expected


@settings(derandomize=True, database=None)
@given(st.floats(-1e6, 1e6), st.floats(0, 1e6), st.floats(-3, 3), st.sampled_from([np.float32, np.float64]))
def test_every_action_lands_inside_the_space(low, width, action, dtype):
    space = Box(dtype(low), dtype(low + width), (1, 1), dtype)
    (decoded,) = decode(space, [[action]])
    assert space.contains(decoded) and decoded.dtype == dtype
