"""What a recipe may say. Fields with no default here take theirs from the algorithm's base recipe.

docs/settings.md is made from the fields and their docstrings, by `python -m tests.reference`.
"""

from math import ceil
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    field_validator,
    model_validator,
)

from rlexp.recipe.kinds import (
    AnyCase,
    Auto,
    Call,
    Count,
    Importable,
    Kwargs,
    NonNegative,
    Positive,
    Real,
    Share,
    Size,
    Whole,
    calls,
    check_importable,
)
from rlexp.recipe.syntax import to_yaml

MAX_UPDATES_AT_ONCE = 2**20


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class EnvSettings(Settings):
    id: str | None = None
    """A Gymnasium id, `module:Name-v0` or `module:callable`; see [Envs](envs.md)."""
    num_envs: Size
    """Copies stepped together."""
    backend: Annotated[Literal["auto", "tensor", "gymnasium", "envpool", "torchrl"], AnyCase] = "auto"
    """What steps the envs. `auto` takes the tensor version where there is one."""
    kwargs: Kwargs = {}
    """Passed to the env, `max_episode_steps` included."""
    wrappers: list[Call] = []
    """Gymnasium wrappers, in order."""
    frame_stack: Annotated[Count, Field(le=64)] = 1
    """How many of the latest observations to stack, after the wrappers."""
    observe: list[str] | None = None
    """The keys that the agent sees; `null` is all."""
    critic_observe: list[str] = []
    """The keys that only the critic sees."""
    workers: Annotated[Whole, Field(le=1024)] = 0
    """Processes per seed that step the envs; 0 steps them in the training process."""
    action_limit: Positive | None = None
    """The bound, plus or minus, for action dimensions that the env leaves unbounded."""
    import_from: list[str] = []
    """Folders to import your modules from. Filled in for you, so that a run opens from any folder."""

    @field_validator("id")
    @classmethod
    def _module_is_a_name(cls, value: str | None) -> str | None:
        module, colon, _ = (value or "").rpartition(":")
        if colon and (module.endswith(".py") or not all(part.isidentifier() for part in module.split("."))):
            raise ValueError("should start with a module's name and not its path, as in my_env:Name-v0")
        return value

    @field_validator("wrappers")
    @classmethod
    def _wrappers_are_importable(cls, wrappers: list[Call]) -> list[Call]:
        for name, _ in calls(wrappers):
            check_importable(name if ":" in name else f"gymnasium.wrappers:{name}")
        return wrappers

    @field_validator("kwargs")
    @classmethod
    def _time_limit_is_a_count(cls, kwargs: dict[str, JsonValue]) -> dict[str, JsonValue]:
        limit = kwargs.get("max_episode_steps")
        if limit is None:
            return kwargs
        if isinstance(limit, bool) or not isinstance(limit, int | float) or limit < 1 or limit % 1:
            raise ValueError("max_episode_steps should be a whole number, 1 or more")
        return kwargs | {"max_episode_steps": int(limit)}


class AlgoSettings(Settings):
    name: str
    """See [Algorithms](algorithms.md)."""
    gamma: Share
    """The discount."""
    lr: Positive
    """Adam's learning rate, for all networks and SAC's temperature."""
    lr_schedule: Annotated[Literal["constant", "linear", "cosine"], AnyCase]
    """`linear` and `cosine` decay to zero over the run's updates."""
    net: Annotated[list[Annotated[Count, Field(le=16_384)]], Field(max_length=32)]
    """Hidden layer sizes. Actor and critics share only an extractor."""
    activation: Annotated[Literal["tanh", "relu"], AnyCase]
    """After each hidden layer."""
    layer_norm: bool
    """Layer normalization before each activation."""
    normalize_observations: bool
    """Standardizes each number, or channel for the built-in CNN, and clips it at 10 standard deviations."""
    normalize_rewards: bool
    """Divides rewards by the running root mean square of the discounted return. Nothing is clipped."""
    max_grad_norm: Positive | None
    """Clips the norm of the whole gradient; `null` does not."""


class StochasticSettings(AlgoSettings):
    exploration: Annotated[Literal["default", "gsde", "lattice"], AnyCase]
    """See [gSDE and Lattice](algorithms.md#gsde-and-lattice)."""
    initial_std: Positive
    """The first standard deviation, where actions span [-1, 1]. SAC's `default` does not use it."""
    noise_period: Count
    """The steps for which gSDE and Lattice hold their noise."""
    lattice_alpha: NonNegative
    """The weight of Lattice's latent noise."""

    @property
    def latent_noise(self) -> float:
        return self.lattice_alpha if self.exploration == "lattice" else 0


