import numpy as np
import pandas as pd

from featrank.wording import wording
from tests.claims import Case, checks, scene
from tests.claims.evidence import left_over, nearly_as_many_controls_as_rows, ranks, terms, told
from tests.claims.regression import cells
from tests.support import small_table


@checks("untestable.few_events")
def _(case, rows, names):
    assert rows == len(case.y) - case.y.value_counts().max() < 5


@checks("untestable.few_weighted")
def _(case, rows, names):
    weights = case.table[case.params.weight]
    assert rows == round(weights.sum() ** 2 / (weights**2).sum()) <= 5


@checks("untestable.many_controls")
def _(case, names):
    assert terms(case, case.params.controls).shape[1] > 0.6 * len(case.table)


@checks("untestable.nearly_constant")
def _(case, names):
    assert all(len(case.table) - case.table[name].value_counts(dropna=False).max() < 5 for name in names)


@checks("untestable.few_units")
def _(case, key, count, names):
    units = case.table.groupby(cells(case, key).to_numpy())
    assert units.ngroups == count and (units[names].nunique() <= 1).all(axis=None)


@checks("untestable.follows_time")
def _(case, names):
    """A line within each fortieth of the time explains most of it."""
    day = cells(case, "time").rank()
    for name in names:
        parts = pd.DataFrame({"x": ranks(case, name)[:, 0], "day": day.to_numpy()}).groupby(pd.qcut(day.to_numpy(), 40))
        lines = ((rows.x.to_numpy(), np.vander(rows.day - rows.day.mean(), 2)) for _, rows in parts)
        left = sum((left_over(x, line) ** 2).sum() for x, line in lines)
        assert left < 0.25 * (ranks(case, name) ** 2).sum()


@scene
def one_event(seed):
    return told(small_table(200, seed).assign(label=np.arange(200) == 7), seed)


@scene
def a_trend_beside_a_random_walk_and_a_rare_flag(seed):
    day = np.arange(2500)
    table = small_table(2500, seed).assign(day=day, trend=np.sqrt(day), flag=day % 900 == 9)
    case = Case.of(table.assign(label=table.label + 2 * table.pop("d").cumsum()), time="day", fdr=0.01)
    wording().paragraph(*case.study.evidence().warnings())
    return case


@scene
def a_trait_of_four_shops(seed):
    shop = np.arange(200) % 4
    return told(small_table(200, seed).assign(shop=shop, area=shop % 3 * 10.5), seed, group="shop", fdr=0.01)


@scene
def one_row_with_all_the_weight(seed):
    return told(small_table(100, seed).assign(w=np.where(np.arange(100) == 7, 1e6, 1)), seed, weight="w")


@scene
def no_room_beside_the_controls(seed):
    case = nearly_as_many_controls_as_rows(seed)
    wording().paragraph(*case.study.evidence().warnings())
    return case
