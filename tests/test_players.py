"""Reports shared out over processes."""

from types import SimpleNamespace

import pytest
import torch

from rlexp import players
from rlexp.envs.finding import find_env
from rlexp.recipe import load_recipe
from tests.helpers import SKETCH, SMALL, untimed

REPORTING = SMALL["sac"] | SKETCH | {"seeds": 4, "eval.every": 20, "critic.every": 20, "wandb.media_seeds": 0}


def test_who_plays_a_report_changes_no_row_and_a_dead_helper_loses_none(train, monkeypatch):
    settings = REPORTING | {"algo.gamma": 0.9, "env.kwargs.max_episode_steps": 30, "threads": 2}
    alone = train("sac-pendulum", settings, out="alone")

    helpers, answers = [], []

    class Punctual(players.Child):
        def answered(self, seconds=0):
            return super().answered(120)

        def send(self, message):
            helpers.append(self)
            if len(answers) == 4:
                self.terminate()
            super().send(message)

        def receive(self):
            answers.append(super().receive())
            return answers[-1]

    monkeypatch.setattr(players, "Child", Punctual)
    monkeypatch.setattr(players, "WORTH_SECONDS", 0)
    shared = train("sac-pendulum", settings, out="shared")

    assert untimed(shared.path) == untimed(alone.path)
    assert sum("critic/bias" in row for row in untimed(shared.path)) == 12
    assert len(set(helpers)) == 1
    assert [bool(played and played.evaluation and played.episodes) for played in answers] == [0, 1, 1, 1]


@pytest.mark.parametrize(
    ("turns", "cores", "hired"), [(1, 8, 0), (3, 8, 2), (64, 1, 0), (64, 4, 3), (64, 99, 15)]
)
def test_helpers_are_bounded_by_the_seeds_and_the_cores(monkeypatch, turns, cores, hired):
    started = []

    class Slow:
        def __init__(self, name, start):
            started.append(self)

        def send(self, message): ...

        def answered(self):
            return False

    monkeypatch.setattr(players, "Child", Slow)
    monkeypatch.setattr(players, "WORTH_SECONDS", 0)
    threads = torch.get_num_threads()
    assert len([*players.Players(cores).share([players.Turn(None, ())] * turns)]) == turns
    assert (len(started), torch.get_num_threads()) == (hired, threads)


def test_an_agent_that_cannot_be_pickled_is_left_to_the_trainer():
    sent = []
    network = torch.nn.utils.parametrizations.weight_norm(torch.nn.Linear(2, 2))
    players.Players(2)._send(SimpleNamespace(send=sent.append), players.Turn(lambda: network, ["evaluate"]))
    assert [work() for work in sent] == [players.Played(None, None)]


@pytest.mark.parametrize(
    ("settings", "shared"),
    [
        ({"env.wrappers": ["ClipAction"]}, True),
        ({"env.wrappers": ["tests.test_players:unchanged"]}, False),
        ({"env.id": "tests.tiny_envs:Constant-v0"}, False),
        ({"env.id": "tests.tiny_envs:Constant-v0", "env.workers": 1}, True),
    ],
)
def test_a_users_env_is_played_elsewhere_only_if_it_trains_elsewhere(settings, shared):
    assert find_env(load_recipe("ppo-pendulum", settings).env).same_in_any_process is shared


def unchanged(env):
    return env
