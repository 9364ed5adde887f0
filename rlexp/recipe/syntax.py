"""YAML as people type it: `3e-4` is a number, `010` is ten, and a repeated key is an error."""

import re
from typing import Any

import yaml

from rlexp.errors import InputError

MAX_DEPTH, MAX_VALUES = 20, 20_000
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
    def __init__(self, text: str | bytes) -> None:
        super().__init__(text)
        self._depth = 0
        self._measures: dict[int, tuple[int, int]] = {}  # each finished node's values and depth

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Counts an alias as all that it stands for, since a few lines of them can stand for billions."""
        mark, alias = self.peek_event().start_mark, self.check_event(yaml.AliasEvent)
        self._depth += 1
        node = super().compose_node(parent, index) if self._depth <= MAX_DEPTH else None
        self._depth -= 1
        if node and not alias:
            pairs = (
                node.value
                if isinstance(node, yaml.MappingNode)
                else [node.value] * isinstance(node, yaml.SequenceNode)
            )
            inner = [self._measures[id(child)] for pair in pairs for child in pair]
            self._measures[id(node)] = (
                1 + sum(size for size, _ in inner),
                1 + max((depth for _, depth in inner), default=0),
            )
        values, depth = self._measures.get(id(node), (0, MAX_DEPTH + 1))  # unfinished: it holds itself
        if values > MAX_VALUES or depth > MAX_DEPTH:
            problem = f"the limits are {MAX_VALUES:,} values and {MAX_DEPTH} levels of nesting"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
        return node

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
    except (
        ValueError,
        KeyError,
        AttributeError,
    ) as error:  # a value that does not fit its `!!tag`, or is too long
        raise InputError(f"{source[:200]} holds a value that cannot be read: {str(error)[:200]}") from None


def to_yaml(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
