"""Reading numbers from text: either decimal mark, thousands separators, and a unit that all values share."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥￥₹₩₽]|USD|EUR|GBP|CNY|RMB|JPY|CHF)"
_DIGITS = r"(?:\d[\d.,' ]*\d|\d)?[.,]?\d*(?:[eE][-+]?\d+)?"
_UNIT = r"[^\d\s.,:+\-/()_#][^\d]{0,11}[23]?"
# Arrow's regular expressions know ASCII digits only, so other spellings are replaced first.
_LOOKALIKES = {"−": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "’": "'", "％": "%", "．": "."}
_LOOKALIKES |= {chr(0xFF10 + digit): str(digit) for digit in range(10)}
_PLAIN = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_PARTS = (
    rf"^(?P<open>\(?)(?P<sign>[-+]?) ?(?P<currency>{_CURRENCY}?) ?(?P<inner>[-+(]?)(?P<digits>{_DIGITS})"
    rf"(?P<minus>-?) ?(?P<unit>(?:{_UNIT})??)(?P<close>\)?)$"
)
# How many values are tried before a long column of words is given up.
_TRIAL = 500


def _spelling(decimal: str) -> str:
    mark, other = re.escape(decimal), "," if decimal == "." else "."
    # Groups of three, or the Indian groups of two before the last three.
    grouped = rf"[1-9]\d{{0,2}}(?:[{other}' ]\d{{2,3}})*[{other}' ]\d{{3}}"
    return rf"(?:(?:{grouped}|\d+)(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?"


@dataclass(frozen=True)
class Numerals:
    """The distinct values of a column, split into what makes a number. `digits` is blank where none is."""

    digits: pd.Series
    negative: np.ndarray
    unit: str
    fits: dict[str, np.ndarray]  # decimal mark → which values are numbers with it
    other_units: tuple[str, ...] = ()

    @property
    def decimal(self) -> str | None:
        """The mark that the column itself proves, if any."""
        point, comma = (int(self.fits[mark].sum()) for mark in ".,")
        return None if point == comma else "." if point > comma else ","

    @property
    def doubtful(self) -> str | None:
        """A value such as 1,234, where the column leaves open what it means."""
        if self.decimal:
            return None
        marked = self.digits[(self.fits["."] | self.fits[","]) & self.digits.str.contains("[.,]").to_numpy(bool)]
        return None if marked.empty else str(marked.iloc[0])

    def values(self, decimal: str) -> np.ndarray:
        fits = self.fits[decimal]
        plain = self.digits[fits].str.replace("[,' ]" if decimal == "." else "[.' ]", "", regex=True)
        values = np.full(len(fits), np.nan)
        values[fits] = plain.str.replace(",", ".").astype("float64[pyarrow]").to_numpy(float)
        return np.where(self.negative, -values, values)


def split_numerals(texts: pd.Series, counts: np.ndarray) -> Numerals | None:
    """Split distinct texts, each of which occurs `counts` times. None if they are plainly words."""
    if not texts.iloc[:_TRIAL].str.contains(r"[\d０-９]").any():
        return None
    if len(texts) > 2 * _TRIAL:
        trial = split_numerals(texts.iloc[:_TRIAL], counts[:_TRIAL])
        if trial is None or (trial.fits["."] | trial.fits[","]).mean() < 0.2:
            return None
    unit = ""
    others: tuple[str, ...] = ()
    if texts.str.fullmatch(_PLAIN).all():
        digits, negative = texts.str.lstrip("+-"), texts.str.startswith("-").to_numpy(bool)
    else:
        digits, negative, unit, others = _split_decorated(texts, counts)
    fits = {mark: digits.str.fullmatch(_spelling(mark)).to_numpy(bool) for mark in ".,"}
    return Numerals(digits, negative, unit, fits, others)


def _split_decorated(texts: pd.Series, counts: np.ndarray) -> tuple[pd.Series, np.ndarray, str, tuple[str, ...]]:
    if texts.str.contains(f"[{''.join(_LOOKALIKES)}]").any():
        texts = texts.str.translate(str.maketrans(_LOOKALIKES))
    parts = texts.str.extract(_PARTS).fillna("")
    bracketed = (parts["open"] == "(") | (parts["inner"] == "(")
    whole = (bracketed == (parts["close"] == ")")) & parts["digits"].str.contains(r"\d")
    units = (parts["currency"] + " " + parts["unit"]).str.strip()
    tally = pd.Series(counts)[whole.to_numpy(bool)].groupby(units[whole].to_numpy(object)).sum()
    tally = tally.sort_values(ascending=False, kind="stable")
    unit = str(tally.index[0]) if len(tally) else ""
    accepted = {unit}
    # People leave a currency sign off some amounts. A bare number beside 5% or 5 kg could be on any scale.
    signs = [name for name in tally.index if re.fullmatch(_CURRENCY, name)]
    if signs and unit in ("", signs[0]):
        unit, accepted = signs[0], {"", signs[0]}
    bare_zero = (units == "") & (parts["digits"] == "0")
    digits = parts["digits"].where(whole & (units.isin(accepted) | bare_zero), "")
    negative = bracketed | (parts[["sign", "inner", "minus"]] == "-").any(axis=1)
    return (digits, negative.to_numpy(bool), unit, tuple(name for name in tally.index if name not in {*accepted, ""}))
