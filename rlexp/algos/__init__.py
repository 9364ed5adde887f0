"""The algorithms, each written once as eager code over TorchRL's parts."""

from collections.abc import Callable

from rlexp.algos.base import Algorithm
from rlexp.algos.model import Model
from rlexp.algos.ppo import PPO, PPOModel
from rlexp.algos.sac import SAC, SACModel
from rlexp.algos.td3 import TD3, TD3Model

MODELS: dict[str, type[Model]] = {"ppo": PPOModel, "sac": SACModel, "td3": TD3Model}
LEARNERS: dict[str, Callable[..., Algorithm]] = {"ppo": PPO, "sac": SAC, "td3": TD3}
