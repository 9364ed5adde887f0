"""Writes docs/settings.md from the schema. Usage: python -m tests.reference"""

import ast
import json
from itertools import pairwise
from pathlib import Path

from rlexp.recipe import load_recipe, schema

HEAD = """# Settings

Every key of a [recipe](recipes.md). A default that depends on the algorithm is that of its base recipe.
`python -m tests.reference` makes this page from the schema.
"""
BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
TYPES = {"integer": "whole", "string": "text", "array": "list", "object": "mapping", "null": "`null`"}


def docstrings():
    """By class and field."""
    classes = [node for node in ast.parse(Path(schema.__file__).read_text()).body if hasattr(node, "bases")]
    return {
        (node.name, field.target.id): after.value.value
        for node in classes
        for field, after in pairwise(node.body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def allowed(kind):
    if "anyOf" in kind:
        return ", or ".join(map(allowed, kind["anyOf"]))
    if choices := kind.get("enum") or ([kind["const"]] if "const" in kind else []):
        return ", ".join(f"`{choice}`" for choice in choices)
    limits = {name: kind[name] for name in BOUNDS if kind.get(name, 2**63) != 2**63}
    if "gt" in limits or ("ge" in limits and limits["ge"] == 0 and kind["type"] == "integer"):
        limits.pop("ge", None)
    words = " and ".join(f"{BOUNDS[name]} {limit:,}" for name, limit in limits.items())
    return f"{TYPES.get(kind['type'], kind['type'])} {words}".strip()


def row(key, owners, meanings):
    """`owners` has the settings object of each algorithm that has this key."""
    field = key.rpartition(".")[2]
    models = [type(owner) for owner in owners.values()]
    kinds = dict.fromkeys(allowed(model.model_json_schema()["properties"][field]) for model in models)
    meaning = next(
        meanings[base.__name__, field] for base in models[0].__mro__ if (base.__name__, field) in meanings
    )
    values = {
        algo: json.dumps(owner.model_dump(mode="json")[field]).strip('"') for algo, owner in owners.items()
    }
    shared = len(owners) == len(schema.ALGORITHMS) and len(set(values.values())) == 1
    default = f"`{values['ppo']}`" if shared else ", ".join(f"{a}: `{v}`" for a, v in values.items())
    labels = field in ("name", "description")
    return f"| `{key}` | {', '.join(kinds)} | {'' if labels else default} | {meaning} |"


def page():
    sections, meanings = {}, docstrings()
    for algo in schema.ALGORITHMS:
        for key, value in (recipe := load_recipe(algo)):
            grouped = isinstance(value, schema.Settings)
            section = sections.setdefault(key if grouped else "The run", {})
            for name in [f"{key}.{inner}" for inner, _ in value] if grouped else [key]:
                section.setdefault(name, {})[algo] = value if grouped else recipe
    tables = [
        f"\n## {title}\n\n| Key | Takes | Default | Meaning |\n|---|---|---|---|\n"
        + "".join(f"{row(key, owners, meanings)}\n" for key, owners in section.items())
        for title, section in sections.items()
    ]
    return HEAD + "".join(tables)


if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs" / "settings.md").write_text(page())
