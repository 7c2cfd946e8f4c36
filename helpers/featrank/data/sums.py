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
# Dates, serial numbers and a group's traits would pass for runs of one to the top of a long table. Past this many
# such runs, a column that adds up must also change from row to row, as amounts do.
_RUNS_OF_ONE = 200
# Such as a total, and under it the means.
_MOST_AT_END = 3
# The total of a table that is too long to hold is at least this many times its largest record.
_FAR_BEYOND = 100


def summary_rows(values: np.ndarray, stands_out: np.ndarray, *, is_whole: bool) -> list[int]:
    """The rows of `values` (rows × columns) that hold totals, subtotals or means.

    `stands_out` says of the last rows whether each has a label or a blank that no record has.
    Unless the table `is_whole`, a total covers rows that are not here too.
    """
    with np.errstate(all="ignore"):
        for end in range(max(len(values) - _MOST_AT_END, 4), len(values) + 1):
            subtotals, below = _subtotals(values[:end]), range(end, len(values))
            records = np.delete(values[:end], subtotals, axis=0) if subtotals else values[:end]
            are_summaries = (_sums_up(values[row], records, stands_out[row - len(values)], is_whole) for row in below)
            if (subtotals or below) and all(are_summaries):
                return [*subtotals, *below]
        return [0] if len(values) > 4 and _sums_up(values[0], values[1:], False, is_whole) else []


def _are_enough(hits: np.ndarray, row: np.ndarray) -> bool:
    """Zeros add up anywhere, so they count neither way."""
    return bool(hits.any() and hits.sum() >= _LEAST_SHARE * np.count_nonzero(np.abs(row) > 0))


def _sums_up(row: np.ndarray, records: np.ndarray, stands_out: bool, is_whole: bool) -> bool:
    total, largest = np.nansum(records, axis=0), np.fmax(np.fmax.reduce(records), -np.fmin.reduce(records))
    miss = np.abs(total / row - 1)
    # Values of both signs come near their sum by chance, so there it must be exact.
    are_sums = np.where(np.abs(row) > largest, miss < _TOLERANCE, (miss < 1e-9) & (row % 1 > 0))
    if not is_whole:
        are_sums |= np.abs(row) > np.maximum(np.abs(total), _FAR_BEYOND * largest)
    are_sums[are_sums] = (np.abs(records[:, are_sums]) > 0).sum(axis=0) > 2
    if not are_sums.any() and not stands_out:
        return False
    count = np.isfinite(records).sum(axis=0)
    deviation = np.sqrt(np.nansum((records - total / count) ** 2, axis=0) / count)
    # A value that records have too is no sign of a mean: the middle of a rating scale is often both.
    are_means = (np.abs(row - total / count) < _MEAN_TOLERANCE * deviation) & ~(
        (row % 1 == 0) & (records == row).any(0)
    )
    if not are_sums.any():
        return bool(are_means.sum() > max(1, 0.75 * np.isfinite(row).sum()))
    return _are_enough(are_sums | are_means, row) and (stands_out or are_sums.sum() > 1)


def _subtotals(values: np.ndarray) -> list[int]:
    """The rows that each close a run of records, if such runs make up the whole table."""
    runs, end, singles = {}, len(values) - 1, 0
    while end > 0 and (size := next(filter(None, (_run_above(values, end, reach) for reach in _REACHES)), 0)):
        runs[end] = values[end - size : end]
        end -= size + 1
        if size == 1 and (singles := singles + 1) == _RUNS_OF_ONE:
            steps = np.abs(values[:-1] / values[1:] - 1) >= _TOLERANCE
            if not (_add_up(values, runs) & (steps.mean(axis=0) > 0.5)).any():
                return []
    # A row that is merely written twice is a run of one.
    if end != -1 or not 1 < len(runs) <= len(values) / 3:
        return []
    claimed, add_up = values[list(runs)], _add_up(values, runs)
    exceed = np.abs(claimed) > [np.fmax.reduce(np.abs(run), axis=0) for run in runs.values()]
    # Flags, and waves that count 1, 2, 3 again and again, add up too. But their sums are all the same.
    vary = [len(set(sums[large])) > 1 for sums, large in zip(claimed.T, exceed.T, strict=True)]
    return list(runs) if (add_up & vary).any() and _are_enough(add_up & claimed.any(axis=0), claimed[0]) else []


def _add_up(values: np.ndarray, runs: dict[int, np.ndarray]) -> np.ndarray:
    """The columns in which no run misses the row that closes it."""
    totals = np.array([np.nansum(run, axis=0) for run in runs.values()])
    return ~(np.abs(totals / values[list(runs)] - 1) >= _TOLERANCE).any(axis=0)


def _run_above(values: np.ndarray, end: int, reach: int) -> int:
    """How many rows add up to the row `end` below them; 0 if no run does."""
    misses = np.abs(np.nancumsum(values[max(0, end - reach) : end][::-1], axis=0) / values[end] - 1)
    costs = np.fmin(misses, _TOLERANCE).sum(axis=1)
    best = len(costs) - 1 - int(costs[::-1].argmin())  # the longest, since a run may begin with zeros
    return best + 1 if _are_enough(misses[best] < _TOLERANCE, values[end]) else 0
