"""Turns a failed validation into one sentence with the key, the value and the fix."""

from collections.abc import Iterator

from pydantic import ValidationError

from rlexp.errors import did_you_mean
from rlexp.recipe.schema import ALGORITHMS, Recipe, group_model

PLAINER = {
    "list_type": "should be a list in square brackets",
    "int_parsing": "should be a whole number, written as 50000, 50_000 or 5e4",
}


def explain(error: ValidationError, algorithm: str) -> str:
    valid = list(_keys(algorithm))
    first = error.errors()[0]
    path = [str(part) for part in first["loc"]]
    if path[:2] == ["algo", algorithm]:  # pydantic names the union's branch as if it were a key
        del path[1]
    key = ".".join(path)
    reason = first["msg"].removeprefix("Value error, ").removeprefix("Input ")

    if first["type"] == "extra_forbidden":
        if isinstance(first["input"], dict) and first["input"]:
            key += f".{next(iter(first['input']))}"
        owners = [name for name in ALGORITHMS if key in _keys(name)]
        if owners:
            return f"{key} is a setting of {owners[0]}, and this recipe's algorithm is {algorithm}."
        misplaced = [other for other in valid if other.rpartition(".")[2] == path[-1]]
        return f"Unknown key {key!r}. {did_you_mean(key, misplaced or valid)}"
    if not path:
        return f"{reason}."

    key = max((known for known in valid if f"{key}.".startswith(f"{known}.")), key=len, default=key)
    if first["type"] == "model_type":
        inner = [other for other in valid if other.startswith(f"{key}.")]
        return f"{key}={first['input']!r}: {key} is a group of settings: {', '.join(inner)}."
    reason = PLAINER.get(first["type"], reason)
    return f"{key}={first['input']!r:.200}: {reason}."


def _keys(algorithm: str) -> Iterator[str]:
    for key in Recipe.model_fields:
        yield key
        if group := group_model(key, algorithm):
            yield from (f"{key}.{inner}" for inner in group.model_fields)
