"""A column as a model sees it, and its values as people know them."""

import re
from dataclasses import dataclass, field

import numpy as np

from featrank.data.columns import Kind
from featrank.data.dates import date_label
from featrank.facts import Fact, fact
from featrank.words import number

POOLED = "(rare levels)"
_YEAR_NAME = re.compile(r"(?i)year|yr|jahr|année|año|年")


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Kind
    levels: list[str] = field(default_factory=list)
    unit: str = ""
    constant: bool = False
    # The user's value is X × scale + offset. They differ from 1 and 0 only where float32 would lose the values.
    offset: float = 0.0
    scale: float = 1.0
    is_year: bool = False
    # The classic scores ignore these two, and every stage that draws a conclusion follows them.
    codes: list[float] = field(default_factory=list)  # values of X that are no amounts, such as −999
    as_levels: bool = False  # whole numbers that name kinds, such as an industry

    def original(self, values: np.ndarray) -> np.ndarray:
        return values.astype(float) * self.scale + self.offset

    def own(self, value: float) -> float:
        """One value of X as the user has it. By way of its shortest digits, the float32 nearest to 999.9 is 999.9."""
        return float(str(np.float32(value))) * self.scale + self.offset

    def written(self, value: float, digits: int = 4) -> str:
        """A number on the user's scale, such as a tick of an axis."""
        if self.kind == "date":
            return date_label(round(value))
        if self.as_levels:  # a code has no thousands
            return f"{value:.15g}".replace("-", "−")
        return year_label(value) if self.is_year else number(value, digits)

    def label(self, value: float) -> str:
        """A value of X as a CSV file has it, in any language."""
        if np.isnan(value):
            return "missing"
        return self.levels[int(value)] if self.levels else self.written(float(value) * self.scale + self.offset)

    def shown(self, value: float) -> Fact:
        """A value of X for a page."""
        if np.isnan(value):
            return fact("terms.missing")
        label = self.label(value)
        return fact("columns.rare_levels") if label == POOLED else fact("terms.verbatim", text=label)


def as_stored(feature: Feature, value: float) -> float:
    """A user's value as X holds it."""
    with np.errstate(over="ignore"):
        return float(np.float32((value - feature.offset) / feature.scale))


def are_years(name: str, values: np.ndarray) -> bool:
    """Whether whole numbers are years, by their range alone or by a wider one and their name."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    fits = 1800 <= low <= high <= 2100 or (1000 <= high < 3000 and bool(_YEAR_NAME.search(name)))
    return bool(fits and not (values % 1 > 0).any())


def year_label(value: float) -> str:
    return f"{round(value, 1):g}".replace("-", "−")
