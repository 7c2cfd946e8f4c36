from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from statsmodels.stats.outliers_influence import variance_inflation_factor

from featrank import Study
from featrank.data.examples.credit import generate
from featrank.errors import InputError
from featrank.methods.bins.binner import Binner
from featrank.methods.bins.binning import best_starts
from featrank.methods.bins.measures import Counts
from featrank.methods.information.feature import examine
from tests.claims.information import bin_of, psi_of, woe_coded


def examined(table, **keys):
    """The figures and the bins, without the verdicts, which take far longer."""
    context = Study(table, target="label", **keys)._context
    binner = Binner(context.design, context.params)
    found = {name: examine(binner, column, np.arange(1))[0] for column, name in enumerate(context.data.names)}
    figures = pd.DataFrame([each.figures for each in found.values()], list(found))
    return figures, {name: pd.DataFrame(each.bins) for name, each in found.items()}


def outcome(random, log_odds):
    return (random.logistic(size=len(log_odds)) < log_odds).astype(int)


@pytest.fixture(scope="module")
def credit():
    return Study("demo:credit", time="month", special_values={"bureau_score": [-999]}, sample_rows=2000).information()


@pytest.mark.parametrize("weighted", [False, True])
def test_on_given_bins_the_figures_are_optbinnings(weighted):
    from optbinning import OptimalBinning

    table = generate(3000).assign(w=np.random.default_rng(0).integers(1, 4, 3000) if weighted else 1)
    figures, bins = examined(table.drop(columns="month"), weight="w", special_values=[-999])
    for name in ("bureau_score", "age", "income"):
        edges = bins[name]["high"].dropna().tolist()[:-1]
        fixed = {"user_splits": edges, "user_splits_fixed": [True] * len(edges), "monotonic_trend": None}
        repeated = table.loc[table.index.repeat(table["w"])]
        theirs = OptimalBinning(special_codes=[-999], **fixed).fit(repeated[name], repeated["label"]).binning_table
        their_bins = theirs.build(add_totals=False).query("Count > 0")
        assert bins[name]["woe"].tolist() == pytest.approx((-their_bins["WoE"]).tolist())
        assert bins[name]["rate"].tolist() == pytest.approx(their_bins["Event rate"].tolist())
        assert figures.loc[name, ["iv", "ks", "gini"]].tolist() == pytest.approx([theirs.iv, theirs.ks, theirs.gini])


def test_cutting_the_raw_column_at_the_written_edges_gives_the_counts():
    random = np.random.default_rng(0)
    z = random.normal(size=6000)
    table = pd.DataFrame(
        {
            "plain": z,
            "tenths": z.round(1),
            "beyond_float32": 20_000_000 + np.clip(z * 300, -900, 900).round() + 40_000 * (z > 3),
            "finer_than_float32": 1 + z * 1e-7 + (z > 3),
            "centred": 1.7e12 + (z * 1e4).round(),
            "tiny": z * 1e-20,
            "huge": z * 1e200,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta((z * 50).round(), "D"),
            "moment": pd.Timestamp("2020-01-01") + pd.to_timedelta((z * 1e8).round(), "s"),
            "coded": np.where(z < -1, -999.9, np.where(z > 1.5, np.nan, z)),
        }
    )
    names = list(table)
    table["label"] = outcome(random, 2 * z)
    _, bins = examined(table, features=names, special_values=[-999.9])
    for name in names:
        counts = table["label"].groupby(bin_of(table[name], bins[name])).agg(["size", "sum"])
        assert len(bins[name]) > 2, name
        assert counts.to_numpy().tolist() == bins[name][["rows", "positives"]].to_numpy().tolist(), name


def test_the_search_finds_the_best_of_all_partitions():
    random = np.random.default_rng(0)
    for turn_cost in (0, 0.3, 0.8, 100) * 5:
        worth, woe = random.normal(0.3, 1, size=(2, 8, 8))
        worth[random.random((8, 8)) < 0.2] = -np.inf

        def total(starts, worth=worth, woe=woe, turn_cost=turn_cost):
            spans = [(end, start) for start, end in pairwise([0, *np.flatnonzero(starts), 7])]
            turns = np.count_nonzero(np.diff(np.sign(np.diff([woe[span] for span in spans]))))
            return sum(worth[span] for span in spans) - turn_cost * turns

        best = max(total((0, *starts)) for starts in product([0, 1], repeat=6))
        assert total(best_starts(worth, woe, turn_cost)) == pytest.approx(best)


