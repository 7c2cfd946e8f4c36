"""Each feature alone as a score: the area under its ROC curve."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from featrank.compiled import kernel
from featrank.data.dataset import Dataset
from featrank.data.target import Target, auc_cut, positive_rows
from featrank.design import Design
from featrank.design.encoding import level_codes, out_of_fold_means
from featrank.design.partitions import Split
from featrank.errors import InputError
from featrank.methods.context import Context
from featrank.methods.result import Result
from featrank.objective import risk_sets
from featrank.params.model import Params
from featrank.partitioned.counts import Counter, as_table
from featrank.threads import in_parallel

# A level's encoding is drawn toward the mean as if it had this many more rows, so that rare levels say little.
PRIOR_ROWS = 10


@dataclass(frozen=True)
class RocAucResult(Result):
    cut: float | None  # where a continuous target was cut
    positives: int
    negatives: int
    reach: float  # about the largest score that chance alone gives to one of this many features


def feature_auc(X: pd.DataFrame | np.ndarray, y: Any) -> pd.Series:
    """Each column's ROC AUC as a score for the binary `y`, with ties counted half.

    `X` has the shape (rows, features), and holds numbers. The positive class is 1, true or yes, and else the
    rarer one. Missing values rank below all values, or above them if that separates the classes better.
    """
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X), copy=False)
    positive = positive_rows(y)
    if len(positive) != len(frame):
        raise InputError(f"`X` has {len(frame):,} rows, and `y` has {len(positive):,}.")
    sides = Sides(positive, None)
    # Where rows lie one after another in memory, a few columns at a time read far less of it than one.
    width = 8

    def of_columns(first: int) -> list[float]:
        return [sides.auc(values)[0] for values in _numeric_columns(frame.iloc[:, first : first + width])]

    parts = in_parallel(of_columns, range(0, frame.shape[1], width))
    return pd.Series([auc for part in parts for auc in part], frame.columns, float, "auc")


def _numeric_columns(frame: pd.DataFrame) -> np.ndarray:
    for name, dtype in frame.dtypes.items():
        if not pd.api.types.is_numeric_dtype(dtype):
            raise InputError(f"“{name}” holds {dtype}, and `feature_auc` takes numbers. `Study` encodes categories.")
    plain = all(isinstance(dtype, np.dtype) for dtype in frame.dtypes)
    dtype = np.float32 if (frame.dtypes == np.float32).all() else np.float64
    values = (frame.to_numpy(dtype) if plain else frame.to_numpy(dtype, na_value=np.nan)).T
    if values.flags.c_contiguous:
        return values
    columns = np.empty(values.shape, dtype)
    for start in range(0, len(frame), 4096):  # a stretch of rows that stays in the cache
        columns[:, start : start + 4096] = values[:, start : start + 4096]
    return columns


class Sides:
    """The positive and the negative rows, ready to score many columns."""

    def __init__(self, positive: np.ndarray, weight: np.ndarray | None) -> None:
        self._rows = np.flatnonzero(positive), np.flatnonzero(~positive)
        self._weights = None if weight is None else [weight[rows] for rows in self._rows]

    def curve(self, values: np.ndarray, missing_high: bool) -> pd.DataFrame:
        """The false and the true positive rate as the threshold comes down through the values."""
        distinct, places = np.unique(-_filled(values, missing_high), return_inverse=True)
        weights = self._weights or [np.ones(len(rows)) for rows in self._rows]
        sides = [np.bincount(places[rows], each, len(distinct)) for rows, each in zip(self._rows, weights, strict=True)]
        return _rates(*sides)

    def auc(self, values: np.ndarray) -> tuple[float, bool]:
        """The AUC, and whether missing values rank above the rest in it."""
        sides = [values.take(rows) for rows in self._rows]
        if not all(map(len, sides)):
            return 0.5, False
        if self._weights is None:
            for side in sides:
                side.sort()
            present = [side[: np.searchsorted(side, side.dtype.type(np.nan))] for side in sides]
            wins, filled, totals = (_wins(*present), [len(side) for side in present], [len(side) for side in sides])
        else:
            wins, filled = _weighted_wins(sides, self._weights)
            totals = [weights.sum() for weights in self._weights]
        gaps = [total - part for total, part in zip(totals, filled, strict=True)]
        wins += gaps[0] * gaps[1] / 2
        below, above = (
            (wins + pairs) / (totals[0] * totals[1]) for pairs in (filled[0] * gaps[1], gaps[0] * filled[1])
        )
        return _further(below, above)


class Exposed(Sides):
    """Of counts: each event is a positive, and each unit of exposure a negative. The curve is Lorenz's."""

    def __init__(self, data: Dataset) -> None:
        self._rows = np.flatnonzero(data.y), np.arange(len(data))
        self._weights = [(data.weights * data.y)[self._rows[0]], data.masses]


