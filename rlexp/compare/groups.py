"""Groups results by what differs in their recipes, and names each group for that difference."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from rlexp.compare.results import Result
from rlexp.recipe import Recipe

# These cannot change what is learned, beyond its random stream and rounding.
IGNORED = {
    **dict.fromkeys(("name", "description", "seed", "seeds", "device", "speed", "threads"), True),
    **dict.fromkeys(("log", "eval", "critic", "checkpoint", "wandb"), True),
    "buffer": {"device"},
    "env": {"workers", "import_from"},
}
ENV_KEYS = ("env.id", "env.kwargs", "env.wrappers")  # with any of these, the rewards may differ


@dataclass
class Group:
    settings: dict[str, str]  # as JSON, by dotted key
    name: str = ""
    results: list[Result] = field(default_factory=list)
    left_out: list[Result] = field(default_factory=list)

    @property
    def env(self) -> tuple[str, ...]:
        return tuple(self.settings[key] for key in ENV_KEYS)

    @property
    def scores(self) -> list[float]:
        return [result.score for result in self.results]


def group_results(results: Sequence[Result]) -> list[Group]:
    """Results with no recipe belong to no group."""
    groups: dict[str, Group] = {}
    for result in results:
        if result.recipe is None:
            continue
        settings = _settings(result.recipe)
        group = groups.setdefault(json.dumps(settings), Group(settings))
        twin = next((other for other in group.results if other.seed == result.seed), None)
        if twin and not result.problem:  # it would count the same luck twice
            result = replace(result, problem=f"repeats seed {result.seed} of {twin.run}")
        (group.left_out if result.problem else group.results).append(result)
    _name(list(groups.values()))
    return list(groups.values())


def _settings(recipe: Recipe) -> dict[str, str]:
    flat: dict[str, Any] = {}
    for key, value in recipe.model_dump(mode="json", exclude=IGNORED).items():  # type: ignore[arg-type]
        flat |= (
            {f"{key}.{inner}": each for inner, each in value.items()}
            if isinstance(value, dict)
            else {key: value}
        )
    if flat["env.backend"] != "envpool":  # the others step the same equations
        flat["env.backend"] = "auto"
    if recipe.algo.name == "ppo":
        del flat["buffer.size"]
    return {
        key: json.dumps(value, sort_keys=True, ensure_ascii=False, separators=(",", ":"))
        for key, value in flat.items()
    }


def _name(groups: Sequence[Group]) -> None:
    """A setting is named where it varies within an algorithm and env; across them, that is implied."""
    families: dict[tuple[str, str], list[Group]] = defaultdict(list)
    for group in groups:
        families[group.settings["algo.name"], group.settings["env.id"]].append(group)

    def varies(key: str, among: Sequence[Group]) -> bool:
        return len({group.settings[key] for group in among}) > 1

    for (_, env), family in families.items():
        rivals = [group for group in groups if group.settings["env.id"] == env]
        keys = [key for key in ("algo.name", "env.id") if varies(key, groups)]
        keys += [
            key
            for key in family[0].settings
            if varies(key, rivals if key in ("steps", *ENV_KEYS) else family)
        ]
        for group in family:
            shown = {key: group.settings[key].strip('"') for key in keys or ("algo.name", "env.id")}
            group.name = " ".join(f"{key}={value}" for key, value in shown.items())
