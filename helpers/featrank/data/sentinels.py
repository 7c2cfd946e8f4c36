"""Finding the values of a column that are plainly codes and no amounts, such as −999."""

import re
from itertools import product, takewhile

import numpy as np

from featrank.data.columns import Column

# How people write “unknown”, “refused” and “never”: 99, 9998, 999.9, 888, −7, −200, or the ends of a calendar.
_CODE = re.compile(r"-?(9+[6-9]|99+\.9+|77+|88+|666+)|-[1-9](00+)?|(1753|1800|1900|1970)-01-01|1899-12-3\d|2\d99-12-31")
# No amount comes to these by chance, so one row is enough.
_SURE_CODE = re.compile(r"-99+[6-9](\.9+)?|999+(\.9+)?")
_SURE_BELOW, _LEAST_ROWS = -996, 3
# The amounts next to a code, by whose steps and rows it is judged. No column has more codes than this at one end.
_NEIGHBOURS = 10
# A value is a spike if it has this many times the rows of any amount that it is compared with.
_SPIKE = 5


def sentinels(column: Column, *, beyond_doubt: bool = False) -> list[float]:
    """The values that look like codes, that rows share, and that stand apart from the column's amounts.

    A −1 beside positive numbers may yet be an amount, such as a lost stake. `beyond_doubt` leaves those out.
    """
    if column.levels or not _may_hold_codes(column):
        return []
    values, rows = np.unique(column.values[~np.isnan(column.values)], return_counts=True)

    def is_candidate(place: int) -> bool:
        text, value = column.label(values[place]), values[place]
        if rows[place] < _LEAST_ROWS:
            return bool(_SURE_CODE.fullmatch(text))
        is_whole = column.kind == "number" and value and not value % 1
        return bool(_CODE.fullmatch(text) or (is_whole and (values * value > 0).sum() == 1))

    count, ends = len(values), range(min(_NEIGHBOURS, len(values)))
    most = [len(list(takewhile(is_candidate, places))) for places in (ends, (count - 1 - end for end in ends))]
    is_code = np.zeros(count, bool)
    for low, high in sorted(product(range(most[0] + 1), range(most[1] + 1)), key=sum, reverse=True):
        top = count - high
        if top - low >= 2 and all(
            not codes or _stands_apart(column, values[inwards], rows[inwards], beyond_doubt)
            for codes, inwards in ((low, np.arange(low - 1, top)), (high, np.arange(top, low - 1, -1)))
        ):
            is_code[:low] = is_code[top:] = True
            break
    # Amounts may lie on both sides of −999, as in a balance. A common 999 may be a price.
    for place in np.flatnonzero(~is_code & (values <= _SURE_BELOW) & (rows > _SPIKE)):
        if _SURE_CODE.fullmatch(column.label(values[place])):
            is_code[place] = rows[place] > _SPIKE * np.median(rows[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS])
    return values[is_code].tolist()  # type: ignore[no-any-return]


def _may_hold_codes(column: Column) -> bool:
    """A glance that spares most columns a sort."""
    low, high = np.fmin.reduce(column.values), np.fmax.reduce(column.values)
    ends = [end for end in (low, high) if not np.isnan(end)]
    is_suspect = low <= _SURE_BELOW or any(
        (low < 0 and not end % 1) or _CODE.fullmatch(column.label(end)) for end in ends
    )
    return bool(is_suspect) or column.kind == "date"


def _stands_apart(column: Column, values: np.ndarray, rows: np.ndarray, beyond_doubt: bool) -> bool:
    """`values` are a would-be code and then all the amounts, the nearest first."""
    code, amounts, near = values[0], values[1:], slice(1, _NEIGHBOURS + 1)
    # Among 19, 29 and 49, a 99 is one more price.
    if code > 0 and np.mean([column.label(value).endswith("9") for value in values[near]]) > 0.5:
        return False
    gap = abs(code - amounts[0])
    is_off_the_steps = gap > 2 * np.abs(np.diff(values[near])).max()
    # A −1 among counts is one step from them, and still none of them.
    has_own_sign = column.kind == "number" and (amounts * code <= 0).all()
    if has_own_sign and (not beyond_doubt or _SURE_CODE.fullmatch(column.label(code))):
        return bool(is_off_the_steps or (len(amounts) >= _NEIGHBOURS and rows[0] > _SPIKE * rows[near].max()))
    return bool(is_off_the_steps and gap > np.ptp(amounts) / 2)
