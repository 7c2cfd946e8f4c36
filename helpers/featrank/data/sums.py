"""Finding the rows that sum up others, by their arithmetic."""

import numpy as np

# Published tables round each figure, and the total by itself.
_TOLERANCE = 0.002
# A row of means lies within this many standard deviations of them.
_MEAN_TOLERANCE = 0.02
# Other columns hold rates, years and codes, which do not add up.
_LEAST_SHARE = 1 / 3
# A subtotal's rows are looked for nearby first, so that many subtotals cost little.
_REACHES = (200, 50_000)
# Such as a total, and under it the means.
_MOST_AT_END = 3


def summary_rows(values: np.ndarray, stands_out: np.ndarray) -> list[int]:
    """The rows of `values` (rows × columns) that hold totals, subtotals or means.

    `stands_out` says of the last rows whether each has a label or a blank that no record has.
    """
    with np.errstate(all="ignore"):
        for end in range(max(len(values) - _MOST_AT_END, 4), len(values) + 1):
            subtotals = _subtotals(values[:end])
            records = np.delete(values[:end], subtotals, axis=0)
            below = range(end, len(values))
            if (subtotals or below) and all(_sums_up(values[r], records, stands_out[r - len(values)]) for r in below):
                return [*subtotals, *below]
        return [0] if len(values) > 4 and _sums_up(values[0], values[1:], False) else []


def _are_enough(hits: np.ndarray, row: np.ndarray) -> bool:
    """Zeros add up anywhere, so they count neither way."""
    return bool(hits.any() and hits.sum() >= _LEAST_SHARE * np.count_nonzero(np.nan_to_num(row)))


def _sums_up(row: np.ndarray, records: np.ndarray, stands_out: bool) -> bool:
    total, count = np.nansum(records, axis=0), np.isfinite(records).sum(axis=0)
    miss, mean = np.abs(total / row - 1), total / count
    # Values of both signs come near their sum by chance, so there it must be exact.
    is_beyond = np.abs(row) > np.fmax.reduce(np.abs(records), axis=0)
    are_sums = np.where(is_beyond, miss < _TOLERANCE, (miss < 1e-9) & (row % 1 > 0))
    are_sums &= np.count_nonzero(np.nan_to_num(records), axis=0) > 2
    if not are_sums.any() and not stands_out:
        return False
    are_means = np.abs(row - mean) < _MEAN_TOLERANCE * np.sqrt(np.nansum((records - mean) ** 2, axis=0) / count)
    if not are_sums.any():
        return bool(are_means.sum() > max(1, 0.75 * np.isfinite(row).sum()))
    return _are_enough(are_sums | are_means, row) and (stands_out or are_sums.sum() > 1)


def _subtotals(values: np.ndarray) -> list[int]:
    """The rows that each close a run of records, if two such runs or more make up the whole table."""
    found, end = [], len(values) - 1
    while end > 0 and (size := next(filter(None, (_run_above(values, end, reach) for reach in _REACHES)), 0)):
        found.append(end)
        end -= size + 1
    # A row that is merely written twice is a run of one.
    return found if end == -1 and 1 < len(found) <= len(values) / 3 else []


def _run_above(values: np.ndarray, end: int, reach: int) -> int:
    """How many rows add up to the row `end` below them; 0 if no run does."""
    misses = np.abs(np.nancumsum(values[max(0, end - reach) : end][::-1], axis=0) / values[end] - 1)
    costs = np.fmin(misses, _TOLERANCE).sum(axis=1)
    best = len(costs) - 1 - int(costs[::-1].argmin())  # the longest, since a run may begin with zeros
    return best + 1 if _are_enough(misses[best] < _TOLERANCE, values[end]) else 0
