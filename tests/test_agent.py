import json

import numpy as np
import pytest

import rlexp
from tests.helpers import SMALL, python, tiny


@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_a_new_process_gets_the_same_actions_and_return(train, algo):
    run = train(algo, SMALL[algo] | tiny("Echo", offset=1000), out="a")
    shown = "[agent.act([1001]).tolist(), rlexp.evaluate(agent).metrics()['return']]"
    script = f"import rlexp; agent = rlexp.load('a'); print({shown})"
    expected = [rlexp.load(run).act([1001]).tolist(), run.summary["seeds"][0]["eval_return"]]
    assert json.loads(python("-c", script).stdout) == expected


def test_one_observation_or_a_batch(train):
    agent = rlexp.load(train("ppo", SMALL["ppo"] | tiny("Echo", actions="float64")))
    batch = np.linspace(-1, 1, 6).reshape(2, 3, 1)
    assert agent.act(batch).shape == (2, 3, 2, 2) and agent.value(batch).shape == (2, 3)
    assert agent.act(batch[1, 2]).dtype == np.float64
    np.testing.assert_allclose(agent.act(batch[1, 2]), agent.act(batch)[1, 2], atol=1e-7)
    assert float(agent.value(batch[1, 2])) == pytest.approx(agent.value(batch)[1, 2], abs=1e-6)
    assert (agent.act([0], deterministic=False) != agent.act([0], deterministic=False)).any()
    with pytest.raises(rlexp.InputError, match=r"shape \(1,\)"):
        agent.act([1, 2])
