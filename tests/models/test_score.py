import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from featrank import Study
from featrank.design import Design
from featrank.design.partitions import Split
from featrank.models.score import baseline_margins, ic_terms, score
from tests import panels


def scored(data, predict):
    splits = Design(data, 0).headline_folds
    return score(data, splits, [predict(split) for split in splits], "unseen rows")


def binary(positives, rows=200):
    label = np.arange(rows) < positives
    return Study(pd.DataFrame({"a": np.random.default_rng(0).normal(size=rows) + 9 * label, "label": label}))._context


@pytest.mark.parametrize("positives", [1, 2, 7, 33])
def test_a_model_that_knows_only_its_folds_base_rate_has_an_auc_of_one_half(positives):
    data = binary(positives).data
    for sign in (1, -1):
        found = scored(data, lambda split, sign=sign: sign * baseline_margins(data, split.train, len(split.test)))
        assert (found.metric, found.value, found.predicts) == ("ROC AUC", 0.5, False)


@pytest.mark.parametrize(("positives", "predicts"), [(1, False), (2, False), (20, True)])
def test_a_score_needs_more_than_a_few_positive_rows(positives, predicts):
    data = binary(positives).data
    found = scored(data, lambda split: 4 * (data.X[split.test] - 4.5))
    assert (found.value, found.predicts) == (1, predicts)


def test_a_good_order_counts_whatever_the_probabilities_and_noise_seldom_does():
    data, random = binary(30).data, np.random.default_rng(0)
    tilted = scored(data, lambda split: 3 + data.X[split.test] / 10)
    assert tilted.skill < 0 and tilted.predicts
    assert not scored(data, lambda split: 3 - data.X[split.test] / 10).predicts
    noise = [scored(data, lambda split: random.normal(3, size=(len(split.test), 1))).predicts for _ in range(100)]
    assert sum(noise) <= 2


def test_the_auc_counts_each_pair_within_a_fold_once():
    data, margins = binary(9, 30).data, np.random.default_rng(1).normal(size=(30, 1))
    folds = [np.r_[0:2, 9:24], np.r_[2:9, 24:30]]
    wins = [margins[i, 0] > margins[j, 0] for fold in folds for i in fold for j in fold if i < 9 <= j]
    splits = [Split(folds[1], folds[0]), Split(folds[0], folds[1])]
    assert score(data, splits, [margins[fold] for fold in folds], "").value == pytest.approx(np.mean(wins))


def test_several_classes_get_an_auc_that_shows_a_gain_beside_a_common_one():
    random = np.random.default_rng(0)
    risk = random.random(4000)
    label = np.where(random.random(4000) < 0.4 * risk, random.choice(["b", "c", "d"], 4000), "a")
    data = Study(pd.DataFrame({"risk": risk, "label": label}))._context.data
    chances, (split,) = np.column_stack([1 - 0.4 * risk, *[0.4 * risk / 3] * 3]), Design(data, 0).headline_folds
    found = scored(data, lambda split: np.log(chances[split.test]))
    expected = roc_auc_score(label[split.test], chances[split.test], multi_class="ovr", average="weighted")
    assert (found.metric, found.value, found.baseline) == ("mean ROC AUC", pytest.approx(expected), 0.5)
    assert expected > 0.6 and not chances.argmax(axis=1).any()


def test_a_panel_is_scored_by_rank_ic_unless_only_its_periods_levels_are_foretold():
    table = panels.panel(np.random.default_rng(0), 60, 200, memory=0, a=0.1, b=0.0)
    data, late = Study(table, time="time", group="asset")._context.data, table[table["time"] >= 160]
    found = scored(data, lambda split: 5 * data.X[split.test, :1])
    daily = panels.ic_by_period(late["a"], late["label"], late["time"])
    assert (found.metric, found.value) == ("rank IC", pytest.approx(daily.mean()))
    assert found.error == pytest.approx(daily.sem(), rel=0.4) and found.predicts and found.skill < 0
    assert not scored(data, lambda split: -data.X[split.test, :1]).predicts
    assert not scored(data, lambda split: data.X[split.test, 1:]).predicts
    flat = scored(data, lambda split: np.zeros((len(split.test), 1)))
    assert (flat.metric, flat.value, flat.predicts) == ("rank IC", 0, False)
    levels = table.groupby("time")["label"].transform("mean").to_numpy()[:, None]
    foretold = scored(data, lambda split: levels[split.test])
    assert (foretold.metric, foretold.predicts) == ("R²", True)


def test_ic_terms_tally_to_the_mean_ic_and_its_error_when_periods_differ_in_size():
    table = panels.panel(np.random.default_rng(0), 80, 400, memory=0, a=1.0)
    table = table[table["asset"] < 10 + table["time"] // 6]
    data, rows = Study(table.drop(columns="asset"), time="time")._context.data, np.arange(len(table))
    estimate = Design(data, 0).tally(1).add(rows, ic_terms(data, rows, data.X.astype(float))[:, None]).estimate()
    daily = panels.ic_by_period(table["a"], table["label"], table["time"])
    assert estimate.mean[0] == pytest.approx(daily.mean()) and estimate.error[0] == pytest.approx(daily.sem(), rel=0.4)
