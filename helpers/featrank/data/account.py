"""What the user is told of the reading: the table of columns, notes and warnings."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrank.data.columns import Column
from featrank.data.sentinels import sentinels
from featrank.facts import Fact, fact

_PROSE = ("columns.free_text", "columns.nested", "columns.identifier", "columns.named_identifier")
# With this share of Chinese names, the table's readers are likely to read Chinese.
_MIN_CHINESE_SHARE = 0.3
_HAN, _KANA_OR_HANGUL = re.compile("[\u4e00-\u9fff]"), re.compile("[\u3040-\u30ff\uac00-\ud7af]")


@dataclass(frozen=True)
class Reading:
    """What was read, what was left out, and what the user should know. A subset has that of its whole table."""

    columns: pd.DataFrame  # column, role, kind and missing
    column_notes: dict[str, list[Fact]]
    dropped: dict[str, Fact]
    rows_in_source: int
    rows_used: int
    duplicate_rows: int
    scope: list[Fact]  # which of the source's rows the results speak of
    notes: list[Fact]
    warnings: list[Fact]
    other_question: Fact | None = None  # the keys of a count or a duration, where the table plainly has one

    @property
    def names(self) -> list[str]:
        return self.columns["column"].tolist()

    @property
    def sampling(self) -> Fact | None:
        """How the rows were drawn, if the source has more than `max_rows`."""
        return next((each for each in self.scope if each.kind == "data.sampled"), None)

    def table(self, say: Callable[[Fact], str]) -> pd.DataFrame:
        """columns.csv: `columns` with a note on each."""
        notes = (self.column_notes[name] for name in self.names)
        return self.columns.assign(note=[str(say(fact("columns.notes", notes=each))) for each in notes])

    def language_hint(self, language: str) -> Fact | None:
        count = sum(bool(_HAN.search(name)) for name in self.names)
        is_chinese = count >= _MIN_CHINESE_SHARE * len(self.names) and not _KANA_OR_HANGUL.search("".join(self.names))
        return fact("data.chinese_names", count=count) if is_chinese and language != "zh" else None


def warnings_on(column: Column, role: str | None) -> list[Fact]:
    """A code that is left in a column with a role cannot be set apart, so the user must say what it means."""
    if role not in ("target", "time", "weight", "exposure") or not (codes := sentinels(column)):
        return list(column.warnings)
    return [*column.warnings, codes_fact("columns.sentinel", column, codes)]


def codes_fact(kind: str, column: Column, codes: list[float]) -> Fact:
    return fact(
        kind, columns=[column.name], count=np.isin(column.values, codes).sum(), codes=[*map(column.label, codes)]
    )


def merged(facts: Iterable[Fact]) -> list[Fact]:
    """One fact for those that differ only in their `columns` and their `count`."""
    alike: dict[str, list[Fact]] = {}
    for each in facts:
        shared = {key: value for key, value in each.values.items() if key not in ("columns", "count")}
        alike.setdefault(repr((each.kind, shared)), []).append(each)
    found = []
    for group in alike.values():
        values = group[0].values | {"columns": [name for each in group for name in each["columns"]]}
        if "count" in values:
            values["count"] = sum(each["count"] for each in group)
        found.append(Fact(group[0].kind, values))
    return found


def columns_table(columns: Iterable[Column], roles: dict[str, str], dropped: dict[str, Fact]) -> pd.DataFrame:
    rows = []
    for column in columns:
        why = dropped.get(column.name)
        kind = "text" if why and column.levels and why.kind in _PROSE else column.kind
        rows.append((column.name, "dropped" if why else roles.get(column.name, "feature"), kind, column.missing))
    return pd.DataFrame(rows, columns=["column", "role", "kind", "missing"])


def plain_note(column: Column, role: str | None) -> Fact:
    """What is said of a column about which there is nothing else to say."""
    if role:
        return fact("columns.role", role=role)
    if column.levels:
        return fact("columns.levels", column=column.name, count=len(column.levels))
    return fact("columns.read_as", of=f"{column.kind}s")
