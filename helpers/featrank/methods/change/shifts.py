"""Whether some terms differ between the two periods, by more than rows that move together would anyway."""

from dataclasses import replace

import numpy as np

from featrank.additive.basis import Basis
from featrank.additive.inference import Scores, budgeted, shape_tests
from featrank.data.dataset import Dataset
from featrank.data.pair import Pair
from featrank.design import MIN_UNITS, Design
from featrank.design.dependence import Dependence, Ties
from featrank.design.pvalues import simes
from featrank.design.uncertainty import Estimate

# In a series with less than this share of its own in each row, a curve's terms jump or rest with where it stands.
_LEAST_OWN = 0.2


def with_units(data: Dataset) -> Dataset:
    """Without a `time` or a `group` of too few values. Held equal, two months would hide all that differs by month."""
    few = [key for key in ("time", "group") if (v := getattr(data, key)) is not None and len(np.unique(v)) < MIN_UNITS]
    return replace(data, fold=None, **dict.fromkeys(few))  # type: ignore[arg-type]


def ties_of(data: Dataset) -> Ties:
    data = with_units(data)
    return Ties(data, Dependence.of(Design(data, 0)))


def terms_with_spike(basis: Basis, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """A feature's terms and their shapes. A default that is filled in is a spike, which no smooth term would follow."""
    values = data.X[:, basis.column]
    amounts, rows = np.unique(values[~np.isnan(values) & ~np.isin(values, basis.marks)], return_counts=True)
    if len(amounts) <= len(basis.points) or rows.max() < MIN_UNITS:
        return basis.at(values), basis.shapes
    spike = values == amounts[rows.argmax()]
    return np.vstack([basis.at(values), spike]), np.append(basis.shapes, "missing")


def shift_test(terms: np.ndarray, shapes: np.ndarray, pair: Pair, ties: Ties) -> float:
    """The p-value of `terms` (terms × rows) against the period: as they are, and whitened by the first one's memory.

    A slow drift passes only the first test, and a month that turns from 12 to 1 at the cut only the second.
    """
    if not len(terms) or not np.ptp(terms[0]):
        return 1.0
    if (plain := _step_test(terms, shapes, pair, ties)) > 0.5 or not ties.chains:
        return plain
    ties = ties.learnt(terms[0], pair.data.weights)
    steady = ~np.isin(shapes, ("curve", "wave")) | (ties.own_share > _LEAST_OWN)
    return max(plain, _step_test(terms[steady], shapes[steady], pair, ties))


def _step_test(terms: np.ndarray, shapes: np.ndarray, pair: Pair, ties: Ties) -> float:
    weights, count = pair.data.weights, len(pair.data)
    white = ties.whitened(np.vstack([np.ones(count), pair.is_new, terms]), weights)
    white = white[1:] - np.outer(white[1:] @ white[0], white[0]) / (white[0] @ white[0])
    period, white = white[0] * np.sqrt(count) / np.linalg.norm(white[0]), white[1:]
    # A step lies in one block of time, where no sandwich can weigh it. Spread over all blocks, it is weighed against
    # how much they differ anyway, as in Conley and Taber (2011).
    step = (white @ period)[:, None] / count
    left = white - step * period
    direct, spread = (
        Scores.of(white, period, ties),
        Scores.of(left - left.mean(1)[:, None] + step, np.ones(count), ties),
    )
    by_way = tuple((spread if way.ordered else direct).by_way[k] for k, way in enumerate(ties.ways))
    least = 1e-6 * np.diag(direct.gram) + 1e-300
    return simes(budgeted(shape_tests(Scores(direct.gram, by_way), shapes, least, ties)))


def mean_test(values: np.ndarray, pair: Pair) -> float:
    return shift_test(values[None], np.array(["trend"]), pair, ties_of(pair.data))


def difference(values: np.ndarray, pair: Pair) -> Estimate:
    """The new rows' means of `values` (rows × columns), less the baseline's."""
    bare = pair.data.keep([])
    before, after = (
        Design(with_units(bare.take(rows)), 0).tally(values.shape[1]).add(np.arange(len(rows)), values[rows]).estimate()
        for rows in pair.sides
    )
    return Estimate(after.mean - before.mean, np.hypot(before.error, after.error), min(before.freedom, after.freedom))
