"""What a recipe may say. Fields with no default here take theirs from the algorithm's base recipe."""

import re
from math import ceil
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    field_validator,
    model_validator,
)

from rlexp.recipe.syntax import to_yaml

MAX_UPDATES_AT_ONCE = 2**20


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _fits_float32(value: float) -> float:
    if abs(value) > 1e30 or 0 < abs(value) < 1e-30:
        raise ValueError("should have a size from 1e-30 to 1e30")
    return value


def _lowercase(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


AnyCase = BeforeValidator(_lowercase)
Real = Annotated[
    float, BeforeValidator(_not_boolean), Field(allow_inf_nan=False), AfterValidator(_fits_float32)
]
Positive = Annotated[Real, Field(gt=0)]
NonNegative = Annotated[Real, Field(ge=0)]
Share = Annotated[Real, Field(ge=0, le=1)]
Whole = Annotated[int, BeforeValidator(_not_boolean), Field(ge=0, lt=2**63)]
Count = Annotated[Whole, Field(ge=1)]
Size = Annotated[Count, Field(le=2**20)]
Auto = Annotated[Literal["auto"], AnyCase]


def _importable(name: str) -> str:
    if not re.fullmatch(r"(?!.*\.py:)\w+(\.\w+)*:\w+(\.\w+)*", name):
        raise ValueError("should be a module's name, a colon and a name in it, as in my_module:make")
    return name


def _one_call(entry: Any) -> Any:
    named = (
        isinstance(entry, dict) and len(entry) == 1 and isinstance(next(iter(entry.values())), dict | None)
    )
    if not (named or isinstance(entry, str)):
        raise ValueError("each entry should be a name, or `name: {argument: value}`")
    return entry


Kwargs = Annotated[dict[str, JsonValue], BeforeValidator(lambda value: {} if value is None else value)]
Importable = Annotated[str, AfterValidator(_importable)]
Call = Annotated[str | dict[str, dict[str, JsonValue] | None], BeforeValidator(_one_call)]


def calls(entries: list[Call]) -> list[tuple[str, dict[str, JsonValue]]]:
    """Each entry's name and arguments."""
    tables = [{entry: None} if isinstance(entry, str) else entry for entry in entries]
    return [(name, kwargs or {}) for table in tables for name, kwargs in table.items()]


def auto(setting: int | Literal["auto"], default: int) -> int:
    return default if setting == "auto" else setting


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class EnvSettings(Settings):
    id: str | None = None
    num_envs: Size
    backend: Annotated[Literal["auto", "tensor", "gymnasium", "envpool", "torchrl"], AnyCase] = "auto"
    kwargs: Kwargs = {}
    wrappers: list[Call] = []
    frame_stack: Annotated[Count, Field(le=64)] = 1
    observe: list[str] | None = None
    critic_observe: list[str] = []
    workers: Annotated[Whole, Field(le=1024)] = 0
    action_limit: Positive | None = None
    import_from: list[str] = []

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
            _importable(name if ":" in name else f"gymnasium.wrappers:{name}")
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
    gamma: Share
    lr: Positive
    lr_schedule: Annotated[Literal["constant", "linear", "cosine"], AnyCase]
    net: Annotated[list[Annotated[Count, Field(le=16_384)]], Field(max_length=32)]
    activation: Annotated[Literal["tanh", "relu"], AnyCase]
    layer_norm: bool
    normalize_observations: bool
    normalize_rewards: bool
    max_grad_norm: Positive | None


class StochasticSettings(AlgoSettings):
    exploration: Annotated[Literal["default", "gsde", "lattice"], AnyCase]
    initial_std: Positive
    noise_period: Count
    lattice_alpha: NonNegative

    @property
    def latent_noise(self) -> float:
        return self.lattice_alpha if self.exploration == "lattice" else 0


class OffPolicySettings(AlgoSettings):
    batch_size: Size
    updates_per_step: Positive
    warmup: Whole
    tau: Annotated[Real, Field(gt=0, le=1)]
    n_step: Annotated[Count, Field(le=1000)]


class PPOSettings(StochasticSettings):
    name: Literal["ppo"]
    rollout: Size
    epochs: Size
    minibatches: Size
    gae_lambda: Share
    clip: Annotated[Real, Field(gt=0, lt=1)]
    entropy_weight: NonNegative
    value_weight: Positive


class SACSettings(StochasticSettings, OffPolicySettings):
    name: Literal["sac"]
    initial_temperature: Positive
    target_entropy: Real | Auto


class TD3Settings(OffPolicySettings):
    name: Literal["td3"]
    policy_delay: Annotated[Count, Field(le=100)]
    target_noise: NonNegative
    target_noise_clip: NonNegative
    noise: Annotated[Literal["gaussian", "ou"], AnyCase]
    noise_std: NonNegative
    noise_pull: Annotated[Real, Field(gt=0, le=1)]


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
    kwargs: Kwargs = {}
    run: str | None = None
    frozen: bool = False


class BufferSettings(Settings):
    device: Annotated[str, AnyCase] = "auto"
    size: Count = 1_000_000


class Periodic(Settings):
    every: Whole | Auto = "auto"


class EvalSettings(Periodic):
    episodes: Annotated[Whole, Field(le=2**20)] = 20
    seed: Whole = 0
    video: bool = True
    video_seconds: Positive = 15


class CriticSettings(Periodic):
    resolution: Annotated[Whole, Field(ge=2, le=1024)] | Auto = "auto"
    episodes: Annotated[Whole, Field(le=1024)] | Auto = "auto"
    rollouts: Annotated[Count, Field(le=1024)] | Auto = "auto"
    video: bool = True
    dims: tuple[Whole, Whole] | None = None
    states: Annotated[list[list[Real]], Field(max_length=6)] = []


class CheckpointSettings(Periodic):
    keep: Count = 3


class WandbSettings(Settings):
    mode: Annotated[Literal["auto", "online", "offline", "disabled"], AnyCase] = "auto"
    project: Annotated[str, Field(max_length=128)] = "rlexp"
    entity: str | None = None
    media_seeds: Whole = 1

    @field_validator("project")
    @classmethod
    def _project_suits_wandb(cls, project: str) -> str:
        if set(project) & set("/\\#?%:"):
            raise ValueError("W&B allows none of / \\ # ? % : here; a team goes in wandb.entity")
        return project


class Recipe(Settings):
    name: str
    description: str = ""
    env: EnvSettings
    algo: Annotated[PPOSettings | SACSettings | TD3Settings, Field(discriminator="name")]
    extractor: ExtractorSettings = ExtractorSettings()
    hooks: list[Call] = []
    steps: Count
    seed: Whole = 0
    seeds: Annotated[Count, Field(le=1024)] = 1
    device: Annotated[str, AnyCase] = "auto"
    speed: Annotated[Literal["auto", "eager", "traced", "compiled"], AnyCase] = "auto"
    precision: Annotated[Literal["float32", "bfloat16"], AnyCase] = "float32"
    threads: Annotated[Count, Field(le=1024)] | Auto = "auto"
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
            _importable(name)
        return hooks

    def to_yaml(self) -> str:
        return to_yaml(self.model_dump(mode="json"))


def group_model(key: str, algorithm: str) -> type[Settings] | None:
    """The settings under a top-level key, if it is a group."""
    model = ALGORITHMS[algorithm] if key == "algo" else Recipe.model_fields[key].annotation
    return model if isinstance(model, type) and issubclass(model, Settings) else None
