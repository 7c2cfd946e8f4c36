"""From sums over clusters to p-values, and from many p-values to one."""

from collections.abc import Iterable

import numpy as np
from scipy import special

from featrank.design.uncertainty import spread

Test = tuple[float, float]  # a p-value, and its share of the error budget


def score_test(sums: np.ndarray, leverages: np.ndarray, ordered: bool) -> tuple[float, float]:
    """Test that scores have a mean of 0. Return the p-value and the chi-square statistic.

    `sums` is (clusters, scores), scaled so that each total has a variance of 1 if the model is right. `leverages` are
    the clusters' shares of each variance. The p-value is the larger of two. The chi-square test fails when rows move
    together, or when one rare event makes the statistic. The sandwich fails when a rare event never occurs.
    """
    total, freedom = sums.sum(axis=0), sums.shape[1]
    statistic, count = float(total @ total), float(np.mean(1 / (leverages**2).sum(axis=0)))
    # Bell and McCaffrey's (2002) correction, with their degrees of freedom: few clusters may hold most of a feature.
    deviations = (sums - leverages * total) / np.sqrt(np.maximum(1 - leverages, 0.25))
    variance = float(spread(deviations, ordered).sum()) * (1 - 1 / len(sums))
    if count < 1.5 or variance <= 0:
        return 1.0, 0.0
    dimensions = 1.0
    if freedom > 1:
        # Box's approximation for a sum of correlated squares, with Huynh and Feldt's correction.
        gram = deviations.T @ deviations if freedom < len(sums) else deviations @ deviations.T
        seen = np.trace(gram) ** 2 / (gram**2).sum()
        dimensions = float(np.clip((len(sums) * seen - 2) / max(len(sums) - 1 - seen, 1e-9), 1, freedom))
    robust = special.fdtrc(dimensions, dimensions * (count - 1), statistic / variance)
    return max(float(robust), float(special.chdtrc(freedom, statistic))), statistic


def simes(tests: Iterable[Test]) -> float:
    """One p-value for “none of these holds”: Simes's (1986), with Benjamini and Hochberg's (1997) weights.

    Unlike Bonferroni's, it loses little when tests overlap.
    """
    ordered = sorted(test for test in tests if test[1] > 0)
    if not ordered:
        return 1.0
    p_values, weights = np.array(ordered).T
    return float(min(1.0, (p_values * weights.sum() / np.cumsum(weights)).min()))


def q_values(p_values: np.ndarray) -> np.ndarray:
    """The lowest false discovery rate at which each is a finding, by Benjamini and Hochberg."""
    order = np.argsort(p_values)
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    return np.minimum.accumulate(scaled[::-1])[::-1][np.argsort(order)]
