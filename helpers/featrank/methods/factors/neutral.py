"""The IC that a factor keeps once the controls are held equal within each period."""

import numpy as np

from featrank.compiled import kernel
from featrank.design.panel import PanelRows
from featrank.design.partitions import dense
from featrank.design.periods import MIN_PERIOD_ROWS, Correlations

# A number is held equal by a cubic in its rank, so that a curved likeness to it goes too. That takes this many rows
# to a period for each such control; with fewer it gets a straight line.
_ROWS_FOR_CUBIC = 50
# A column of which less than this share is left lies in the span of the others.
_NOTHING_LEFT = 1e-10


class Controls:
    def __init__(self, panel: PanelRows, columns: list[int], period_rows: float) -> None:
        """`period_rows` is the size of a usual period of the whole table."""
        self._panel, periods, features = panel, panel.periods, panel.data.features
        numbers = [column for column in columns if not (features[column].levels or features[column].as_levels)]
        curved = period_rows >= _ROWS_FOR_CUBIC * len(numbers)
        values = {column: panel.data.X[:, column].take(periods.order) for column in columns}
        terms = []
        for column in numbers:
            centred = periods.percentiles(periods.ranks(panel.column(column))) - 0.5
            terms += [np.nan_to_num(centred) ** power for power in ((1, 2, 3) if curved else (1,))]
            apart = [np.isnan(values[column]), *(values[column] == code for code in features[column].codes)]
            terms += [rows for rows in apart if rows.any()]
        levels = [dense(values[column]) for column in columns if column not in numbers]
        # The category with most levels comes first, since the first costs next to nothing.
        codes = sorted(levels, key=np.max, reverse=True) or [np.zeros(len(panel.y))]
        self._terms = np.array(terms, np.float32).reshape(len(terms), len(panel.y))
        self._codes = np.array(codes, np.int32)

    def ic(self, ranks: np.ndarray) -> Correlations:
        """The correlation of the target's rank with what a regression on the controls leaves of `ranks`."""
        panel = self._panel
        return Correlations(
            *_neutral_ic(ranks, panel.y_ranks, panel.weights, panel.periods.starts, self._terms, self._codes)
        )


@kernel
def _neutral_ic(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, starts: np.ndarray, numbers: np.ndarray, codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    by_period, counts = np.full(len(starts) - 1, np.nan), np.zeros(len(starts) - 1, np.int64)
    terms, shares = np.zeros(len(x), np.float32), np.zeros(len(x), np.float32)
    highest = codes.max()
    for period in range(len(starts) - 1):
        rows, count = np.empty(starts[period + 1] - starts[period], np.int64), 0
        for row in range(starts[period], starts[period + 1]):
            rows[count] = row
            count += not np.isnan(x[row])
        counts[period] = count
        if count < MIN_PERIOD_ROWS:
            continue
        levels, sizes = _present_levels(codes, rows[:count], highest)
        # A row for each of the numbers' terms, for each level of the later categories, and for the factor.
        columns = np.zeros((len(numbers) + sizes[1:].sum() + 1, count))
        left, target, mass, total = columns[-1], np.empty(count), np.empty(count), 0.0
        for place in range(count):
            row, offset = rows[place], len(numbers)
            left[place], target[place], mass[place], total = x[row], y[row], weights[row], total + weights[row]
            for term in range(len(numbers)):
                columns[term, place] = numbers[term, row]
            for category in range(1, len(codes)):
                columns[offset + levels[category, place], place] = 1
                offset += sizes[category]
        whole = _less_level_means(left, np.zeros(count, np.int32), mass)
        target_size = _less_level_means(target, np.zeros(count, np.int32), mass)
        used = sizes[0] + _regress_last(columns, levels[0], mass)
        if count - used < MIN_PERIOD_ROWS - 1 or min(whole, target_size) < _NOTHING_LEFT:
            continue
        size = _product(left, left, mass)
        scale = 1 / np.sqrt(size * target_size) if size > _NOTHING_LEFT * whole else 0.0
        by_period[period] = _product(left, target, mass) * scale
        for place in range(count):
            terms[rows[place]] = mass[place] * left[place] * target[place] * scale
            shares[rows[place]] = mass[place] / total
    return by_period, counts, terms, shares


@kernel
def _present_levels(codes: np.ndarray, rows: np.ndarray, highest: int) -> tuple[np.ndarray, np.ndarray]:
    """Each category's levels in these rows, numbered from 0, and how many there are."""
    levels, sizes = np.empty((len(codes), len(rows)), np.int32), np.zeros(len(codes), np.int64)
    for category in range(len(codes)):
        number = np.zeros(highest + 1, np.int32)
        for place in range(len(rows)):
            code = codes[category, rows[place]]
            if not number[code]:
                sizes[category] += 1
                number[code] = sizes[category]
            levels[category, place] = number[code] - 1
    return levels, sizes


@kernel
def _regress_last(columns: np.ndarray, levels: np.ndarray, weights: np.ndarray) -> int:
    """Leave the last column's residual in its place, by Gram and Schmidt's method. Count the columns that took part."""
    used, sizes = 0, np.empty(len(columns))
    for each in range(len(columns)):
        sizes[each] = _product(columns[each], columns[each], weights)
        _less_level_means(columns[each], levels, weights)
    for each in range(len(columns) - 1):
        size = _product(columns[each], columns[each], weights)
        if size > _NOTHING_LEFT * sizes[each]:
            used += 1
            for later in range(each + 1, len(columns)):
                slope = _product(columns[later], columns[each], weights) / size
                for row in range(len(weights)):
                    columns[later, row] -= slope * columns[each, row]
    return used


@kernel
def _less_level_means(values: np.ndarray, levels: np.ndarray, weights: np.ndarray) -> float:
    """Take each level's mean off `values`, and return the sum of squares that is left."""
    sums, mass = np.zeros(len(values)), np.zeros(len(values))
    for row in range(len(values)):
        sums[levels[row]] += weights[row] * values[row]
        mass[levels[row]] += weights[row]
    for row in range(len(values)):
        values[row] -= sums[levels[row]] / mass[levels[row]]
    return _product(values, values, weights)


@kernel
def _product(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> float:
    total = 0.0
    for row in range(len(weights)):
        total += weights[row] * first[row] * second[row]
    return total
