"""Generated loans, and faults to plant in a column of any table's second half."""

import numpy as np
import pandas as pd


def loans(rows, seed, *, is_binary=True):
    """`income`, `debt`, `grade` and `age` matter, in that order. `savings` only resembles `income`."""
    random = np.random.default_rng(seed)
    wealth, debt, age, other, noise = random.normal(size=(5, rows))
    grade = random.choice(list("ABCD"), rows, p=[0.45, 0.3, 0.15, 0.1])
    effect = -1.4 * wealth + debt + pd.Series(grade).map({"A": -0.8, "B": 0.8, "C": 0, "D": 0.3}) + 0.4 * age**2 - 1
    table = {
        "income": np.exp(10.5 + 0.5 * wealth).round(),
        "debt": 30 + 8 * debt,
        "grade": grade,
        "age": (45 + 10 * age).round(),
        "savings": np.exp(8 + 0.7 * wealth + 0.7 * other),
        "visits": 20 + 4 * noise,
        "browser": random.choice(["edge", "firefox", "safari"], rows, p=[0.6, 0.3, 0.1]),
    }
    label = effect + random.logistic(size=rows)
    return pd.DataFrame(table).assign(label=(label > 0).astype(int) if is_binary else label)


def halves(table, seed):
    """At random, each in the table's order."""
    is_new = np.random.default_rng(seed).random(len(table)) < 0.5
    return table[~is_new], table[is_new]


def swapped(column):
    first, second = column.value_counts().index[:2]
    return column.replace({first: second, second: first})


def reversed_(column):
    """The same values, with the highest where the lowest was."""
    present = column.dropna().sample(frac=1, random_state=0).sort_values(kind="stable")
    return pd.Series(present.to_numpy()[::-1], present.index).reindex(column.index)


FAULTS = {
    "unit": lambda column: column / 12,
    "blank": lambda column: column * np.nan,
    "swapped": swapped,
    "reversed": reversed_,
    "harmless": lambda column: column + 2 * column.std(),
}


def planted(table, **faults):
    """`faults` are a fault's name → its column."""
    return table.assign(**{column: FAULTS[fault](table[column]) for fault, column in faults.items()})
