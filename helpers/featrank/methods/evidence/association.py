"""Testing each feature's bins against the target: for a trend, a curve, steps, levels, and being missing."""

from dataclasses import dataclass, field

import numpy as np

from featrank.data.bins import Bins, binned
from featrank.data.dataset import Dataset, even_sample
from featrank.design import row_clusters
from featrank.design.partitions import Clusters, dense
from featrank.design.pvalues import Test, score_test
from featrank.methods.evidence.lenses import Lens, each_column, level_means, whitened, without_time
from featrank.threads import in_parallel

# How the error budget is split among shapes. Most real effects have a trend.
SHAPE_WEIGHTS = {"trend": 0.7, "curve": 0.2, "steps": 0.1, "missing": 0.25, "levels": 1.0}
# The steps have narrow ends, since an effect often sits in a tail.
_STEP_ENDS = (0.04, 0.15, 0.35, 0.5, 0.65, 0.85, 0.96)
# A column with less than this share of its variance in a lens has nothing to show through it.
_MIN_VISIBLE = 1e-3
# No lens that sees something gets less than about this share of the error budget.
_MIN_LENS_WEIGHT = 0.1
# The strongest features are taken out of the target, up to this many columns of them.
_MOST_ADJUSTING_COLUMNS = 60
_ADJUSTING_ROWS = 100_000


@dataclass(frozen=True)
class Association:
    tests: list[Test] = field(default_factory=list)
    # Shape → the share of the target's variance that it explains, less what chance would.
    explained: dict[str, float] = field(default_factory=dict)


def shapes(bins: Bins) -> dict[str, np.ndarray]:
    """For each shape, functions of the bin whose sums against the target are independent by chance."""
    if bins.is_category:
        dummies = bins.level_dummies(len(bins.shares))
        rest = 1 - dummies.sum(axis=1, keepdims=True)
        return {"levels": _standard_dummies(bins, np.hstack([dummies, rest]))}
    present = np.append(np.ones(len(bins.shares) - 1), 0)
    found = {"missing": bins.standard(present)} if bins.shares[-1] else {}
    if bins.distinct > 1:
        found["trend"] = trend = bins.standard(bins.scores)
    if bins.distinct > 2:
        square = bins.scores**2
        square = (
            square
            - present * (bins.shares @ square) / (bins.shares @ present)
            - trend[:, 0] * (bins.shares @ (square * trend[:, 0]))
        )
        found["curve"] = bins.standard(square)
    if bins.distinct > 3:
        step = np.append(np.searchsorted(_STEP_ENDS, bins.middles[:-1]), -1)
        found["steps"] = _standard_dummies(bins, step[:, None] == np.arange(-1, len(_STEP_ENDS) + 1))
    return found


def _standard_dummies(bins: Bins, dummies: np.ndarray) -> np.ndarray:
    """Pearson's scaling. The columns cover every bin, so they have one degree of freedom fewer than their number."""
    shares = bins.shares @ dummies
    return (dummies[:, shares > 0] - shares[shares > 0]) / np.sqrt(shares[shares > 0])


def _test_bins(
    bins: Bins, by_shape: dict[str, np.ndarray], target: np.ndarray, clusters: Clusters, visible: float
) -> Association:
    width, count = len(bins.shares), clusters.count
    cells = clusters.codes * width + bins.codes
    table = np.array([np.bincount(cells, column, count * width).reshape(count, width) for column in target.T])
    found = Association()
    budget = sum(SHAPE_WEIGHTS[shape] for shape in by_shape)
    for shape, functions in by_shape.items():
        freedom = (functions.shape[1] - (shape in ("steps", "levels"))) * len(table)
        p_value, statistic = score_test(
            np.hstack(list(table @ functions)) / np.sqrt(visible), freedom, clusters.ordered
        )
        found.tests.append((p_value, SHAPE_WEIGHTS[shape] / budget))
        found.explained[shape] = (statistic - 2 * freedom) / len(target) / len(table)
    return found


