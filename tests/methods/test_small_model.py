import io
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score

from featrank import InputError, Study
from featrank.methods.selection.small import Terms
from featrank.store.tables import as_csv
from tests.panels import factor_panel
from tests.support import points_by_hand, small_table, with_task

METHODS = ["evidence", "selection"]


def messy(rows=1500, seed=0):
    """With gaps, a code, dates, a flag, and a number far from 0."""
    table, random = small_table(rows, seed), np.random.default_rng(seed + 50)
    days, flag, coded = random.integers(0, 900, rows), random.random(rows) < 0.4, random.random(rows) < 0.1
    return table.assign(
        a=(table.a + 1e6).mask(random.random(rows) < 0.1),
        b=table.b.mask(coded, -999),
        opened=pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
        flag=flag,
        label=table.label + days / 300 + 2 * flag + 2 * coded,
    )


def by_hand(model, table):
    """What a spreadsheet would do with one class's rows of model.csv."""
    total = np.full(len(table), model["height"].iloc[0])
    for name, rows in model.iloc[1:].groupby("feature"):
        values, of = table[name], dict(list(rows.groupby("kind")))
        if "day" in of:
            values = (values - pd.Timestamp("1970-01-01")).dt.days
        if "level" in of:
            heights = (
                values.astype(str)
                .str.lower()
                .map(of["level"].set_index("level")["height"])
                .fillna(of["other"]["height"].item())
            )
        else:
            line = of.get("point", of.get("day"))
            heights = pd.Series(np.interp(values, line["value"], line["height"]), table.index)
        if "code" in of:
            heights = values.map(of["code"].set_index("value")["height"]).fillna(heights)
        total += heights.mask(values.isna(), of["missing"]["height"].item())
    return total


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_model_csv_and_pandas_give_the_predictions_of_the_fit(task):
    table = with_task(messy(), task)
    study = Study(table, size=6, structure="none", fdr=0.01)
    model, result, data = study.small_model(), study.selection().result, study._context.data
    assert set(model.feature_names_in_) == {"a", "b", "kind", "opened", "flag", *result.having("filler")}
    file = pd.read_csv(io.BytesIO(as_csv(result.files()["model.csv"])), dtype={"level": str})
    new = messy(200, seed=1).assign(kind=lambda rows: rows.kind.mask(rows.index < 5, "unseen").mask(rows.index > 195))
    columns = [data.position(name) for name in result.selected]
    fitted = data.objective.predictions(Terms(data, columns, [], 0).fitted(columns).margins(data))
    if task == "regression":
        np.testing.assert_allclose(model.predict(new), by_hand(file, new), atol=2e-3)
        np.testing.assert_allclose(model.predict(table), fitted[:, 0], atol=1e-4)
        assert model.score(new, new.label) > 0.7
        return
    assert list(model.classes_) == sorted(set(table.label))
    parts = file.groupby("class") if task == "multiclass" else [("yes", file)]
    chances = np.column_stack([special.expit(by_hand(rows, new)) for _, rows in parts])
    chances = np.c_[1 - chances, chances] if task == "binary" else chances / chances.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.predict_proba(new), chances, atol=1e-3)
    order = [list(model.classes_).index(name) for name in data.target.classes][-fitted.shape[1] :]
    np.testing.assert_allclose(model.predict_proba(table)[:, order], fitted, atol=1e-4)
    assert model.score(table, table.label) > 0.7


def test_it_takes_the_users_own_columns_and_gives_their_own_classes(tmp_path):
    table = small_table(600)
    table = table.assign(
        a=(table.a * 1000 + 5000).map("${:,.2f}".format),
        kind=table.kind.map({"red": "00001", "green": "00002", "blue": "00003"}),
        label=np.where(table.label > 1, 2, 7),
    )
    table.to_csv(path := tmp_path / "table.csv", index=False)
    model, read = pickle.loads(pickle.dumps(Study(path).small_model())), pd.read_csv(path)
    assert list(model.classes_) == [2, 7] and roc_auc_score(read.label == 7, model.predict_proba(read)[:, 1]) > 0.9
    np.testing.assert_array_equal(model.predict_proba(read), model.predict_proba(table[table.columns[::-1]]))
    np.testing.assert_array_equal(model.predict_proba(read)[:1], model.predict_proba(read[:1]))
    assert permutation_importance(model, read, read.label, n_repeats=1).importances_mean.argmax() == 0
    # The heights have a mean of 0, so what was never seen is average.
    each = [special.logit(model.predict_proba(read[:1].assign(kind=kind))[0, 0]) for kind in (1, 2, 3, 9, None)]
    assert each[3] == each[4] == pytest.approx(read.kind.value_counts(normalize=True).sort_index() @ each[:3])
    for wrong, said in ((read.drop(columns="b"), "no column “b”"), (read.assign(b="high"), "fitted on numbers")):
        with pytest.raises(InputError, match=said):
            model.predict(wrong)


