"""The algorithms, each written once as eager code over TorchRL's parts."""

from rlexp.algos.base import Algorithm, Model
from rlexp.algos.ppo import PPO, PPOModel
from rlexp.algos.sac import SAC, SACModel

MODELS: dict[str, type[Model]] = {"ppo": PPOModel, "sac": SACModel}
LEARNERS: dict[str, type[Algorithm]] = {"ppo": PPO, "sac": SAC}