class Associations:
    """Tests features against any version of the target's scores, through every lens."""

    def __init__(self, data: Dataset, bins: list[Bins], lenses: list[Lens], seed: int) -> None:
        self._data, self._bins, self._lenses, self._seed = data, bins, lenses, seed
        self._group = None if data.group is None else dense(data.group)
        self._shapes = [shapes(each) for each in bins]
        is_plain = data.time is None and data.group is None
        self._visible = (
            [[1.0]] * len(bins) if is_plain else in_parallel(lambda each: self._visibility(_gist(each)), bins)
        )

    def _visibility(self, values: np.ndarray) -> list[float]:
        """The share of a column's variance that each lens sees, and then the share between groups."""
        parts = [lens.project(values) for lens in self._lenses]
        if self._group is not None:
            parts.append(level_means(self._group, self._data.weights)(without_time(self._data, values)))
        return [float(part.var() / (values.var() or 1)) for part in parts]

    def against(self, scores: np.ndarray) -> list[Association]:
        weights = self._data.weights
        targets = [whitened(each_column(lens.project, scores), weights) for lens in self._lenses]
        of_target = np.mean([self._visibility(column) for column in scores.T], axis=0)
        if self._group is not None:
            means = each_column(lambda column: self._group_means(without_time(self._data, column)), scores)
            targets.append(whitened(means - means.mean(axis=0), np.ones(len(means))))
        of_target[[not target.size for target in targets]] = 0

        def test(column: int) -> Association:
            bins, visible = self._bins[column], np.array(self._visible[column])
            # A lens gets the more of the budget the more it sees of both the feature and the target.
            budget = np.where((visible > _MIN_VISIBLE) & (of_target > _MIN_VISIBLE), visible * of_target, 0)
            found = Association()
            for way in np.flatnonzero(budget):
                if way < len(self._lenses):
                    seen = _test_bins(
                        bins, self._shapes[column], targets[way], self._lenses[way].clusters, visible[way]
                    )
                else:
                    seen = self._test_groups(bins, targets[way])
                share = budget[way] / budget.sum() + _MIN_LENS_WEIGHT
                share /= 1 + _MIN_LENS_WEIGHT * np.count_nonzero(budget)
                found.tests.extend((p_value, weight * share) for p_value, weight in seen.tests)
                for shape, explained in seen.explained.items():
                    found.explained[shape] = found.explained.get(shape, 0) + explained * of_target[way]
            return found

        return in_parallel(test, range(len(self._bins)))

    def _group_means(self, values: np.ndarray) -> np.ndarray:
        assert self._group is not None
        return np.bincount(self._group, self._data.weights * values) / np.bincount(self._group, self._data.weights)

    def _test_groups(self, bins: Bins, target: np.ndarray) -> Association:
        """The same tests on a table with one row per group: a number's mean, and a category's first value."""
        assert self._group is not None
        if bins.is_category:
            values = bins.codes[np.unique(self._group, return_index=True)[1]].astype(float)
        else:
            values = self._group_means(bins.scores[bins.codes]).round(9)
            values[self._group_means(bins.codes == len(bins.shares) - 1) > 0.5] = np.nan
        by_group = binned(values, bins.is_category)
        return _test_bins(by_group, shapes(by_group), target, row_clusters(len(values), self._seed), 1.0)

    def without(self, scores: np.ndarray, strong: list[int]) -> np.ndarray:
        """The scores less what the `strong` features explain, so that fainter ones stand out of less noise."""
        room = min(_MOST_ADJUSTING_COLUMNS, len(scores) // 10)
        functions: dict[int, np.ndarray] = {}
        for column in strong:
            parts = np.hstack([part for shape, part in self._shapes[column].items() if shape != "steps"])
            if parts.shape[1] <= room:
                functions[column], room = parts, room - parts.shape[1]
        if not functions:
            return scores
        rows = even_sample(len(scores), _ADJUSTING_ROWS, self._seed)
        design = np.hstack([parts[self._bins[column].codes[rows]] for column, parts in functions.items()])
        slopes = np.linalg.lstsq(design.T @ design, design.T @ (scores[rows] - scores.mean(axis=0)), rcond=1e-8)[0]
        rest = scores.copy()
        for column, parts in functions.items():
            rest -= (parts @ slopes[: parts.shape[1]])[self._bins[column].codes]
            slopes = slopes[parts.shape[1] :]
        return rest


def _gist(bins: Bins) -> np.ndarray:
    """One number for each row that moves whenever the feature does, going missing included."""
    return np.append(bins.scores[:-1], 2.5)[bins.codes]
