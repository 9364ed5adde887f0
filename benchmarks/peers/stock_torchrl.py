"""TorchRL as shipped: its Gymnasium wrapper, collector, buffer and losses, run eagerly."""

import gymnasium as gym
import torch
from tensordict.nn import AddStateIndependentNormalScale, NormalParamExtractor, TensorDictModule
from torch import nn
from torchrl.collectors import Collector
from torchrl.data import LazyTensorStorage, ReplayBuffer
from torchrl.envs import DoubleToFloat, GymWrapper, TransformedEnv
from torchrl.modules import MLP, ProbabilisticActor, TanhNormal, ValueOperator
from torchrl.objectives import ClipPPOLoss, SACLoss, SoftUpdate
from torchrl.objectives.value import GAE

from benchmarks.workloads import Workload


class StockTorchRL:
    def __init__(self, _: str, work: Workload) -> None:
        self._work, device = work, "cuda" if torch.cuda.is_available() else "cpu"
        resets = {"autoreset_mode": gym.vector.AutoresetMode.SAME_STEP}
        simulators = gym.make_vec(work.env, work.envs, vectorization_mode="sync", vector_kwargs=resets)
        env = TransformedEnv(GymWrapper(simulators, device=device), DoubleToFloat())
        seen, actions = simulators.observation_space.shape[1], simulators.action_space.shape[1]

        def mlp(inputs: int, outputs: int) -> MLP:
            activation = nn.Tanh if work.algo == "ppo" else nn.ReLU
            return MLP(inputs, outputs, num_cells=list(work.net), activation_class=activation, device=device)

        if work.algo == "ppo":
            net = nn.Sequential(mlp(seen, actions), AddStateIndependentNormalScale(actions).to(device))
        else:
            net = nn.Sequential(mlp(seen, 2 * actions), NormalParamExtractor())
        actor = ProbabilisticActor(
            TensorDictModule(net, ["observation"], ["loc", "scale"]),
            ["loc", "scale"],
            distribution_class=TanhNormal,
            return_log_prob=True,
        )
        if work.algo == "ppo":
            critic = ValueOperator(mlp(seen, 1), ["observation"])
            self._gae = GAE(gamma=work.gamma, lmbda=0.95, value_network=critic, device=device)
            self._loss = ClipPPOLoss(actor, critic, normalize_advantage=True)
        else:
            critic = ValueOperator(mlp(seen + actions, 1), ["observation", "action"])
            self._loss = SACLoss(actor, critic, target_entropy=-actions).to(device)
            self._follow = SoftUpdate(self._loss, tau=0.005)
            self._buffer = ReplayBuffer(storage=LazyTensorStorage(work.buffer, device=device))
        self._optimizer = torch.optim.Adam(self._loss.parameters(), work.lr)
        self._batches = iter(Collector(env, actor, frames_per_batch=work.stride))

    def advance(self) -> int:
        batch, work = next(self._batches), self._work
        if work.algo == "ppo":
            with torch.no_grad():
                samples = self._gae(batch).reshape(-1)
            for _ in range(work.epochs):
                for rows in torch.randperm(len(samples)).chunk(work.minibatches):
                    self._descend(samples[rows])
        else:
            self._buffer.extend(batch.reshape(-1))
            self._descend(self._buffer.sample(work.batch))
            self._follow.step()
        return work.stride

    def _descend(self, samples) -> None:
        self._optimizer.zero_grad()
        sum(part for name, part in self._loss(samples).items() if name.startswith("loss_")).backward()
        self._optimizer.step()


make = StockTorchRL