def test_bins_have_a_least_size_and_turn_only_where_the_data_do():
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.normal(size=(8000, 34))).add_prefix("x")
    table["label"] = outcome(random, table.x0 - 0.5 * table.x1 + 0.4 * table.x2**2 - 0.4 * table.x3**2 - 1)
    figures, bins = examined(table)
    assert figures["shape"].tolist()[:4] == ["rising", "falling", "valley", "peak"]
    assert figures["shape"][4:].isin(["rising", "falling"]).sum() >= 28
    assert min(each["rows"].min() for each in bins.values()) >= 400
    assert abs(figures["iv_heldout"][4:].mean()) < 0.001 < figures["iv"][4:].mean()


def test_a_rare_flag_keeps_its_bin_and_rare_levels_share_one():
    random = np.random.default_rng(2)
    flag, level = random.random(4000) < 0.02, random.choice(["a", "b", "unknown"], 4000).astype(object)
    level[:300] = [f"rare {k // 10}" for k in range(300)]
    table = pd.DataFrame({"flag": flag.astype(int), "level": level, "label": outcome(random, 3 * flag - 2)})
    _, bins = examined(table, special_values={"lev*": ["unknown"]})
    assert bins["flag"]["rows"].tolist() == [(~flag).sum(), flag.sum()]
    assert sorted(zip(bins["level"]["levels"].map(len), bins["level"]["rows"], strict=True)) == sorted(
        [(30, 300), (0, (level == "unknown").sum()), (1, (level == "a").sum()), (1, (level == "b").sum())]
    )


def test_held_out_iv_is_the_training_rows_woe_against_the_held_out_shares():
    table = generate(3000)[["channel", "branch", "label"]].assign(part=np.where(np.arange(3000) % 3, "train", "test"))
    train, test = table[table.part == "train"], table[table.part == "test"]
    figures, _ = examined(table, fold="part")
    _, bins = examined(train.drop(columns="part"))
    woe = pd.Series(woe_coded(test["channel"], bins["channel"]), test.index).groupby(test["label"]).mean()
    assert figures.loc["channel", "iv_heldout"] == pytest.approx(woe[1] - woe[0])
    assert figures.loc["channel", "psi_period"] == "test"
    assert figures.loc["channel", "psi"] == pytest.approx(psi_of(train["channel"], test["channel"]))


