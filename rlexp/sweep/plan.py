"""What a sweep file may say."""

from __future__ import annotations

import math
import random
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, JsonValue, ValidationError, model_validator

from rlexp.errors import InputError, did_you_mean
from rlexp.recipe.kinds import Count, Real, Whole
from rlexp.recipe.loading import read_yaml, shipped_recipes
from rlexp.recipe.schema import Settings

MAX_TRIALS = 10_000
Point = dict[str, Any]
Choices = Annotated[list[JsonValue], Field(min_length=1)]


class Range(Settings):
    low: Real
    high: Real
    log: bool = False
    whole: bool = False

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low should be below high, and above 0 with log")
        return self

    def draw(self, generator: random.Random) -> float:
        scale, unscale = (math.log, math.exp) if self.log else (float, float)
        return self.tidy(unscale(generator.uniform(scale(self.low), scale(self.high))))

    def tidy(self, value: float) -> float:
        """Short enough for a label, and still fine-grained in a narrow range."""
        unit = min(self.high - self.low, value) if self.log else self.high - self.low
        digits = 2 - math.floor(math.log10(unit))
        return round(value) if self.whole else min(max(round(value, digits), self.low), self.high)


class Search(Settings):
    trials: Annotated[Count, Field(le=MAX_TRIALS)]
    space: Annotated[dict[str, Choices | Range], Field(min_length=1)]
    seed: Whole = 0


class Study(Search):
    round: Count = 4


class Plan(Settings):
    recipe: str
    overrides: dict[str, JsonValue] = {}
    seeds: Annotated[Count, Field(le=1024)] = 3
    grid: Annotated[dict[str, Choices], Field(min_length=1)] | None = None
    random: Search | None = None
    optuna: Study | None = None
    batch: Count = 64
    processes: Count | None = None
    ray: dict[str, JsonValue] = {}
    slurm: dict[str, JsonValue] = {}

    @model_validator(mode="after")
    def _one_search(self) -> Self:
        searches = [search for search in (self.grid, self.random, self.optuna) if search]
        if len(searches) != 1:
            raise ValueError("should have exactly one of grid, random and optuna")
        if self.grid and (trials := math.prod(map(len, self.grid.values()))) > MAX_TRIALS:
            raise ValueError(f"the grid has {trials:,} trials, and the limit is {MAX_TRIALS:,}")
        keys = searches[0].space if isinstance(searches[0], Search) else searches[0]
        if "seeds" in keys or "seed" in keys or "seeds" in self.overrides:
            raise ValueError("seeds are not swept; set `seeds` at the top, and the first in overrides.seed")
        return self

    def points(self) -> list[Point]:
        """Of a grid or a random search. More trials leave the earlier ones as they were."""
        if not (search := self.random):
            grid = self.grid or {}
            return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        generator = random.Random(search.seed)
        return [
            {
                key: each.draw(generator) if isinstance(each, Range) else generator.choice(each)
                for key, each in search.space.items()
            }
            for _ in range(search.trials)
        ]


def locate(name: str) -> Path:
    shipped = {path.stem: path for path in (shipped_recipes()["ppo"].parent / "sweeps").glob("*.yaml")}
    return shipped.get(name) or Path(name).expanduser()


def read_plan(path: Path) -> Plan:
    try:
        plan = Plan.model_validate(read_yaml(path))
    except ValidationError as error:
        # Of a union's complaints, the one that got furthest is about what the user meant.
        first = max(
            error.errors(),
            key=lambda each: (
                each["type"] == "extra_forbidden",
                len(each["loc"]),
                each["type"] != "list_type",
            ),
        )
        key = ".".join(str(part) for part in first["loc"] if "[" not in str(part) and part != "Range")
        reason = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if first["type"] == "extra_forbidden":
            valid = {1: Plan.model_fields, 2: Study.model_fields}.get(len(first["loc"]), Range.model_fields)
            reason = f"unknown key. {did_you_mean(str(first['loc'][-1]), valid)}"
        raise InputError(f"{path}: {key + ': ' if key else ''}{reason}") from None
    beside = path.parent / plan.recipe
    return plan.model_copy(update={"recipe": str(beside.resolve())}) if beside.is_file() else plan
