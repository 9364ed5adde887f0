"""The kinds of value that settings take."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue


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


def check_importable(name: str) -> str:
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
Importable = Annotated[str, AfterValidator(check_importable)]
Call = Annotated[str | dict[str, dict[str, JsonValue] | None], BeforeValidator(_one_call)]


def calls(entries: list[Call]) -> list[tuple[str, dict[str, JsonValue]]]:
    """Each entry's name and arguments."""
    tables = [{entry: None} if isinstance(entry, str) else entry for entry in entries]
    return [(name, kwargs or {}) for table in tables for name, kwargs in table.items()]


def auto(setting: int | Literal["auto"], default: int) -> int:
    return default if setting == "auto" else setting
