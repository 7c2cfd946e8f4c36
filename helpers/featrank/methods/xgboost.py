"""What the boosted trees gain from each feature; or, for the user's own model, its importances."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset, even_sample
from featrank.design import Design
from featrank.design.partitions import donors
from featrank.facts import Fact, fact
from featrank.methods.context import Context
from featrank.methods.result import Result
from featrank.methods.scores import model_score
from featrank.models.donors import donor_weights
from featrank.models.libraries.xgboost import XGBoost
from featrank.models.own import OwnModel
from featrank.models.protocol import Rows, shuffled
from featrank.progress import tracked

# The user's model predicts the sample once for each feature and repeat; this bounds the cells that it reads.
_MOST_PREDICTED_CELLS = 500_000_000
_REPEATS = 3


@dataclass(frozen=True)
class XGBoostResult(Result):
    own_model: str | None  # its kind, if it is the user's
    measure: Fact | None  # what the column `xgb` holds
    twin_rows: int
    rounds: int = 0
    stopped_early: bool = False
    rescaled: bool = False
    gives_scores: bool = False  # the user's model has an output of unknown scale, and its score assumes one
    coded_classes: list[str] = field(default_factory=list)  # by the codes of the user's model, if those were inferred
    means: list[float] = field(default_factory=list)  # of the user's predictions and of the target, if far apart


def compute(context: Context) -> XGBoostResult:
    if context.own:
        return _of_own_model(context, context.own)
    boosted = context.boosted
    measure = XGBoost(boosted.booster).measure
    gain = measure("gain")
    table = pd.DataFrame(
        {
            "xgb": gain / (gain.sum() or 1),
            "total_gain": measure("total_gain") * boosted.scale**2,
            "splits": measure("weight").astype(int),
            "cover": measure("cover"),
        },
        context.data.index,
    )
    return XGBoostResult(
        *(table, "xgb", boosted.rows, model_score(context)),
        own_model=None,
        measure=fact("xgboost.mean_gain"),
        twin_rows=len(context.sample),
        rounds=boosted.booster.num_boosted_rounds(),
        stopped_early=boosted.stopped_early,
        rescaled=boosted.scale != 1,
    )


def _of_own_model(context: Context, own: OwnModel) -> XGBoostResult:
    most = max(200, _MOST_PREDICTED_CELLS // (_REPEATS * len(context.data.features) ** 2))
    data = context.sample.take(even_sample(len(context.sample), most, context.params.seed))
    table = _permutation_importance(own, data, donor_weights(data, context.data), context.params.seed)
    importances, measure = own.importances() or (None, None)
    if importances is not None:
        table.insert(0, "xgb", importances)
    return XGBoostResult(
        *(table, table.columns[0], len(data), model_score(context), own.name, measure, len(context.sample)),
        gives_scores=own.gives_scores,
        coded_classes=own.coded_classes,
        means=own.means,
    )


def _permutation_importance(own: OwnModel, data: Dataset, lending: np.ndarray, seed: int) -> pd.DataFrame:
    rows, random = own.rows(data), np.random.default_rng(seed)

    def loss(frame: Rows) -> np.ndarray:
        return data.objective.losses(own.margins(frame), data.observed)

    before = loss(rows)
    shuffles = [donors(np.zeros(len(data)), random) for _ in range(_REPEATS)]
    rises = [
        np.mean([(loss(shuffled(rows, place, donor)) - before) * lending[donor] for donor in shuffles], axis=0)
        for place in tracked(range(len(data.features)), "Shuffling features")
    ]
    tally = Design(data, seed).tally(len(rises))
    rise = tally.add(np.arange(len(data)), np.column_stack(rises)).estimate()
    return pd.DataFrame({"model_permutation": rise.mean, "model_permutation_se": rise.error}, data.index)
