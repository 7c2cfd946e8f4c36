"""A column whose kind is settled: numbers, dates or categories."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from featrank.data import dates
from featrank.facts import Fact

Kind = Literal["number", "category", "date", "text"]

TRUE_WORDS = frozenset({"true", "yes", "y", "t", "是"})


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    values: np.ndarray  # floats with NaN for missing: numbers, days since 1970, or positions in `levels`
    levels: list[str] = field(default_factory=list)
    unit: str = ""
    notes: tuple[Fact, ...] = ()
    warnings: tuple[Fact, ...] = ()  # notes that the reader of a report should see too
    doubt: Fact | None = None  # why it cannot be read without a guess; a refusal if the column is used
    # A value or a level, as text → what the user calls it. Only `label` and `named` read it, so it decides nothing.
    names: dict[str, str] = field(default_factory=dict)
    has_kinds: bool = False  # of numbers: whether their labels say that they stand for kinds

    @property
    def missing(self) -> int:
        return int(np.isnan(self.values).sum())

    def take(self, rows: np.ndarray) -> "Column":
        column = replace(self, values=self.values[rows])
        return column.as_category() if self.levels else column

    def as_category(self) -> "Column":
        """The same values as levels, the commonest first, so that no spelling or row order shows in the codes."""
        codes, distinct = pd.factorize(self.values)
        labels = [self.code(value) for value in distinct]
        counts = np.bincount(codes[codes >= 0], minlength=len(labels))
        order = sorted(range(len(labels)), key=lambda code: (-counts[code], labels[code].casefold(), labels[code]))
        positions = np.append(np.argsort(order), np.nan)
        return replace(self, kind="category", values=positions[codes], levels=[labels[code] for code in order])

    def named(self) -> "Column":
        """With its levels as the user calls them."""
        return replace(self, levels=[self.names.get(level, level) for level in self.levels], names={})

    def label(self, value: float) -> str:
        return self.names.get(code := self.code(value), code)

    def code(self, value: float) -> str:
        if self.levels:
            return self.levels[int(value)]
        return dates.date_label(value) if self.kind == "date" else f"{value:.15g}"
