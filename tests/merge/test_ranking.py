from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from featrank import Study
from featrank.merge.disagreement import disagreements
from tests.support import small_table


@pytest.fixture(scope="module")
def planted():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        random.normal(size=(2500, 6)), columns=["plain", "bowl", "left", "right", "fine_noise", "falling"]
    )
    table["copy"] = table.plain + 0.3 * random.normal(size=2500)
    table["coarse_noise"] = random.integers(0, 2, 2500)
    label = (
        table.plain + 0.6 * table.bowl**2 + table.left * table.right - 0.4 * table.falling + random.normal(size=2500)
    )
    return Study(table.assign(label=label), fdr=0.01).merge()


@pytest.mark.parametrize(
    ("feature", "cause", "words"),
    [
        ("bowl", "u_shape", "U shape"),
        ("left", "interaction", "“right”"),
        ("copy", "copy", "“plain”"),
        ("fine_noise", "many_values", "flatter impurity"),
    ],
)
def test_a_planted_disagreement_gets_its_cause(planted, feature, cause, words):
    found = planted.disagreements.loc[feature]
    assert found["cause"] == cause and words in found["sentence"]


def test_agreement_needs_no_sentence_and_an_odd_score_has_no_invented_cause(planted):
    assert "plain" not in planted.disagreements.index
    scores = planted.result.scores.copy()
    scores.loc["falling", "shap"] = 0
    scores.loc["falling", "xgboost"] = 1
    found = disagreements(replace(planted.result, scores=scores)).loc["falling"]
    assert found["cause"] == "unknown" and "no cause was found" in found["sentence"]


@pytest.mark.parametrize(
    ("feature", "words"),
    [
        ("plain", "rises with it"),
        ("falling", "falls with it"),
        ("bowl", "lowest in the middle"),
        ("left", "together with “right”"),
        ("fine_noise", "no clear direction"),
    ],
)
def test_directions(planted, feature, words):
    assert words in planted.feature(feature).direction()


def test_directions_in_a_tail_and_among_rare_or_missing_levels():
    table = small_table(2000)
    level = pd.Series(np.arange(2000) % 40).map("level_{}".format).mask(table.d > 0)
    tail = 1.0 * (table.a < -1.28) - 0.67 * table.a.between(-1.28, -0.67)
    study = Study(table.assign(level=level, label=table.c + 2 * tail + level.notna()), methods=["roc_auc"])
    assert "higher at its lowest values" in study.feature("a").direction()
    assert "higher for its rarer levels than where it is missing" in study.feature("level").direction()


def test_strong_findings_come_first_in_the_order_of_their_size(planted):
    table = planted.table
    assert table["rank"].tolist() == list(range(1, 9))
    assert table["heldout"].iloc[:6].is_monotonic_decreasing
    assert set(table.index[6:]) == {"fine_noise", "coarse_noise"}


def test_without_the_evidence_the_rank_is_the_mean_rank():
    table = Study(small_table(), methods=["roc_auc", "impurity"]).importances()
    assert list(table) == ["feature", "rank", "roc_auc", "mdi", "mdi_oob", "flags"]
    assert table[["roc_auc", "mdi"]].rank(ascending=False).mean(axis=1).is_monotonic_increasing
