"""From a name or a path, through `extends` and overrides, to a checked recipe."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, reduce
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rlexp.errors import InputError, did_you_mean
from rlexp.recipe.kinds import calls
from rlexp.recipe.messages import explain
from rlexp.recipe.schema import ALGORITHMS, Recipe, group_model
from rlexp.recipe.syntax import MAX_DEPTH, from_yaml

Tree = dict[str, Any]
MAX_FILE_BYTES = 100_000
_GROUPS = [name for name in Recipe.model_fields if group_model(name, "ppo")]


@cache
def shipped_recipes() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    # A wheel carries experiments/ inside the package; a checkout has it beside the package.
    folder = package / "experiments" if (package / "experiments").is_dir() else package.parent / "experiments"
    return dict(sorted((path.stem, path) for path in folder.glob("*.yaml")))


def parse_overrides(arguments: Iterable[str]) -> Tree:
    """Reads `key=value` arguments, whose values are YAML."""
    overrides = {}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if not (key and equals):
            raise InputError(f"{argument!r} is not an override. Write key=value, as in algo.lr=3e-4.")
        # A W&B sweep agent writes --key=value, with Python's None.
        overrides[key.removeprefix("--")] = (
            None if key.startswith("--") and value == "None" else from_yaml(value, argument)
        )
    return overrides


def load_recipe(source: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> Recipe:
    """Resolves a shipped name or a YAML path. Override keys may be dotted or nested."""
    files = _read_chain(_locate(os.fspath(source), Path()))
    first, own = next(iter(files.items()))
    inherited = reduce(_merge, reversed(files.values()))
    labels = {"name": own.get("name", first.stem), "description": own.get("description", "")}
    tree = _merge(_merge(inherited, labels), _nest(overrides or {}))
    return _with_full_paths(resolve(tree), [*(path.parent for path in files), Path.cwd()])


def amended(recipe: Recipe, overrides: Mapping[str, Any], allowed: Sequence[str]) -> Recipe:
    """A run's recipe with changes to some of its keys, or to anything in the groups among them."""
    changes = _nest(overrides)
    changed = resolve(_merge(recipe.model_dump(mode="json"), changes))
    for key in (key for key in _dotted(changes) if not any(f"{key}.".startswith(f"{ok}.") for ok in allowed)):
        raise InputError(f"{key} cannot be changed for an existing run. These can: {', '.join(allowed)}.")
    return changed


def _dotted(tree: Mapping[str, Any]) -> Iterator[str]:
    for key, value in tree.items():
        yield from (f"{key}.{inner}" for inner in _dotted(value)) if isinstance(value, Mapping) else [key]


def resolve(tree: Tree) -> Recipe:
    """Fills in the algorithm's defaults, and checks the result."""
    algorithm = _algorithm_name(tree)
    base = _merge(_defaults(algorithm), tree)
    tree = _merge(base, {"algo": {"name": algorithm}})
    try:
        return Recipe.model_validate(tree)
    except ValidationError as error:
        raise InputError(explain(error, algorithm)) from None


def _locate(name: str, folder: Path) -> Path:
    shipped = shipped_recipes()
    if name.lower() in shipped:
        return shipped[name.lower()]
    path = folder / os.path.expanduser(name)  # noqa: PTH111 (Path's own raises on an unknown user)
    if os.path.isfile(path):  # noqa: PTH113 (Path's own raises on an overlong name)
        return path.resolve()
    if os.path.isfile(path / "recipe.yaml"):  # noqa: PTH113
        raise InputError(f"{name} is a run folder. To repeat that run, give {Path(name, 'recipe.yaml')}.")
    beside = path.parent.glob("*.y*ml") if os.path.isdir(path.parent) else ()  # noqa: PTH112
    nearby = [str(Path(name).parent / other.name) for other in beside]
    raise InputError(f"There is no recipe or file {name!r}. {did_you_mean(name, [*shipped, *nearby])}")


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(text) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES:,} bytes, the limit for a recipe.")
    return from_yaml(text, str(path))


@cache
def _defaults(algorithm: str) -> Tree:
    return _read(shipped_recipes()[algorithm])


def _read(path: Path) -> Tree:
    tree = read_yaml(path)
    if not isinstance(tree, dict):
        raise InputError(f"{path} should hold `key: value` lines, such as `extends: ppo`.")
    # A heading whose lines are all commented out says nothing.
    return _nest({key: value for key, value in tree.items() if value is not None or key not in _GROUPS})


def _read_chain(path: Path) -> dict[Path, Tree]:
    """A file and those it extends, child first."""
    files = {path: _read(path)}
    while (parent := files[path].pop("extends", None)) is not None:
        path = _locate(str(parent), path.parent)
        if path in files:
            raise InputError(f"`extends` goes in a circle: {' -> '.join(p.name for p in [*files, path])}.")
        files[path] = _read(path)
    return files


def _nest(flat: Mapping[str, Any]) -> Tree:
    tree: Tree = {}
    for key, value in flat.items():
        if str(key).count(".") >= MAX_DEPTH:
            raise InputError(f"The key {str(key)[:60]}... is nested beyond the limit of {MAX_DEPTH} levels.")
        head, _, rest = str(key).partition(".")
        tree = _merge(tree, {head: _nest({rest: value}) if rest else value})
    return tree


def _merge(base: Tree, changes: Mapping[str, Any]) -> Tree:
    merged = dict(base)
    for key, value in changes.items():
        both = isinstance(value, Mapping) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both else value
    return merged


def _algorithm_name(tree: Tree) -> str:
    algo = tree.get("algo")
    if not isinstance(algo, Mapping) or "name" not in algo:
        stray = [key for key in tree if key not in Recipe.model_fields]
        if stray:
            raise InputError(
                f"Unknown key {stray[0]!r}. {did_you_mean(stray[0], ['extends', *Recipe.model_fields])}"
            )
        raise InputError(
            f"The recipe names no algorithm. Set `extends` or algo.name: {', '.join(ALGORITHMS)}."
        )
    name = str(algo["name"]).lower()
    if name not in ALGORITHMS:
        raise InputError(f"algo.name={algo['name']!r} is unknown. {did_you_mean(name, ALGORITHMS)}")
    return name


def _with_full_paths(recipe: Recipe, nearby: list[Path]) -> Recipe:
    """Records which nearby folders hold the user's modules and runs, so that this run opens from anywhere."""
    env, extractor = recipe.env, recipe.extractor
    names = [env.id, extractor.make, *(name for name, _ in calls([*env.wrappers, *recipe.hooks]))]
    tops = {name.partition(":")[0].partition(".")[0] for name in names if name and ":" in name}
    homes = [
        home
        for home in nearby
        if any((home / top).is_dir() or (home / f"{top}.py").is_file() for top in tops)
    ]
    folders = [str(folder.resolve()) for folder in [*map(Path, env.import_from), *homes]]
    env = env.model_copy(update={"import_from": list(dict.fromkeys(folders))})
    places = [home / os.path.expanduser(extractor.run) for home in nearby if extractor.run]  # noqa: PTH111
    if run := next((place for place in places if place.is_dir()), None):
        extractor = extractor.model_copy(update={"run": str(run.resolve())})
    return recipe.model_copy(update={"env": env, "extractor": extractor})
