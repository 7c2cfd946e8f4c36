"""The reference for verdicts and effects: statsmodels, on stock splines and dummies of the raw table."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn.preprocessing import SplineTransformer


def design_columns(case):
    """`time` and `group` → the columns that the run was given, or says that it found."""
    given = {key: [name] for key in ("time", "group") if (name := getattr(case.params, key))}
    return given | case.study._context.data.found


def cells(case, key):
    """Each row's group or period. Without columns, that is its values or its place in the file."""
    names, table = design_columns(case)[key], case.table.reset_index(drop=True)
    if not names and key == "time":
        return table.index.to_series()
    table = table if set(names) <= set(table) else case.written
    return table.groupby(names or list(table.drop(columns=case.params.target)), dropna=False).ngroup()


def is_number(values):
    return values.dtype.kind in "iuf"


def terms_of(values, at=None, knots=None):
    """A column's terms, at its own values or at those of `at`."""
    at = values if at is None else pd.Series(at, dtype=values.dtype)
    knots = knots or int(np.clip(len(values) // 150, 3, 12))
    if is_number(values) and values.nunique() > 3 * knots:
        places = np.unique(values.quantile(np.linspace(0, 1, knots)))
        splines = SplineTransformer(knots=places[:, None], degree=2, include_bias=False).fit(places[:, None])
        terms = splines.transform(at.fillna(places[0]).to_numpy()[:, None])
    elif is_number(values):  # a dummy for each value, and a line from one to the next
        places = np.unique(values.dropna())
        terms = np.array([np.interp(at.fillna(places[0]), places, own) for own in np.eye(len(places))[1:]]).T
    else:
        terms = at.to_numpy(object)[:, None] == values.value_counts().index[1:100].to_numpy(object)
    return np.column_stack([terms.reshape(len(at), -1), *[at.isna()] * bool(values.hasnans)]).astype(float)


def products(first, second):
    return np.einsum("ij,ik->ijk", first, second).reshape(len(first), -1)


def unaliased(X):
    """Which columns are no sum of earlier ones. R's `glm` keeps just those."""
    own = np.abs(np.diag(np.linalg.qr(X, mode="r")))
    return np.flatnonzero(own > 1e-7 * np.linalg.norm(X, axis=0)[: len(own)] + 1e-12)


def fitted(y, X, weights=None, clusters=None, *, is_chance=False):
    """A logit, or least squares with a sandwich."""
    if is_chance:
        return sm.GLM(y, X, sm.families.Binomial(), var_weights=weights).fit(maxiter=12)
    kind = {"cov_type": "HC0"} if clusters is None else {"cov_type": "cluster", "cov_kwds": {"groups": clusters}}
    return sm.WLS(y, X, 1 if weights is None else weights).fit(**kind)


def with_constant(rows, *blocks):
    return np.column_stack([np.ones(rows), *blocks])


def r_squared(y, *blocks):
    """Adjusted, and over all columns of `y`."""
    y = np.asarray(y, float).reshape(len(y), -1)
    fit = sm.OLS(y, with_constant(len(y), *blocks)).fit()
    left = (y - fit.fittedvalues.reshape(y.shape)) ** 2
    return 1 - left.sum() / max(fit.df_resid, 1) / (y.var(axis=0, ddof=1).sum() or 1)


def p_of_adding(y, given, added):
    """The F-test of the terms `added` beside those `given`."""
    small, large = (sm.OLS(y, X).fit() for X in (given, np.column_stack([given, added])))
    return large.compare_f_test(small)[1] if 0 < large.df_resid < small.df_resid else 1.0
