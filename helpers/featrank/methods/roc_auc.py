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
        return (above, True) if abs(above - 0.5) > abs(below - 0.5) + 1e-12 else (below, False)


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
        # With one hold-out, `fold` would leave most rows without an encoding.
        return Design(self.data, self._seed).without("fold").folds

    def sides(self, outcomes: list[int]) -> dict[int, Sides]:
        return {k: Sides(self.outcomes[:, k] > 0, self.data.weight) for k in outcomes}

    def scores(self, column: int) -> np.ndarray:
        """The shape is that of `outcomes`."""
        values = self.data.X[:, column]
        if not self.data.features[column].levels:
            return np.broadcast_to(values[:, None], self.outcomes.shape)
        encoded = np.zeros(self.outcomes.shape, np.float32)
        rows = np.concatenate([split.test for split in self._splits])
        encoded[rows] = out_of_fold_means(self.data, level_codes(values), self.outcomes, self._splits, PRIOR_ROWS)
        return encoded


def compute(context: Context) -> RocAucResult:
    data, scorer = context.data, Scorer(context.data, context.params)
    present = [k for k, outcome in enumerate(scorer.outcomes.T) if 0 < outcome.sum() < len(data)] or [0]
    sides = scorer.sides(present)
    # Rows in memory are ranked exactly. Those on a cluster are counted by bin, and the counts are ranked as rows are.
    counter = context.spread and Counter.of(context.design, partial(_with_classes, scorer.cut))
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
    total, positives = context.partitions.rows, int(counts.classes[-1] if counts else scorer.outcomes[:, -1].sum())
    table["direction"] = [_direction(scorer, column, row) for column, row in enumerate(table.itertuples())]
    return RocAucResult(table, "roc_auc", total, None, scorer.cut, positives, total - positives, _reach(scorer, total))


def _direction(scorer: Scorer, column: int, row: Any) -> str:
    """What gives a feature its score, for the class that it tells best."""
    data = scorer.data
    if not row.roc_auc:
        return "none"
    if data.features[column].levels:
        return "by_level"
    if (gaps := np.isnan(data.X[:, column])).any():
        # The distance from 0.5 is the sum of two parts: that of the gaps, and that of the values.
        positive = scorer.outcomes[:, row.outcome] > 0
        shares = [np.average(gaps[side], weights=data.weights[side]) for side in (positive, ~positive)]
        if abs(shares[0] - shares[1]) > abs(row.auc - 0.5):
            return "by_gaps"
    return "rising" if row.auc > 0.5 else "falling"


def _reach(scorer: Scorer, rows: int) -> float:
    """Like the score, it is a mean over the outcomes. A cluster has more `rows` than the scorer."""
    data, weights = scorer.data, scorer.data.weights

    def error(positive: np.ndarray) -> float:
        # Mann and Whitney's variance, with each side's effective number of rows.
        return np.sqrt(sum((side @ side) / side.sum() ** 2 for side in (weights[positive], weights[~positive])) / 12)

    errors = [error(outcome) for outcome in scorer.outcomes.T > 0 if 0 < outcome.sum() < len(outcome)]
    mean_error = float(np.mean(errors or 0.5) * np.sqrt(len(data) / rows))
    return min(0.5, mean_error * max(2, np.sqrt(2 * np.log(2 * len(data.features)))))


def aucs_by_outcome(scorer: Scorer, columns: list[int]) -> list[list[float]]:
    """For each of these features, its AUC for each outcome against the rest."""
    sides = scorer.sides(list(range(scorer.outcomes.shape[1])))
    return [[sides[k].auc(values)[0] for k, values in enumerate(scorer.scores(column).T)] for column in columns]


def roc_curve(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray, missing_high: bool) -> pd.DataFrame:
    """The false and the true positive rate as the threshold comes down through the scores."""
    places = np.unique(-np.where(np.isnan(scores), np.inf if missing_high else -np.inf, scores), return_inverse=True)[1]
    rates = [np.append(0, np.cumsum(np.bincount(places, weights * side))) for side in (~positive, positive)]
    return pd.DataFrame({"false_positive_rate": rates[0] / rates[0][-1], "true_positive_rate": rates[1] / rates[1][-1]})