class Outlasting(Sides):
    """Of durations: each event is a positive, against the rows that outlast it. The area is Harrell's C-index."""

    def __init__(self, data: Dataset) -> None:
        self._sets = risk_sets(data.observed)

    def auc(self, values: np.ndarray) -> tuple[float, bool]:
        below = self._sets.concordance(_filled(values, False))
        above = self._sets.concordance(_filled(values, True)) if np.isnan(values).any() else below
        return _further(below, above)

    def curve(self, values: np.ndarray, missing_high: bool) -> pd.DataFrame:
        """Heagerty and Zheng's (2005) incident curve, over all times: each event's place among those still at risk."""
        shares, pairs = self._sets.placements(_filled(values, missing_high))
        places, counted = np.unique(np.append(1 - shares[pairs > 0], 1).clip(0, 1), return_inverse=True)
        found = np.bincount(counted, np.append(pairs[pairs > 0], 1e-300))
        return _rates(np.c_[0 * found, found].ravel(), np.c_[np.diff(places, prepend=0), 0 * found].ravel())


def _filled(values: np.ndarray, missing_high: bool) -> np.ndarray:
    return np.where(np.isnan(values), np.inf if missing_high else -np.inf, values)


def _further(below: float, above: float) -> tuple[float, bool]:
    return (above, True) if abs(above - 0.5) > abs(below - 0.5) + 1e-12 else (below, False)


def _rates(positives: np.ndarray, negatives: np.ndarray) -> pd.DataFrame:
    false, true = (np.append(0, np.cumsum(side)) for side in (negatives, positives))
    return pd.DataFrame({"false_positive_rate": false / false[-1], "true_positive_rate": true / true[-1]})


@kernel
def _wins(positives: np.ndarray, negatives: np.ndarray) -> float:
    """In how many pairs the positive is the larger, with ties counted half. Both sides are sorted."""
    # Two merges without branches, one that lets ties go to each side. They are independent, so they overlap.
    count, other = np.uint64(len(positives)), np.uint64(len(negatives))
    i = j = k = m = total = np.uint64(0)
    one = np.uint64(1)
    while (i < count and j < other) or (k < count and m < other):
        if i < count and j < other:
            passed = np.uint64(negatives[j] < positives[i])
            total += (count - i) * passed
            i, j = i + one - passed, j + passed
        if k < count and m < other:
            passed = np.uint64(negatives[m] <= positives[k])
            total += (count - k) * passed
            k, m = k + one - passed, m + passed
    return total / 2


def _weighted_wins(sides: list[np.ndarray], weights: list[np.ndarray]) -> tuple[float, list[Any]]:
    orders = [np.argsort(side)[: np.count_nonzero(~np.isnan(side))] for side in sides]
    positives, negatives = (side[order] for side, order in zip(sides, orders, strict=True))
    up, down = (mass[order] for mass, order in zip(weights, orders, strict=True))
    beneath = np.append(0, np.cumsum(down))
    wins = up @ (
        beneath[np.searchsorted(negatives, positives)] + beneath[np.searchsorted(negatives, positives, "right")]
    )
    return float(wins) / 2, [up.sum(), down.sum()]


def _with_classes(cut: float | None, data: Dataset) -> Dataset:
    if cut is None:
        return data
    return replace(data, y=(data.y > cut).astype(float), target=Target(data.target.name, "binary", ["0", "1"]))


class Scorer:
    """Turns a feature into a score for each outcome: the positive class, the rows above the cut, or each class."""

    def __init__(self, data: Dataset, params: Params) -> None:
        self.cut = auc_cut(data.y, params.auc_threshold) if data.target.task == "regression" else None
        data = _with_classes(self.cut, data)
        self.data, self.outcomes, self._seed = data, data.outcomes, params.seed

    @cached_property
    def _splits(self) -> list[Split]:
        # With one hold-out, `fold` would leave most rows without an encoding. Keys that were found change no score.
        return Design(self.data, self._seed).without("fold", *self.data.found).folds

    def sides(self, outcomes: list[int]) -> dict[int, Sides]:
        if self.data.target.counts_events:
            return {0: Exposed(self.data) if self.data.duration is None else Outlasting(self.data)}
        return {k: Sides(self.outcomes[:, k] > 0, self.data.weight) for k in outcomes}

    def scores(self, column: int) -> np.ndarray:
        """The shape is that of `outcomes`."""
        values = self.data.X[:, column]
        if not self.data.features[column].levels:
            return np.broadcast_to(values[:, None], self.outcomes.shape)
        encoded = np.zeros(self.outcomes.shape, np.float32)
        rows = np.concatenate([split.test for split in self._splits])
        rates = self.data.as_rates()
        outcomes = self.outcomes if rates is self.data else rates.outcomes
        encoded[rows] = out_of_fold_means(rates, level_codes(values), outcomes, self._splits, PRIOR_ROWS)
        return encoded


