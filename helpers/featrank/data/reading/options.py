"""What the readers need to know of the parameters."""

import re
from dataclasses import dataclass, field, fields

from featrank.params.model import Params


@dataclass(frozen=True)
class ReadOptions:
    header: int | None = None  # False for none
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    sheet: int | str | None = None
    na_values: dict[str, list[str]] | list[str] = field(default_factory=list)
    max_rows: int = 10_000_000
    targets: frozenset[str] = frozenset()  # names that show which row is the header, and which sheet the table
    spelled: frozenset[str] = frozenset()  # columns whose spelling counts, so that no parser may make floats of them
    quantities: frozenset[str] = frozenset()  # columns whose digits are never codes
    categorical: list[str] = field(default_factory=list)
    group: str | None = None
    classes: frozenset[str] = frozenset()  # columns whose numbers have an order, and are shown as they were written
    time: str | None = None

    @classmethod
    def of(cls, params: Params) -> "ReadOptions":
        targets = params.target if isinstance(params.target, list) else [params.target]
        has_classes = params.task in ("binary", "multiclass") or (params.positive is not None and not params.event)
        classes = _names(params.fold, params.event, *targets * has_classes) - _names(params.time)
        return cls(
            **{key.name: getattr(params, key.name) for key in fields(cls) if key.name in Params.model_fields},
            targets=_names(*targets),
            quantities=_names(*targets, params.time, params.weight, params.exposure),
            spelled=_names(*params.where, params.by, params.time) | classes,
            classes=classes,
        )

    def holds_labels(self, column: str) -> bool:
        """Whether the column's values only name things, however they look."""
        is_named = any(wildcard(pattern.strip()).fullmatch(column) for pattern in self.categorical)
        return column in _names(self.group) or (is_named and column not in (self.quantities - self.targets))

    def missing_in(self, column: str) -> list[str]:
        return self.na_values.get(column, []) if isinstance(self.na_values, dict) else self.na_values


def _names(*names: str | None) -> frozenset[str]:
    return frozenset(name.strip() for name in names if name)


def wildcard(pattern: str) -> re.Pattern[str]:
    """A name in which `*` stands for any text."""
    return re.compile(".*".join(map(re.escape, re.split(r"\*+", pattern))), re.DOTALL)
