"""What the checks of the summary, the brief and the comparisons measure, with pandas, SciPy and scikit-learn alone."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats
from sklearn import metrics
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.model_selection import KFold


def numbers(column):
    if column.dtype.kind == "M":
        column = (column - column.min()).dt.days
    values = column if pd.api.types.is_numeric_dtype(column) else pd.Series(pd.factorize(column)[0], column.index)
    return values.astype(float).fillna(values.min() - 1)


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
    """One for each band, or for each of the commonest levels. Up to 25 numbers are levels too."""
    codes = bands(column, 25 if column.nunique() <= 25 else count).mask(column.isna(), -np.inf)
    return pd.get_dummies(codes.where(codes.isin(codes.value_counts().index[:30])), dtype=float).to_numpy()


def gain(table, y, name, given):
    """The share of the target's variance that a column adds to those `given`, less chance's part, and its p-value.

    It may add a slope, or bands, or a product with one of the first three given. Those may act in pairs too.
    """
    y = pd.get_dummies(y).to_numpy(float)[:, 1:] if y.dtype.kind not in "iuf" else y.to_numpy(float)[:, None]
    count = int(np.clip(len(y) // 60, 3, 10))

    def slope(each):
        return stats.rankdata(numbers(table[each]))[:, None] / len(y)

    def fit(*terms):
        X = np.hstack([np.ones((len(y), 1)), *terms])
        heights, _, rank, _ = np.linalg.lstsq(X.T @ X, X.T @ y, rcond=1e-11)
        return ((y - X @ heights) ** 2).sum(), rank

    def crossed(*pair):
        few, many = sorted((np.hstack([slope(each), indicators(table[each], 3)]) for each in pair), key=np.size)
        return np.einsum("ij,ik->ijk", few[:, :5], many).reshape(len(y), -1)

    held = [part for each in given for part in (slope(each), indicators(table[each], count))]
    held += [crossed(*pair) for pair in combinations(given[:3], 2)]
    ways = [[slope(name)], [slope(name), indicators(table[name], count)]]
    ways += [[*ways[1], crossed(name, partner)] for partner in given[:3]]
    (before, used), found = fit(*held), [(0, 1)]
    for after, rank in (fit(*held, *way) for way in ways):
        if used < rank < len(y):
            noise, freedom = after / (len(y) - rank), np.array([rank - used, len(y) - rank]) * y.shape[1]
            share = (before - after - (rank - used) * noise) / y.var(axis=0).sum() / len(y)
            found.append((share, stats.f.sf((before - after) / (rank - used) / noise, *freedom)))
    shares, p_values = zip(*found, strict=True)
    return max(shares), min(1, len(ways) * min(p_values))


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
        kind = ExtraTreesClassifier if metric in ("ROC AUC", "accuracy") else ExtraTreesRegressor
        model = kind(20, min_samples_leaf=4, max_features=1.0, random_state=0).fit(X[train], y.iloc[train])
        actual, predicted = y.iloc[test], model.predict(X[test])
        if metric == "ROC AUC":
            scores.append(metrics.roc_auc_score(actual, model.predict_proba(X[test])[:, 1]))
        elif metric == "rank IC":
            pairs = pd.DataFrame({"actual": actual, "predicted": predicted}).groupby(table[params.time])
            scores.append(pairs.corr("spearman").xs("actual", level=1)["predicted"].mean())
        else:
            scores.append((metrics.r2_score if metric == "R²" else metrics.accuracy_score)(actual, predicted))
    return np.mean(scores)
