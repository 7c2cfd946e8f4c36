"""A fact: what a reader, a method or the merge found, before it is put into words."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Fact:
    kind: str  # topic.name, an entry of wording/<language>/<topic>.toml
    values: dict[str, Any] = field(default_factory=dict)  # names, numbers, facts, and lists of them

    def __getitem__(self, name: str) -> Any:
        return self.values[name]


def fact(kind: str, /, **values: Any) -> Fact:
    """A fact whose values are plain ones, which JSON can hold."""
    return Fact(kind, {name: _plain(value) for name, value in values.items()})


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value
