"""Testing each feature for an interaction: its product with each partner, against the target."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from featrank.data.bins import Bins
from featrank.methods.evidence.lenses import Lens

# Each feature is tried with this many partners at most: those with the best evidence alone.
MOST_PARTNERS = 500
# Wide tables with many rows or classes get fewer, to bound the multiplications.
_MOST_PRODUCTS = 6e10
_MOST_CLUSTER_SUMS = 4e8


@dataclass(frozen=True)
class Pairs:
    p_value: np.ndarray  # allowing for the number of partners tried
    partner: np.ndarray
    explained: np.ndarray  # the share of the target's variance, less what chance would give


def rank_scores(bins: Bins) -> np.ndarray:
    """Centred ranks of variance 1. They are bounded, so no few rows can make a product."""
    ranks = bins.middles - bins.shares @ bins.middles
    return (ranks / (np.sqrt(bins.shares @ ranks**2) or 1)).astype(np.float32)[bins.codes]


def partner_count(rows: int, features: int, outputs: int, clusters: int) -> int:
    room = min(_MOST_PRODUCTS / rows, _MOST_CLUSTER_SUMS / clusters) / features / max(outputs, 1)
    return int(np.clip(room, 10, MOST_PARTNERS))


def try_pairs(tested: np.ndarray, partners: np.ndarray, itself: np.ndarray, target: np.ndarray, lens: Lens) -> Pairs:
    """`tested` (features × rows) is already seen through the lens; `partners` is (partners × rows).

    `itself` marks the pairs (features × partners) that are one feature twice. As in `score_test`, a product
    must stand out both from the spread between clusters and from what independent rows would give.
    """
    count = lens.clusters.count
    best, partner = np.zeros(len(tested)), np.zeros(len(tested), int)
    members = np.split(np.argsort(lens.clusters.codes, kind="stable"), np.cumsum(np.bincount(lens.clusters.codes))[:-1])
    of_tested = np.einsum("ij,ij->i", tested, tested) / tested.shape[1]
    strongest = np.zeros(len(tested))
    for column in target.T.astype(np.float32):
        total, squares, lagged, last = (np.zeros(itself.shape, np.float32) for _ in range(4))
        of_partners = np.zeros(len(partners))
        for rows in members:
            weighted = partners.take(rows, axis=1) * column[rows]
            sums = tested.take(rows, axis=1) @ weighted.T
            of_partners += np.einsum("ij,ij->i", weighted, weighted)
            total += sums
            squares += sums * sums
            if lens.clusters.ordered:
                lagged += sums * last
                last = sums
        mean_part = total**2 / count
        robust = (
            (squares - mean_part + np.maximum(lagged - mean_part * (count - 1) / count, 0)) * count / max(count - 1, 1)
        )
        independent = np.maximum(np.outer(of_tested, of_partners), 1e-3)
        z_squared = np.where(itself, 0, total**2 / np.maximum(robust, independent))
        better = z_squared.max(axis=1) > best
        partner[better], best[better] = z_squared.argmax(axis=1)[better], z_squared.max(axis=1)[better]
        strongest = np.maximum(strongest, np.where(itself, 0, total**2 / independent).max(axis=1))
    tries = np.maximum((~itself).sum(axis=1) * target.shape[1], 1)
    p_value = np.minimum(2 * special.stdtr(max(count - 1, 1), -np.sqrt(best)) * tries, 1)
    return Pairs(p_value, partner, (strongest - 4 - 4 * np.log(tries)) / tested.shape[1] / max(target.shape[1], 1))
