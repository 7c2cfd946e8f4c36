"""A feature cut finely, without a look at the target. Bins are made by merging these slots."""

from dataclasses import dataclass

import numpy as np

from featrank.data.feature import POOLED, Feature
from featrank.data.psi import DECILES, LEVEL_GROUPS, even_cuts, runs

# Three slots make a bin of the least size.
SLOTS = 60


@dataclass(frozen=True)
class Slots:
    """The ordinary values' slots come first, then one for each special value, then one for the missing."""

    codes: np.ndarray
    ordinary: int
    specials: list[str]
    for_psi: np.ndarray  # each slot's bin for the PSI
    gaps: np.ndarray | None = None  # for a number: the values of X on either side of each cut, (cuts, 2)
    pooled: int | None = None  # for a category: the level into which the reading pooled rare ones
    fixed: np.ndarray | None = None  # each ordinary slot's bin, if the user gave them

    @property
    def count(self) -> int:
        return self.ordinary + len(self.specials) + 1


def slots_of(
    feature: Feature,
    values: np.ndarray,
    special: dict[str, float],
    development: np.ndarray | None,
    edges: list[float] | None = None,
) -> Slots:
    """`special` maps the user's codes to values of X, and `development` marks the rows whose deciles the PSI uses.

    `edges` are values of X, each the top of one of the user's own bins.
    """
    apart = [*(values == code for code in special.values()), np.isnan(values)]
    plain = ~np.logical_or.reduce(apart)
    gaps = pooled = fixed = None
    if feature.levels:
        codes = np.where(plain, values, 0).astype(int)
        rows = np.bincount(codes[plain], minlength=len(feature.levels))
        for_psi = runs(rows, LEVEL_GROUPS)
        pooled = len(rows) - 1 if feature.levels[-1] == POOLED else None
    else:
        ordered = np.sort(values[plain])
        deciles = ordered[:0] if development is None else even_cuts(np.sort(values[plain & development]), DECILES)
        # Each cut becomes the number of rows at or below it, so that cuts in the same gap are one.
        tops = even_cuts(ordered, SLOTS) if edges is None else np.array(edges, ordered.dtype)
        deciles, own = (np.searchsorted(ordered, each, "right") for each in (deciles, tops))
        cuts = np.union1d(own, deciles)
        cuts = cuts[(cuts > 0) & (cuts < len(ordered))]
        gaps = np.column_stack([ordered[cuts - 1], ordered[cuts]])
        codes = np.searchsorted(gaps[:, 0], values)
        for_psi = np.append(0, np.cumsum(np.isin(cuts, deciles)))
        fixed = None if edges is None else np.append(0, np.cumsum(np.isin(cuts, own)))
    ordinary = len(for_psi)
    for place, rows in enumerate(apart):
        codes[rows] = ordinary + place
    for_psi = np.append(for_psi, for_psi[-1] + 1 + np.arange(len(apart)))
    return Slots(codes.astype(np.uint16), ordinary, list(special), for_psi, gaps, pooled, fixed)
