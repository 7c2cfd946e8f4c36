"""How the target moves along one feature, as a table and in words."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrank.data.bins import binned
from featrank.data.dataset import Dataset, Feature

MOST_BANDS = 10
MOST_LEVELS = 8
# Each band should hold about this many rows, so that its mean says something.
_ROWS_PER_BAND = 25
# A difference is put into words from this many standard errors.
_CLEAR = 2.5


@dataclass(frozen=True)
class Profile:
    feature: Feature
    outcome: int  # which class, where there are several
    subject: str  # what `mean` is the mean of
    # One row for each band of a number or level of a category, and for missing: label, value, rows, mean, error.
    table: pd.DataFrame

    @property
    def bands(self) -> pd.DataFrame:
        return self.table[self.table["value"].notna()]

    def direction(self) -> str:
        """Which way the feature goes with the target, as a clause that can follow its name."""
        bands, gaps = self.bands, self.table[self.table["value"].isna()]
        parts = (
            [self._among_levels(self.table) if self.feature.levels else self._along(bands)]
            if len(self.table) > 1
            else []
        )
        if len(gaps) and len(bands) and not self.feature.levels and (change := _change(_pooled(bands), _pooled(gaps))):
            subject = "" if any(parts) else f"{self.subject} "
            parts.append(f"{subject}is {'higher' if change > 0 else 'lower'} where it is missing")
        return ", and ".join(filter(None, parts)) or "it has no clear direction by itself"

    def _among_levels(self, levels: pd.DataFrame) -> str | None:
        overall = _pooled(levels)[0]
        z = (levels["mean"] - overall) / levels["error"].clip(lower=1e-300)
        low, high = levels.loc[[z.idxmin()]], levels.loc[[z.idxmax()]]
        if not _change(_pooled(low), _pooled(high)):
            return None
        return f"{self.subject} is higher {self._where(high.iloc[0])} than {self._where(low.iloc[0])}"

    def _where(self, level: pd.Series) -> str:
        if pd.isna(level["value"]):
            return "where it is missing"
        return f"for “{level['label']}”" if level["label"] in self.feature.levels else "for its rarer levels"

    def _along(self, bands: pd.DataFrame) -> str | None:
        if len(bands) < 2:
            return None
        end = max(1, round(len(bands) / 4))
        low, high = _pooled(bands.iloc[:end]), _pooled(bands.iloc[-end:])
        if len(bands) > 2:
            middle = _pooled(bands.iloc[end:-end])
            first, second = _change(low, middle), _change(middle, high)
            if first * second < 0 and min(abs(first), abs(second)) > max(abs(first), abs(second)) / 4:
                return f"{self.subject} is {'highest' if first > 0 else 'lowest'} in the middle of its range"
        if change := _change(low, high):
            return f"{self.subject} {'rises' if change > 0 else 'falls'} with it"
        for tail, position in (("lowest", 0), ("highest", -1)):
            if change := _change(_pooled(bands.drop(bands.index[position])), _pooled(bands.iloc[[position]])):
                return f"{self.subject} is {'higher' if change > 0 else 'lower'} at its {tail} values"
        return None


def _pooled(bands: pd.DataFrame) -> tuple[float, float]:
    shares = bands["rows"] / bands["rows"].sum()
    return float(shares @ bands["mean"]), float(np.sqrt((shares**2) @ bands["error"] ** 2))


def _change(before: tuple[float, float], after: tuple[float, float]) -> float:
    """The difference of two means, or 0 if it is within their errors."""
    difference = after[0] - before[0]
    return difference if abs(difference) > _CLEAR * np.hypot(before[1], after[1]) else 0.0


def profile(data: Dataset, name: str) -> Profile:
    feature, values = data.features[data.position(name)], data.X[:, data.position(name)]
    bins = binned(values, bool(feature.levels))
    bands = int(np.clip(len(data) // _ROWS_PER_BAND, 3, MOST_BANDS))
    if feature.levels:
        band = np.minimum(np.arange(len(bins.shares)), MOST_LEVELS)
    else:
        band = np.arange(len(bins.shares)) if bins.distinct <= bands else (bins.middles * bands).astype(int)
    band[-1] = max(bands, MOST_LEVELS) + 1
    codes, weights = band[bins.codes], data.weights
    kept = np.flatnonzero(np.bincount(codes))

    def sums(per_row: np.ndarray) -> np.ndarray:
        return np.bincount(codes, weights * per_row)[kept]

    mass, outcomes = sums(np.ones(len(data))), data.outcomes
    means = np.array([sums(column) / mass for column in outcomes.T])
    outcome = int((((means - (means @ mass / mass.sum())[:, None]) ** 2) @ mass).argmax())
    # The overall spread stands in for each band's, so that a small pure band does not look certain.
    error = outcomes[:, outcome].std() * np.sqrt(sums(weights)) / mass
    centres = sums(values) / mass
    labels = [
        "other levels"
        if feature.levels and code == MOST_LEVELS and len(feature.levels) > code + 1
        else feature.label(round(centre) if feature.levels and code != band[-1] else centre)
        for code, centre in zip(kept, centres, strict=True)
    ]
    table = pd.DataFrame(
        {"label": labels, "value": centres, "rows": np.bincount(codes)[kept], "mean": means[outcome], "error": error}
    )
    classes, target = data.target.classes, data.target.name
    if not classes:
        return Profile(feature, 0, f"“{target}”", table)
    label = classes[outcome if len(classes) > 2 else 1]
    return Profile(feature, outcome, f"the chance of “{target}” = “{label}”", table)
