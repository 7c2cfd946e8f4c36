"""The XGBoost model's twin: the same settings, fitted without the rows that it is scored on."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from featrank.data.dataset import Dataset
from featrank.design import Design
from featrank.models.boosting import fit_boosted, predicted_margins
from featrank.models.score import Score, score
from featrank.params.model import Params
from featrank.threads import in_parallel


@dataclass(frozen=True)
class Twin:
    score: Score
    rows: np.ndarray  # the positions of the held-out rows
    margins: np.ndarray  # (those rows, outputs), as the data's objective reads them


def fit_twin(data: Dataset, params: Params, without: Collection[str] = ()) -> Twin:
    """Fit on each headline fold, blind to the features named in `without`."""
    if without:
        # Blanked and not dropped, so that constraints which name them still hold.
        data = replace(data, X=np.where([name in without for name in data.names], np.float32(0), data.X))
    design = Design(data, params.seed)
    splits = design.headline_folds
    twins = in_parallel(lambda split: fit_boosted(data.take(split.train), params), splits)
    margins = [
        predicted_margins(twin.booster, data, data.X[split.test], (twin.centre, twin.scale))
        for twin, split in zip(twins, splits, strict=True)
    ]
    rows = np.concatenate([split.test for split in splits])
    return Twin(score(data, splits, margins, design.scored_on), rows, np.concatenate(margins))
