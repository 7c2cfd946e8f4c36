"""Each feature's best product with any other, which finds two that tell only together."""

import numpy as np

from featrank.data.bins import Bins
from featrank.signals.products import MOST_LEVELS, Products, best_products, factors
from featrank.signals.strata import Stratum
from featrank.threads import in_parallel

# About half a minute of multiplications on two cores. Past it, the partners with the weakest evidence are left out.
_MOST_PRODUCTS = 1.5e12
# The factors of categories' levels may take 200 MB.
_MOST_LEVEL_CELLS = 50_000_000


def best_pairs(bins: list[Bins], order: np.ndarray, target: np.ndarray, stratum: Stratum) -> Products:
    """`target` is whitened in `stratum`. Partners are taken from the front of `order`."""
    has_levels = sum(each.is_category and each.distinct > 2 for each in bins)
    most_levels = min(MOST_LEVELS, _MOST_LEVEL_CELLS // target.shape[1] // max(has_levels, 1))
    columns = [(j, column) for j in order for column in factors(bins[j], most_levels).T]
    owner = np.array([j for j, _ in columns])
    values = np.empty((len(columns), target.shape[1]), np.float32)
    in_parallel(lambda k: np.take(columns[k][1], bins[owner[k]].codes, out=values[k]), range(len(columns)))
    count = max(10, int(_MOST_PRODUCTS / values.size / max(len(target), 1)))
    itself = owner[:, None] == owner[:count]
    partners = values if count >= len(values) else values[:count]
    found = best_products(stratum.for_products(values), partners, itself, target, stratum.clusters)

    counts = np.bincount(owner)
    best = np.lexsort((found.p_value, owner))[np.cumsum(counts) - counts]
    return Products(np.minimum(found.p_value[best] * counts, 1), owner[found.partner[best]], found.statistic[best])
