"""SHAP values of the user's own model, for the table's features and in the order of its classes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xgboost

from featrank.data.dataset import even_sample
from featrank.errors import InputError
from featrank.models.explain import Explainer, tree_explainer
from featrank.models.own import OwnModel

# shap's own tree algorithm takes milliseconds a row on a forest, and sampling permutations far longer.
LIBRARY_ROWS = 2000
AGNOSTIC_ROWS = 300
_BACKGROUND_ROWS = 30


def own_explainer(own: OwnModel) -> Explainer:
    """Exact where the model is made of trees on single features, and else estimated."""
    try:
        if (sources := own.sources) is None:
            return _agnostic_explainer(own)
        inner = tree_explainer(own.final)
        probe = inner.margins(own.transformed(own.rows(own.data).iloc[:2]))
    except (InputError, ValueError, TypeError):  # not a tree model that shap knows
        return _agnostic_explainer(own)

    def ordered(values: np.ndarray) -> np.ndarray:
        """Put the outputs, on the first axis, in the order of the target's classes."""
        if not own.class_columns:
            return values
        if len(values) == 1:
            return values if own.class_columns[1] else -values
        return values[own.class_columns[1:] if len(values) == 2 else own.class_columns]

    is_xgboost = isinstance(own.final, xgboost.Booster | xgboost.XGBModel)
    gives_shares = bool(own.class_columns) and probe.shape[1] > 1 and np.allclose(probe.sum(axis=1), 1)
    return replace(
        inner,
        explain=lambda rows: ordered(sources @ inner.explain(own.transformed(rows))),
        margins=lambda rows: ordered(inner.margins(own.transformed(rows)).T).T,
        most_rows=None if is_xgboost else LIBRARY_ROWS,
        unit="probability" if gives_shares else "margin",
    )


def _agnostic_explainer(own: OwnModel) -> Explainer:
    """shap's permutation sampler, run on row numbers so that columns keep their types."""
    import shap

    background = own.rows(own.data.take(even_sample(len(own.data), _BACKGROUND_ROWS, 0)))
    width = background.shape[1]

    def explain(rows: pd.DataFrame) -> np.ndarray:
        pool = pd.concat([background, rows], ignore_index=True).astype(
            dict.fromkeys(rows.select_dtypes("category"), "category")
        )
        numbers = np.repeat(np.arange(len(pool), dtype=float)[:, None], width, axis=1)

        def predict(picks: np.ndarray) -> np.ndarray:
            mixed = {name: pool[name].array.take(picks[:, place].astype(int)) for place, name in enumerate(pool)}
            return own.margins(pd.DataFrame(mixed))

        sampler = shap.PermutationExplainer(predict, numbers[: len(background)], seed=0)
        values = sampler(numbers[len(background) :], max_evals=2 * (2 * width + 1), silent=True).values
        return np.atleast_3d(values).T

    engine = (
        "shap's PermutationExplainer, which estimates them, since the model is not made of trees on single features"
    )
    return Explainer(engine, explain, own.margins, AGNOSTIC_ROWS)
