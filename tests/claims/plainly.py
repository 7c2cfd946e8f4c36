"""What the checks of the summary, the brief and the comparisons measure, with stock libraries alone."""

from functools import cache
from itertools import combinations, starmap
from typing import NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import stats
from sklearn import metrics
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict

from tests.claims.regression import cells, design_columns


def numbers(column):
    if column.dtype.kind == "M":
        column = (column - column.min()).dt.days
    values = column if pd.api.types.is_numeric_dtype(column) else pd.Series(pd.factorize(column)[0], column.index)
    return values.astype(float).fillna(values.min() - 1 if values.count() else 0)


def bands(column, count=5):
    values = numbers(column)
    if values.nunique() <= count or column.dtype.kind not in "iufM":
        return values
    return pd.qcut(values, count, labels=False, duplicates="drop")


def p_of_link(one, other):
    """The p-value of no link between two columns, by their bands or by their order."""
    by_bands = stats.chi2_contingency(pd.crosstab(bands(one), bands(other))).pvalue
    return min(1, 2 * min(by_bands, stats.spearmanr(numbers(one), numbers(other)).pvalue))


def indicators(column, count):
    """One for each band, or for each of the commonest levels. Up to 30 numbers are levels too."""
    codes = bands(column, 30 if column.nunique() <= 30 else count).mask(column.isna(), -np.inf)
    return pd.get_dummies(codes.where(codes.isin(codes.value_counts().index[:30])), dtype=float).to_numpy()


class Gain(NamedTuple):
    share: float  # of the target's variance, less chance's part
    p_value: float
    p_robust: float  # with each row's own noise, as classes need. It has less power, and so says what is surely there


def gain(table, y, name, given):
    """What a column adds to those `given`: a slope, or bands, or a product with one of the first three given.

    Those three may act in pairs too.
    """
    y = pd.get_dummies(y).to_numpy(float)[:, 1:] if y.dtype.kind not in "iuf" else y.to_numpy(float)[:, None]
    rows, whole = len(y), y.var(axis=0).sum() * len(y)
    usual = min(max(rows // 60, 3), 10)

    @cache
    def terms(each, count=usual):
        return np.column_stack([stats.rankdata(numbers(table[each])) / rows, indicators(table[each], count)])

    def crossed(*pair):
        few, many = sorted((terms(each, 3) for each in pair), key=np.size)
        return np.einsum("ij,ik->ijk", few[:, :5], many).reshape(rows, -1)

    held = np.hstack([np.ones((rows, 1)), *map(terms, given), *starmap(crossed, combinations(given[:3], 2))])
    ways = [terms(name)[:, :1], terms(name), *(np.hstack([terms(name), crossed(name, each)]) for each in given[:3])]
    found, small = [(0, 1, 1)], [sm.OLS(each, held).fit() for each in y.T]
    for added in ways:
        large = [sm.OLS(each, np.hstack([held, added])).fit() for each in y.T]
        if 0 < large[0].df_resid < small[0].df_resid:
            share = sum(few.mse_resid - many.mse_resid for few, many in zip(small, large, strict=True)) * rows / whole
            plain = min(many.compare_f_test(few)[1] for few, many in zip(small, large, strict=True))
            # Wooldridge's robust score test: ones regressed on the products of the two sets of residuals.
            left = added - held @ (small[0].model.pinv_wexog @ added)
            left = left[:, left.std(axis=0) > 1e-8]
            scores = [sm.OLS(np.ones(rows), (left * few.resid[:, None]).round(10)).fit() for few in small]
            robust = stats.chi2.sf(rows - min(each.ssr for each in scores), small[0].df_resid - large[0].df_resid)
            found.append((share, len(small) * plain, len(small) * robust))
    shares, *p_values = zip(*found, strict=True)
    return Gain(max(shares), *(min(1, len(ways) * min(each)) for each in p_values))


def forest_share(table, y, names):
    """The share of the target's variance that a forest explains on held-out rows. It follows any shape."""
    y = pd.get_dummies(y).to_numpy(float) if y.dtype.kind not in "iuf" else y.to_numpy(float)
    forest, folds = ExtraTreesRegressor(50, min_samples_leaf=2, random_state=0), KFold(5, shuffle=True, random_state=0)
    errors = y - cross_val_predict(forest, table[names].apply(numbers), y, cv=folds)
    return 1 - (errors**2).sum() / ((y - y.mean(axis=0)) ** 2).sum()


def forest_gain(table, y, name, given):
    """What a column adds in a forest, beyond its imitation by those `given`: trees gain from a mere sum of them."""
    others = sm.add_constant(table[given].apply(numbers))
    imitated = table.assign(**{name: sm.OLS(numbers(table[name]), others).fit().fittedvalues})
    return forest_share(table, y, [*given, name]) - forest_share(imitated, y, [*given, name])


def t_values(table, y):
    """Each column's t in a linear model of all of them."""
    return sm.OLS(numbers(y), sm.add_constant(table.apply(numbers))).fit().tvalues[table.columns].fillna(0)


def features(table, params, without=()):
    return table.drop(columns=[params.target, params.time, params.group, *without], errors="ignore")


def score_of(case, metric, without):
    """With the order and the groups that the run names."""
    keys = {key: cells(case, key) for key in design_columns(case)}
    return held_out_score(case.table, case.params, metric, without, **keys)


def held_out_score(table, params, metric, without=(), time=None, group=None):
    """A forest's score on the last fifth of the time, or else in three folds."""
    X, y = features(table, params, without).apply(numbers).to_numpy(), table[params.target]
    splits = KFold(3, shuffle=True, random_state=0).split(X) if group is None else GroupKFold(3).split(X, groups=group)
    if (time := table[params.time] if params.time else time) is not None:
        late = (time.rank(method="dense", pct=True) > 0.8).to_numpy()
        splits = [(np.flatnonzero(~late), np.flatnonzero(late))]
    scores = []
    for train, test in splits:
        kind = ExtraTreesClassifier if "ROC AUC" in metric else ExtraTreesRegressor
        model = kind(20, min_samples_leaf=4, max_features=1.0, random_state=0).fit(X[train], y.iloc[train])
        actual, predicted = y.iloc[test], model.predict(X[test])
        if metric == "ROC AUC":
            scores.append(metrics.roc_auc_score(actual, model.predict_proba(X[test])[:, 1]))
        elif metric == "mean ROC AUC":
            chances = model.predict_proba(X[test])
            scores.append(metrics.roc_auc_score(actual, chances, multi_class="ovr", average="weighted"))
        elif metric == "rank IC":
            pairs = pd.DataFrame({"actual": actual, "predicted": predicted}).groupby(table[params.time])
            scores.append(pairs.corr("spearman").xs("actual", level=1)["predicted"].mean())
        else:
            guessed = np.full(len(test), y.iloc[train].mean())
            scores.append(1 - np.divide(*(metrics.mean_squared_error(actual, each) for each in (predicted, guessed))))
    return np.mean(scores)
