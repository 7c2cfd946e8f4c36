"""What the checks of the summary, the brief and the comparisons measure, with pandas, SciPy and scikit-learn alone."""

from functools import cache
from itertools import combinations, starmap
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn import metrics
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.model_selection import KFold, cross_val_predict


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

    held = _basis(np.hstack([np.ones((rows, 1)), *map(terms, given), *starmap(crossed, combinations(given[:3], 2))]))
    ways = [terms(name)[:, :1], terms(name), *(np.hstack([terms(name), crossed(name, each)]) for each in given[:3])]
    y, found = y - held @ (held.T @ y), [(0, 1, 1)]
    for added in (_basis(way - held @ (held.T @ way)) for way in ways):
        used, spare = added.shape[1], rows - held.shape[1] - added.shape[1]
        if used and spare > 0:
            fitted = ((added.T @ y) ** 2).sum()
            noise = ((y**2).sum() - fitted) / spare
            p_value = stats.f.sf(fitted / used / noise, used * y.shape[1], spare * y.shape[1])
            robust = max((_basis(added * each[:, None]).sum(axis=0) ** 2).sum() for each in y.T)
            found.append(((fitted - used * noise) / whole, p_value, y.shape[1] * stats.chi2.sf(robust, used)))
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
    basis = _basis(np.column_stack([np.ones(len(table)), *(numbers(table[each]) for each in given)]))
    imitated = table.assign(**{name: basis @ (basis.T @ numbers(table[name]))})
    return forest_share(table, y, [*given, name]) - forest_share(imitated, y, [*given, name])


def _basis(columns):
    """Orthonormal columns with the same span."""
    sizes, turns = np.linalg.eigh(columns.T @ columns)
    is_kept = sizes > 1e-10 * max(sizes.max(), 1)
    return columns @ (turns[:, is_kept] / np.sqrt(sizes[is_kept]))


def t_values(table, y):
    """Each column's t in a linear model of all of them."""
    X = np.column_stack([*(numbers(table[name]) for name in table), np.ones(len(table))])
    inverse = np.linalg.pinv(X.T @ X)
    slopes = inverse @ X.T @ numbers(y)
    errors = np.sqrt(np.diag(inverse) * np.var(numbers(y) - X @ slopes))
    return pd.Series(np.divide(slopes, errors, out=0 * slopes, where=errors > 0)[:-1], table.columns)


def features(table, params, without=()):
    return table.drop(columns=[params.target, params.time, params.group, *without], errors="ignore")


def held_out_score(table, params, metric, without=()):
    """A forest's score on the last fifth of the time, or else in three folds."""
    X, y = features(table, params, without).apply(numbers).to_numpy(), table[params.target]
    splits = KFold(3, shuffle=True, random_state=0).split(X)
    if params.time:
        late = (table[params.time].rank(method="dense", pct=True) > 0.8).to_numpy()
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
            scores.append(metrics.r2_score(actual, predicted))
    return np.mean(scores)
