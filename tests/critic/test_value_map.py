import numpy as np
import pytest

import rlexp
from rlexp.critic.figure import draw_value_map
from rlexp.critic.value_map import value_map
from tests.helpers import SMALL, tiny


@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_cells_are_the_agents_values_at_their_physical_states(train, algo):
    agent = rlexp.load(train(f"{algo}-pendulum", SMALL[algo]))
    values = value_map(agent)
    angles, speeds = values.ticks
    assert (angles[0], speeds[-1], values.held) == (-np.pi, 8, "")
    expected = [[agent.value([np.cos(angle), np.sin(angle), speed]) for angle in angles] for speed in speeds]
    np.testing.assert_allclose(values.value, expected, rtol=1e-4, atol=1e-4)

    panel = draw_value_map(values, "title").axes[0]
    assert (panel.get_xlabel(), panel.get_ylabel()) == ("angle (rad)", "angular velocity (rad/s)")
    assert (panel.collections[0].get_array() == values.value).all() and not panel.yaxis_inverted()


def test_a_slice_says_that_it_is_one(train):
    agent = rlexp.load(train("ppo-cartpole", SMALL["ppo"] | {"critic.dims": [3, 0]}))
    values = value_map(agent)
    assert values.value[0, -1] == pytest.approx(agent.value([-2.4, 0, 0, 3]), abs=1e-4)
    assert "slice" in draw_value_map(values, "title").axes[0].get_title()


def test_an_unknown_env_is_mapped_around_what_it_observed(train):
    agent = rlexp.load(train("ppo", SMALL["ppo"] | tiny("Echo", offset=1000)))
    values = value_map(agent)
    assert values.ticks[0][[0, -1]] == pytest.approx([997, 1003], abs=0.3)
    np.testing.assert_allclose(values.value, agent.value(values.ticks[0][:, None]))
