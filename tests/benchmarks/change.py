"""Tables cut in two at random, with a fault planted in the second half. Is its column named, and nothing else?

Params files as arguments give the same figures on those tables' own columns.
"""

import sys

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.inspection import permutation_importance

from featrank import Study
from tests.benchmarks.markdown import show
from tests.faults import halves, loans, planted

MOST_ROWS = 8000


def importances(table, target):
    """Of a model that owes nothing to featrank, as shares."""
    X, y = table.drop(columns=target), table[target]
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category")).set_axis(range(X.shape[1]), axis=1)
    is_number = y.dtype.kind == "f"
    model = (LGBMRegressor if is_number else LGBMClassifier)(num_leaves=8, verbose=-1).fit(X[::2], y[::2])
    scoring = "r2" if is_number else "neg_log_loss"
    found = permutation_importance(model, X[1::2], y[1::2], scoring=scoring, n_repeats=2, random_state=0)
    shares = pd.Series(found.importances_mean, table.columns.drop(target)).clip(lower=0)
    return (shares / shares.sum()).sort_values(ascending=False)


def trials(table, target, seed):
    """A harmful fault goes into one of the two numbers, or the category, that matter most; alone, or with a decoy."""
    before, after = halves(table, seed)
    shares = importances(table, target)
    numbers = [name for name in shares.index if table[name].dtype.kind in "if" and table[name].nunique() > 5]
    levels = [name for name in shares.index[shares > 0.05] if table[name].dtype.kind not in "if"]
    strong, idle = numbers[seed % 2 * (shares[numbers[1]] > 0.1)], numbers[-1]
    harmful = dict.fromkeys(["unit", "blank", "reversed"], strong) | dict.fromkeys(
        ["swapped"][: len(levels)], *levels[:1]
    )
    decoys = [{}, {"harmless": idle}][: 1 + (shares[idle] < 0.005)]
    cases = [{fault: name} | decoys[seed // 2 % len(decoys)] for fault, name in harmful.items()]
    for faults in (*cases, *decoys):
        result = Study(planted(after, **faults), target=target, baseline=before, seed=seed).change().result
        found, (fault, name) = result.table, next(iter(faults.items()), ("none", None))
        row = {"fault": fault + " and harmless" * (len(faults) > 1), "column": name}
        if fault in harmful:
            row |= {
                "first by loss_change": found["loss_change"].idxmax() == name and found["loss_change"].max() > 0,
                "its share": found["loss_change"][name] / (found["loss_change"].abs().sum() or 1),
                "first by PSI": found["psi"].idxmax() == name,
                "first by PSI × importance": (found["psi"] * shares).idxmax() == name,
            }
        if "harmless" in faults:
            row["harmless one blamed"] = found.at[idle, "loss_change_low"] > 0
        if not faults:
            row["anything reported"] = bool(
                result.moved or result.related or result.mean.is_clear or result.loss.is_clear
            )
        yield row


def summarise(rows):
    by_fault = pd.DataFrame(rows).drop(columns="column").set_index("fault").astype(float).groupby("fault")
    show(by_fault.mean().assign(tables=by_fault.size()))


def report(seeds=20):
    summarise([row for s in range(seeds) for row in trials(loans(MOST_ROWS, s, is_binary=s % 3 > 0), "label", s)])


def own_columns(file, seed):
    study = Study(params=file)
    table = study.data().frame().select_dtypes(exclude="datetime")
    table = table.astype(dict.fromkeys(table.select_dtypes("category"), object))
    rows = np.sort(np.random.default_rng(seed).permutation(len(table))[:MOST_ROWS])
    return trials(table.iloc[rows], study.params.target, seed)


if __name__ == "__main__":
    summarise([row for file in sys.argv[1:] for seed in range(4) for row in own_columns(file, seed)])
