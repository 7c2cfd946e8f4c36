"""Reading times of day and durations from text: 13:30 is 13.5."""

import numpy as np
import pandas as pd

_CLOCK = (
    r"^(?:(?P<days>-?\d+) days?,? \+?)?(?P<minus>-?)(?P<first>\d{1,6}):(?P<second>[0-5]\d)"
    r"(?::(?P<third>[0-5]\d))?(?P<fraction>\.\d+)? ?(?P<half>[AaPp][Mm])?$"
)
_TRIAL = 200


def parse_clocks(texts: pd.Series) -> np.ndarray | None:
    """Each text in the unit of its first field, NaN for what is no clock; None if most are none."""
    if texts.iloc[:_TRIAL].str.match(_CLOCK).mean() <= 0.5:
        return None
    parts = texts.str.extract(_CLOCK).fillna("")
    days, first, second, third, fraction = (
        parts[name].replace("", "0").astype("float64[pyarrow]").to_numpy(float)
        for name in ("days", "first", "second", "third", "fraction")
    )
    is_clock, is_short = (parts["first"] != "").to_numpy(bool), (parts["third"] == "").to_numpy(bool)
    half = parts["half"].str.lower().to_numpy(object)
    first = np.where(half == "", first, first % 12 + 12 * (half == "pm"))
    values = first + np.where(is_short, (second + fraction) / 60, second / 60 + (third + fraction) / 3600)
    # Beside 1:02:03, 59:30 is minutes and seconds.
    if not is_short.all() and (first[is_short] > 24).any():
        values[is_short] /= 60
    return np.where(is_clock, 24 * days + np.where((parts["minus"] == "-").to_numpy(bool), -values, values), np.nan)
