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


def players_among(scorer: Scorer, changed: list[int], first: list[int]) -> list[int]:
    if len(changed) <= _MOST_PLAYERS:
        return changed
    pair, model = scorer.pair, scorer.folds[0][1]
    random = np.random.default_rng(0)
    donors, X = (model.rows(pair.data.take(random.choice(rows, _ROWS_TO_SWAY))) for rows in pair.sides)
    margins = model.margins(X)
    sway = {j: np.abs(model.margins(_replaced(X.copy(), j, donors)) - margins).mean() for j in changed}
    return sorted(changed, key=lambda j: (j not in first[: _MOST_PLAYERS // 4], -sway[j]))[:_MOST_PLAYERS]


def blame(scorer: Scorer, players: list[int], output: int, seed: int) -> pd.DataFrame:
    """A row for each player. The columns of the loss are there only if the new rows have their target."""
    pair = scorer.pair
    walks = 2 * int(np.clip(_PREDICTED_ROWS // (len(pair.data) * len(players)), *_WALK_RANGE) // 2)
    most = _PREDICTED_ROWS // (2 * walks * len(players))
    rows = np.sort(np.concatenate([side[even_sample(len(side), most, seed)] for side in pair.sides]))
    some, credits = pair.take(rows), _credits(scorer, rows, players, walks, output, seed)
    predicted = pair.data.objective.predictions(scorer.margins)[:, output]
    spreads = np.sqrt(pair.means((predicted - pair.means(predicted)[pair.is_new.astype(int)]) ** 2))
    means, squares, doubt, _ = (np.diff(some.means(each), axis=0)[0] for each in credits)
    table = pd.DataFrame({"prediction_change": means, "spread_change": squares / (spreads.sum() or 1)}, players)
    if pair.is_labelled:
        table[LOSS_COLUMNS] = _loss_changes(scorer, players, doubt, difference(credits[3][some.is_known], some.known()))
    return table


def _loss_changes(scorer: Scorer, players: list[int], doubt: np.ndarray, lost: Estimate) -> np.ndarray:
    """A change can be read in two ways, and the change in the whole loss says how far each holds.

    If it is real, and the target follows, it costs what the model's curve now misses, and the `doubt` of harder rows.
    If only the record has changed, it costs the credit that the model has `lost` from the feature.
    """
    pair = scorer.pair.known()
    margins, halves = scorer.margins[scorer.pair.is_known], scorer.halves[scorer.pair.is_known]
    missed = np.zeros((len(pair.data), len(players)))
    for rows in pair.sides:
        missed[rows] = misfits(pair.data.take(rows), margins[rows], players, halves[rows])
    misfit = difference(missed, pair)
    real = misfit.mean + doubt
    gap = np.diff(pair.means(pair.data.objective.losses(margins, pair.data.y)))[0] - real.sum()
    further = np.where((lost.mean - real) * gap > 0, lost.mean - real, 0)
    change = real + further * min(gap / (further.sum() or np.inf), 1)
    margin = CROSS_FIT_ALLOWANCE * np.maximum(misfit.margin, lost.margin)
    return np.column_stack([change, change - margin, change + margin])


def _credits(scorer: Scorer, rows: np.ndarray, players: list[int], walks: int, output: int, seed: int) -> np.ndarray:
    """Figures × rows × players: Shapley values, by giving the players a baseline row's values one after another."""
    pair, data, random = scorer.pair, scorer.pair.data, np.random.default_rng(seed)
    centre = pair.means(data.objective.predictions(scorer.margins)[:, output]).mean()
    baseline, credits = pair.sides[0], np.zeros((4, len(rows), len(players)))
    chances = data.weights[baseline] / data.weights[baseline].sum()
    for fold, model in scorer.folds:
        if not len(places := np.flatnonzero(np.isin(rows, fold))):
            continue
        # One table, so that a model's own way of taking its rows gives both the same types.
        lent = random.choice(baseline, len(places), p=chances)
        own, pool = data.take(rows[places]), model.rows(data.take(np.append(rows[places], lent)))
        start, order = _figures(own, scorer.margins[rows[places]], output, centre), np.arange(len(players))
        for walk in range(walks):
            order = order[::-1] if walk % 2 else random.permutation(order)
            X, before = take(pool, slice(len(own))).copy(), start
            donors = take(pool, len(own) + random.permutation(len(own)))
            for k in order:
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
