"""The XGBoost model's twin: the same settings, fitted without the rows that it is scored on."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from featrank.data.dataset import Dataset
from featrank.design import Design
from featrank.design.partitions import Split
from featrank.models.boosting import fit_boosted, predicted_margins
from featrank.models.score import Score, score
from featrank.params.model import Params
from featrank.threads import in_parallel

# On a small table a fit's time goes by its features × outputs, for every node scans every bin however few the rows.
# The twins together get this many, which is every fold of a table with 40 features and one output.
_MOST_HISTOGRAMS = 200
# As many as the smallest table that is scored on a single fold holds out.
_LEAST_SCORED_ROWS = 600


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
    splits = _affordable_folds(design)
    twins = in_parallel(lambda split: fit_boosted(data.take(split.train), params), splits)
    margins = [
        predicted_margins(twin.booster, data, data.X[split.test], (twin.centre, twin.scale))
        for twin, split in zip(twins, splits, strict=True)
    ]
    rows = np.concatenate([split.test for split in splits])
    return Twin(score(data, splits, margins, design.scored_on), rows, np.concatenate(margins))


def _affordable_folds(design: Design) -> list[Split]:
    """The headline folds; of a wide table's random ones, only enough for a steady score."""
    splits, data = design.headline_folds, design.data
    if design.keys:
        return splits
    enough = int(np.searchsorted(np.cumsum([len(split.test) for split in splits]), _LEAST_SCORED_ROWS)) + 1
    return splits[: max(enough, _MOST_HISTOGRAMS // (len(data.features) * data.objective.outputs))]
