"""Effects, shapes and interactions against known truths and plain references."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.linalg import solve_triangular
from scipy.special import expit, ndtr
from statsmodels.discrete.conditional_models import ConditionalLogit

from featrank import InputError, Study
from tests.benchmarks.effects import graded
from tests.known_effects import KINDS, SHAPES, effects_of
from tests.report.english import english_on
from tests.support import small_table
from tests.truths import persistent


def measured(table, signals=None, **keys):
    roles = ["label", *(keys.get(role) for role in ("time", "group", "weight"))]
    return effects_of(Study(table, target="label", **keys), signals or [name for name in table if name not in roles])


def normal(rows, *names, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, len(names))), columns=names)


@pytest.fixture(scope="module")
def known():
    truth = KINDS["independent"](np.random.default_rng(0), 5000)
    return truth, effects_of(truth.study(), SHAPES)


def test_a_leak_is_said_to_be_left_out_unless_it_is_asked_for():
    table = normal(300, "a", "label")
    view = measured(table.assign(leak=2 * table.label, other=-3 * table.label + 0.01 * table.a), ["a"])
    assert "The results below leave them out." in view.answer().text
    assert "Of these, the results below include only “leak”." in view.of("leak").answer().text
    assert "The results below still include them." in view.of("leak", "other").answer().text


def test_shapes_thresholds_and_plateaus(known):
    _, view = known
    assert view.table["shape"].drop("faint").to_dict() == {k: shape for k, shape in SHAPES.items() if k != "faint"}
    threshold, plateau, line = (view._told(name).direction() for name in ("threshold", "plateau", "line"))
    assert float(threshold["flat_until"]["exact"][0]) == pytest.approx(0.3, abs=0.7) and not threshold["flat_from"]
    assert float(plateau["flat_from"]["exact"][0]) == pytest.approx(0, abs=0.7) and not plateau["flat_until"]
    assert not any(line[mark] for mark in ("flat_until", "flat_from"))


def test_a_number_goes_from_its_10th_to_its_90th_percentile_and_the_files_agree(known):
    truth, view = known
    row, curves = view.table.loc["line"], view.result.files()["effects.csv"]
    ends = [row["effect_from"], row["effect_to"]]
    assert np.array(ends, float) == pytest.approx(truth.table["line"].quantile([0.1, 0.9]), abs=0.01)
    curve = curves[curves["feature"] == "line"].set_index("value")
    assert curve["adjusted"][ends].diff().iloc[-1] == pytest.approx(row["effect"])
    assert curve["rows"].sum() == len(truth.table)
    assert list(view.result.files()["interactions.csv"])[:4] == ["feature", "partner", "size", "q_value"]


def test_intervals_cover_the_truth_in_every_kind_of_table():
    grades = []
    for seed, make in enumerate([*KINDS.values()] * 2):
        truth = make(np.random.default_rng(seed), 2500)
        grades += graded(truth, effects_of(truth.study(seed=seed), SHAPES))
    grades = pd.DataFrame(grades).drop(columns="feature").astype(float)
    assert grades["covers"].mean() >= 0.88 and grades["wrong"].mean() <= 0.05
    assert grades["false_pair"].mean() <= 1 / len(KINDS) and grades["true_pair"].all()


def test_the_two_levels_of_an_effect_find_their_rows_in_the_users_frame():
    table = small_table().assign(kind=lambda table: " " + table.kind)
    row = effects_of(Study(table), ["kind"]).table.loc["kind"]
    assert " red" in {row["effect_from"], row["effect_to"]} <= {*table.kind}


@pytest.mark.parametrize("role", ["time", "group"])
def test_the_interval_is_as_wide_as_the_estimate_varies_when_rows_move_together(role):
    effects = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        x, error = (
            persistent(random, (1000, 2), 0.9) if role == "time" else random.normal(size=(50, 2)).repeat(20, 0)
        ).T
        table = pd.DataFrame(
            {"flag": x > 0, "label": (x > 0) + error, role: np.arange(1000) // (1 if role == "time" else 20)}
        )
        effects.append(measured(table, **{role: role}).table.loc["flag", ["effect", "effect_low", "effect_high"]])
    _, low, high = np.array(effects, float).T
    # Rows taken as independent would give less than half of this.
    assert np.median(high - low) == pytest.approx(4 * np.abs((low + high) / 2).std(), rel=0.4)


def moving_together(role, seed, confounding=0.0):
    """A flag that adds 1. With `confounding` it also tells of the error that its group shares."""
    random = np.random.default_rng(seed)
    if role == "time":
        x, error = persistent(random, (1000, 2), 0.9).T
    else:
        x, shared = random.normal(size=(50, 2)).repeat(20, 0).T
        x, error = x + confounding * shared + random.normal(size=1000), shared + 0.5 * random.normal(size=1000)
    flag = (x > 0).astype(int)
    return pd.DataFrame({"flag": flag, "label": flag + error, role: np.arange(1000) // (1 if role == "time" else 20)})


def slope(table, rows=lambda values: values):
    terms = rows(np.column_stack([table["flag"], np.ones(len(table))]))
    return np.linalg.lstsq(terms, rows(table["label"].to_numpy()))[0][0]


@pytest.mark.parametrize("role", ["time", "group"])
def test_rows_that_move_together_get_generalised_least_squares_in_the_middle_of_the_interval(role):
    apart = np.abs(np.subtract.outer(*[np.arange(1000) // (1 if role == "time" else 20)] * 2))
    root = np.linalg.cholesky(0.9**apart if role == "time" else (apart == 0) + 0.25 * np.eye(1000))
    found = []
    for seed in range(10):
        table = moving_together(role, seed)
        row = measured(table, **{role: role}).table.loc["flag"]
        assert (row["effect_low"] + row["effect_high"]) / 2 == pytest.approx(row["effect"])
        found.append((row["effect"], slope(table, partial(solve_triangular, root, lower=True)), slope(table)))
    effect, generalised, plain = np.array(found).T
    assert np.median(np.abs(effect - generalised)) < 0.01
    assert np.median(np.abs(effect - 1)) < 0.5 * np.median(np.abs(plain - 1))


def test_where_groups_and_their_rows_disagree_the_effect_is_that_within_groups():
    table = moving_together("group", 0, confounding=3)
    assert slope(table) > 2
    view, within = measured(table, group="group"), smf.ols("label ~ flag + C(group)", table).fit().params["flag"]
    assert view.table.at["flag", "effect"] == pytest.approx(within, abs=0.01) and "Within a group" in view.sentence(
        "flag"
    )


def test_a_special_value_is_no_end_of_a_curve():
    table = normal(1500, "score", "e").eval("label = score + e").drop(columns="e")
    table.loc[:299, ["score", "label"]] = table.loc[:299].assign(score=-999, label=lambda t: t.label + 3)
    view = measured(table, special_values=[-999])
    row, plain = view.table.loc["score"], table["score"][300:]
    assert row["shape"] == "rises" and float(row["effect_from"]) == pytest.approx(plain.quantile(0.1), abs=0.01)
    assert view.curves.query("value == '(missing)'")["rows"].tolist() == [300]
    assert "is missing or “-999”" in view.sentence("score")
    assert view._context.data.X.min() == -999


def test_levels_and_controls_match_weighted_least_squares():
    table = (normal(600, "a", "b", "e", "w").assign(a=lambda t: t.a + t.b) > 0).astype(int)
    table = table.assign(label=2 * table.a + 3 * table.b + table.pop("e"), w=1 + 4 * table.w)
    terms, root = np.column_stack([table.a, table.b, np.ones(600)]), np.sqrt(table.w.to_numpy())
    expected = np.linalg.lstsq(terms * root[:, None], table.label * root)[0][0]
    view = measured(table, ["a"], weight="w", controls=["b"])
    assert view.features == ["a"] and view.table.at["a", "effect"] == pytest.approx(expected, rel=1e-4)
    assert measured(table, ["a"], weight="w").table.at["a", "effect"] > expected + 0.5


def test_a_number_that_codes_a_few_rare_months_is_held_equal_at_each():
    random = np.random.default_rng(0)
    month = np.repeat(np.arange(20), [400, 25] * 10)
    called = 1 * (random.random(len(month)) < np.where(month % 2, 0.6, 0.02))
    table = pd.DataFrame({"called": called, "index": 90 + month / 10})
    view = measured(table.assign(label=called + 3 * (month % 2) + random.normal(size=len(month))))
    assert view.table.at["called", "effect_low"] < 1 < view.table.at["called", "effect_high"]


def test_a_chance_that_steps_from_none_to_all_has_an_effect_and_an_interval():
    table = normal(100, "a")
    row = measured(table.assign(label=np.where(table.a > 0, "yes", "no"))).table.loc["a"]
    assert 0.7 < row["effect_low"] < 0.95 and 0.98 < row["effect"] <= row["effect_high"] == 1


def test_a_peak_with_a_narrow_dip_on_its_side_is_irregular():
    table = normal(12_000, "e").assign(a=np.linspace(0, 1, 12_000))
    heights = np.interp(table.a, [0, 0.1, 0.23, 0.36, 0.5, 0.64, 0.77, 0.9, 1], [0, 0, 4, 5, 2.5, 6, 7, 8, 2])
    assert measured(table.assign(label=heights + table.pop("e"))[["a", "label"]]).table.at["a", "shape"] == "irregular"


@pytest.mark.parametrize(("last", "shape"), [(3.9, "rises"), (2, "peak")])
def test_a_rise_that_turns_back_is_a_peak_once_the_turn_is_large(last, shape):
    table = normal(3000, "label").assign(a=np.linspace(0, 1, 3000))
    table["label"] += np.interp(table.a, [0, 0.7, 0.85, 0.98, 1], [0, 2, 4, last, last])
    assert measured(table).table.at["a", "shape"] == shape


def test_a_chance_that_has_reached_one_does_not_fall_again():
    """Far up, `b` is always set, and adds nothing more. A sum of curves takes that off `a`."""
    table = normal(6000, "a", "b").assign(b=lambda table: 1 * ((table.b > 1) | (table.a > 1)))
    is_yes = (table.a > 0.3) | (table.b == 1)
    assert measured(table.assign(label=np.where(is_yes, "yes", "no"))).table.at["a", "shape"] == "rises"


def test_rows_that_follow_each_other_get_an_interval_that_covers_even_without_time():
    spells = normal(60, "a", "e").loc[np.repeat(np.arange(60), 30)].reset_index(drop=True)
    table = (spells + normal(1800, "a", "e", seed=1) / 4).eval("label = a + e")[["a", "label"]]
    found, blind = (measured(table, structure=structure).table.loc["a"] for structure in ("auto", "none"))
    truth = float(found["effect_to"]) - float(found["effect_from"])
    assert found["effect_low"] < truth < found["effect_high"] and not blind["effect_low"] < truth < blind["effect_high"]


def test_a_reversal_is_said():
    table = normal(1000, "a", "b", "e").eval("b = a + 0.7 * b").eval("label = 3 * b - a + e").drop(columns="e")
    view = measured(table)
    assert view.table.at["a", "shape"] == "falls" and "opposite" in view.sentence("a")
    assert "opposite" not in view.sentence("b")


def test_a_level_that_another_column_fixes_is_no_contrast():
    random = np.random.default_rng(0)
    security = random.choice(["No", "Yes", "No internet"], 900)
    internet = np.where(security == "No internet", "None", random.choice(["DSL", "Fibre"], 900))
    label = (security == "No") - 3 * (internet == "None") + random.normal(size=900)
    table = pd.DataFrame({"security": security, "internet": internet, "label": label})
    for signals in (["security"], ["security", "internet"]):
        row = measured(table, signals).table.loc["security"]
        assert {row["effect_from"], row["effect_to"]} == {"No", "Yes"}


def test_a_feature_that_the_signals_fix_has_no_effect_of_its_own():
    table = normal(2000, "months", "fee", "e").eval("total = months + 0.03 * fee").eval("label = months + e")
    asked = measured(table.drop(columns="e"), ["months"]).of("total")
    assert asked.table.at["total", "shape"] == "unclear" and "too little of it is left" in asked.sentence("total")


def test_choosing_among_many_levels_does_not_flatter_the_interval():
    clear = 0
    for seed in range(15):
        table = normal(600, "label", seed=seed).assign(town=np.tile(list("abcdefghijkl"), 50))
        clear += measured(table).table.at["town", "shape"] == "levels"
    assert clear <= 2


@pytest.mark.parametrize("link", [None, expit, ndtr])
def test_correlated_curves_that_add_up_are_no_interaction(link):
    table = normal(6000, "a", "b", "c", "e").eval("b = 0.8 * a + 0.6 * b")
    total, error = table.eval("0.5 * a ** 2 + b + c - 0.5"), table.pop("e")
    assert measured(table.assign(label=ndtr(error) < link(total) if link else total + error)).interactions.empty


def test_an_interaction_has_its_size_in_the_targets_unit():
    table = normal(4000, "a", "b", "c", "e").eval("label = 100 * (a + c + 0.5 * a * b + e)").drop(columns="e")
    (pair,) = measured(table).interactions.itertuples()
    assert {pair.feature, pair.partner} == {"a", "b"} and pair.size == pytest.approx(50, rel=0.15)


def test_several_classes_name_the_class_and_a_missing_value_is_a_band():
    table = normal(1500, "a", "b", "e")
    label = np.where(table.a + 0.5 * table.pop("e") > 0.5, "high", np.where(np.arange(1500) % 2, "odd", "even"))
    view = measured(table.assign(label=label, b=table.b.mask(table.b > 1)), language="zh")
    assert view.table.loc["a", ["effect_class", "shape"]].tolist() == ["high", "rises"]
    assert view.curves.query("value == '(missing)'")["rows"].tolist() == [(table.b > 1).sum()] * 3
    assert view.curves.groupby(["feature", "value"])["seen"].sum().to_numpy() == pytest.approx(1)
    page = view.answer() + view.pairs() + view.cautions() + view.listing()
    assert not english_on(page.markup, ["a", "b", "label", "high", "odd", "even", "table"])
    with pytest.raises(InputError, match="no class “hihg”"):
        view.plot_curve("a", of_class="hihg")


def test_awkward_features_on_request_and_no_signal():
    table = normal(40, "a", "label").assign(same=1, rare=["x"] + ["y"] * 39, gaps=[1.0] + [np.nan] * 39)
    view = effects_of(Study(table, target="label"), [])
    assert view.plot() is None and "No feature is a signal" in view.answer().text and view.curves.empty
    asked = view.of(*view.unmeasured)
    assert asked.features == view.unmeasured and set(asked.table["shape"]) == {"unclear"}
    assert all(asked.sentence(name) for name in asked.features)
    with pytest.raises(InputError, match="Did you mean “rare”"):
        view.of("rarer")


def test_a_category_of_rare_levels_gets_no_figure_and_is_held_equal_all_the_same():
    table = normal(600, "a", "label").assign(family=[f"f{row // 4}" for row in range(600)])
    view = measured(table)
    assert np.isnan(view.table.at["family", "effect"]) and "too rare to compare" in view.sentence("family")
    flagged = table.assign(a=1 * (table.a > 0))
    within = smf.ols("label ~ a + C(family)", flagged).fit().params["a"]
    assert measured(flagged, structure="none").table.at["a", "effect"] == pytest.approx(within, abs=1e-4)


def test_percentiles_within_periods_are_said_as_marks():
    table = normal(2000, "a", "e").eval("label = a + e").drop(columns="e").assign(day=np.arange(2000) // 200)
    said = measured(table, time="day", relative="demean").sentence("a")
    assert "around its 10% mark" in said and "higher at its 90% mark than at its 10% mark" in said


def test_an_effect_that_lies_in_one_tail_is_told():
    table = normal(1000, "age", "e").eval("label = e + 2 * (age < -1.6)").drop(columns="e")
    view = measured(table)
    assert view.table.at["age", "shape"] == "falls" and "not clearly" not in view.sentence("age", plain=True)


def test_an_effect_on_a_chance_is_the_average_comparison_of_a_logistic_fit():
    table = (normal(3000, "a", "b") > 0).astype(int)
    table["label"] = 1 * (np.random.default_rng(1).random(3000) < expit(3 * table.a + 2 * table.b - 4))
    fit, row = smf.logit("label ~ a + b", table).fit(disp=0), measured(table).table.loc["a"]
    effect = fit.get_margeff(dummy=True)
    assert row[["effect", "effect_low", "effect_high"]].tolist() == pytest.approx(
        [effect.margeff[0], *effect.conf_int()[0]], abs=0.005
    )
    assert row[["ratio", "ratio_low", "ratio_high"]].tolist() == pytest.approx(
        np.exp([fit.params["a"], *fit.conf_int().loc["a"]]), rel=0.04
    )


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize("rows", [2, 6])
def test_an_odds_ratio_beside_thousands_of_small_levels_is_that_of_the_conditional_likelihood(rows):
    random, shop = np.random.default_rng(0), np.arange(1200 * rows) // rows
    level = random.normal(size=1200)[shop]
    table = pd.DataFrame(
        {"a": 1 * (level + random.normal(size=len(shop)) > 0), "shop": np.char.add("s", shop.astype(str))}
    )
    table["label"] = 1 * (random.random(len(shop)) < expit(table.a + level - 0.5))
    reference = ConditionalLogit(table.label, table[["a"]], groups=shop).fit(disp=0)
    row = measured(table, ["a"], controls=["shop"], structure="none").table.loc["a"]
    assert np.log(row["ratio"]) == pytest.approx(reference.params["a"], rel=0.07)
    assert np.log(row["ratio_high"] / row["ratio"]) == pytest.approx(1.96 * reference.bse["a"], rel=0.3)


def test_contrasts_choose_the_two_values():
    table = normal(2000, "age", "e").assign(plan=np.tile(["a", "b", "c", "d"], 500))
    table = table.eval("label = age + e + (plan == 'b') + 3 * (plan == 'd')").drop(columns="e")
    found = measured(table, contrasts={"age": [1, -0.5], "plan": ["b", "a"]}).table
    assert found[["effect_from", "effect_to"]].to_numpy().tolist() == [["1", "-0.5"], ["b", "a"]]
    assert (found["effect_low"] < [-1.5, -1]).all() and (found["effect_high"] > [-1.5, -1]).all()
    for given, words in [({"age": [0, 99]}, "whose values run from"), ({"plan": ["a", "z"]}, "no level “z”")]:
        with pytest.raises(InputError, match=words):
            measured(table, contrasts=given)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_control_that_fixes_the_class_leaves_no_effect():
    patient = np.arange(200) // 5
    table = normal(200, "a").assign(patient=np.char.add("p", patient.astype(str)), label=patient % 2)
    row = measured(table, ["a"], controls=["patient"]).table.loc["a"]
    assert row["effect_low"] < 0 < row["effect_high"] and row["effect"] == pytest.approx(0)
