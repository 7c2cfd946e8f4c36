import numpy as np
import pandas as pd
import pytest

from featrank.wording import wording
from tests.claims import Case, amounts, checks, scene
from tests.claims.method import is_numeric_target, is_plain
from tests.support import small_table, with_task


def explained(case, groups):
    """The share of the variance of the target's classes, or of its ranks, that lies between the groups."""
    outcomes = case.y.rank().to_frame() if is_numeric_target(case) else pd.get_dummies(case.y).astype(float)
    left = outcomes - outcomes.groupby(groups, dropna=False, observed=True).transform("mean")
    return 1 - (left**2).mean().sum() / outcomes.var(ddof=0).sum()


def numbers(case, name):
    return pd.to_numeric(amounts(case, name), errors="coerce")


@checks("leaks.by_values", "leaks.by_ranks")
def _(case, feature, share):
    values = case.table[feature]
    is_measured = pd.api.types.is_numeric_dtype(values) and values.nunique() > 20
    groups = pd.qcut(values.rank(), min(100, len(values) // 5), duplicates="drop") if is_measured else values
    assert share == pytest.approx(explained(case, groups), abs=0.04) or not is_plain(case)


@checks("leaks.by_presence")
def _(case, feature, share):
    assert share == pytest.approx(explained(case, amounts(case, feature).isna()), abs=0.01) or not is_plain(case)


@checks("leaks.by_one_value")
def _(case, feature, share, value):
    marked = np.isclose(
        pd.to_numeric(case.table[feature], errors="coerce"),
        float(value.replace(",", "").replace("−", "-")),
        rtol=1e-3,
        atol=0,
    )
    assert share == pytest.approx(explained(case, marked), abs=0.01) or not is_plain(case)


@checks("leaks.one_class")
def _(case, feature, label, share, only):
    filled, within = amounts(case, feature).notna(), case.y.astype(str) == label
    assert share == pytest.approx(filled[within].mean(), abs=1e-9 if is_plain(case) else 0.05)
    assert within[filled].mean() >= 0.99 and (only == within[filled].all() or not is_plain(case))


def misses(case, form, first, second, rescaled):
    rows = pd.DataFrame({"a": numbers(case, first), "b": numbers(case, second), "y": case.y}).dropna()
    a, b, y = rows.to_numpy(float).T

    def line(y, *terms):
        design = np.column_stack([*terms, np.ones(len(y))])
        return design @ np.linalg.lstsq(design, y)[0]

    if form == "powers":
        return np.abs(np.abs(y) - np.exp(line(*np.log(np.abs([y, a, b])))))
    if form == "sum":
        return np.abs(y - line(y, a, b))
    term = a * b if form == "product" else a / b
    return np.abs(y - (line(y, term) if rescaled else term))


@checks("leaks.exact_formula")
def _(case, **formula):
    assert misses(case, **formula).max() < 1e-5 * case.y.abs().max()


@checks("leaks.near_formula")
def _(case, miss, deviation, **formula):
    assert miss == pytest.approx(np.quantile(misses(case, **formula), 0.95), rel=0.2)
    assert deviation == pytest.approx(case.y.std(), rel=0.05)


def _told(table, **keys):
    case = Case.of(table, target="label", **keys)
    wording().paragraph(*case.study._context.leaks.reasons.values())
    return case


@scene
def columns_that_give_a_class_away(seed):
    table = with_task(small_table(seed=seed), "binary")
    yes, c = table["label"] == "yes", table["c"]
    planted = {"copy": yes + c / 20, "dated": c.where(yes), "paid": np.exp(c) * yes, "closed": c.where(yes & (c > 0))}
    return _told(table.drop(columns="a").assign(**planted))


@scene
def a_column_that_gives_a_number_away(seed):
    table = small_table(seed=seed)
    return _told(table.assign(total=np.exp(table["label"] / 3)))


@scene
def a_ratio_that_is_mostly_negative(seed):
    table = small_table(seed=seed)
    table = table.assign(profit=30 * table["a"] - 20, assets=200 + 40 * table["b"]).drop(columns=["a", "b"])
    case = _told(table.assign(label=table["profit"] / table["assets"]))
    assert case.study._context.leaks.reasons["assets"].kind == "leaks.exact_formula"
    return case


@scene
def a_rounded_sum(seed):
    table = small_table(seed=seed)
    case = _told(table.assign(label=(table["a"] + 2 * table["b"]).round(2)))
    assert case.study._context.leaks.reasons["a"].kind == "leaks.near_formula"
    return case
