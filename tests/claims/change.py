"""What changed since the baseline, by pandas and by plain linear models of the two raw tables."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from scipy import stats
from sklearn.linear_model import LinearRegression

from featrank import Study
from tests.claims import Case, checks, scene, shared


def sides(case):
    return case.params.baseline, case.table


def column(case, name):
    """In each table, with gaps where one lacks it or holds no numbers."""
    before, after = (table.reindex(columns=[name])[name] for table in sides(case))
    return before, after if before.dtype.kind not in "if" else pd.to_numeric(after, errors="coerce")


@shared
def linear(case):
    """Each table's terms, and the baseline's slopes. A gap is an average value."""
    names = sides(case)[0].columns.drop("label")
    both = pd.DataFrame({name: pd.concat(column(case, name), keys=[0, 1]) for name in names})
    terms = pd.get_dummies(both, prefix_sep="=", dtype=float)
    terms = (terms - terms.loc[0].mean()).fillna(0)
    slopes = LinearRegression().fit(terms.loc[0], sides(case)[0].label).coef_
    parts = (terms * slopes).T.groupby(lambda term: term.partition("=")[0]).sum().T
    return parts.loc[0], parts.loc[1]


def errors(case):
    return [
        table.label - sides(case)[0].label.mean() - p.sum(axis=1)
        for table, p in zip(sides(case), linear(case), strict=True)
    ]


def cost(case, name):
    """By how much the squared error grew through a feature's part: errors now follow it, or it tells less."""
    before, after = (
        ((e**2).mean() - ((e + p[name]) ** 2).mean()) for e, p in zip(errors(case), linear(case), strict=True)
    )
    return min(after - before, (errors(case)[1] ** 2).mean() - (errors(case)[0] ** 2).mean())


def has_moved(case, name):
    before, after = column(case, name)
    if before.dtype.kind in "if":
        return stats.ks_2samp(before.fillna(-1e9), after.fillna(-1e9)).pvalue < 0.01
    both = pd.concat([before, after], keys=[0, 1]).reset_index(level=0)
    return stats.chi2_contingency(pd.crosstab(both.level_0.to_numpy(), both[name].to_numpy())).pvalue < 0.01


def sway(case, name):
    before, after = (parts[name] for parts in linear(case))
    return np.hypot(after.mean() - before.mean(), after.std() - before.std())


@checks("change.nothing")
def _(case, has_target):
    assert has_target == ("label" in case.table)
    assert not any(has_moved(case, name) for name in case.table.columns.intersection(sides(case)[0].columns))


@checks("change.loss")
def _(case, loss, losses, is_clear, metric, scores):
    squares = [each.dropna() ** 2 for each in errors(case)]
    assert (loss, metric) == ("squared error", "R²")
    assert losses == pytest.approx([each.mean() for each in squares], rel=0.35)
    assert scores == pytest.approx([1 - v / t.label.var() for v, t in zip(losses, sides(case), strict=True)], abs=0.1)
    assert is_clear == (stats.ttest_ind(*squares).pvalue < 1e-4)


@checks("change.part")
def _(case, name, value):
    assert value == pytest.approx(cost(case, name), rel=0.4)


@checks("change.doubtful")
def _(case, names):
    assert all(has_moved(case, name) and abs(cost(case, name)) < 8 / np.sqrt(len(case.table)) for name in names)


@checks("change.harmful")
def _(case, names, parts):
    assert all(cost(case, name) > 0 for name in names)
    assert [part["name"] for part in parts] == names[: len(parts)]


@checks("change.no_culprit")
def _(case):
    assert all(cost(case, name) < 0.25 for name in linear(case)[0])


@checks("change.harmless")
def _(case, names):
    assert all(has_moved(case, name) and cost(case, name) < 0.25 for name in names)


@checks("change.related")
def _(case, names):
    for name in names:
        error, part = errors(case)[1].dropna(), linear(case)[1][name]
        assert stats.pearsonr(error, part[error.index]).pvalue < 0.01


@checks("change.mean")
def _(case, target, before, after, is_clear, label):
    values = [table[target].dropna() for table in sides(case)]
    assert label is None and [before, after] == pytest.approx([each.mean() for each in values])
    assert is_clear == (stats.ttest_ind(*values).pvalue < 1e-4)


@checks("change.drivers")
def _(case, names, share):
    whole = case.table.label.mean() - sides(case)[0].label.mean()
    assert share == pytest.approx(linear(case)[1][names].sum(axis=1).mean() / whole, abs=0.1)


@checks("change.remainder")
def _(case, column, whole, left):
    assert case.study.change().table[column].sum() + left == pytest.approx(whole)
    if column == "mean_change":
        assert whole == pytest.approx(case.table.label.mean() - sides(case)[0].label.mean())


@checks("change.predictions")
def _(case, before, after, label):
    assert "label" not in case.table and label is None
    assert [before, after] == pytest.approx(
        [sides(case)[0].label.mean() + p.sum(axis=1).mean() for p in linear(case)], abs=0.25
    )


@checks("change.swayed")
def _(case, names):
    assert all(sway(case, name) > 0.2 for name in names)


@checks("change.unswayed")
def _(case, names):
    assert all(has_moved(case, name) and sway(case, name) < 0.2 for name in names)


