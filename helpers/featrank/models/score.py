"""How well predictions do on rows that the model has not seen, beside a baseline that ignores the features."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset
from featrank.design import Design
from featrank.design.panel import Panel, mean_ic, ranks_within_periods
from featrank.design.partitions import Split
from featrank.design.periods import MIN_PERIOD_ROWS, Correlations, Periods
from featrank.design.relative import Ranked
from featrank.objective import Metric, Survival

RANK_IC = "rank IC"
# With fewer held-out rows than this outside the commonest class, luck with one of them decides the score.
MIN_RARE_ROWS = 5
# The hours of a day are a panel too, but there the level counts. Returns are never foretold this well.
_MOST_SKILL_OF_RANKINGS = 0.5
# The ROC AUC is a model's second chance, so its one-sided test is stricter than the loss's.
_ORDER_LEVEL = 0.005


@dataclass(frozen=True)
class Score:
    metric: str  # the familiar one: R², D², the C-index, ROC AUC or its mean over classes; on a panel, the rank IC
    value: float
    baseline: float
    loss_name: str
    loss: float
    baseline_loss: float
    skill: float  # the share of the baseline's loss that the model removes
    skill_error: float
    rows: int
    scored_on: str
    # Of a rank IC: its standard error, and the two-sided p-value for an IC of 0.
    error: float | None = None
    p_value: float | None = None
    # False when the model tells no rows apart, or too few rows of the rarer classes were held out.
    telling: bool = True
    # The most features that the model was given, where a screen chose them.
    screened_to: int | None = None
    # It is the score of the evidence's models, where that of a twin of the XGBoost model would be.
    stands_in: bool = False
    # The ROC AUC or the C-index beats chance and the loss does not, as after class weights or a drift.
    only_orders: bool = False
    # It is the score of the small model, and not of trees.
    is_small: bool = False

    @property
    def predicts(self) -> bool:
        if self.p_value is not None:
            return self.telling and self.value > 0 and self.p_value < 0.05
        return self.telling and (self.only_orders or self.skill > 2 * self.skill_error)


def baseline_margins(data: Dataset, train: np.ndarray, rows: int) -> np.ndarray:
    """The best guess without features: the training rows' mean or rate, or their classes' shares."""
    return np.repeat(data.objective.baseline(data.observed[train], data.weights[train]), rows, axis=0)


def held_losses(data: Dataset, splits: list[Split], margins: np.ndarray) -> np.ndarray:
    """The losses of the splits' held-out rows, one split after another as in `margins`."""
    parts, observed = np.split(margins, np.cumsum([len(split.test) for split in splits])), data.observed
    return np.concatenate([data.objective.losses(p, observed[s.test]) for p, s in zip(parts, splits, strict=False)])


def score(data: Dataset, splits: list[Split], margins: list[np.ndarray], scored_on: str) -> Score:
    """Score the margins that were predicted for each split's held-out rows."""
    objective = data.objective
    rows, predicted = np.concatenate([split.test for split in splits]), np.concatenate(margins).astype(float)
    guessed = np.concatenate([baseline_margins(data, split.train, len(split.test)) for split in splits])
    weights, model, baseline = data.weights[rows], *(held_losses(data, splits, each) for each in (predicted, guessed))
    loss, baseline_loss = (float(np.average(each, weights=weights)) for each in (model, baseline))
    ratio = loss / baseline_loss if baseline_loss else 1.0
    # The delta method for a ratio of two means.
    error = Design(data, 0).tally(1).add(rows, (model - ratio * baseline)[:, None]).estimate().error
    tells_apart = any(np.ptp(each, axis=0).any() for each in margins)
    by_loss = Score(
        *_metric(data, splits, predicted, guessed),
        *(objective.loss_name, loss, baseline_loss),
        skill=1 - ratio,
        skill_error=float(error[0]) / (baseline_loss or 1),
        rows=len(rows),
        scored_on=scored_on,
        telling=bool(tells_apart and objective.rare_rows(data.y[rows]) >= MIN_RARE_ROWS),
    )
    has_order = objective.compares_pairs and objective.outputs == 1
    if has_order and by_loss.telling and not by_loss.predicts and by_loss.value > by_loss.baseline:
        by_loss = replace(by_loss, only_orders=_orders(data, splits, predicted))
    by_ic = _by_rank_ic(by_loss, data, splits, predicted) if ranks_within_periods(Design(data, 0)) else None
    # A model that foretells each period's level and ranks nothing within it does predict, and R² shows that.
    if not by_ic or (by_loss.predicts and not by_ic.predicts):
        return by_loss
    has_assets = data.group is not None or any(isinstance(feature, Ranked) for feature in data.features)
    return by_ic if has_assets or by_loss.skill < _MOST_SKILL_OF_RANKINGS else by_loss


