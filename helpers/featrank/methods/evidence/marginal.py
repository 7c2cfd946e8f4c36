"""Rao's score tests of each feature's bins against the target: for a trend, a curve, steps, levels, and being missing.

They need only the target's sums by cluster and bin, so they are cheap enough for every row, and add over partitions.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from featrank.data.bins import Bins, binned
from featrank.data.dataset import even_sample
from featrank.design import Design
from featrank.design.partitions import Clusters
from featrank.design.pvalues import Test, score_test
from featrank.methods.evidence.coded import Adjustment, Coded, Coder
from featrank.partitioned import Partitions, Whole
from featrank.signals.nuisances import Sums
from featrank.signals.strata import Stratum, budgets, strata, target_scores, variance_shares, whitened, whitening
from featrank.threads import in_parallel

if TYPE_CHECKING:
    from featrank.partitioned.spread import Spread

ByShape = dict[str, np.ndarray]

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


def shapes(bins: Bins) -> ByShape:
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


def _sums(codes: np.ndarray, by_shape: ByShape, target: np.ndarray, clusters: Clusters) -> ByShape:
    """The sums of `target` (scores × rows) against each shape's functions: scores × clusters × functions."""
    width, count = max(map(len, by_shape.values()), default=0), clusters.count
    cells = clusters.codes * width + codes
    sums = np.array([np.bincount(cells, score, count * width).reshape(count, width) for score in target if by_shape])
    return {shape: sums @ functions for shape, functions in by_shape.items()}


def _test(by_shape: ByShape, ordered: bool, share: float, units: int) -> Association:
    """The sums are those of a whitened target, and `share` is that of the feature's variance in its stratum."""
    found = Association()
    budget = sum(SHAPE_WEIGHTS[shape] for shape in by_shape)
    for shape, sums in by_shape.items():
        freedom = (sums.shape[2] - (shape in ("steps", "levels"))) * len(sums)
        p_value, statistic = score_test(np.hstack(list(sums)) / np.sqrt(share), freedom, ordered)
        found.tests.append((p_value, SHAPE_WEIGHTS[shape] / budget))
        found.explained[shape] = (statistic - 2 * freedom) / (units * len(sums))
    return found


def _nuisance_sums(adjustment: Adjustment, known: list[tuple[Sums, ...]], rows: Coded) -> tuple[Sums, ...]:
    return tuple(map(rows.nuisances[len(known)].sums, rows.residuals(adjustment, known)))


def _row_sums(
    adjustment: Adjustment, known: list[tuple[Sums, ...]], all_shapes: list[ByShape], rows: Coded
) -> tuple[np.ndarray, tuple[ByShape, ...]]:
    """The target's sums of products, by which it is whitened later, and each feature's `_sums`."""
    target = rows.residuals(adjustment, known)
    for nuisance in rows.nuisances[len(known) :]:
        target = np.array([nuisance.removed(score) for score in target])
    target = target * rows.weights
    sums = in_parallel(lambda j: _sums(rows.codes(j), all_shapes[j], target, rows.clusters), range(len(all_shapes)))
    return target @ target.T, tuple(sums)


