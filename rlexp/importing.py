"""Finds the user's own code, which recipes name as `module:attribute`."""

import importlib
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from rlexp.errors import InputError, did_you_mean


def import_module(name: str, setting: str, folders: Sequence[str]) -> ModuleType:
    sys.path[:0] = [folder for folder in [*folders, str(Path.cwd())] if folder not in sys.path]
    try:
        importlib.invalidate_caches()  # the file may be newer than this process
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{setting}: {error}. Install it, or put it in the working or the recipe's folder."
        ) from None


def find_callable(name: str, setting: str, folders: Sequence[str]) -> Callable[..., Any]:
    module, _, attribute = name.partition(":")
    home = import_module(module, f"{setting}={name}", folders)
    try:
        found = reduce(getattr, attribute.split("."), home)
    except AttributeError:
        public = [known for known in dir(home) if not known.startswith("_")]
        raise InputError(
            f"{setting}: {module} has no {attribute!r}. {did_you_mean(attribute, public)}"
        ) from None
    if not callable(found):
        raise InputError(f"{setting}: {name} should be a class or a function.")
    return found


def signature_of(call: Callable[..., Any]) -> inspect.Signature:
    # A metaclass, such as that of TorchRL's envs, hides the constructor's parameters.
    return inspect.signature(partial(call.__init__, None) if inspect.isclass(call) else call)


def with_arguments(
    call: Callable[..., Any], kwargs: Mapping[str, Any], setting: str, later: int = 0
) -> partial:
    """`call` with `kwargs` filled in, if it can then be called with `later` positional arguments."""
    signature = signature_of(call)
    open_ended = any(parameter.kind == parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    label = getattr(call, "__name__", "it")
    for key in (key for key in kwargs if key not in signature.parameters and not open_ended):
        raise InputError(f"{setting}: {label} takes no {key!r}. {did_you_mean(key, signature.parameters)}")
    try:
        signature.bind(*[None] * later, **kwargs)
    except TypeError as error:
        raise InputError(f"{setting}: {label} cannot be called: {error}.") from None
    return partial(call, **kwargs)
