"""What a shift looks like: of some plain faults, the one whose undoing leaves least of it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from featrank.data.feature import POOLED
from featrank.data.pair import Pair
from featrank.data.psi import DECILES, LEVEL_GROUPS, psi_of
from featrank.facts import Fact, fact

# A fault is named if undoing it leaves no more than this share of the PSI, beyond twice what chance gives.
_MOST_LEFT = 0.1
_QUANTILES = np.linspace(0.05, 0.95, 19)
# A value is a default if its share of the rows grew this many times.
_SPIKE = 3

# What to say, the values once it is undone, and the rows that still count.
Reading = tuple[Fact, np.ndarray, np.ndarray]


def move_of(pair: Pair, column: int, *, names_levels: bool) -> Fact:
    feature, values, weights = pair.data.features[column], pair.data.X[:, column], pair.data.weights
    shares = pd.DataFrame(
        {k: pd.Series(weights[r]).groupby(values[r]).sum() / weights[r].sum() for k, r in enumerate(pair.sides)}
    ).fillna(0)
    gaps = pair.means(np.isnan(values))
    readings = [(fact("change.missing", name=feature.name, before=gaps[0], after=gaps[1]), values, ~np.isnan(values))]
    if shares.sum().all():
        readings += (
            _of_levels(pair, column, shares, names_levels) if feature.levels else _of_number(pair, column, shares)
        )
    chance = 2 * (LEVEL_GROUPS if feature.levels else DECILES) * sum(1 / len(rows) for rows in pair.sides)
    whole = psi_of(feature, values, pair.is_new, weights)
    left = [psi_of(feature, undone[rows], pair.is_new[rows], weights[rows]) for _, undone, rows in readings]
    # Where several do about as well, the first is the plainest.
    for (told, *_), psi in zip(readings, left, strict=True):
        if psi <= min(_MOST_LEFT * whole + chance, whole / 2, min(left) + chance / 4):
            return told
    return _plainly(pair, column, shares, names_levels)


def _of_number(pair: Pair, column: int, shares: pd.DataFrame) -> Iterator[Reading]:
    feature, values, amounts = pair.data.features[column], pair.data.X[:, column], pair.data.amounts(column)
    gained = (shares[1] - shares[0]).idxmax()
    before, after = shares.loc[gained]
    if len(shares) > 2 and after > _SPIKE * before:
        told = fact("change.default", name=feature.name, value=feature.label(gained), before=before, after=after)
        yield told, values, values != gained
    if (quantiles := _quantiles(pair, column)) is None or len(shares) <= 2:
        return
    old, new = quantiles
    levels = np.sort(shares.index[shares[0] > 0])

    def undone(restored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At the baseline's nearest value, since a whole number's bin is missed by the least rounding."""
        nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, (restored - feature.offset) / feature.scale)]
        return np.where(~pair.is_new | np.isnan(amounts), values, nearest), np.ones(len(values), bool)

    if feature.kind == "number" and old @ new and (factor := (new @ new) / (old @ new)):
        yield fact("change.factor", name=feature.name, factor=factor), *undone(feature.original(values) / factor)
    offset = np.mean(new - old)
    told = fact("change.offset", name=feature.name, offset=offset, is_date=feature.kind == "date")
    yield told, *undone(feature.original(values) - offset)


def _quantiles(pair: Pair, column: int) -> np.ndarray | None:
    """Each side's, on the user's scale; None if a side has no amounts."""
    amounts = pair.data.features[column].original(pair.data.amounts(column))
    sides = [rows[~np.isnan(amounts[rows])] for rows in pair.sides]
    if not all(map(len, sides)):
        return None
    return np.array(
        [np.quantile(amounts[r], _QUANTILES, weights=pair.data.weights[r], method="inverted_cdf") for r in sides]
    )


def _of_levels(pair: Pair, column: int, shares: pd.DataFrame, names_levels: bool) -> Iterator[Reading]:
    feature, values = pair.data.features[column], pair.data.X[:, column]
    lost, gained = (shares[1] - shares[0]).sort_values().index[[0, -1]]
    is_unseen = not shares.at[gained, 0]
    if len(shares) > 2 and POOLED not in (levels := [feature.label(lost), feature.label(gained)]):
        exchanged = np.select([values == lost, values == gained], [gained, lost], values)
        told = fact(
            "change.renamed" if is_unseen else "change.swapped", name=feature.name, levels=levels * names_levels
        )
        yield told, np.where(pair.is_new, exchanged, values), np.ones(len(values), bool)
    if len(unseen := shares[1][shares[0] == 0].sort_values(ascending=False)):
        levels = [*map(feature.label, unseen.index[:3])] * names_levels
        told = fact("change.new_levels", name=feature.name, count=len(unseen), share=unseen.sum(), levels=levels)
        yield told, values, ~np.isin(values, unseen.index)


def _plainly(pair: Pair, column: int, shares: pd.DataFrame, names_levels: bool) -> Fact:
    """The quartiles, or else the value whose share moved most."""
    feature = pair.data.features[column]
    quantiles = None if feature.levels or feature.as_levels else _quantiles(pair, column)
    if quantiles is not None and np.ptp(quartiles := quantiles[:, [4, 14]], axis=0).any():
        before, after = ([*map(feature.written, each)] for each in quartiles)
        return fact("change.quartiles", name=feature.name, before=before, after=after)
    most = (shares[1] - shares[0]).abs().idxmax()
    value = feature.shown(most) if names_levels else None
    return fact("change.share", name=feature.name, value=value, before=shares.at[most, 0], after=shares.at[most, 1])