class MarginalTests:
    """Tests each feature alone against the target's scores, in every stratum.

    If the design's rows are the sample of a `spread` table, rows are compared over all of that. Periods and groups are
    compared in the sample: their number limits what they can show, however many rows each has.
    """

    def __init__(self, design: Design, bins: list[Bins], spread: "Spread | None" = None) -> None:
        self._design, self._bins, self.strata = design, bins, strata(design)
        self._shapes = [shapes(each) for each in bins]
        # Each feature's shares of variance in the strata. Independent rows have one, which holds it all.
        is_plain = design.period is None and design.group is None
        self.shares = np.ones((len(bins), 1)) if is_plain else np.array(in_parallel(self._shares, bins))
        coding = design, bins, target_scores(design.data), self.strata[0].clusters
        self.coded = Coded.of(*coding)
        self._partitions: Partitions[Coded] = spread.map(Coder(*coding)) if spread else Whole(self.coded)
        # The means of groups and periods take more of the variance of a sample, where each has fewer rows.
        groups = 0 if design.group is None else design.group.max() + 1
        periods = design.period.max() + 1 if design.period is not None and design.is_panel else 0
        left_of_all = _left(self._partitions.rows, (spread.groups if spread else groups) + periods)
        self._growth = np.r_[left_of_all / _left(len(design.data), groups + periods), np.ones(len(self.strata) - 1)]

    def _shares(self, bins: Bins) -> np.ndarray:
        return variance_shares(self.strata, np.append(bins.scores[:-1], _SCORE_OF_MISSING)[bins.codes])

    def against(self, adjustment: Adjustment) -> list[Association]:
        scores = self.coded.adjusted(adjustment)
        to_white, row_sums = self._between_rows(adjustment)
        targets = [to_white, *(self._target(stratum, scores) for stratum in self.strata[1:])]
        clusters = [stratum.clusters if stratum.between_groups else stratum.clusters_of_rows for stratum in self.strata]
        of_target = np.mean([variance_shares(self.strata, score) for score in scores], axis=0) * self._growth
        of_target[[not target.size for target in targets]] = 0

        def test(column: int) -> Association:
            shares = self.shares[column] * self._growth
            found, budget = Association(), budgets(shares, of_target)
            for k in np.flatnonzero(budget):
                bins, by_shape, share = self._bins[column], self._shapes[column], shares[k]
                if self.strata[k].between_groups:
                    bins = self._by_group(bins)
                    by_shape, share = shapes(bins), 1.0
                if k:
                    sums, units = _sums(bins.codes, by_shape, targets[k], clusters[k]), len(bins.codes)
                else:
                    sums = {shape: np.tensordot(to_white, each, 1) for shape, each in row_sums[column].items()}
                    units = self._partitions.rows
                seen = _test(sums, clusters[k].ordered, share, units)
                found.tests.extend((p_value, weight * budget[k]) for p_value, weight in seen.tests)
                for shape, explained in seen.explained.items():
                    found.explained[shape] = found.explained.get(shape, 0) + explained * of_target[k]
            return found

        return in_parallel(test, range(len(self._bins)))

    def _between_rows(self, adjustment: Adjustment) -> tuple[np.ndarray, tuple[ByShape, ...]]:
        """What whitens the target in the first stratum, and the features' sums. Each nuisance takes a pass before."""
        partitions, task = self._partitions, "Testing all rows"
        known: list[tuple[Sums, ...]] = []
        # A period is whole in its partition, which can take out its mean alone.
        for _ in range(len(self.coded.nuisances) - self._design.is_panel):
            known = [*known, partitions.sum(partial(_nuisance_sums, adjustment, known), task)]
        products, sums = partitions.sum(partial(_row_sums, adjustment, known, self._shapes), task)
        return whitening(products, partitions.rows), sums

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

    def adjustment(self, strong: list[int]) -> Adjustment:
        """What the `strong` features explain. Without it, fainter ones stand out of less noise."""
        scores = self.coded.scores
        room = min(_MOST_ADJUSTING_TERMS, scores.shape[1] // 10)
        functions: dict[int, np.ndarray] = {}
        for column in strong:
            parts = np.hstack([part for shape, part in self._shapes[column].items() if shape != "steps"])
            if parts.shape[1] <= room:
                functions[column], room = parts, room - parts.shape[1]
        if not functions:
            return {}
        rows = even_sample(scores.shape[1], _ADJUSTING_ROWS, self._design.seed)
        terms = np.hstack([parts[self._bins[column].codes[rows]] for column, parts in functions.items()])
        slopes = np.linalg.lstsq(terms.T @ terms, terms.T @ (scores[:, rows].T - scores.mean(axis=1)), rcond=1e-8)[0]
        ends = np.cumsum([parts.shape[1] for parts in functions.values()])
        return {j: (parts @ own).T for (j, parts), own in zip(functions.items(), np.split(slopes, ends), strict=False)}


def _left(rows: int, means: int) -> float:
    """The share of pure noise that is left once so many means are taken out of it."""
    return max(rows - means, 1) / rows