class OffPolicySettings(AlgoSettings):
    batch_size: Size
    """Transitions per update."""
    updates_per_step: Positive
    """Updates per collected transition, at any `env.num_envs`. May be a fraction."""
    warmup: Whole
    """Steps of uniformly random actions before the first update."""
    tau: Annotated[Real, Field(gt=0, le=1)]
    """The share by which the target networks move when they follow."""
    n_step: Annotated[Count, Field(le=1000)]
    """Rewards summed before the target bootstraps."""


class PPOSettings(StochasticSettings):
    name: Literal["ppo"]
    rollout: Size
    """Steps per env between rounds of updates."""
    epochs: Size
    """Passes over a rollout."""
    minibatches: Size
    """Updates per pass. Advantages are normalized per minibatch."""
    gae_lambda: Share
    """GAE's lambda."""
    clip: Annotated[Real, Field(gt=0, lt=1)]
    """The probability ratio is clipped to 1 plus or minus this."""
    entropy_weight: NonNegative
    """The weight of the entropy bonus."""
    value_weight: Positive
    """The weight of the critic's squared error."""


class SACSettings(StochasticSettings, OffPolicySettings):
    name: Literal["sac"]
    initial_temperature: Positive
    """The entropy bonus's first weight; it is then learned."""
    target_entropy: Real | Auto
    """For actions in [-1, 1]. `auto` is minus the number of action dimensions, or 0.7 ln(choices)."""


class TD3Settings(OffPolicySettings):
    name: Literal["td3"]
    policy_delay: Annotated[Count, Field(le=100)]
    """Updates of the critics for each of the actor and the targets."""
    target_noise: NonNegative
    """The spread of the noise on target actions, which span [-1, 1]."""
    target_noise_clip: NonNegative
    """The bound of that noise."""
    noise: Annotated[Literal["gaussian", "ou"], AnyCase]
    """Exploration noise: independent, or Ornstein-Uhlenbeck."""
    noise_std: NonNegative
    """Its spread."""
    noise_pull: Annotated[Real, Field(gt=0, le=1)]
    """The share of itself that `ou` forgets per step."""


ALGORITHMS: dict[str, type[AlgoSettings]] = {"ppo": PPOSettings, "sac": SACSettings, "td3": TD3Settings}


# Numbers that the graphs read from tensors, so that agents that differ in them can train as one program.
BATCHABLE = (
    "lr",
    "gamma",
    "gae_lambda",
    "clip",
    "entropy_weight",
    "value_weight",
    "initial_std",
    "initial_temperature",
)


class ExtractorSettings(Settings):
    make: Importable | None = None
    """`module:callable` for a [network before actor and critics](algorithms.md#feature-extractors)."""
    kwargs: Kwargs = {}
    """Its arguments."""
    run: str | None = None
    """An earlier run, whose extractor or hidden layers serve instead."""
    frozen: bool = False
    """Keeps the extractor's weights as they are."""


class BufferSettings(Settings):
    device: Annotated[str, AnyCase] = "auto"
    """`auto`, `cpu`, `cuda` or `cuda:N`; see [Algorithms](algorithms.md#where-the-buffer-lives)."""
    size: Count = 1_000_000
    """The replay capacity of SAC and TD3, per seed. Rows beyond `steps` get at most 256 MiB in all."""


class Periodic(Settings):
    every: Whole | Auto = "auto"
    """Steps between [reports](recipes.md#reports)."""


class EvalSettings(Periodic):
    episodes: Annotated[Whole, Field(le=2**20)] = 20
    """Episodes of the deterministic policy; 0 turns evaluation off."""
    seed: Whole = 0
    """Episodes start from Gymnasium's reset seeds `seed`, `seed + 1`, ..., in every run."""
    video: bool = True
    """Films the first episode, if the env renders `rgb_array`."""
    video_seconds: Positive = 15
    """The most playing time to film."""


class CriticSettings(Periodic):
    resolution: Annotated[Whole, Field(ge=2, le=1024)] | Auto = "auto"
    """Cells along each side of [the critic lab's](critic.md) maps. `auto` is 64."""
    episodes: Annotated[Whole, Field(le=1024)] | Auto = "auto"
    """Played to test values against returns. `auto` is 8 if the env has axes, else 4; 0 is no lab."""
    rollouts: Annotated[Count, Field(le=1024)] | Auto = "auto"
    """Averaged per cell. `auto` is 2, or 1 for TD3."""
    video: bool = True
    """Makes the lab's two films at the end of the run."""
    dims: tuple[Whole, Whole] | None = None
    """The two dimensions to draw, such as `[0, 2]`."""
    states: Annotated[list[list[Real]], Field(max_length=6)] = []
    """Up to six states at which to draw Q against action."""


class CheckpointSettings(Periodic):
    keep: Count = 3
    """How many of the newest checkpoints stay."""


