"""Mean absolute SHAP values of the model, and single rows' explanations."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset, even_sample
from featrank.facts import Fact
from featrank.methods.context import Context
from featrank.methods.result import Result
from featrank.methods.scores import model_score
from featrank.models.explain import chunks
from featrank.models.main import TableExplainer
from featrank.models.xgboost_settings import wants_gpu
from featrank.progress import tracked

if TYPE_CHECKING:
    from featrank.models.boosting import Boosted

# Enough points to show a shape, and few enough to keep a page small.
PLOTTED_ROWS = 600


@dataclass(frozen=True)
class ShapResult(Result):
    engine: Fact
    unit: str  # the name of the values' scale
    own_model: str | None
    twin_rows: int
    rescaled: bool
    by_class: pd.DataFrame | None = None  # with more than two classes, the mean |SHAP| of each feature for each


@dataclass(frozen=True)
class Explanation:
    rows: np.ndarray  # positions in the data
    values: np.ndarray  # (outputs, features, rows)
    margins: np.ndarray  # (rows, outputs)


def _explainer(context: Context) -> TableExplainer:
    return (context.own or context.boosted.on(context.data, on_gpu=wants_gpu(context.params))).explainer


def compute(context: Context) -> ShapResult:
    data, params, explainer = context.data, context.params, _explainer(context)
    partitions, model = context.partitions, context.spread and context.boosted
    share = Fraction(min(params.shap_rows, explainer.most_rows or partitions.rows), partitions.rows)
    # An explainer cannot travel, so a worker makes its own from the saved model.
    explainer_for = partial(_built_in, model, wants_gpu(params)) if model else lambda _: explainer
    total, weight, rows = partitions.sum(partial(_sizes, explainer_for, share, params.seed), "Explaining rows")
    means = total.T / weight
    return ShapResult(
        *(pd.DataFrame({"shap": means.mean(axis=1)}, data.index), "shap", rows, model_score(context)),
        by_class=pd.DataFrame(means, data.index, data.target.classes) if len(total) > 1 else None,
        engine=explainer.engine,
        unit=explainer.scale,
        own_model=context.own.name if context.own else None,
        twin_rows=len(context.sample),
        rescaled=not context.own and context.boosted.scale != 1,
    )


def _built_in(model: "Boosted", on_gpu: bool, data: Dataset) -> TableExplainer:
    return model.on(data, on_gpu=on_gpu).explainer


def _sizes(
    explainer_for: Callable[[Dataset], TableExplainer], share: Fraction, seed: int, data: Dataset
) -> tuple[np.ndarray, float, int]:
    """The weighted sum of |SHAP| over a share of the rows, their weight, and their number."""
    rows, explainer = even_sample(len(data), math.ceil(share * len(data)), seed), explainer_for(data)
    total = np.zeros((data.objective.outputs, len(data.features)))
    for chunk in tracked(chunks(len(rows), total.size), "Explaining rows"):
        sizes = np.abs(explainer.explain(data.take(rows[chunk])))
        total += (sizes if data.weight is None else sizes * data.weight[rows[chunk]]).sum(axis=2)
    return total, data.weights[rows].sum(), len(rows)


def explain_rows(context: Context, rows: np.ndarray) -> Explanation:
    explainer, data = _explainer(context), context.data.take(rows)
    return Explanation(rows, explainer.explain(data), explainer.outputs(data))


def explained_rows(context: Context, count: int) -> np.ndarray:
    """The `count` rows that the means rest on."""
    return even_sample(len(context.data), count, context.params.seed)


def plotted_rows(context: Context, explained: int) -> Explanation:
    """A small sample of the `explained` rows."""

    def explain() -> Explanation:
        rows = explained_rows(context, explained)
        return explain_rows(context, rows[even_sample(len(rows), PLOTTED_ROWS, context.params.seed)])

    return context.remember("plotted_rows", ["xgboost_params", "shap_rows"], explain)