@checks("change.missing")
def _(case, name, before, after):
    assert [before, after] == pytest.approx([each.isna().mean() for each in column(case, name)])


@checks("change.default")
def _(case, name, value, before, after):
    assert [before, after] == pytest.approx([(each == float(value)).mean() for each in column(case, name)])


@checks("change.factor", "change.offset")
def _(case, name, factor=1, offset=0, is_date=False):
    before, after = column(case, name)
    assert not is_date and stats.ks_2samp(before * factor + offset, after).pvalue > 0.01


@checks("change.renamed", "change.swapped")
def _(case, name, levels):
    before, after = column(case, name)
    exchanged = after.replace(dict(zip(levels, levels[::-1], strict=True)))
    assert before.value_counts(normalize=True).to_dict() == pytest.approx(
        exchanged.value_counts(normalize=True).to_dict(), abs=0.07
    )


@checks("change.new_levels")
def _(case, name, count, share, levels):
    before, after = column(case, name)
    unseen = after[~after.isin(before)]
    assert (count, share) == (unseen.nunique(), pytest.approx(len(unseen) / len(after))) and set(levels) <= set(unseen)


@checks("change.quartiles")
def _(case, name, before, after):
    for said, values in zip((before, after), column(case, name), strict=True):
        assert [float(text.replace("−", "-")) for text in said] == pytest.approx(
            values.quantile([0.25, 0.75]), abs=0.02
        )


@checks("change.share")
def _(case, name, value, before, after):
    old, new = (each.value_counts(normalize=True) for each in column(case, name))
    level = value["text"] if value else ((old - before).abs() + (new - after).abs()).idxmin()
    assert [before, after] == pytest.approx([old[level], new[level]])


@checks("change.only_before")
def _(case, names):
    assert set(names) == set(sides(case)[0]) - {*case.table, "label"}


@checks("change.only_after")
def _(case, names):
    assert set(names) == set(case.table) - set(sides(case)[0])


@checks("change.other_kind")
def _(case, name, before, after):
    assert [before, after] == ["number" if t[name].dtype.kind in "if" else "category" for t in sides(case)]


@checks("change.sizes")
def _(case, rows):
    assert rows == [*map(len, sides(case))]


@checks("change.sampled")
def _(case, read, modelled):
    assert read == [*map(len, sides(case))] and modelled == [case.params.sample_rows] * 2


@checks("change.unknown")
def _(case, count):
    assert count == case.y.isna().sum()


@checks("change.of_baseline")
def _(case):
    assert "label" not in case.table
    assert case.study.data().frame().label.tolist() == pytest.approx(sides(case)[0].label.tolist())


@checks("change.stand_in")
def _(case):
    before, after = (case.params.model.score(t.drop(columns="label"), t.label) for t in sides(case))
    assert before > after + 0.1


def table(seed, rows=1000, slope=1.0):
    random = np.random.default_rng(seed)
    made = pd.DataFrame(random.normal(size=(rows, 5)), columns=["a", "b", "idle", "spare", "extra"])
    made["kind"], made["tag"] = random.choice(["x", "y", "z"], (2, rows), p=[0.6, 0.3, 0.1])
    effects = slope * made.a + made.b + made.kind.map({"x": 0, "y": 0.2, "z": 1})
    return made.assign(label=effects + random.normal(size=rows))


def told(before, after, **keys):
    case = Case(after, Study(after, baseline=before, fdr=0.001, **keys))
    case.study.change().answer(), case.study.change().listing()
    return case


@scene
def a_real_move_among_columns_that_come_and_go(seed):
    after = table(seed + 100).eval("label = label + 0.6").eval("b = b + 0.6")
    after = after.assign(idle=after.idle.where(after.a > 0, 7), spare=np.where(after.a > 0, "up", "down"), late=after.a)
    after = after.assign(kind=after.kind.replace({"y": "Y"}), tag=after.tag.where(after.a < 0, after.tag + "2"))
    return told(table(seed), after.drop(columns="extra"))


@scene
def a_reversed_relation_with_some_targets_to_come(seed):
    after = table(seed + 100, slope=-1)
    after = after.assign(label=after.label.where(after.index < 800), kind=after.kind.replace({"x": "y", "y": "x"}))
    return told(table(seed), after.assign(idle=np.exp(after.idle), tag=after.tag.where(after.extra > 0, "x")))


@scene
def no_target_yet(seed):
    after = table(seed + 100).drop(columns="label")
    case = told(table(seed), after.assign(a=after.a / 12, idle=after.idle + 1), sample_rows=700)
    [*map(case.study.change()._say, case.study._context.data.reading.scope)]
    return case


@scene
def the_target_alone_moves(seed):
    return told(table(seed), table(seed + 100).eval("label = label + 1"))


@scene
def a_cost_too_small_for_so_few_rows(seed):
    after = table(seed + 100, 150)
    return told(table(seed), after.assign(a=after.a.where(after.index % 4 > 0, 0.5)))


@scene
def a_model_that_knows_the_baseline_by_heart(seed):
    before, after = (table(each).drop(columns=["kind", "tag"]) for each in (seed, seed + 100))
    return told(before, after, model=LGBMRegressor(verbose=-1).fit(before.drop(columns="label"), before.label))
