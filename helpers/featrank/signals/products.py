"""Testing for interactions: a feature's product with each of some partners, against the target."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from featrank.data.bins import Bins
from featrank.design.partitions import Clusters
from featrank.design.uncertainty import spread

# A category's commonest levels are factors of their own. A rarer one would not be bounded.
MOST_LEVELS = 6
_LEAST_LEVEL_SHARE = 0.05
# Rows are multiplied this many at a time, so that their weighted copy stays in the cache.
_BLOCK_ROWS = 4096
# Narrower blocks would skip more of the mirrored half, but multiply more slowly.
_BLOCK_PARTNERS = 512


@dataclass(frozen=True)
class Products:
    """For each tested row of factors, its best product."""

    p_value: np.ndarray  # allowing for the number of partners tried
    partner: np.ndarray
    statistic: np.ndarray  # its chi-square, less what the best of so many gets by chance


def factors(bins: Bins, most_levels: int = MOST_LEVELS) -> np.ndarray:
    """What stands for a feature in a product (bins × factors), centred and of variance 1.

    Factors are bounded, so no few rows can make a product. A number has its ranks. A category has its levels too,
    since the order of its codes may mean nothing.
    """
    common = np.argsort(-bins.shares, kind="stable")[: most_levels if bins.is_category and bins.distinct > 2 else 0]
    common = common[bins.shares[common] >= _LEAST_LEVEL_SHARE]
    values = np.column_stack([bins.middles, np.arange(len(bins.shares))[:, None] == common])
    values -= bins.shares @ values
    spread = np.sqrt(bins.shares @ values**2)
    return (values / np.where(spread > 1e-9, spread, 1)).astype(np.float32)


def best_products(
    tested: np.ndarray, partners: np.ndarray, itself: np.ndarray, target: np.ndarray, clusters: Clusters
) -> Products:
    """`tested`, `partners` and the whitened `target` are (columns × rows). `itself` marks the pairs not to try.

    All pairs are one matrix product. As in `score_test`, the best must stand out both from what independent rows
    would give and from the spread between clusters.
    """
    best, partner, strongest = np.zeros(len(tested)), np.zeros(len(tested), int), np.zeros(len(tested))
    of_tested, count = np.einsum("ij,ij->i", tested, tested) / tested.shape[1], clusters.count
    for score in target.astype(np.float32):
        total, of_partners = _sums(tested, partners, score)
        chi_squares = np.square(total, out=total)  # in place, since there may be tens of millions
        for row, own in zip(chi_squares, of_tested, strict=True):
            row /= np.maximum(own * of_partners, 1e-3)
        chi_squares[itself] = 0
        chosen, independent = chi_squares.argmax(axis=1), chi_squares.max(axis=1)
        sums = np.array(
            [np.bincount(clusters.codes, x * partners[k] * score) for x, k in zip(tested, chosen, strict=True)]
        ).T
        robust = sums.sum(axis=0) ** 2 / np.maximum(spread(sums - sums.mean(axis=0), clusters.ordered), 1e-12)
        both = np.minimum(independent, robust)
        partner[both > best], best = chosen[both > best], np.maximum(best, both)
        strongest = np.maximum(strongest, independent)
    tries = np.maximum((~itself).sum(axis=1) * len(target), 1)
    p_value = np.minimum(2 * special.stdtr(max(count - 1, 1), -np.sqrt(best)) * tries, 1)
    return Products(p_value, partner, strongest - 2 - 2 * np.log(tries))


def _sums(tested: np.ndarray, partners: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over the rows: each product times the score, and the square of each partner times the score."""
    total, squares = np.zeros((len(tested), len(partners)), np.float32), np.zeros(len(partners), np.float32)
    # Among the same columns each pair comes twice, so only the blocks from the diagonal down are multiplied.
    is_mirrored = tested is partners
    width = _BLOCK_PARTNERS if is_mirrored else max(len(partners), 1)
    for rows in (slice(start, start + _BLOCK_ROWS) for start in range(0, len(score), _BLOCK_ROWS)):
        for first in range(0, len(partners), width):
            some = slice(first, first + width)
            weighted = partners[some, rows] * score[rows]
            total[first:, some] += tested[first:, rows] @ weighted.T
            squares[some] += np.einsum("ij,ij->i", weighted, weighted)
    return np.where(np.tri(len(total), dtype=bool), total, total.T) if is_mirrored else total, squares
