"""Testing each feature for an interaction: its product with each partner, against the target."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from featrank.data.bins import Bins
from featrank.methods.evidence.lenses import Lens
from featrank.threads import in_parallel

# Each feature is tried with this many partners at most: those with the best evidence alone.
_MOST_PARTNERS = 500
# Wide tables with many rows or classes get fewer, to bound the multiplications.
_MOST_PRODUCTS = 6e10
_MOST_CLUSTER_SUMS = 4e8
# A category's commonest levels are terms of their own, as far as memory allows. A rarer one would not be bounded.
_MOST_LEVELS = 6
_MOST_LEVEL_CELLS = 50_000_000
_LEAST_LEVEL_SHARE = 0.05


@dataclass(frozen=True)
class Pairs:
    p_value: np.ndarray  # allowing for the number of partners tried
    partner: np.ndarray
    explained: np.ndarray  # the share of the target's variance, less what chance would give


def pair_terms(bins: list[Bins]) -> list[np.ndarray]:
    """What stands for each feature in a product (bins × terms), centred and of variance 1.

    Terms are bounded, so no few rows can make a product. A number has its ranks. A category has its levels too,
    since the order of its codes may mean nothing.
    """
    has_levels = [each.is_category and each.distinct > 2 for each in bins]
    most = min(_MOST_LEVELS, _MOST_LEVEL_CELLS // len(bins[0].codes) // max(sum(has_levels), 1))
    terms = []
    for each, levels in zip(bins, has_levels, strict=True):
        common = np.argsort(-each.shares, kind="stable")[: most * levels]
        common = common[each.shares[common] >= _LEAST_LEVEL_SHARE]
        values = np.column_stack([each.middles, np.arange(len(each.shares))[:, None] == common])
        values -= each.shares @ values
        spread = np.sqrt(each.shares @ values**2)
        terms.append((values / np.where(spread > 1e-9, spread, 1)).astype(np.float32))
    return terms


def best_pairs(bins: list[Bins], order: np.ndarray, target: np.ndarray, lens: Lens) -> Pairs:
    """Each feature's best product with a partner. Partners are taken from the front of `order`."""
    terms = pair_terms(bins)
    columns = [column for each in terms for column in each.T]
    owner = np.repeat(np.arange(len(bins)), [each.shape[1] for each in terms])
    tested = np.empty((len(columns), len(target)), np.float32)
    in_parallel(
        lambda k: np.copyto(tested[k], lens.project(columns[k][bins[owner[k]].codes]), "same_kind"), range(len(columns))
    )
    room = min(_MOST_PRODUCTS / len(target), _MOST_CLUSTER_SUMS / lens.clusters.count)
    count = int(np.clip(room / len(columns) / max(target.shape[1], 1), 10, _MOST_PARTNERS))
    chosen = np.argsort(np.argsort(order)[owner], kind="stable")[:count]
    partners = np.array([columns[k][bins[owner[k]].codes] for k in chosen])
    pairs = try_pairs(tested, partners, owner[:, None] == owner[chosen], target, lens)

    starts = np.searchsorted(owner, np.arange(len(bins)))
    best = np.lexsort((pairs.p_value, owner))[starts]
    return Pairs(
        np.minimum(pairs.p_value[best] * np.bincount(owner), 1),
        owner[chosen[pairs.partner[best]]],
        np.maximum.reduceat(pairs.explained, starts),
    )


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
