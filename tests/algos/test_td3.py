import pytest
import torch
from tensordict import TensorDict

from tests.helpers import SMALL, run_steps, tiny


def test_losses_match_hand_computed_numbers(build):
    """Every Q is its bias plus the action, and the target noise is certain to hit its clip."""
    overrides = {"algo.net": [], "algo.gamma": 0.5, "algo.target_noise": 1e9, "algo.target_noise_clip": 0.5}
    loss = build("td3", tiny("Constant") | overrides).loss
    for nets, biases in ((loss.qvalue_network_params, [1, 4]), (loss.target_qvalue_network_params, [10, 6])):
        nets["module", "0", "weight"].data.copy_(torch.tensor([0.0, 1]))
        nets["module", "0", "bias"].data.copy_(torch.tensor(biases)[:, None])
    for actor, action in ((loss.actor_network_params, 0.25), (loss.target_actor_network_params, 0.75)):
        actor["module", "head", "net", "0", "bias"].data.fill_(torch.tensor(action).atanh())

    zeros = torch.zeros(200, 1)
    seen = {"features": zeros, "critic_features": zeros}
    outcome = seen | {"reward": zeros + 1, "done": zeros == 0, "terminated": torch.arange(200)[:, None] == 0}
    batch = TensorDict(seen | {"action": zeros, "next": outcome}, batch_size=[200])
    critics, details = loss.value_loss(batch)
    targets = details["target_value"]
    # The target action is 0.75 - 0.5, or 0.75 + 0.5 held to the bound of 1.
    assert targets[0] == 1 and targets[1:].unique().tolist() == pytest.approx([1 + 6.25 / 2, 1 + 7 / 2])
    assert critics.item() == pytest.approx(((targets - 1) ** 2 + (targets - 4) ** 2).mean().item())
    assert loss.actor_loss(batch)[0].item() == pytest.approx(-1.25)


def test_the_actor_and_the_targets_move_once_in_policy_delay_updates(build):
    algorithm = build("td3-pendulum", SMALL["td3"] | {"algo.policy_delay": 3})
    run_steps(algorithm.explore * 10)
    loss = algorithm.loss
    watched = loss.qvalue_network_params, loss.actor_network_params, loss.target_qvalue_network_params
    moved = []
    for plan in algorithm.update_cycle:
        before = [nets.data.clone() for nets in watched]
        run_steps(plan)
        moved.append([bool((old != nets.data).any()) for old, nets in zip(before, watched, strict=True)])
    assert moved == [[True, False, False], [True, False, False], [True, True, True]]


@pytest.mark.parametrize(("noise", "correlation"), [("gaussian", 0), ("ou", 0.8)])
def test_each_env_has_noise_of_its_own(build, noise, correlation):
    overrides = {"env.num_envs": 4096, "algo.noise": noise, "algo.noise_pull": 0.2, "algo.net": []}
    algorithm = build("td3-pendulum", overrides | {"steps": 30 * 4096})
    for parameter in algorithm.model.head.parameters():
        parameter.data.zero_()
    run_steps(algorithm.collect * 30)
    last_two = algorithm.buffer.rows["action"][: 30 * 4096].view(30, 4096)[-2:]
    assert last_two.std(1).tolist() == pytest.approx([0.1, 0.1], rel=0.04)
    assert last_two.corrcoef()[0, 1].item() == pytest.approx(correlation, abs=0.05)


def test_noise_is_reset_only_where_an_episode_ended(build):
    algorithm = build("td3", tiny("Counting") | {"env.num_envs": 2, "algo.noise": "ou", "steps": 100})
    algorithm.experience.env.simulators.envs[0].unwrapped.length = 3
    reset = []
    for _ in range(6):
        run_steps(algorithm.collect)
        reset.append((algorithm.explorer.noise[:, 0] == 0).tolist())
    assert torch.tensor(reset).T.tolist() == [[0, 0, 1, 0, 0, 1], [0, 0, 0, 0, 1, 0]]