class WandbSettings(Settings):
    mode: Annotated[Literal["auto", "online", "offline", "disabled"], AnyCase] = "auto"
    """See [Runs](runs.md#weights--biases)."""
    project: Annotated[str, Field(max_length=128)] = "rlexp"
    """Left alone, it yields to `WANDB_PROJECT`."""
    entity: str | None = None
    """Left alone, it yields to `WANDB_ENTITY`."""
    media_seeds: Whole = 1
    """How many seeds get figures and videos, in the run folder as in W&B."""

    @field_validator("project")
    @classmethod
    def _project_suits_wandb(cls, project: str) -> str:
        if set(project) & set("/\\#?%:"):
            raise ValueError("W&B allows none of / \\ # ? % : here; a team goes in wandb.entity")
        return project


class Recipe(Settings):
    name: str
    """By default the file's. It names the default folder and the W&B group."""
    description: str = ""
    """What `rlexp list` prints."""
    env: EnvSettings
    algo: Annotated[PPOSettings | SACSettings | TD3Settings, Field(discriminator="name")]
    extractor: ExtractorSettings = ExtractorSettings()
    hooks: list[Call] = []
    """Each a `module:Class`, with its arguments if it has any; see [Hooks](python.md#hooks)."""
    steps: Count
    """Env steps per seed, summed over envs. Rounded up to whole rollouts, or to a step of every env."""
    seed: Whole = 0
    """The same recipe, seed, speed mode and machine give the same weights, bit for bit."""
    seeds: Annotated[Count, Field(le=1024)] = 1
    """Trains this many seeds together; see [Seeds](comparing.md#many-seeds)."""
    device: Annotated[str, AnyCase] = "auto"
    """`auto` (CUDA if there is one), `cpu`, `cuda` or `cuda:N`."""
    speed: Annotated[Literal["auto", "eager", "traced", "compiled"], AnyCase] = "auto"
    """See [Speed](speed.md#modes)."""
    precision: Annotated[Literal["float32", "bfloat16"], AnyCase] = "float32"
    """Of the products between hidden layers in training; see [Speed](speed.md#precision)."""
    threads: Annotated[Count, Field(le=1024)] | Auto = "auto"
    """CPU threads. `auto` takes one for small networks, and more as arithmetic and seeds grow."""
    buffer: BufferSettings = BufferSettings()
    log: Periodic = Periodic()
    eval: EvalSettings = EvalSettings()
    critic: CriticSettings = CriticSettings()
    checkpoint: CheckpointSettings = CheckpointSettings()
    wandb: WandbSettings = WandbSettings()

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        envs = self.env.num_envs
        if isinstance(self.algo, PPOSettings) and self.algo.minibatches > envs * self.algo.rollout:
            raise ValueError(
                f"algo.minibatches={self.algo.minibatches} is more than the {envs * self.algo.rollout} "
                "samples in a rollout (env.num_envs x algo.rollout)"
            )
        if isinstance(self.algo, OffPolicySettings) and self.buffer.size < envs:
            raise ValueError(f"buffer.size={self.buffer.size} cannot hold one step of env.num_envs={envs}")
        if isinstance(self.algo, PPOSettings):
            updates, product = self.algo.epochs * self.algo.minibatches, "algo.epochs x algo.minibatches"
        else:
            updates, product = ceil(self.algo.updates_per_step * envs), "algo.updates_per_step x env.num_envs"
        if updates > MAX_UPDATES_AT_ONCE:
            raise ValueError(
                f"{product} is {updates:,} updates in a row, and the limit is {MAX_UPDATES_AT_ONCE:,}"
            )
        if self.env.workers > envs:
            raise ValueError(f"env.workers={self.env.workers} is more than env.num_envs={envs}")
        extractor = self.extractor
        if extractor.make and extractor.run:
            raise ValueError("extractor.make and extractor.run are both set; set one of them to null")
        if extractor.kwargs and not extractor.make:
            raise ValueError("extractor.kwargs needs extractor.make")
        if extractor.frozen and not (extractor.make or extractor.run):
            raise ValueError("extractor.frozen=true needs extractor.make or extractor.run")
        return self

    @field_validator("hooks")
    @classmethod
    def _hooks_are_importable(cls, hooks: list[Call]) -> list[Call]:
        for name, _ in calls(hooks):
            check_importable(name)
        return hooks

    def to_yaml(self) -> str:
        return to_yaml(self.model_dump(mode="json"))


def group_model(key: str, algorithm: str) -> type[Settings] | None:
    """The settings under a top-level key, if it is a group."""
    model = ALGORITHMS[algorithm] if key == "algo" else Recipe.model_fields[key].annotation
    return model if isinstance(model, type) and issubclass(model, Settings) else None
