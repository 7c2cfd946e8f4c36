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
_MAGNITUDES = {"万亿": 1e12, "千万": 1e7, "百万": 1e6, "万": 1e4, "萬": 1e4, "亿": 1e8, "億": 1e8}
# These are magnitudes only as the whole unit: 千克 is a kilogram.
_THOUSANDS = {"千": "", "千元": "元"}
_LETTERS = {"k": 1e3, "K": 1e3, "m": 1e6, "M": 1e6, "B": 1e9, "bn": 1e9}
# A stock code has this many digits, and a measure with a unit in capitals seldom has, in every row.
_CODE_DIGITS = 6
# Postal and stock codes. With fewer digits, as in 07 and 0930, they are months and times; with more, dates.
BARE_CODE = r"[0-9]{5,7}"
_BOUND = r"^(?:[<>＜＞]=?|[≤≥≦≧]) ?"
# <0.8 is read as this share below 0.8: apart from it in float32, and too little to change a sum.
_BEYOND = 1e-3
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
    factors: np.ndarray  # the sign, times a magnitude such as 万
    unit: str
    fits: dict[str, np.ndarray]  # decimal mark → which values are numbers with it
    beyond: np.ndarray  # −1 for a value such as <0.8, 1 for >10, and else 0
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

    @property
    def is_money(self) -> bool:
        return bool(re.fullmatch(rf"{_CURRENCY}|[美港日欧]?元", self.unit))

    def groups_thousands(self, mark: str) -> bool:
        """Whether 41,250 stands beside 950. As decimals they would be 41,25 and 950, or else 41,250 and 950,000."""
        ends_in_zero = self.digits.str.contains(rf"[{mark}]\d\d0$")
        return bool(self.digits.str.fullmatch(r"[1-9]\d{0,2}").any() and ends_in_zero.any())

    def values(self, decimal: str) -> np.ndarray:
        fits = self.fits[decimal]
        plain = self.digits[fits].str.replace("[,' ]" if decimal == "." else "[.' ]", "", regex=True)
        values = np.full(len(fits), np.nan)
        values[fits] = plain.str.replace(",", ".").astype("float64[pyarrow]").to_numpy(float)
        values *= self.factors
        return values + self.beyond * _BEYOND * np.clip(np.abs(values), _BEYOND**2, 1e300)


def split_numerals(texts: pd.Series, counts: np.ndarray) -> Numerals | None:
    """Split distinct texts, each of which occurs `counts` times. None if they are plainly words."""
    if not texts.iloc[:_TRIAL].str.contains(r"[\d０-９]").any():
        return None
    if len(texts) > 2 * _TRIAL:
        trial = split_numerals(texts.iloc[:_TRIAL], counts[:_TRIAL])
        if trial is None or (trial.fits["."] | trial.fits[","]).mean() < 0.2:
            return None
    unit, beyond = "", np.zeros(len(texts))
    # Where most values have a bound, as <=50K and >50K do, they name bands.
    if 0 < texts.str.contains(_BOUND).mean() < 0.5:
        below, above = (texts.str.contains(rf"^[{signs}][^=]").to_numpy(float) for signs in ("<＜", ">＞"))
        texts, beyond = texts.str.replace(_BOUND, "", regex=True), above - below
    others: tuple[str, ...] = ()
    if texts.str.fullmatch(_PLAIN).all():
        digits, factors = texts.str.lstrip("+-"), np.where(texts.str.startswith("-").to_numpy(bool), -1.0, 1.0)
    else:
        digits, factors, unit, others = _split_decorated(texts, counts)
    fits = {mark: digits.str.fullmatch(_spelling(mark)).to_numpy(bool) for mark in ".,"}
    return Numerals(digits, factors, unit, fits, beyond, others)


def _split_decorated(texts: pd.Series, counts: np.ndarray) -> tuple[pd.Series, np.ndarray, str, tuple[str, ...]]:
    if texts.str.contains(f"[{''.join(_LOOKALIKES)}]").any():
        texts = texts.str.translate(str.maketrans(_LOOKALIKES))
    parts = texts.str.extract(_PARTS).fillna("")
    bracketed = (parts["open"] == "(") | (parts["inner"] == "(")
    whole = (bracketed == (parts["close"] == ")")) & parts["digits"].str.contains(r"\d")
    whole &= ~_are_codes(parts, whole)
    magnitudes, parts["unit"] = _magnitudes(parts)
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
    negative = bracketed | (parts["sign"] == "-") | (parts["inner"] == "-") | (parts["minus"] == "-")
    others = tuple(name for name in tally.index if name not in {*accepted, ""})
    return digits, np.where(negative.to_numpy(bool), -magnitudes, magnitudes), unit, others


def _are_codes(parts: pd.DataFrame, whole: pd.Series) -> pd.Series:
    """Which values are codes with a suffix, such as 600519.SH and 0700 HK."""
    digits, unit = parts["digits"], parts["unit"]
    suffixed = whole & unit.str.match("[A-Za-z]") & ~unit.str.fullmatch(_CURRENCY)
    in_capitals = digits[suffixed & unit.str.match("[A-Z]{2}")]
    one_width = in_capitals.str.isdigit().all() and in_capitals.str.len().nunique() == 1
    if one_width and in_capitals.str.match(rf"(?:0\d{{3}}|\d{{{_CODE_DIGITS}}})").any():
        return suffixed
    return suffixed & digits.str.endswith(".")


def _magnitudes(parts: pd.DataFrame) -> tuple[np.ndarray, pd.Series]:
    """What each value's unit multiplies it by, and the rest of the unit: 万元 is 10,000 and 元."""
    codes, units = pd.factorize(parts["unit"])
    # Without a currency or a decimal, 12B and 3K may be seats.
    letters = {unit.upper() for unit in units if unit in _LETTERS}
    abridged = (parts["currency"] != "").any() or (len(letters) > 1 and parts["digits"].str.contains(r"\.").any())

    def split(unit: str) -> tuple[float, str]:
        if abridged and unit in _LETTERS:
            return _LETTERS[unit], ""
        if unit in _THOUSANDS:
            return 1e3, _THOUSANDS[unit]
        return next(
            ((size, unit[len(word) :]) for word, size in _MAGNITUDES.items() if unit.startswith(word)), (1, unit)
        )

    sizes, rests = zip(*map(split, units), strict=True)
    return np.array(sizes, float)[codes], pd.Series(pd.array(rests, parts["unit"].dtype).take(codes), parts.index)
