"""The two kinds of failure that rlexp explains itself."""

import difflib
from collections.abc import Iterable
from importlib.util import find_spec
from unicodedata import normalize


class InputError(ValueError):
    """The user's recipe, override, path or env is wrong. The CLI prints it and exits with 2."""


class TrainingError(RuntimeError):
    """A run broke down for a reason that needs no traceback. The CLI prints it and exits with 1."""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise InputError(f"{purpose} needs {' and '.join(missing)}: pip install 'rlexp[{extra}]'.")


def did_you_mean(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name nearest to a wrong one."""
    spellings = {choice.lower(): choice for choice in valid}
    nearest = difflib.get_close_matches(normalize("NFKC", name).lower(), spellings, n=1, cutoff=0)
    return f"Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
