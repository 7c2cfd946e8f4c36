"""Mean absolute SHAP values of the model, and single rows' explanations."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset, even_sample
from featrank.methods.context import Context
from featrank.methods.result import Result
from featrank.models.explain import Explainer, chunks, tree_explainer
from featrank.models.xgboost_settings import wants_gpu
from featrank.progress import tracked

# Enough points to show a shape, and few enough to keep a page small.
PLOTTED_ROWS = 600


@dataclass(frozen=True)
class ShapResult(Result):
    engine: str
    unit: str
    own_model: str | None
    twin_rows: int
    rescaled: bool


@dataclass(frozen=True)
class Explanation:
    rows: np.ndarray  # positions in the data
    values: np.ndarray  # (outputs, features, rows)
    margins: np.ndarray  # (rows, outputs)


def _explainer(context: Context) -> Explainer:
    """An explainer that takes a Dataset, and answers in the target's own units."""
    if own := context.own:
        from featrank.models.own_explainer import own_explainer  # it loads scikit-learn's pipelines

        inner = own_explainer(own)
        return replace(
            inner,
            explain=lambda data: inner.explain(own.rows(data)),
            margins=lambda data: inner.margins(own.rows(data)),
        )
    boosted = context.boosted
    inner = tree_explainer(boosted.booster.copy(), on_gpu=wants_gpu(context.params))

    def explain(data: Dataset) -> np.ndarray:
        values = inner.explain(data.X)
        return values if boosted.scale == 1 else values.astype(float) * boosted.scale

    return replace(
        inner,
        explain=explain,
        margins=lambda data: inner.margins(data.X).astype(float) * boosted.scale + boosted.centre,
    )


def compute(context: Context) -> ShapResult:
    data, params, explainer = context.data, context.params, _explainer(context)
    rows = even_sample(len(data), min(params.shap_rows, explainer.most_rows or len(data)), params.seed)
    total = np.zeros(len(data.features))
    for chunk in tracked(
        chunks(len(rows), len(data.features) * max(1, len(data.target.classes) - 1)), "Explaining rows"
    ):
        sizes = np.abs(explainer.explain(data.take(rows[chunk])))
        weighted = sizes if data.weight is None else sizes * data.weight[rows[chunk]]
        total += weighted.sum(axis=2).mean(axis=0)
    return ShapResult(
        *(pd.DataFrame({"shap": total / data.weights[rows].sum()}, data.index), "shap", len(rows), context.model_score),
        engine=explainer.engine,
        unit=explainer.unit,
        own_model=context.own.name if context.own else None,
        twin_rows=len(context.sample),
        rescaled=not context.own and context.boosted.scale != 1,
    )


def explain_rows(context: Context, rows: np.ndarray) -> Explanation:
    explainer, data = _explainer(context), context.data.take(rows)
    return Explanation(rows, explainer.explain(data), explainer.margins(data))


def plotted_rows(context: Context, explained: int) -> Explanation:
    """A small sample of the `explained` rows that the means rest on."""

    def explain() -> Explanation:
        rows = even_sample(len(context.data), explained, context.params.seed)
        return explain_rows(context, rows[even_sample(len(rows), PLOTTED_ROWS, context.params.seed)])

    return context.remember("plotted_rows", ["xgboost_params", "shap_rows"], explain)
