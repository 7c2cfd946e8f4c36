"""Each changed feature's part in the change of a model's predictions and of its loss."""

import numpy as np
import pandas as pd
from scipy import special

from featrank.data.dataset import Dataset, even_sample
from featrank.design.uncertainty import CROSS_FIT_ALLOWANCE, Estimate
from featrank.methods.change.additive import misfits
from featrank.methods.change.scoring import Scorer
from featrank.methods.change.shifts import difference
from featrank.models.protocol import Rows, take

# The walks together predict about this many rows. Each row takes an even number of them, within this range.
_PREDICTED_ROWS, _WALK_RANGE = 1_000_000, (2, 8)
# Of more changed features than this, those that sway the model most on so many rows are kept.
_MOST_PLAYERS, _ROWS_TO_SWAY = 40, 300
LOSS_COLUMNS = ["loss_change", "loss_change_low", "loss_change_high"]


def _sways(scorer: Scorer, changed: list[int], random: np.random.Generator) -> pd.Series:
    """The mean square by which a baseline row's value of each feature moves the new rows' margins."""
    pair, model = scorer.pair, scorer.folds[0][1]
    pool = model.rows(pair.data.take(np.concatenate([random.choice(rows, _ROWS_TO_SWAY) for rows in pair.sides])))
    donors, X = take(pool, slice(_ROWS_TO_SWAY)), take(pool, slice(_ROWS_TO_SWAY, None))
    margins = model.margins(X)
    return pd.Series({j: np.mean((model.margins(_replaced(X.copy(), j, donors)) - margins) ** 2) for j in changed})


def blame(scorer: Scorer, moved: list[int], related: list[int], output: int, seed: int) -> pd.DataFrame:
    """A row for each changed feature. The columns of the loss are there only if the new rows have their target."""
    pair, random = scorer.pair, np.random.default_rng(seed)
    sways = _sways(scorer, sorted({*moved, *related}), random).sort_values(ascending=False)
    # The model may miss a new relation just because it has no use for the feature.
    players = list(dict.fromkeys([*related[: _MOST_PLAYERS // 4], *sways.index]))[:_MOST_PLAYERS]
    walks = 2 * int(np.clip(_PREDICTED_ROWS // (len(pair.data) * len(players)), *_WALK_RANGE) // 2)
    most = _PREDICTED_ROWS // (2 * walks * len(players))
    rows = np.sort(np.concatenate([side[even_sample(len(side), most, seed)] for side in pair.sides]))
    some, credits = pair.take(rows), _credits(scorer, rows, sways[players], walks, output, random)
    predicted = pair.data.objective.predictions(scorer.margins)[:, output]
    spreads = np.sqrt(pair.means((predicted - pair.means(predicted)[pair.is_new.astype(int)]) ** 2))
    means, squares, doubt, _ = (np.diff(some.means(each), axis=0)[0] for each in credits)
    table = pd.DataFrame({"prediction_change": means, "spread_change": squares / (spreads.sum() or 1)}, players)
    if pair.is_labelled:
        is_related = pd.Series(np.isin(players, related), players)
        table[LOSS_COLUMNS] = _loss_changes(
            scorer, is_related, doubt, difference(credits[3][some.is_known], some.known())
        )
    return table


def _loss_changes(scorer: Scorer, is_related: pd.Series, doubt: np.ndarray, lost: Estimate) -> np.ndarray:
    """A change can be read in two ways, and the change in the whole loss says how far each holds.

    If it is real, and the target follows, it costs what the model's curve now misses, and the `doubt` of harder rows.
    If only the record has changed, it costs the credit that the model has `lost` from the feature.
    """
    pair = scorer.pair.known()
    margins, halves = scorer.margins[scorer.pair.is_known], scorer.halves[scorer.pair.is_known]
    missed = np.zeros((len(pair.data), len(is_related)))
    for rows in pair.sides:
        missed[rows] = misfits(pair.data.take(rows), margins[rows], is_related, halves[rows])
    misfit = difference(missed, pair)
    real = misfit.mean + doubt
    losses = pair.data.objective.losses(margins, pair.data.y)
    gap = np.diff(pair.means(losses))[0] - real.sum()
    further = np.where((lost.mean - real) * gap > 0, lost.mean - real, 0)
    change = real + further * min(gap / (further.sum() or np.inf), 1)
    margin = CROSS_FIT_ALLOWANCE * np.maximum(misfit.margin, lost.margin)
    # The whole loss tells the two readings apart only to within its own margin.
    blur, readings = difference(losses[:, None], pair).margin, np.sort([real, lost.mean], axis=0)
    low, high = np.clip([change - blur, change + blur], *readings)
    return np.column_stack([change, low - margin, high + margin])


def _credits(
    scorer: Scorer, rows: np.ndarray, sways: pd.Series, walks: int, output: int, random: np.random.Generator
) -> np.ndarray:
    """Figures × rows × players: Shapley values, by giving the players a baseline row's values one after another.

    What two do together is shared by their `sways` (Kalai and Samet 1987), or a bystander would get half of it.
    """
    pair, data, players = scorer.pair, scorer.pair.data, sways.index
    centre = pair.means(data.objective.predictions(scorer.margins)[:, output]).mean()
    baseline, credits = pair.sides[0], np.zeros((4, len(rows), len(players)))
    chances = data.weights[baseline] / data.weights[baseline].sum()
    for fold, model in scorer.folds:
        if not len(places := np.flatnonzero(np.isin(rows, fold))):
            continue
        # One table, so that a model's own way of taking its rows gives both the same types.
        lent = random.choice(baseline, len(places), p=chances)
        own, pool = data.take(rows[places]), model.rows(data.take(np.append(rows[places], lent)))
        start, lots = _figures(own, scorer.margins[rows[places]], output, centre), np.zeros(0)
        for walk in range(walks):
            lots = 1 - lots if walk % 2 else random.random(len(players))
            X, before = take(pool, slice(len(own))).copy(), start
            donors = take(pool, len(own) + random.permutation(len(own)))
            for k in np.argsort(sways.to_numpy() / np.log(lots)):
                after = _figures(own, model.margins(_replaced(X, players[k], donors)), output, centre)
                credits[:, places, k] += (before - after) / walks
                before = after
    return credits


def _figures(data: Dataset, margins: np.ndarray, output: int, centre: float) -> np.ndarray:
    """Each row's prediction, its square, the loss that the model itself expects, and its loss."""
    predicted = data.objective.predictions(margins)
    rest = np.maximum(1 - predicted.sum(axis=1), 0)
    doubt = special.entr(predicted).sum(axis=1) + special.entr(rest) if data.target.classes else 0 * rest
    shown = predicted[:, output]
    return np.array([shown, (shown - centre) ** 2, doubt, data.objective.losses(margins, data.y)])


def _replaced(X: Rows, column: int, donors: Rows) -> Rows:
    if isinstance(X, pd.DataFrame):
        X.isetitem(column, donors.iloc[:, column].set_axis(X.index))
    else:
        X[:, column] = donors[:, column]
    return X