def test_an_empty_cell_keeps_its_sign_and_gives_no_infinity():
    rows = np.array([[900.0, 1, 0, 0], [40, 0, 10, 0]])
    assert np.sign(Counts(rows, rows).woe).tolist() == [-1, -1, 1, 0]
    random = np.random.default_rng(3)
    label = np.arange(200) % 10 == 0
    table = pd.DataFrame({"perfect": label * 1.0, "constant": 1, "all_codes": -999, "x": random.normal(size=200)})
    table = table.assign(late=table.x.where(table.index >= 160), t=table.index // 10, label=label & (table.index > 60))
    figures, bins = examined(table, time="t", special_values=[-999])
    assert np.isfinite(figures[["iv", "iv_heldout", "ks", "gini", "psi"]]).all(axis=None)
    assert not any(
        np.isinf(each.drop(columns=["low", "high"]).select_dtypes("number")).any(axis=None) for each in bins.values()
    )
    assert figures.loc["constant", ["iv", "ks", "gini", "psi"]].tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize("seed", range(3))
def test_neither_chance_nor_a_shock_to_each_day_makes_a_flip(seed):
    random = np.random.default_rng(seed)
    day = np.arange(20_000) // 200
    table = pd.DataFrame(random.normal(size=(100, 15))[day]).add_prefix("daily ").assign(day=day)
    table["steady"] = random.normal(size=len(day))
    table["label"] = outcome(random, table["steady"] + random.normal(size=100)[day])
    figures, _ = examined(table, time="day")
    assert (figures["flip_period"] == "").all() and not figures.loc["steady", "shifted"]


def test_weights_count_in_the_missing_rate_and_the_quartiles():
    table = generate(2000)[["income", "label"]]
    table["w"] = np.where(table["income"] > 5000, 3, 1)
    figures, _ = examined(table, weight="w")
    repeated = table["income"].repeat(table["w"])
    assert figures.loc["income", "missing_rate"] == pytest.approx(repeated.isna().mean())
    assert figures.loc["income", "min":"max"].tolist() == pytest.approx(
        repeated.quantile([0, 0.25, 0.5, 0.75, 1]), abs=10
    )


@pytest.mark.parametrize(
    "special, kind", [({"incom": [1]}, "unknown.name"), ({"income": ["refused"]}, "information.unfit_code")]
)
def test_special_values_that_cannot_be_meant_are_refused(special, kind):
    with pytest.raises(InputError) as error:
        examined(generate(200), special_values=special)
    assert error.value.kind == kind


def test_the_example_s_planted_truths_are_found(credit):
    table = credit.table
    assert table.index[0] == "bureau_score" and credit.bins("bureau_score")["bin"].iloc[-1] == "-999"
    assert table.loc["age", "shape"] == "valley"
    assert (
        list(table.index[table["shifted"]]) == ["enquiries"] == [s["feature"] for s in credit.warnings()[0]["shifts"]]
    )
    assert list(table.index[table["flip_period"] != ""]) == ["channel"]
    assert "the bin “partner” has a higher rate" in credit.answer()._repr_html_()
    assert table.loc["branch", "iv"] > 0.1 and table.loc["branch", "iv_heldout"] < 0.02
    assert table.loc["utilisation_3m", ["verdict", "correlated_with"]].tolist() == ["redundant", "utilisation"]


def test_the_other_figures_are_those_of_the_libraries(credit):
    raw, table = generate(), credit.table
    coded = pd.DataFrame({name: woe_coded(raw[name], credit.bins(name)) for name in table.index})
    assert table["gini"].tolist() == pytest.approx([2 * roc_auc_score(raw["label"], coded[name]) - 1 for name in coded])
    closest = [coded.iloc[:, :k].corrwith(coded.iloc[:, k]).abs().max() for k in range(1, len(table))]
    assert table["correlation"].abs().tolist()[1:] == pytest.approx(closest, abs=1e-5)
    chosen = coded.loc[:, table["selected"]].assign(intercept=1.0).to_numpy()
    factors = [variance_inflation_factor(chosen, k) for k in range(chosen.shape[1] - 1)]
    assert table["vif"].dropna().tolist() == pytest.approx(factors, abs=1e-4)
    scores = raw["bureau_score"][raw["bureau_score"] != -999]
    assert table.loc["bureau_score", "min":"max"].tolist() == scores.quantile([0, 0.25, 0.5, 0.75, 1]).tolist()


def test_given_bins_replace_the_automatic_ones():
    """An edge past all values parts nothing, and the levels that no group names share a bin."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.integers(0, 100, 900) / 10, "grade": random.integers(0, 7, 900)})
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 99, 900), "D")
    given = {"x": [7, 0.3, 50], "grade": [1, [2, 3], [0, 6]], "day": ["2024-02-01"]}
    _, bins = examined(table.assign(label=random.integers(0, 2, 900)), bins=given, structure="none")
    assert list(bins["x"]["bin"]) == ["(-inf, 0.3]", "(0.3, 7]", "(7, inf)"]
    assert list(bins["x"]["rows"]) == list(pd.cut(table.x, [-1, 0.3, 7, 10]).value_counts(sort=False))
    assert list(bins["grade"]["bin"]) == ["1", "2 | 3", "0 | 6", "4 | 5"]
    assert list(bins["grade"]["rows"]) == [table.grade.isin(each).sum() for each in ([1], [2, 3], [0, 6], [4, 5])]
    assert bins["day"]["rows"].iloc[0] == (table.day <= "2024-02-01").sum()
