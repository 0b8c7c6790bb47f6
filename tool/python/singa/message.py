"""The blocks of a job file, checked against the schema as they are filled.

Only names and types are checked here. Ranges, and whether the parts fit together,
are left to singa.
"""

import difflib
import json
import numbers
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

_SCHEMA = json.loads(Path(__file__).with_name("schema.json").read_text(encoding="utf-8"))
_MOST_LISTED = 12
# What would end a quoted text or its line, and the bytes of a name that is not UTF-8.
_UNSAFE = re.compile('["\\\\\x00-\x1f\x7f\udc80-\udcff]')


def suggest(word: object, choices: Iterable[str]) -> str:
    """A sentence that names the closest choice, or else says what there is."""
    choices = list(choices)
    if close := difflib.get_close_matches(str(word), choices, n=1):
        return f"Did you mean {close[0]!r}?"
    if len(choices) > _MOST_LISTED:
        return "See docs/python.md and docs/job-reference.md."
    return f"Choose from {', '.join(choices)}."


def choose(argument: str, word: object, choices: Mapping[str, Any]) -> Any:
    if not isinstance(word, str) or word not in choices:
        raise ValueError(f"{argument} cannot be {word!r}. {suggest(word, choices)}")
    return choices[word]


def as_list(value: Any) -> list[Any]:
    """The items of a list, tuple or array, or else the one value."""
    is_list = isinstance(value, Iterable) and not isinstance(value, (str, bytes, Mapping))
    return list(value) if is_list else [value]


def _quote(text: str) -> str:
    def escape(match: re.Match[str]) -> str:
        return f"\\{match[0]}" if match[0] in '"\\' else f"\\{ord(match[0]) & 0xFF:03o}"

    return f'"{_UNSAFE.sub(escape, text)}"'


def _convert(name: str, kind: str, value: Any) -> Any:
    """`value` as a field of this type holds it."""
    if names := _SCHEMA["enums"].get(kind):
        if isinstance(value, str) and value in names:
            return value
        return choose(name, value, {each.removeprefix("k").lower(): each for each in names})
    if kind in _SCHEMA["messages"]:
        if isinstance(value, Message) and value.kind == kind:
            return deepcopy(value)
        if isinstance(value, Mapping):
            return Message(kind, **value)
        wanted = "a dict of its fields"
    elif kind == "string":
        if isinstance(value, (str, os.PathLike)):
            return os.fsdecode(value)
        wanted = "a string"
    elif kind == "bool":
        if value in (False, True):
            return bool(value)
        wanted = "True or False"
    else:
        is_float = kind in ("float", "double")
        if isinstance(value, numbers.Real if is_float else numbers.Integral) and not isinstance(
            value, bool
        ):
            return float(value) if is_float else int(value)  # type: ignore[call-overload]
        wanted = "a number" if is_float else "an int"
    raise TypeError(f"{name} is {value!r}, but must be {wanted}")


class Message:
    """One block, such as a "LayerProto". An enum's value is 'kRecordInput' or 'recordinput'."""

    def __init__(self, kind: str, types: Mapping[str, str] | None = None, /, **fields: Any) -> None:
        """`types` describes an extension, which the schema lacks, in the form of schema.json."""
        self.kind = kind
        self.types: Mapping[str, str] = types or _SCHEMA["messages"][kind]
        self._values: dict[str, Any] = {}
        self.update(**fields)

    def update(self, /, **fields: Any) -> None:
        """Replaces these fields, lists too. None takes a field away."""
        for name, value in fields.items():
            if name not in self.types:
                raise TypeError(f"{self.kind} has no field {name!r}. {suggest(name, self.types)}")
            kind = self.types[name].removesuffix("[]")
            if value is None:
                self._values.pop(name, None)
            elif kind == self.types[name]:
                self._values[name] = _convert(name, kind, value)
            else:
                self._values[name] = [_convert(name, kind, each) for each in as_list(value)]

    def set_defaults(self, /, **fields: Any) -> None:
        self.update(**{name: value for name, value in fields.items() if name not in self._values})

    def get(self, name: str) -> Any:
        return self._values.get(name)

    def fields(self) -> dict[str, Any]:
        return dict(self._values)

    def block(self, name: str) -> "Message":
        """The inner block of this name, which is added if need be."""
        self.set_defaults(**{name: {}})
        inner: Message = self._values[name]
        return inner

    def extend(self, extension: "Message") -> "Message":
        """Adds a block whose kind is its name in brackets, and returns it."""
        self._values[extension.kind] = extension
        return extension

    def lines(self) -> Iterator[str]:
        """In protobuf's text format."""
        for name, values in self._values.items():
            for value in as_list(values):
                if isinstance(value, Message):
                    yield f"{name} {{"
                    yield from (f"  {line}" for line in value.lines())
                    yield "}"
                elif self.types[name].startswith("string"):
                    yield f"{name}: {_quote(value)}"
                else:
                    yield f"{name}: {str(value).lower() if isinstance(value, bool) else value}"


def distribute(caller: str, fields: Mapping[str, Any], *messages: Message) -> None:
    """Gives each keyword to the first of `messages` that has a field of that name."""
    for name, value in fields.items():
        owner = next((each for each in messages if name in each.types), None)
        if owner is None:
            hint = suggest(name, (known for each in messages for known in each.types))
            raise TypeError(f"{caller}() has no argument {name!r}. {hint}")
        owner.update(**{name: value})
