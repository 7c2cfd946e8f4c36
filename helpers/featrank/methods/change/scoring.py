"""The model whose loss is split: the user's, or some fitted on the baseline without the rows that they score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from featrank.data.pair import Pair
from featrank.design import FOLDS, Design
from featrank.design.partitions import Split, dense, even_blocks
from featrank.methods.change.shifts import with_units
from featrank.models.boosting import cautious, cross_fit, fit_boosted
from featrank.models.main import MainModel
from featrank.models.shuffling import loss_rises
from featrank.params.model import Params

# So many of the baseline's rows show whether the user's model has seen them.
_ROWS_TO_TELL = 3000
# A model that beats a fresh one by less than this share of its loss has too little by heart to matter.
_LEAST_LEAD = 0.02


@dataclass(frozen=True)
class Scorer:
    pair: Pair
    folds: list[tuple[np.ndarray, MainModel]]  # some rows of both periods, and the model that scores them

    @cached_property
    def margins(self) -> np.ndarray:
        """NaN for a row of no fold."""
        data = self.pair.data
        margins = np.full((len(data), data.objective.outputs), np.nan)
        for rows, model in self.folds:
            margins[rows] = model.margins(model.rows(data.take(rows)))
        return margins

    @property
    def halves(self) -> np.ndarray:
        return np.isin(np.arange(len(self.pair.data)), np.concatenate([rows for rows, _ in self.folds[::2]]))


def folds_of(pair: Pair, seed: int) -> list[Split]:
    """Each holds out a stretch of each period, and its groups if the new rows' are new. It trains on the baseline."""
    data, stretches = with_units(pair.data.keep([])), np.zeros(len(pair.data))
    data = replace(data, group=None) if pair.shares_groups else data
    if data.time is not None:
        for rows in pair.sides:
            time = with_units(data.take(rows)).time
            order = np.random.default_rng(seed).permutation(len(rows)) if time is None else dense(time)
            stretches[rows] = even_blocks(order, FOLDS)
        data = replace(data, time=stretches, gap=0)
    splits = [Split(split.train[~pair.is_new[split.train]], split.test) for split in Design(data, seed).folds]
    # The baseline may have few groups, all on one side of a split.
    return [
        split if len(split.train) else Split(np.setdiff1d(pair.sides[0], split.test), split.test) for split in splits
    ]


def idle_columns(pair: Pair, seed: int) -> list[int]:
    """Those that do not clearly help on held-out rows. Trees would learn their noise, which a shift then upsets."""
    design = Design(with_units(pair.side(0)), seed)
    columns, tally = np.arange(len(pair.data.features)), design.tally(len(pair.data.features))
    for fit in cross_fit(design.data, design.headline_folds, cautious(design.data), seed):
        (rises,) = loss_rises(design, fit, columns, np.ones(len(design.data)), [False])
        tally.add(rises.rows, rises.values, rises.units)
    rise = tally.estimate()
    return columns[rise.mean <= 2 * rise.error].tolist()


def fitted(pair: Pair, splits: list[Split], params: Params, hidden: Sequence[int] = ()) -> Scorer:
    """The models see neither the `hidden` columns nor those that were found to be the time or the group."""
    params = params.model_copy(update={"xgboost_params": cautious(pair.side(0))})

    def model(split: Split) -> MainModel:
        known = pair.data.take(split.train)
        known.X[:, [*hidden, *map(known.position, known.key_features)]] = 0
        return fit_boosted(known, params).on(pair.data)

    return Scorer(pair, [(split.test, model(split)) for split in splits])


def has_seen_baseline(own: Scorer, splits: list[Split], params: Params) -> bool:
    """Whether the user's model was fitted on the baseline's rows, which would make any later score look like a fall.

    Such a model beats a fresh one there, would gain by departing further from it, and loses its lead on new rows.
    """
    pair, data = own.pair, own.pair.data
    scored = np.cumsum([(~pair.is_new[split.test]).sum() for split in splits])
    fresh = fitted(pair, splits[: int(np.searchsorted(scored, _ROWS_TO_TELL)) + 1], params).margins
    rows = np.flatnonzero(~np.isnan(fresh[:, 0]) & pair.is_known)
    some, ours, theirs = pair.take(rows), fresh[rows], own.margins[rows]
    if len(np.unique(some.is_new)) < 2:
        return False
    reference, loss, further = (
        data.objective.losses(each, some.data.y) for each in (ours, theirs, theirs + 0.05 * (theirs - ours))
    )
    before, after = 1 - some.means(loss) / some.means(reference)
    gains = ((loss - further) * some.data.weights)[~some.is_new]
    is_drawn = before > 0.5 or gains.mean() > 3 * gains.std() / np.sqrt(len(gains))
    return bool(is_drawn and before > max(_LEAST_LEAD, 2 * after))
