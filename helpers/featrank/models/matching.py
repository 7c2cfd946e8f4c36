"""What the outputs of the user's model stand for, where the model does not say: which classes, and which scale."""

import math
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize

from featrank.data.target import Target, class_meaning
from featrank.errors import InputError
from featrank.facts import fact

# A model that is shrunk hard has such a slope too, but it still beats a guess.
_MOST_SLOPE = 2
# Predictions vary less than the target, or a few times more among rows that were chosen by the target.
_MOST_SPREAD = 5
# A model that is off by less than this share of the target's size has merely drifted.
_MOST_BIAS = 0.2


def class_columns(
    labels: list[Any] | None, target: Target, outputs: np.ndarray, y: np.ndarray
) -> tuple[list[int], bool]:
    """The model's column for each class, and whether it took its `outputs` on rows of classes `y` to tell."""
    classes = target.classes
    texts = [str(label) for label in labels or range(len(classes))]
    meanings: list[Callable[[str], str]] = [str, class_meaning]
    for meaning, spelled in product(meanings, (classes, target.codes)):
        known, wanted = [meaning(text) for text in texts], [meaning(label) for label in spelled]
        if sorted(known) == sorted(wanted) and len(set(known)) == len(known):
            return [known.index(label) for label in wanted], False
    if known != [class_meaning(str(code)) for code in range(len(classes))]:
        raise InputError(fact("models.other_classes", known=texts, classes=classes))
    # Fitted on codes. A label encoder gives them in sorted order; `status == "bad"` and a mapping need not.
    numbers = pd.to_numeric(pd.Series(classes), errors="coerce")
    in_order = np.argsort(np.argsort(classes if numbers.isna().any() else numbers.to_numpy()))
    fitting = _fitting_codes(in_order, outputs, y.astype(int))
    return fitting.tolist(), bool((fitting != in_order).any())


def _fitting_codes(usual: np.ndarray, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The `usual` codes, unless others agree better with the outputs than the best of all orders would by chance."""
    outputs = np.column_stack([-outputs, outputs]) if outputs.shape[1] == 1 else outputs
    # Centred, since resampling and class weights move a class's output in all rows alike.
    outputs = outputs - outputs.mean(axis=0)
    best = optimize.linear_sum_assignment([outputs[y == k].sum(axis=0) for k in range(len(usual))], maximize=True)[1]
    rows = np.arange(len(y))
    gains = outputs[rows, best[y]] - outputs[rows, usual[y]]
    errors = 2 + math.sqrt(2 * math.lgamma(len(usual) + 1))
    return best if gains.mean() > errors * gains.std() / math.sqrt(len(y)) else usual


def unequal_means(predicted: np.ndarray, y: np.ndarray, weights: np.ndarray) -> list[float]:
    """The means of both, if the predictions are clearly too small or too large, as without an offset of the fit."""
    bias = np.average(predicted - y, weights=weights)
    error = np.std(weights * (predicted - y - bias)) / math.sqrt(len(y))
    is_off = abs(bias) > max(4 * error, _MOST_BIAS * np.average(np.abs(y), weights=weights))
    return [float(np.average(each, weights=weights)) for each in (predicted, y)] if is_off else []


def is_on_other_scale(predicted: np.ndarray, y: np.ndarray) -> bool:
    """Whether predictions lose to a guess for being of the wrong size, as those of log(y) or of a z-score do."""
    if np.mean((predicted - y) ** 2) <= y.var() or not predicted.std() > 0:
        return False
    slope = np.cov(predicted, y, bias=True)[0, 1] / predicted.var()
    error = np.std(y - slope * predicted) / predicted.std() / math.sqrt(len(y))
    return bool(slope - 3 * error > _MOST_SLOPE or predicted.std() > _MOST_SPREAD * y.std())