def compute(context: Context) -> RocAucResult:
    data, scorer = context.data, Scorer(context.data, context.params)
    present = [k for k, outcome in enumerate(scorer.outcomes.T) if 0 < outcome.sum() < len(data)] or [0]
    sides = scorer.sides(present)
    # Rows in memory are ranked exactly. Those on a cluster are counted by bin, and the counts are ranked as rows are.
    spread = None if data.target.counts_events else context.spread
    counter = spread and Counter.of(context.design, partial(_with_classes, scorer.cut))
    counts = context.partitions.sum(counter, "Counting rows") if counter else None

    def of_feature(column: int) -> tuple[float, float, int, bool]:
        feature = data.features[column]
        if feature.constant:
            return 0.0, 0.5, 0, False
        if counts:
            counted = Scorer(as_table(counts.cells[column], scorer.data, column), context.params)
            scores, own = counted.scores(0), counted.sides(present)
        else:
            scores, own = scorer.scores(column), sides
        aucs, missing_high = np.array([own[k].auc(scores[:, k]) for k in present]).T
        distances = np.maximum(aucs - 0.5, 0) if feature.levels else np.abs(aucs - 0.5)
        best = distances.argmax()
        return distances.mean(), aucs[best], present[best], bool(missing_high[best])

    rows = in_parallel(of_feature, range(len(data.features)))
    table = pd.DataFrame(rows, data.index, ["roc_auc", "auc", "outcome", "missing_high"])
    total = context.partitions.rows if counts else len(data)
    positives = int(counts.classes[-1] if counts else np.count_nonzero(scorer.outcomes[:, -1]))
    table["direction"] = [_direction(scorer.data, sides, column, row) for column, row in enumerate(table.itertuples())]
    return RocAucResult(table, "roc_auc", total, None, scorer.cut, positives, total - positives, _reach(scorer, total))


def _direction(data: Dataset, sides: dict[int, Sides], column: int, row: Any) -> str:
    """What gives a feature its score, for the class that it tells best."""
    if not row.roc_auc:
        return "none"
    if data.features[column].levels:
        return "by_level"
    # The distance from 0.5 is the sum of two parts: that of the gaps, and that of the values.
    gaps = np.isnan(data.X[:, column])
    if gaps.any() and 2 * abs(sides[row.outcome].auc(1.0 * gaps)[0] - 0.5) > abs(row.auc - 0.5):
        return "by_gaps"
    return "rising" if row.auc > 0.5 else "falling"


def _reach(scorer: Scorer, rows: int) -> float:
    """Like the score, it is a mean over the outcomes. A cluster has more `rows` than the scorer."""
    data, weights = scorer.data, scorer.data.weights

    def error(positive: np.ndarray) -> float:
        # Mann and Whitney's variance, with each side's effective number of rows.
        return np.sqrt(sum((side @ side) / side.sum() ** 2 for side in (weights[positive], weights[~positive])) / 12)

    errors = [error(outcome) for outcome in scorer.outcomes.T > 0 if 0 < outcome.sum() < len(outcome)]
    if data.target.counts_events:  # that of a weighted mean of even ranks, by what the mean rate leaves of each row
        rates = data.as_rates()
        errors = [np.linalg.norm(rates.weights * (rates.y / (rates.weights @ rates.y) - 1 / len(data))) / np.sqrt(12)]
    mean_error = float(np.mean(errors or 0.5) * np.sqrt(len(data) / rows))
    return min(0.5, mean_error * max(2, np.sqrt(2 * np.log(2 * len(data.features)))))


def aucs_by_outcome(scorer: Scorer, columns: list[int]) -> list[list[float]]:
    """For each of these features, its AUC for each outcome against the rest."""
    sides = scorer.sides(list(range(scorer.outcomes.shape[1])))
    return [[sides[k].auc(values)[0] for k, values in enumerate(scorer.scores(column).T)] for column in columns]
