"""Recipes: their schema, their files and their overrides."""

from rlexp.recipe.loading import load_recipe, parse_overrides, shipped_recipes
from rlexp.recipe.schema import AlgoSettings, EnvSettings, PPOSettings, Recipe, SACSettings, TD3Settings

__all__ = [
    "AlgoSettings",
    "EnvSettings",
    "PPOSettings",
    "Recipe",
    "SACSettings",
    "TD3Settings",
    "load_recipe",
    "parse_overrides",
    "shipped_recipes",
]
