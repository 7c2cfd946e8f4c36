"""A block's score test, from sums that add over partitions of the rows."""

from typing import NamedTuple

import numpy as np

from featrank.additive.gram import orthonormal_axes
from featrank.compiled import kernel
from featrank.design.dependence import Ties
from featrank.design.pvalues import Test, score_test

# How a feature's error budget is split among its shapes. Most real effects have a trend. `any` is all at once.
BUDGET = {"trend": 0.5, "curve": 0.08, "missing": 0.15, "levels": 0.6, "between": 0.06, "any": 0.2, "product": 0.18}
UNTESTED = ("held", "product")  # by `any`


class Scores(NamedTuple):
    """Of some whitened terms against whitened residuals."""

    gram: np.ndarray
    by_way: tuple[np.ndarray, ...]  # the scores and the terms' squares, each as clusters × terms

    @classmethod
    def of(cls, terms: np.ndarray, residuals: np.ndarray, ties: Ties) -> "Scores":
        return cls(terms @ terms.T, tuple(_sums(terms, residuals, way.codes, way.count) for way in ties.ways))


@kernel
def _sums(terms: np.ndarray, residuals: np.ndarray, clusters: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros((len(terms), count, 2))
    for term, values in enumerate(terms):
        for row, cluster in enumerate(clusters):
            sums[term, cluster, 0] += values[row] * residuals[row]
            sums[term, cluster, 1] += values[row] ** 2
    return sums.T


class Shaped(NamedTuple):
    p_value: float
    chi_square: float
    freedom: int


def shape_tests(scores: Scores, shapes: np.ndarray, least: np.ndarray, ties: Ties) -> dict[str, Shaped]:
    """Each shape's terms after those before them. The residuals have a dispersion of 1."""
    axes = orthonormal_axes(scores.gram, least)
    real, found = axes.any(axis=0), {}
    chosen = {shape: real & (shapes == shape) for shape in BUDGET if shape != "any"}
    everything = real & ~np.isin(shapes, UNTESTED)
    if not any(np.array_equal(everything, terms) for terms in chosen.values()):
        chosen["any"] = everything
    for shape, terms in chosen.items():
        if count := int(terms.sum()):
            outcomes = [
                score_test(sums @ axes[:, terms], squares[:, terms] / squares[:, terms].sum(axis=0), way.ordered)
                for (sums, squares), way in zip(scores.by_way, ties.ways, strict=True)
            ]
            found[shape] = Shaped(*max(outcomes), count)
    return found


def budgeted(tests: dict[str, Shaped], share: float = 1.0) -> list[Test]:
    """These tests with their parts of a `share` of the error budget."""
    whole = sum(BUDGET[shape] for shape in tests)
    return [(test.p_value, share * BUDGET[shape] / whole) for shape, test in tests.items()]
