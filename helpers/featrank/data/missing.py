"""What counts as a missing value."""

import numpy as np

# In any letter case. "None" is not here: in a column of words it is a category.
MISSING_WORDS = frozenset(
    {
        *("", "na", "n/a", "nan", "null", "?", "<na>", "nat", "\\n"),
        *("inf", "-inf", "+inf", "infinity", "-infinity", "+infinity", "∞", "-∞"),
        *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"),
    }
)
# These stand for “nothing” only among numbers and dates.
PLACEHOLDERS = frozenset({"none", "-", "--", "–", "—", ".", "0000-00-00", "0000-00-00 00:00:00"})
_SENTINELS = (-9, -99, -200, -999, -9999, -99999, -999999, -999.9, 99, 999, 9999, 99999, 999999, 999.9)


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING_WORDS


def likely_sentinel(values: np.ndarray) -> float | None:
    """A code such as −999 that lies far outside the column's other values."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    for extreme in (value for value in (low, high) if value in _SENTINELS):
        others = values[(values != extreme) & ~np.isnan(values)]
        repeated = abs(extreme) >= 999 or (values == extreme).sum() > 2
        if repeated and len(others) >= 5:
            distance = min(abs(extreme - others.min()), abs(extreme - others.max()))
            if distance > 0.5 * np.ptp(others) or extreme < 0 <= others.min():
                return float(extreme)
    return None
