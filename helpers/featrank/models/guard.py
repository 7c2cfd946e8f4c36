"""No SHAP values are used unchecked: they must add up to the model's own output, or else they are estimated."""

import numpy as np
import pandas as pd

from featrank.data.dataset import even_sample
from featrank.facts import Fact, fact
from featrank.models.protocol import Explainer, Model, Rows, take

# An even sample of this many rows shows how the inputs vary. Rare levels and gaps are added to it.
_EVEN_ROWS = 200
_MOST_TELLING_ROWS = 5000
_MOST_CHECKED_ROWS = 250
# A column of numbers may be the codes of a category if the even sample has no more values than this.
_FEW_VALUES = 100
# A sum may miss by these shares of the values' sizes and of the margin, for float32 rounds at every tree.
_ROUNDING = (1e-3, 2e-5)


def telling_rows(X: Rows) -> np.ndarray:
    """The positions of some rows, among them one with each level of a category and one with each column's gap."""
    even = even_sample(len(X), _EVEN_ROWS, 0)
    if not isinstance(X, pd.DataFrame):
        return even
    firsts = [even]
    for _, column in X.items():
        if column.dtype.kind not in "fM" or column.iloc[even].nunique() <= _FEW_VALUES:
            firsts.append(np.flatnonzero(~column.duplicated())[: _MOST_TELLING_ROWS // 5])
        firsts.append(np.flatnonzero(column.isna())[:1])
    return np.sort(pd.unique(np.concatenate(firsts))[:_MOST_TELLING_ROWS])


def exact_explainer(model: Model, X: Rows) -> Explainer | Fact:
    """The first of the model's explainers whose values add up on the telling rows `X`; or else why there is none."""
    checked, why = take(X, even_sample(len(X), _MOST_CHECKED_ROWS, 0)), fact("shap.not_trees")
    try:
        for explainer in model.explainers(X):
            if _adds_up(explainer, checked, model.margins(checked)):
                return explainer
            why = fact("shap.mismatch")
    except Exception:  # each library has errors of its own for a model that it cannot explain
        return fact("shap.unsupported")
    return why


def _adds_up(explainer: Explainer, X: Rows, margins: np.ndarray) -> bool:
    values = explainer.explain(X).astype(float)
    sums = values.sum(axis=1).T + explainer.base
    allowed = _ROUNDING[0] * np.abs(values).sum(axis=1).mean() + _ROUNDING[1] * np.abs(margins).max()
    return sums.shape == margins.shape and bool((np.abs(sums - margins) <= allowed).all())
