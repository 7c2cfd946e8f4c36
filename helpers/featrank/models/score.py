"""How well predictions do on rows that the model has not seen, beside a baseline that ignores the features."""

from dataclasses import dataclass

import numpy as np

from featrank.data.dataset import Dataset
from featrank.design import Design
from featrank.design.partitions import Split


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


def baseline_margins(data: Dataset, train: np.ndarray, rows: int) -> np.ndarray:
    """The best guess without features: the training rows' mean, or their classes' shares."""
    return np.repeat(data.objective.baseline(data.y[train], data.weights[train]), rows, axis=0)


def score(data: Dataset, splits: list[Split], margins: list[np.ndarray], scored_on: str) -> Score:
    """Score the margins that were predicted for each split's held-out rows."""
    objective = data.objective
    rows, predicted = np.concatenate([split.test for split in splits]), np.concatenate(margins).astype(float)
    guessed = np.concatenate([baseline_margins(data, split.train, len(split.test)) for split in splits])
    y, weights = data.y[rows], data.weights[rows]
    model, baseline = objective.losses(predicted, y), objective.losses(guessed, y)
    loss, baseline_loss = (float(np.average(each, weights=weights)) for each in (model, baseline))
    ratio = loss / baseline_loss if baseline_loss else 1.0
    # The delta method for a ratio of two means.
    error = Design(data, 0).tally(1).add(rows, (model - ratio * baseline)[:, None]).estimate().error
    return Score(
        *objective.metric(predicted, guessed, y, weights),
        *(objective.loss_name, loss, baseline_loss),
        skill=1 - ratio,
        skill_error=float(error[0]) / (baseline_loss or 1),
        rows=len(rows),
        scored_on=scored_on,
    )
