"""CSV files that a spreadsheet opens safely."""

import re
from pathlib import Path

import pandas as pd

# Apostrophes before it count too, so that reading can take off exactly the one that writing put on.
_FORMULA_START = r"'*[=+\-@\t\r]"
_NEGATIVE_NUMBER = r"-\d+(\.\d+)?(e[-+]\d+)?"
# These hold names and labels, which stay text although each may look like a number or be blank.
_TEXT_COLUMNS = (
    *("feature", "column", "role", "kind", "note", "cluster", "flags", "verdict", "carried_by"),
    *("shape", "effect_from", "effect_to", "effect_class", "bin", "correlated_with", "psi_period", "flips"),
)


def as_csv(table: pd.DataFrame) -> bytes:
    text = table.map(_guarded).rename(columns=_guarded).to_csv(index=False, float_format="%.10g", lineterminator="\n")
    # Without the mark, Excel shows Chinese names as nonsense.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _guarded(cell: object) -> object:
    is_formula = isinstance(cell, str) and re.match(_FORMULA_START, cell) and not re.fullmatch(_NEGATIVE_NUMBER, cell)
    return f"'{cell}" if is_formula else cell


def read_csv(path: Path) -> pd.DataFrame:
    """What `as_csv` wrote. Any other column is numbers or truths if all of its cells are, and else text."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    return pd.DataFrame({name: _typed(cells) for name, cells in table.items()})


def _typed(cells: pd.Series) -> pd.Series:
    if cells.name not in _TEXT_COLUMNS:
        if (numbers := pd.to_numeric(cells, errors="coerce")).notna().eq(cells != "").all():
            return numbers
        if cells.isin(["True", "False"]).all():
            return cells == "True"
    return cells.str.replace(f"^'({_FORMULA_START})", r"\1", regex=True)
