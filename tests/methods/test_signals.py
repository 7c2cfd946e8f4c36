"""The split into `signal` and `redundant`, on tables whose truth is planted."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from featrank import Study
from featrank.additive.blocks import product
from featrank.additive.fit import Fit
from featrank.additive.gram import Swept, gram_of
from featrank.additive.targets import tested as readings
from featrank.design import Design
from featrank.design.partitions import Clusters
from featrank.methods.evidence import fold_orders, models
from featrank.methods.evidence.units import Units
from featrank.signals import candidates
from featrank.signals.products import best_products
from featrank.signals.search import Search
from featrank.signals.stepwise import Item, Stepwise, System
from tests.support import small_table


def ranking(table, **keys):
    return Study(table, target="label", methods=["evidence"], **keys).importances().set_index("feature")


def signals_of(table, **keys):
    verdicts = ranking(table, fdr=0.02, **keys)["verdict"]
    return set(verdicts.index[verdicts == "signal"])


def normal(rows, names, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, len(names))), columns=list(names))


def p_values(table, given, tested, **keys):
    data = Study(table, target="label", trusted=["*"], **keys)._context.data
    units = candidates.Candidates(Design(data, 0), [[j] for j in range(len(data.names))])
    judged = list(map(data.position, tested))
    found = Search(units, judged, list(map(data.position, given))).tests()
    return [found[unit][0] for unit in judged]


def test_the_conditional_test_is_near_the_t_test_of_least_squares():
    table = normal(1500, "abe")
    table = table.assign(b=table.a + table.b, label=table.a + 0.1 * table.b + table.pop("e"))
    exact = sm.OLS(table.label, sm.add_constant(table[["a", "b"]])).fit().pvalues["b"]
    # The slope gets two thirds of the error budget.
    assert np.log10(p_values(table, ["a"], ["b"])[0]) == pytest.approx(np.log10(exact * 1.5), abs=0.6)


@pytest.mark.parametrize("target", ["curve", "product", "classes", "weights", "groups"])
def test_stand_ins_get_no_more_small_p_values_than_chance(target):
    """Each stand-in knows much of the target, and nothing that `a` and `b` do not."""
    random, table, keys = np.random.default_rng(1), normal(2000, "ab"), {}
    mean = np.sin(2 * table.a) + np.abs(table.b) if target == "curve" else table.a + table.a * table.b
    noise = random.normal(size=(61, 2000))
    if target == "groups":
        keys, table["g"] = {"group": "g"}, np.arange(2000) // 20
        noise += random.normal(size=(61, 100))[:, table.g]
    if target == "weights":
        keys, table["w"] = {"weight": "w"}, random.lognormal(size=2000)
    stand_ins = pd.DataFrame({f"s{k}": (mean if k % 2 else table.a) + noise[k] for k in range(60)})
    label = mean + noise[60] > 0 if target == "classes" else mean + noise[60]
    found = np.array(p_values(table.assign(label=label).join(stand_ins), ["a", "b"], stand_ins, **keys))
    assert (found < 0.05).sum() <= stats.binom.ppf(0.995, 60, 0.05) and found.min() > 1e-4


def test_a_faint_effect_of_its_own_is_signal_beside_a_strong_relative():
    table = normal(4000, "abe")
    table["b"] = table.a + 0.6 * table.b
    table = table.assign(c=normal(4000, "c", 1).c, label=lambda t: 2 * t.a + 0.25 * t.b + t.c + t.pop("e"))
    result = ranking(table)
    assert result["verdict"].tolist() == ["signal"] * 3
    assert result.index.tolist() == ["a", "b", "c"]
    nested = [
        sm.OLS(table.label, sm.add_constant(table[list(names)])).fit().rsquared_adj for names in ("a", "ab", "abc")
    ]
    np.testing.assert_allclose(result["adds"], np.diff([0, *nested]), atol=0.002)


def test_a_category_is_not_carried_by_its_noisy_proxy():
    random = np.random.default_rng(0)
    day, stock = np.divmod(np.arange(6000), 60)
    industry = stock % 12
    tilt = random.normal(size=12)[industry]
    table = pd.DataFrame({"day": day, "stock": stock, "industry": np.char.add("i", industry.astype(str))})
    table = table.assign(proxy=tilt + 0.5 * random.normal(size=6000), label=0.3 * tilt + random.normal(size=6000))
    result = ranking(table, time="day", group="stock", sample_rows=600)
    assert result["verdict"].to_dict() == {"industry": "signal", "proxy": "redundant"}
    assert result.at["proxy", "carried_by"] == "industry"


def test_a_trait_of_the_day_that_reshapes_an_effect_is_signal():
    random = np.random.default_rng(0)
    day, hour = np.divmod(np.arange(4800), 24)
    off = day % 7 > 4
    rush = np.isin(hour, [8, 9, 17, 18]) - 1 / 6
    table = pd.DataFrame({"day": day, "hour": hour, "off": off, "noise": random.normal(size=200)[day]})
    assert signals_of(table.assign(label=3 * rush * ~off + random.normal(size=4800)), time="day", sample_rows=480) == {
        "hour",
        "off",
    }


def test_a_pure_interaction_is_found_among_many_columns():
    table = normal(600, ["label", *(f"x{k}" for k in range(150))])
    table["label"] += table.x0 + 0.6 * table.x140 * table.x149
    # Screens as tight as those of a table with thousands of columns.
    with mock.patch.object(models, "MOST_IN_MODEL", 20), mock.patch.object(candidates, "MOST_TERMS", 100):
        result = ranking(table, fdr=0.02)
    assert set(result.index[result["verdict"] == "signal"]) == {"x0", "x140", "x149"}
    np.testing.assert_allclose(result.loc[["x140", "x149"], "share"], 0.18 / 2.36, rtol=0.3)
    assert result.at["x149", "heldout"] > 0, "the folds' screen let it through"


def test_controls_are_held_equal_and_never_judged():
    table = small_table(1000)
    table = table.assign(size=table.a + table.c / 2).drop(columns="c")
    assert "a" in signals_of(table) and "size" not in signals_of(table)
    study = Study(
        table.assign(label=table["size"] - table.b + table.pop("d")), controls=["size"], methods=["evidence"], fdr=0.02
    )
    result = study.importances().set_index("feature")
    assert result["verdict"].to_dict() == {"b": "signal", "a": "redundant", "kind": "no_evidence", "size": ""}
    assert (result.at["size", "flags"], result.at["a", "carried_by"]) == ("control", "size")
    assert result.loc["size", ["q_value", "q_own"]].isna().all()
    assert study.evidence().result.score_of_controls.value == pytest.approx(1.25 / 3.25, abs=0.06)


@pytest.mark.parametrize(("rows", "levels", "keys"), [(150, 15, {}), (1200, 200, {}), (1200, 200, {"group": "pair"})])
def test_a_control_is_held_equal_in_every_level(rows, levels, keys):
    """Its levels are too many to test, and on 1,200 rows some are so rare that they are pooled."""
    random = np.random.default_rng(0)
    town, wealth = random.integers(levels, size=rows), random.normal(size=levels)
    table = normal(rows, ["a", "label"], 1).assign(town=np.char.add("t", town.astype(str)), wealth=wealth[town])
    table["label"] += table.a + 2 * table.wealth
    table = table.assign(pair=town // 2) if keys else table
    assert signals_of(table, controls=["town"], sample_rows=200, **keys) == {"a"}


def test_near_copies_are_one_signal_when_the_rows_leave_no_room_for_it():
    table = normal(300, ["a", "b", "c", "label"])
    table = table.assign(b=table.a + table.b / 10, c=table.a + table.c / 10, label=table.a + table.label)
    with mock.patch.object(candidates, "MOST_TERMS", 0):
        assert len(signals_of(table)) == 1


def test_heavy_tails_are_tested_by_their_ranks_unless_effects_add_up_in_the_values():
    table = small_table(280, 1)[["a", "c"]].assign(town=np.char.add("t", (np.arange(280) % 35).astype(str)))
    table["label"] = np.exp(2 * table.a + table.pop("c"))
    assert ranking(table, controls=["town"]).at["a", "q_own"] < 1e-10

    table = normal(600, ["a", "b", "label", "total"])
    table[["a", "b"]] = np.exp(1.5 * table[["a", "b"]])
    table = table.assign(label=table.a + table.b + table.label, total=(table.a + table.b) * np.exp(table.total / 3))
    assert signals_of(table) == {"a", "b"}


def test_one_row_with_all_the_weight_makes_no_finding():
    result = ranking(small_table(200).assign(w=np.where(np.arange(200) == 3, 1e6, 1)), weight="w")
    assert set(zip(result["verdict"], result["flags"], strict=True)) == {("no_evidence", "untestable")}


def test_signal_means_that_q_own_is_within_the_rate():
    table = small_table(400)
    result = ranking(table.assign(a2=table.a + table.c, flat=1), fdr=0.2)
    assert ((result["q_own"] <= 0.2) == (result["verdict"] == "signal")).all()
    assert (result["q_own"] >= result["q_value"]).all() and result["verdict"].nunique() == 3


def test_the_score_of_the_best_few_is_honest_on_noise():
    table = normal(60, ["label", *(f"x{k}" for k in range(100))])
    best = table.corr()["label"].abs().nlargest(7).index
    assert Study(table[best], target="label").evidence().result.score.value > 0.1, "chosen on all rows, they predict"
    contexts = (Study(table, target="label", seed=seed)._context for seed in range(3))
    assert np.mean([models.Models(each, Units.of(each), []).of_best(6).score.value for each in contexts]) < 0


def test_the_signals_get_no_credit_for_what_could_not_be_tested():
    day = np.arange(600) // 75
    table = normal(600, ["a", "b", "label"]).assign(day=day, year=day // 4)
    study = Study(table.assign(label=table.a + table.label + 4 * table.year), time="day")
    result = study.evidence().result
    assert result.signals == ["a"] and list(result.untestable) == ["year"]
    assert [order[-1] for order in fold_orders(study._context)] == ["year"] * 5
    assert result.signals_fall_short and result.score_of_signals.loss > 3 * result.score.loss


def test_what_had_no_chance_is_untestable():
    day = np.arange(1000)
    table, drift = small_table(1000).assign(day=day, age=20 + day / 365), normal(1000, "e", 1).e.cumsum()
    result = ranking(table.assign(label=table.label + table.age + drift), time="day")
    assert result["flags"][lambda flags: flags != ""].to_dict() == {"age": "untestable"}

    lone = Study(small_table(200).assign(label=np.arange(200) == 3), methods=["evidence"])
    assert (lone.importances()["flags"] == "untestable").all()
    assert "Only 1 row is outside the commonest class" in repr(lone.evidence()) and "predicts:" not in repr(
        lone.evidence()
    )


def test_the_products_of_columns_with_themselves_are_those_with_a_copy():
    random = np.random.default_rng(0)
    columns, score = random.standard_normal((600, 200), np.float32), random.normal(size=(1, 200)) / 14
    itself, clusters = np.eye(len(columns), dtype=bool), Clusters(np.arange(200) % 20)
    mirrored, plain = (best_products(columns, each, itself, score, [clusters]) for each in (columns, columns.copy()))
    np.testing.assert_array_equal(mirrored.partner, plain.partner)
    np.testing.assert_allclose(mirrored.statistic, plain.statistic, atol=1e-3)


def test_of_two_that_sharpen_each_other_the_stronger_leads():
    """Each hides the other, so whichever comes second adds more. A product elsewhere must not turn them round."""
    random = np.random.default_rng(0)
    x = random.normal(size=(5, 2000))
    table = pd.DataFrame({"strong": x[0], "weaker": 0.6 * x[0] + 0.8 * x[1], "c": x[2], "d": x[3]})
    table["label"] = 1.2 * table.strong - table.weaker + 0.3 * table.c * table.d + 0.5 * x[4]
    assert Study(table, sample_rows=400).evidence().result.signals[:2] == ["strong", "weaker"]


def test_terms_of_few_values_that_repeat_each_other_can_be_regressed_on():
    random = np.random.default_rng(0)
    for rows in range(300, 3000, 27):
        counts = random.poisson(0.3, rows)
        terms = (random.normal(size=(12, counts.max() + 1))[:, counts]).astype(np.float32)
        target = random.normal(size=rows)
        fitted = Swept(gram_of(np.vstack([terms, target])), np.arange(12)).slopes @ terms
        np.testing.assert_allclose(fitted, pd.Series(target).groupby(counts).transform("mean"), atol=0.1)


def test_the_search_ends_although_a_product_keeps_bringing_back_a_unit_that_fails():
    context = Study(normal(200, ["a", "b", "label"]))._context
    units = candidates.Candidates(context.design, [[0], [1]])
    fit = Fit.null(readings(context.data)[0].of(context.data), units.ties([]))
    pair = Item((0, 1), [product(*(basis.first(1) for basis in units.bases.values()))])
    system = System([fit], [], [*(Item((unit,), units.blocks([unit])) for unit in (0, 1)), pair])
    search, calls = Stepwise(system, [1], 2, np.ones(3)), iter(range(100))
    # The product passes from outside, and everything fails from within.
    search.outcomes = lambda chosen, leaving=(): (np.array([1, 1, 1e-9 if not chosen else 1]), np.full(3, next(calls)))
    assert search.run({}) == {}


def test_classes_that_are_all_but_told_apart_keep_their_signals_and_get_no_design():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(400, 4)), columns=[*"abcd"])
    table = table.eval("label = a + 0.7 * b > 0").sort_values("label", ignore_index=True)
    # Each day saw one class, in no order.
    table["day"] = pd.Timestamp("2020") + pd.to_timedelta(random.permutation(51)[np.arange(400) // 8], "D")
    study = Study(table, target="label")
    assert not study._context.data.found and {"a", "b"} <= {*study.evidence().result.signals} <= {"a", "b", "day"}
    assert {"a", "b"} <= {*Study(table.drop(columns="day")[::5], target="label").evidence().result.signals}


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_two_causes_take_the_place_of_their_noisy_sum(seed):
    """The sum enters first, and beside it neither part tells much alone."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(400, 10)), columns=list("abcdefghij"))
    table["total"] = table.a + table.b + 0.3 * random.normal(size=400)
    found = ranking(table.assign(label=table.a + table.b + random.normal(size=400)))
    assert (found.loc[["a", "b"], "q_own"] < 0.001).all() and found.at["total", "verdict"] == "redundant"


def test_the_signals_of_a_table_that_is_searched_twice_lead_its_scores_and_its_selection():
    table = normal(12_000, "abcdefghijkl").eval("label = k + 0.5 * l + a").drop(columns="a")
    with mock.patch.multiple(candidates, _MOST_CELLS=150_000, _LEAST_ROWS=1000):
        study = Study(table, sample_rows=2000, fdr=0.02, methods=["evidence", "selection"])
        result, ranks = study.evidence().result, study.importances().set_index("feature")
    assert result.signals == result.order[:2] == list(ranks.index[ranks["selected"]]) == ["k", "l"]
    assert result.score_of_signals.value == pytest.approx(1.25 / 2.25, abs=0.05)


def test_signals_that_only_all_rows_show_come_before_what_the_sample_let_in_by_chance():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(12_000, 12)), columns=list("abcdefghijkl"))
    table["label"] = table.eval("k + 0.05 * (i + j + l) + 0.02 * (a + b + c)") + random.normal(size=12_000)
    with mock.patch.multiple(candidates, _MOST_CELLS=20_000, _LEAST_ROWS=1000):
        result = Study(table, sample_rows=2000, fdr=0.02).evidence().result
    assert set(result.order[:4]) == set(result.signals) == set("ijkl")