def _metric(data: Dataset, splits: list[Split], predicted: np.ndarray, guessed: np.ndarray) -> Metric:
    rows = np.concatenate([split.test for split in splits])
    y, weights = data.observed[rows], data.weights[rows]
    if not data.objective.compares_pairs:
        return data.objective.metric(predicted, guessed, y, weights)
    # An AUC compares pairs of rows. A pair from two folds would compare the base rates that their models learnt.
    folds = np.split(np.arange(len(rows)), np.cumsum([len(split.test) for split in splits])[:-1])
    masses = [np.bincount(data.y[rows[fold]].astype(int), weights[fold]) for fold in folds]
    pairs = np.array([mass @ (mass.sum() - mass) for mass in masses])
    shares = pairs if pairs.any() else np.array([weights[fold].sum() for fold in folds])
    names, values, baselines = zip(
        *(
            data.objective.metric(predicted[fold], guessed[fold], y[fold], weights[fold])
            for fold, share in zip(folds, shares, strict=True)
            if share
        ),
        strict=True,
    )
    value, baseline = (float(np.average(each, weights=shares[shares > 0])) for each in (values, baselines))
    return names[0], value, round(baseline, 12)


def _orders(data: Dataset, splits: list[Split], predicted: np.ndarray) -> bool:
    """Whether positives clearly rank higher within their fold: Wilcoxon's test, with the design's clusters."""
    rows = np.concatenate([split.test for split in splits])
    fold = np.repeat(np.arange(len(splits)), [len(split.test) for split in splits])
    weights = data.weights[rows]

    def centred(values: np.ndarray) -> np.ndarray:
        return values - np.bincount(fold, weights * values)[fold] / np.bincount(fold, weights)[fold]

    y = data.y[rows]
    if isinstance(objective := data.objective, Survival):  # the log-rank test: events less those expected
        y = y - np.concatenate([objective.exposure(data.observed[split.test]) for split in splits])
    terms = centred(y) * centred(pd.Series(predicted[:, 0]).groupby(fold).rank(pct=True).to_numpy())
    return bool(Design(data, 0).tally(1).add(rows, terms[:, None]).estimate().p_positive[0] < _ORDER_LEVEL)


def _by_rank_ic(by_loss: Score, data: Dataset, splits: list[Split], predicted: np.ndarray) -> Score | None:
    """None when no held-out period has rows to rank."""
    period = Design(data, 0).period
    assert period is not None
    rows = np.concatenate([split.test for split in splits])
    # Rows are ranked only against those that the same model predicted.
    model = np.repeat(np.arange(len(splits)), [len(split.test) for split in splits])
    periods = Periods.of(period[rows] * len(splits) + model)
    ic = _prediction_ic(data, rows, predicted, periods)
    if np.isnan(ic.by_period).all():
        return None
    span = Panel(data).span * max(1, round(len(periods) / len(np.unique(period[rows]))))
    found = mean_ic(ic, span, None if data.group is None else data.group[rows[periods.order]])
    return replace(
        by_loss, metric=RANK_IC, value=found.mean.value, baseline=0.0, error=found.mean.error, p_value=found.p_value
    )


def _prediction_ic(data: Dataset, rows: np.ndarray, margins: np.ndarray, periods: Periods) -> Correlations:
    """Where the target varies and the prediction does not, the IC is 0: the model had its chance."""
    y, weights = data.y[rows[periods.order]], data.weights[rows[periods.order]]
    ic = periods.correlations(periods.ranks(margins[periods.order, 0]), periods.ranks(y), weights)
    flat = np.isnan(ic.by_period) & periods.varies(y) & (ic.rows >= MIN_PERIOD_ROWS)
    shares = np.where(flat[periods.period], weights / periods.sums(weights)[periods.period], ic.shares)
    return replace(ic, by_period=np.where(flat, 0.0, ic.by_period), shares=shares)


def ic_terms(data: Dataset, rows: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """A term for each of one model's held-out `rows`, for `Design.tally`. Their weighted mean is its mean rank IC."""
    assert data.time is not None
    periods = Periods.of(data.time[rows])
    ic = _prediction_ic(data, rows, margins, periods)
    counted = ic.by_period[~np.isnan(ic.by_period)]
    terms = np.zeros(len(rows))
    if len(counted):
        # Each period counts once, whatever its size, so a row brings only its departure from the mean.
        terms[periods.order] = (ic.terms - counted.mean() * ic.shares) / len(counted)
        terms = counted.mean() + terms * data.weights[rows].sum() / data.weights[rows]
    return terms


def fold_score(data: Dataset, split: Split, margins: np.ndarray, *, by_ic: bool) -> float:
    """The familiar score of one fold's margins, or with `by_ic` their rank IC."""
    rows = split.test
    if by_ic:
        return float(np.average(ic_terms(data, rows, margins), weights=data.weights[rows]))
    return _metric(data, [split], margins, baseline_margins(data, split.train, len(rows)))[1]


def row_losses(data: Dataset, rows: np.ndarray, margins: np.ndarray, *, by_ic: bool) -> np.ndarray:
    """A term for each of one model's held-out `rows`, whose mean is its loss, or with `by_ic` minus its rank IC."""
    return -ic_terms(data, rows, margins) if by_ic else data.objective.losses(margins, data.observed[rows])
