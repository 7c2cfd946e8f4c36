"""Edges in the user's own values. X is float32, so an edge is put where rounding cannot move a row across it."""

import math

from featrank.data.dates import date_label
from featrank.data.feature import Feature, as_stored

_FLOAT64_DIGITS = 17
# A date's edge is written to the second, so it is sought in whole days, half days, hours, minutes and seconds.
_PARTS_OF_A_DAY = (1, 2, 24, 1440, 86_400)


def edge_between(feature: Feature, below: float, above: float) -> float:
    """The roundest number that parts two neighbouring values of X: a user's value is at most it, or else above."""
    low, high = (float(value) * feature.scale + feature.offset for value in (below, above))
    middle = low / 2 + high / 2
    if feature.kind == "date":
        candidates = (round(middle * parts) / parts for parts in _PARTS_OF_A_DAY)
    else:
        first = -math.floor(math.log10(max(high - low, math.ulp(middle)))) - 1
        candidates = (round(middle, digits) + 0.0 for digits in range(first, first + _FLOAT64_DIGITS))
    for edge in candidates:
        if below < as_stored(feature, edge) < above:
            return edge
    # No float32 lies between them, so the edge is the last value that rounds down.
    if feature.kind == "date":
        seconds = round(middle * 86_400)
        return (seconds - (as_stored(feature, seconds / 86_400) > below)) / 86_400
    while as_stored(feature, middle) > below:
        middle = math.nextafter(middle, -math.inf)
    return middle


def interval(feature: Feature, low: float, high: float) -> str:
    """“(1.5, 20]”, with every digit that the edges need."""
    return f"({_written(feature, low)}, {_written(feature, high)}{']' if high < math.inf else ')'}"


def _written(feature: Feature, edge: float) -> str:
    return date_label(edge) if feature.kind == "date" and math.isfinite(edge) else repr(edge).removesuffix(".0")
