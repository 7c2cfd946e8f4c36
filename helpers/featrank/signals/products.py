"""Testing for interactions: a feature's product with each of some partners, against the target."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from featrank.additive.basis import Basis
from featrank.additive.blocks import Block, product
from featrank.additive.fit import Fit
from featrank.design.partitions import Clusters
from featrank.design.uncertainty import spread
from featrank.signals.candidates import Candidates
from featrank.signals.stepwise import Item
from featrank.threads import in_parallel

# About half a minute of multiplications on two cores. Past it, the partners with the weakest evidence are left out.
_MOST_PRODUCTS = 1.5e12
# Beyond one for each feature, the factors may take 200 MB.
_MOST_CELLS = 50_000_000
# Each pair costs terms in every test. Fainter ones wait for the next round, or are left to the trees.
_MOST_OFFERED = 6
# A curve with this correlation to a factor is that factor.
_ALIKE = 0.9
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


@dataclass(frozen=True)
class Factors:
    """What stands for some units in products, as bases of one term each."""

    bases: list[Basis]
    owners: np.ndarray
    values: np.ndarray  # factors × rows

    @classmethod
    def of(cls, candidates: Candidates, units: Sequence[int], fit: Fit | None = None) -> "Factors":
        """With a `fit`, each fitted curve is a factor too: another feature often scales an effect as a whole."""
        curves = {} if fit is None else fit.curves
        room, found = max(_MOST_CELLS // len(candidates.data) // max(len(units), 1), 1), []
        for unit in units:
            for basis in candidates.of(unit):
                factors = basis.of(basis.factors)
                table = factors.table[:, :room]
                if basis.column in curves:
                    curve = basis.of(basis.of(curves[basis.column][:, None]).table.clip(-2, 2)).table
                    table = np.hstack(
                        [table, curve[:, np.abs((basis.shares * table.T) @ curve).max(axis=0, initial=0) < _ALIKE]]
                    )
                found += [(unit, basis.of(column[:, None])) for column in table.T]
        values = np.empty((len(found), len(candidates.data)), np.float32)
        for row, (_, basis) in zip(values, found, strict=True):
            row[:] = basis.at(candidates.data.X[:, basis.column])[0]
        return cls([basis for _, basis in found], np.array([unit for unit, _ in found], int), values)

    def against(self, partners: "Factors", fits: list[Fit]) -> Products:
        """Each factor's best product with one of `partners`, for what the `fits` leave."""
        scores = np.array([fit.white * np.sqrt(fit.weights) for fit in fits])
        scores /= np.linalg.norm(scores, axis=1, keepdims=True) + 1e-300
        count = max(10, int(_MOST_PRODUCTS / self.values.size / len(fits)))
        values = partners.values if count >= len(partners.values) else partners.values[:count]
        itself = self.owners[:, None] == partners.owners[:count]
        return best_products(self.values, values, itself, scores, fits[0].ties.ways)


def best_pairs(candidates: Candidates, units: list[int], fits: list[Fit]) -> pd.DataFrame:
    """Each unit's best product with any other: `p_value`, `partner` and `statistic`. `units` are best first."""
    factors = Factors.of(candidates, units)
    if not len(factors.bases):
        return pd.DataFrame({"p_value": 1.0, "partner": units, "statistic": 0.0}, units)
    # Or a column that only tells the exposure would seem to scale the effect of every other.
    factors.values[:] -= (factors.values @ (fits[0].weights / fits[0].weights.sum()).astype(np.float32))[:, None]
    table = pd.DataFrame(vars(factors.against(factors, fits)), factors.owners)
    table = table.assign(
        p_value=table["p_value"] * table.index.value_counts()[table.index], partner=factors.owners[table["partner"]]
    )
    return table.sort_values("p_value", kind="stable").groupby(level=0).first().reindex(units)


def promising(candidates: Candidates, pool: list[int], given: list[int], fits: list[Fit], level: float) -> list[Item]:
    """The products that tell most of what the `fits` leave: with a `given` unit, or of two that tell only together."""
    others = Factors.of(candidates, [unit for unit in pool if unit not in given])
    partners, found = Factors.of(candidates, given, fits[0]), []
    for ours, theirs in ((partners, partners), (others, partners), (others, others)):
        if len(ours.bases) and len(theirs.bases):
            products = ours.against(theirs, fits)
            for k in np.flatnonzero(products.p_value <= level):
                owners = int(ours.owners[k]), int(theirs.owners[j := products.partner[k]])
                tries = float(np.sum(ours.owners == owners[0]) * np.sum(theirs.owners == owners[1]))
                found.append((float(products.statistic[k]), owners, product(ours.bases[k], theirs.bases[j], tries)))
    items: dict[frozenset[int], list[Item]] = {}
    for _, owners, block in sorted(found, key=lambda each: -each[0]):
        if len(items) < _MOST_OFFERED and frozenset(owners) not in items:
            variants = _variants(block, *(candidates.bases[column] for column in block.columns))
            items[frozenset(owners)] = [Item(owners, each) for each in variants]
    return [item for each in items.values() for item in each]


def _variants(block: Block, *whole: Basis) -> list[list[Block]]:
    """Ranks find a product. It may be one of the amounts, or either factor may change the other's whole curve."""
    first, second = (basis.of(basis.amounts) for basis in whole)
    amounts = [Block((first, second), np.array(["held"]))] * min(len(first.shapes), len(second.shapes))
    wide = product(block.bases[0], whole[1], block.tries), product(whole[0], block.bases[1], block.tries)
    return [[block, *amounts], *([each] for each in wide if len(each.shapes) > 1)]


def best_products(
    tested: np.ndarray, partners: np.ndarray, itself: np.ndarray, target: np.ndarray, ways: list[Clusters]
) -> Products:
    """`tested`, `partners` and the whitened `target` are (columns × rows). `itself` marks the pairs not to try.

    All pairs are one matrix product. As in `score_test`, the best must stand out both from what independent rows
    would give and from the spread between clusters.
    """
    best, partner, strongest = np.zeros(len(tested)), np.zeros(len(tested), int), np.zeros(len(tested))
    of_tested, count = np.einsum("ij,ij->i", tested, tested) / tested.shape[1], min(way.count for way in ways)
    for score in target.astype(np.float32):
        total, of_partners = _sums(tested, partners, score)
        chi_squares = np.square(total, out=total)  # in place, since there may be tens of millions
        for row, own in zip(chi_squares, of_tested, strict=True):
            row /= np.maximum(own * of_partners, 1e-3)
        chi_squares[itself] = 0
        chosen, independent = chi_squares.argmax(axis=1), chi_squares.max(axis=1)
        both = independent
        for way in ways:
            terms = (x * partners[k] * score for x, k in zip(tested, chosen, strict=True))
            sums = np.array([np.bincount(way.codes, each) for each in terms]).T
            both = np.minimum(both, sums.sum(axis=0) ** 2 / (spread(sums - sums.mean(axis=0), way.ordered) + 1e-12))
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

    def multiply(first: int) -> None:
        some, top = slice(first, first + _BLOCK_PARTNERS), first * is_mirrored
        for rows in (slice(start, start + _BLOCK_ROWS) for start in range(0, len(score), _BLOCK_ROWS)):
            weighted = partners[some, rows] * score[rows]
            total[top:, some] += tested[top:, rows] @ weighted.T
            squares[some] += np.einsum("ij,ij->i", weighted, weighted)

    in_parallel(multiply, range(0, len(partners), _BLOCK_PARTNERS))
    return np.where(np.tri(len(total), dtype=bool), total, total.T) if is_mirrored else total, squares
