"""CSV files that a spreadsheet opens safely."""

import re
from pathlib import Path

import pandas as pd

_FORMULA_START = r"[=+\-@\t\r]"
_TEXT_COLUMNS = ("feature", "column", "cluster", "flags", "verdict", "note")


def as_csv(table: pd.DataFrame) -> bytes:
    def guarded(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA_START, cell) else cell

    text = table.map(guarded).to_csv(index=False, float_format="%.10g", lineterminator="\n")
    # Without the mark, Excel shows Chinese names as nonsense.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def read_csv(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    for name in table:
        if name in _TEXT_COLUMNS:
            table[name] = table[name].str.replace(f"^'({_FORMULA_START})", r"\1", regex=True)
        elif name not in ("role", "kind"):
            table[name] = pd.to_numeric(table[name], errors="coerce")
    return table
