"""A feature as a block of terms, by one rule: straight lines between its points, and a height for each mark."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from featrank.additive.gram import orthonormal_axes
from featrank.compiled import kernel
from featrank.data.dataset import Dataset, even_sample

# Lines between this many points follow any curve that the rows can show. A number with no more values has one at each.
POINTS = 41
_SPACING = (1 - np.cos(np.linspace(0, np.pi, POINTS))) / 2
# Waves grow with the cube root of the rows, the usual rate for a spline, up to this many.
MOST_WAVES = 12
# A level, or one of a number's few values, needs about this many rows to be worth a degree of freedom.
_ROWS_PER_LEVEL, _ROWS_PER_VALUE = 15, 100
_LEAST_ROWS = 3
# So few heights are not smoothed: that would save little variance, and bend a step into a slope.
_MOST_GRADES = 7
# A small table may still test this few levels, and a large one no more than this many.
_LEVEL_RANGE = (8, 100)
# A product's factors are bounded, so that no few rows can make it. A level that is rarer than this would not be.
_FACTOR_SHARE, _MOST_FACTORS = 0.05, 6
# A trend lies between ranks and normal scores: nearly as good as either where that is right, and no few rows make it.
_TAIL = 0.1
_ROWS_FOR_POINTS, _RUN = 100_000, 2048


@dataclass(frozen=True)
class Basis:
    column: int
    points: np.ndarray  # a number's values of X, in order
    marks: np.ndarray  # values that are no amounts, in order: levels and codes
    shares: np.ndarray  # of the rows, at each point, each mark, and last at a missing or unseen value
    table: np.ndarray  # those places × terms; orthonormal over the rows, with a mean of 0, the plainest first
    shapes: np.ndarray  # of each term: trend, missing, curve, wave, levels; or `held`, which is never tested
    is_lumped: bool = False  # some levels have no term, so only absorbing it holds the feature equal
    is_grade: bool = False  # a number with a few values, each of which has the rows for a height of its own

    def at(self, values: np.ndarray) -> np.ndarray:
        """Terms × rows."""
        return _lines(
            np.ascontiguousarray(self.table.T), np.require(values, requirements=["C", "W"]), self.points, self.marks
        )

    def first(self, count: int) -> "Basis":
        return replace(self, table=self.table[:, :count], shapes=self.shapes[:count])

    def of(self, functions: np.ndarray) -> "Basis":
        """With other terms, given as places × functions. Each is centred and scaled on its own."""
        functions = functions - self.shares @ functions
        sizes = np.sqrt(self.shares @ functions**2)
        table = functions[:, sizes > 1e-6] / sizes[sizes > 1e-6]
        return replace(self, table=table, shapes=np.full(table.shape[1], "held"))

    @property
    def amounts(self) -> np.ndarray:
        """A number's own values, with their mean where it has none."""
        mass = self.shares[: len(self.points)]
        return np.append(self.points - mass @ self.points / (mass.sum() or 1), np.zeros(len(self.marks) + 1))[:, None]

    @property
    def factors(self) -> np.ndarray:
        """What stands for the feature in a product: a number's ranks, and the common marks."""
        count = len(self.points)
        ranks = np.append(_middles(self.shares[:count]), np.full(len(self.marks) + 1, 0.5))
        common = count + np.argsort(-self.shares[count:], kind="stable")[: min(_MOST_FACTORS, len(self.marks))]
        common = common[self.shares[common] >= _FACTOR_SHARE][: 1 if np.count_nonzero(self.shares) == 2 else None]
        return np.column_stack([ranks, np.arange(len(ranks))[:, None] == common])


def informative_rows(data: Dataset) -> int:
    """With a rare class or few events, a table tells as much as a balanced one of this size."""
    return int(min(len(data), 4 * data.objective.rare_rows(data.y)))


def is_thin(data: Dataset, column: int) -> bool:
    """Levels of a row or two, as tickets have, would take the whole target with them if they were absorbed."""
    return bool(data.levels(column).max() > len(data) / 3)


