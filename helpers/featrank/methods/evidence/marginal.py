"""Rao's score tests of each feature's bins against the target: for a trend, a curve, steps, levels, and being missing.

They need only the target's sums by cluster and bin, so they are cheap enough for every row.
"""

from dataclasses import dataclass, field

import numpy as np

from featrank.data.bins import Bins, binned
from featrank.data.dataset import even_sample
from featrank.design import Design
from featrank.design.partitions import Clusters
from featrank.design.pvalues import Test, score_test
from featrank.signals.strata import Stratum, budgets, strata, variance_shares, whitened
from featrank.threads import in_parallel

# How the error budget is split among shapes. Most real effects have a trend.
SHAPE_WEIGHTS = {"trend": 0.7, "curve": 0.2, "steps": 0.1, "missing": 0.25, "levels": 1.0}
# The steps have narrow ends, since an effect often sits in a tail.
_STEP_ENDS = (0.04, 0.15, 0.35, 0.5, 0.65, 0.85, 0.96)
# The strongest features are taken out of the target, up to this many terms, fitted on this many rows. More would
# hardly lower the noise.
_MOST_ADJUSTING_TERMS = 60
_ADJUSTING_ROWS = 100_000
# A missing value stands in a tail, beyond nearly all normal scores.
_SCORE_OF_MISSING = 2.5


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
    bins: Bins, by_shape: dict[str, np.ndarray], target: np.ndarray, clusters: Clusters, share: float
) -> Association:
    """`target` is whitened (scores × rows), and `share` is that of the feature's variance in its stratum."""
    width, count = len(bins.shares), clusters.count
    cells = clusters.codes * width + bins.codes
    sums = np.array([np.bincount(cells, score, count * width).reshape(count, width) for score in target])
    found = Association()
    budget = sum(SHAPE_WEIGHTS[shape] for shape in by_shape)
    for shape, functions in by_shape.items():
        freedom = (functions.shape[1] - (shape in ("steps", "levels"))) * len(sums)
        p_value, statistic = score_test(np.hstack(list(sums @ functions)) / np.sqrt(share), freedom, clusters.ordered)
        found.tests.append((p_value, SHAPE_WEIGHTS[shape] / budget))
        found.explained[shape] = (statistic - 2 * freedom) / target.size
    return found


class MarginalTests:
    """Tests each feature alone against any version of the target's scores, in every stratum."""

    def __init__(self, design: Design, bins: list[Bins]) -> None:
        self._design, self._bins, self.strata = design, bins, strata(design)
        self._shapes = [shapes(each) for each in bins]
        # Each feature's shares of variance in the strata. Independent rows have one, which holds it all.
        is_plain = design.period is None and design.group is None
        self.shares = np.ones((len(bins), 1)) if is_plain else np.array(in_parallel(self._shares, bins))

    def _shares(self, bins: Bins) -> np.ndarray:
        return variance_shares(self.strata, np.append(bins.scores[:-1], _SCORE_OF_MISSING)[bins.codes])

    def against(self, scores: np.ndarray) -> list[Association]:
        targets = [self._target(stratum, scores) for stratum in self.strata]
        clusters = [stratum.clusters if stratum.between_groups else stratum.clusters_of_rows for stratum in self.strata]
        of_target = np.mean([variance_shares(self.strata, score) for score in scores], axis=0)
        of_target[[not target.size for target in targets]] = 0

        def test(column: int) -> Association:
            found, budget = Association(), budgets(self.shares[column], of_target)
            for k in np.flatnonzero(budget):
                bins, by_shape, share = self._bins[column], self._shapes[column], self.shares[column, k]
                if self.strata[k].between_groups:
                    bins = self._by_group(bins)
                    by_shape, share = shapes(bins), 1.0
                seen = _test_bins(bins, by_shape, targets[k], clusters[k], share)
                found.tests.extend((p_value, weight * budget[k]) for p_value, weight in seen.tests)
                for shape, explained in seen.explained.items():
                    found.explained[shape] = found.explained.get(shape, 0) + explained * of_target[k]
            return found

        return in_parallel(test, range(len(self._bins)))

    def _target(self, stratum: Stratum, scores: np.ndarray) -> np.ndarray:
        if not stratum.between_groups:
            return whitened(np.array([stratum.project(score) for score in scores]), self._design.data.weights)
        means = stratum.of(scores)
        return whitened(means - means.mean(axis=1, keepdims=True), np.ones(means.shape[1]))

    def _by_group(self, bins: Bins) -> Bins:
        """The feature in a table with one row for each group: a number's mean, and a category's first value."""
        group, weights = self._design.group, self._design.data.weights
        assert group is not None
        if bins.is_category:
            return binned(bins.codes[np.unique(group, return_index=True)[1]].astype(float), True)
        means, missing = (
            np.bincount(group, weights * values) / np.bincount(group, weights)
            for values in (bins.scores[bins.codes], bins.codes == len(bins.shares) - 1)
        )
        return binned(np.where(missing > 0.5, np.nan, means.round(9)), False)

    def without(self, scores: np.ndarray, strong: list[int]) -> np.ndarray:
        """The scores less what the `strong` features explain, so that fainter ones stand out of less noise."""
        room = min(_MOST_ADJUSTING_TERMS, scores.shape[1] // 10)
        functions: dict[int, np.ndarray] = {}
        for column in strong:
            parts = np.hstack([part for shape, part in self._shapes[column].items() if shape != "steps"])
            if parts.shape[1] <= room:
                functions[column], room = parts, room - parts.shape[1]
        if not functions:
            return scores
        rows = even_sample(scores.shape[1], _ADJUSTING_ROWS, self._design.seed)
        terms = np.hstack([parts[self._bins[column].codes[rows]] for column, parts in functions.items()])
        slopes = np.linalg.lstsq(terms.T @ terms, terms.T @ (scores[:, rows].T - scores.mean(axis=1)), rcond=1e-8)[0]
        rest = scores.copy()
        for column, parts in functions.items():
            rest -= (parts @ slopes[: parts.shape[1]]).T.take(self._bins[column].codes, axis=1)
            slopes = slopes[parts.shape[1] :]
        return rest
