"""YAML as people type it: `3e-4` is a number, `010` is ten, and a repeated key is an error."""

import re
from typing import Any

import yaml

from rlexp.errors import InputError

_TAG = "tag:yaml.org,2002:"
_NUMBERS = {
    "int": r"[-+]?\d[\d_]*$",
    "float": r"[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?$|[-+]?\.(inf|Inf|INF)$|\.(nan|NaN|NAN)$",
}


class _Resolver(yaml.resolver.Resolver):
    """Drops YAML 1.1's octal, base-60 and date forms."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, form) for tag, form in forms if tag.removeprefix(_TAG) not in (*_NUMBERS, "timestamp")]
        for first, forms in yaml.resolver.Resolver.yaml_implicit_resolvers.items()
    }


for _kind, _form in _NUMBERS.items():
    _Resolver.add_implicit_resolver(_TAG + _kind, re.compile(_form), list("-+.0123456789"))


class _Loader(yaml.SafeLoader, _Resolver):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper, _Resolver):
    """Quotes exactly the text that the loader would take for something else."""


_Loader.add_constructor(_TAG + "int", lambda _, node: int(node.value.replace("_", "")))


def from_yaml(text: str | bytes, source: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: {error.problem}.") from None
    except yaml.YAMLError as error:
        raise InputError(f"{source} is not UTF-8 text: {str(error).splitlines()[0]}") from None


def to_yaml(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
