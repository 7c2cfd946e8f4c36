"""How well predictions do on rows that the model has not seen, beside a baseline that ignores the features."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from featrank.data.dataset import Dataset
from featrank.data.folds import Split, clusterings
from featrank.data.uncertainty import Tally

# A sure and wrong prediction costs this much at most, so that one row cannot decide a mean log loss.
MIN_PROBABILITY = 1e-6


@dataclass(frozen=True)
class Score:
    metric: str  # the familiar one: R², ROC AUC or accuracy
    value: float
    baseline: float
    loss_name: str
    loss: float
    baseline_loss: float
    skill: float  # the share of the baseline's loss that the model removes
    skill_error: float
    rows: int
    scored_on: str

    @property
    def predicts(self) -> bool:
        return self.skill > 2 * self.skill_error


def loss_name(data: Dataset) -> str:
    return "log loss" if data.target.classes else "squared error"


def losses(margins: np.ndarray, y: np.ndarray, task: str) -> np.ndarray:
    """Each row's squared error or log loss. `margins` has rows on its first axis and outputs on its last."""
    y = y.reshape(-1, *[1] * (margins.ndim - 1))
    if task == "regression":
        return ((margins - y) ** 2)[..., 0]
    if task == "binary":
        loss = np.logaddexp(0, (1 - 2 * y).astype(margins.dtype) * margins)[..., 0]
    else:
        loss = special.logsumexp(margins, axis=-1) - np.take_along_axis(margins, y.astype(int), axis=-1)[..., 0]
    return np.minimum(loss, -np.log(MIN_PROBABILITY))


def as_margins(predictions: np.ndarray, task: str) -> np.ndarray:
    """Means, or probabilities with a column for each class, as margins."""
    if task == "regression":
        return predictions.reshape(len(predictions), 1)
    logs = np.log(np.maximum(predictions, MIN_PROBABILITY))
    return logs[:, 1:] - logs[:, :1] if task == "binary" else logs


def probabilities(margins: np.ndarray) -> np.ndarray:
    """The positive class's probability, or each class's."""
    return special.expit(margins) if margins.shape[1] == 1 else special.softmax(margins, axis=1)


def baseline_margins(data: Dataset, train: np.ndarray, rows: int) -> np.ndarray:
    """The best guess without features: the training rows' mean, or their classes' shares."""
    y, weights = data.y[train], data.weights[train]
    if data.target.classes:
        guess = np.bincount(y.astype(int), weights, len(data.target.classes)) + 0.5
        guess /= guess.sum()
    else:
        guess = np.array([np.average(y, weights=weights)])
    return np.repeat(as_margins(guess[None], data.target.task), rows, axis=0)


def score(data: Dataset, splits: list[Split], margins: list[np.ndarray], scored_on: str) -> Score:
    """Score the margins that were predicted for each split's held-out rows."""
    task = data.target.task
    rows, predicted = np.concatenate([split.test for split in splits]), np.concatenate(margins).astype(float)
    guessed = np.concatenate([baseline_margins(data, split.train, len(split.test)) for split in splits])
    y, weights = data.y[rows], data.weights[rows]
    model, baseline = losses(predicted, y, task), losses(guessed, y, task)
    loss, baseline_loss = (float(np.average(each, weights=weights)) for each in (model, baseline))
    ratio = loss / baseline_loss if baseline_loss else 1.0
    # The delta method for a ratio of two means.
    error = Tally(clusterings(data, 0), data.weights, 1).add(rows, (model - ratio * baseline)[:, None]).estimate().error
    if task == "regression":
        familiar = "R²", 1 - ratio, 0.0
    elif task == "binary" and np.ptp(y):
        familiar = "ROC AUC", _auc(y, predicted[:, 0], weights), 0.5
    else:
        picks = [each.argmax(axis=1) if task == "multiclass" else each[:, 0] > 0 for each in (predicted, guessed)]
        accuracy, by_guessing = (float(np.average(pick == y, weights=weights)) for pick in picks)
        familiar = "accuracy", accuracy, by_guessing
    skill_error = float(error[0]) / (baseline_loss or 1)
    return Score(*familiar, loss_name(data), loss, baseline_loss, 1 - ratio, skill_error, len(rows), scored_on)


def _auc(y: np.ndarray, margin: np.ndarray, weights: np.ndarray) -> float:
    from sklearn.metrics import roc_auc_score  # slow to import, and reports that only read a Score need none

    return float(roc_auc_score(y, margin, sample_weight=weights))
