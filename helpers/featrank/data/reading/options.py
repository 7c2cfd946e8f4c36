"""What the readers need to know of the parameters."""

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
    group: str | None = None  # its values are labels, however they look

    @classmethod
    def of(cls, params: Params) -> "ReadOptions":
        targets = params.target if isinstance(params.target, list) else [params.target]
        return cls(
            **{key.name: getattr(params, key.name) for key in fields(cls) if key.name in Params.model_fields},
            targets=frozenset(name.strip() for name in targets),
            quantities=frozenset(name.strip() for name in (*targets, params.time, params.weight) if name),
            spelled=frozenset(name.strip() for name in (*params.where, params.by, params.group) if name),
        )

    def missing_in(self, column: str) -> list[str]:
        return self.na_values.get(column, []) if isinstance(self.na_values, dict) else self.na_values