def test_it_names_no_level_of_an_absorbed_control_or_of_an_identifier():
    table, shop = small_table(1200), np.arange(1200) % 200
    level = 3 * np.random.default_rng(5).normal(size=200)[shop]
    table = table.assign(shop=np.char.add("secret", shop.astype(str)), a=table.a + level / 3, label=table.label + level)
    table["customer_id"] = np.char.add("secret-", table.index.to_numpy().astype(str))
    study = Study(table, controls=["shop"], keep=["customer_id"], structure="none")
    assert "secret" not in study.selection().result.model.to_csv()
    low, high = study.small_model().predict(table[:2].assign(a=[-1, 1], b=0, kind="red"))
    assert high - low == pytest.approx(4, abs=0.4)


def test_the_scorecard_is_a_logistic_regression_on_the_bins_of_bins_csv():
    table = with_task(messy().drop(columns="opened"), "binary")
    study = Study(table, bins={"b": [-1, 0.25], "kind": [["red"], ["green", "blue"]]})
    card, bins = study.selection().scorecard, study.information().bins()
    assert list(card.points.query("feature == 'b'")["bin"]) == ["(-inf, -1]", "(-1, 0.25]", "(0.25, inf)", "-999"]
    both = card.points.iloc[1:].merge(bins, "left", ["feature", "bin"])
    np.testing.assert_allclose(both["woe_x"], both["woe_y"])
    alone = [
        pd.concat([card.points[:1], rows]).assign(points=lambda each: each.woe.fillna(0))
        for _, rows in card.points[1:].groupby("feature")
    ]
    coded = np.column_stack([points_by_hand(each, table) for each in alone])
    odds = np.exp(-LogisticRegression(C=np.inf).fit(coded, table.label).decision_function(coded))
    np.testing.assert_allclose(points_by_hand(card.points, table), 600 + 20 * np.log2(odds / 50), atol=1)
    assert card.bands["rate"].iloc[0] > 0.9 > 0.1 > card.bands["rate"].iloc[-1]
    assert card.bands["share"] @ card.bands["rate"] == pytest.approx((table.label == "yes").mean())


@pytest.mark.parametrize(("seed", "relative"), [(0, None), (1, "rank")])
def test_the_composite_of_weak_factors_nears_least_squares_on_the_true_ones(seed, relative):
    true = dict(zip("abcde", [0.06, -0.05, 0.04, 0.04, -0.03], strict=True))
    whole = factor_panel(seed, true | {f"noise_{k}": 0 for k in range(5)}, days=700, stocks=100)
    known, later = whole[whole.day < 200], whole[whole.day >= 200]
    study = Study(known, time="day", group="stock", relative=relative, methods=METHODS)
    ranks = whole.groupby("day").rank(pct=True)
    ideal = LinearRegression().fit(ranks.loc[known.index, list(true)], ranks.label[known.index])

    def ic(scores):
        return pd.Series(scores, later.index).groupby(later.day).rank().corr(ranks.label[later.index])

    reached = ic(study.small_model().predict(later.drop(columns="label")))
    assert reached >= 0.95 * ic(ideal.predict(ranks.loc[later.index, list(true)]))
    view = study.selection()
    assert view.composite.at["composite", "ic"] == pytest.approx(reached, abs=0.025)
    assert view.composite.at["composite", "turnover"] == pytest.approx(0.8, abs=0.02)  # new values every day
    assert study.merge().score == view.result.score and view.result.score.is_small


def test_the_headline_stays_with_the_trees_where_features_tell_together():
    table = small_table(1500)
    study = Study(table.assign(label=table.a * table.b + table.pop("c") / 2), methods=METHODS)
    assert set(study.selection().selected) == {"a", "b"}
    assert not study.merge().score.is_small and study.merge().score.value > 0.5 > study.selection().result.score.value