def basis_of(data: Dataset, column: int, rows: int, cells: Iterable[np.ndarray], most_waves: int = MOST_WAVES) -> Basis:
    """It depends on the feature alone, and on how many `rows` can bear its terms. `cells` tie rows together."""
    feature, some = data.features[column], even_sample(len(data), _ROWS_FOR_POINTS, 0)
    values, has_levels = data.X[some, column], bool(feature.levels) or feature.as_levels
    marks = np.unique(values[~np.isnan(values)] if has_levels else feature.codes).astype(float)
    ordered, distinct = _amounts(np.sort(values), marks)
    points = distinct if len(distinct) <= POINTS else _points(ordered, distinct)
    count = len(points) + len(marks) + 1
    place_of, parts = _places(values.astype(float), points, marks)
    weights, places = data.weights[some], np.arange(count)
    shares, overlaps = _moments(place_of, parts, weights, count) / weights.sum()
    apart = len(points) + np.argsort(-shares[len(points) :], kind="stable")
    apart, is_free = apart[shares[apart] > 0], False
    if has_levels:
        tested = apart[: int(np.clip(len(data) // _ROWS_PER_LEVEL, *_LEVEL_RANGE))]
        # Each term sets a level against those after it. Too few rows on either side could show nothing.
        fewer = np.minimum(shares[tested], 1 - np.cumsum(shares[tested])) * len(values)
        kinds = np.where(fewer > _LEAST_ROWS - 0.5, "levels" if len(apart) > 2 else "trend", "held")
        terms = [(kind, places == place) for kind, place in zip(kinds, tested, strict=True)]
    else:
        repeats = _repeats(np.cumsum(shares)[place_of], (cell[some] for cell in cells))
        rows = round(rows * shares[: len(points)].sum() / repeats)
        waves = int(np.clip(np.cbrt(rows) / 2 - 2, 0, most_waves))
        # An hour or a grade may do anything at each of its values.
        is_free = len(distinct) <= min(POINTS, rows / _ROWS_PER_VALUE, 3 * most_waves)
        trend, *bends = _curves(points, shares, len(points) if is_free else waves)
        terms = [trend, *(("missing", places == place) for place in apart), *bends]
    functions = np.column_stack([np.ones(count), *(function for _, function in terms)])
    for _ in range(2):  # rounding lets one pass keep a term that the others already span
        rises = functions[1:] - functions[:-1]
        gram = (shares * functions.T) @ functions - (overlaps[:-1] * rises.T) @ rises
        functions = functions @ orthonormal_axes(gram, 1e-7 * np.diag(gram) + 1e-12)
    kept, shapes = functions[:, 1:].any(axis=0), np.array([shape for shape, _ in terms], str)
    table = functions[:, 1:][:, kept]
    table[len(points) :][shares[len(points) :] == 0] = 0  # what was never seen is average
    is_lumped = has_levels and (len(apart) > len(tested) + 1 or feature.name in data.labels)
    return Basis(column, points, marks, shares, table, shapes[kept], is_lumped, is_free and len(points) <= _MOST_GRADES)


def _repeats(ranks: np.ndarray, cells: Iterable[np.ndarray]) -> float:
    """A trait of a group or a period has only as many rows to bear its terms as there are of those."""
    within = (within_share(ranks, cell) + (cell.max() + 1) / len(cell) for cell in cells)
    return 1 / min([1.0, *within])


def within_share(values: np.ndarray, cell: np.ndarray) -> float:
    """The share of a column's variance that lies within cells, allowing for chance."""
    rows = np.bincount(cell)
    left = values - (np.bincount(cell, values) / np.maximum(rows, 1))[cell]
    return float(left @ left / max(len(cell) - np.count_nonzero(rows), 1) / (values.var() or 1))


def _points(ordered: np.ndarray, distinct: np.ndarray) -> np.ndarray:
    """Closer together in the tails, where an effect often bends. A common value gets its neighbours too."""
    places = np.searchsorted(distinct, ordered[(_SPACING * (len(ordered) - 1)).astype(int)])
    common, chosen = places[2:][places[2:] == places[:-2]], np.zeros(len(distinct), bool)
    chosen[places] = True
    of_the_rest = (_SPACING * (len(distinct) - 1)).astype(int)[:: 2 if len({*places}) < POINTS / 2 else POINTS]
    chosen[of_the_rest] = chosen[np.maximum(common - 1, 0)] = chosen[np.minimum(common + 1, len(chosen) - 1)] = True
    return distinct[chosen]


def _curves(points: np.ndarray, shares: np.ndarray, waves: int) -> list[tuple[str, np.ndarray]]:
    """Functions of the points. The amounts themselves are unbounded, so they hold a feature equal but test nothing."""
    count, middles = len(points), _middles(mass := shares[: len(points)])
    curves = [
        ("trend", special.ndtri(_TAIL + (1 - 2 * _TAIL) * middles)),
        ("curve", special.ndtri(middles.clip(0.001, 0.999)) ** 2),
        ("held", (points - points[:1]) / (points.max(initial=0) - points.min(initial=0) or 1)),
    ]
    if waves and count and mass.max() > 0.2:
        curves.append(("wave", 1.0 * (np.arange(count) == mass.argmax())))
    curves += [("wave", np.cos(np.pi * k * (np.arange(count) + 0.5) / max(count, 1))) for k in range(1, waves + 1)]
    plain, centred = np.array([curve for _, curve in curves]), np.zeros((len(curves), len(shares)))
    centred[:, :count] = plain - plain @ mass[:, None] / (mass.sum() or 1)
    return [(shape, curve) for (shape, _), curve in zip(curves, centred, strict=True)]


def _middles(mass: np.ndarray) -> np.ndarray:
    return (np.cumsum(mass) - mass / 2) / (mass.sum() or 1)


@kernel
def _amounts(values: np.ndarray, marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of sorted values, those that are no gaps or marks, and each of those once."""
    ordered, distinct, rows, count = np.empty(len(values)), np.empty(len(values)), 0, 0
    nearest = _last_at_most(marks, values.astype(np.float64))
    for row, value in enumerate(values):
        if not (np.isnan(value) or (len(marks) and marks[nearest[row]] == value)):
            ordered[rows] = distinct[count] = value
            count += rows == 0 or ordered[rows - 1] != value
            rows += 1
    return ordered[:rows], distinct[:count].copy()


@kernel
def _places(values: np.ndarray, points: np.ndarray, marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's place, and how far it lies toward the next point. Past the ends a curve is flat."""
    places, parts = np.full(len(values), len(points) + len(marks)), np.zeros(len(values))
    nearest_marks, nearest_points = _last_at_most(marks, values), _last_at_most(points, values)
    for row, value in enumerate(values):
        if len(marks) and marks[nearest_marks[row]] == value:
            places[row] = len(points) + nearest_marks[row]
        elif len(points) and not np.isnan(value):
            places[row] = place = nearest_points[row]
            if place + 1 < len(points):
                parts[row] = max(value - points[place], 0.0) / (points[place + 1] - points[place])
    return places, parts


@kernel
def _last_at_most(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    """All values take each step together. No step has a branch to guess wrong, which slows `np.searchsorted`."""
    firsts, count = np.zeros(len(values), np.uint32), len(ordered)
    while count > 1:
        half = np.uint32(count // 2)
        for row in range(len(values)):
            firsts[row] += half * (ordered[firsts[row] + half] <= values[row])
        count -= count // 2
    return firsts


@kernel
def _lines(table: np.ndarray, values: np.ndarray, points: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """A run of rows at a time, whose places stay in the cache."""
    terms, rises = np.empty((len(table), len(values))), np.zeros_like(table)
    rises[:, :-1] = table[:, 1:] - table[:, :-1]
    for start in range(0, len(values), _RUN):
        places, parts = _places(values[start : start + _RUN].astype(np.float64), points, marks)
        for term in range(len(table)):
            run = terms[term, start:]
            for row in range(len(places)):
                place = np.uint64(places[row])
                run[row] = table[term, place] + parts[row] * rises[term, place]
    return terms


@kernel
def _moments(places: np.ndarray, parts: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """The sums of each place's hat function, and of its product with the next one's. No other two overlap."""
    sums = np.zeros((2, count))
    for row, place in enumerate(places):
        weight, part = weights[row], parts[row]
        sums[0, place] += weight * (1 - part)
        if part:
            sums[0, place + 1] += weight * part
            sums[1, place] += weight * part * (1 - part)
    return sums
