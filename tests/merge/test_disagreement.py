from dataclasses import replace

import pytest

from featrank import Study
from featrank.merge.disagreement import disagreements
from featrank.merge.rescoring import Rescoring
from tests.claims.disagreement import SMALL_MODELS, planted


@pytest.fixture(scope="module")
def summary():
    methods = ["impurity", "roc_auc", "shap", "evidence"]
    return Study(planted(0), fdr=0.01, methods=methods, **SMALL_MODELS).merge()


def with_scores(summary, method, **given):
    """The disagreements, had `method` given these scores."""
    scores = summary.result.scores.copy()
    scores.loc[list(given), method] = list(given.values())
    return {each.feature: each for each in disagreements(replace(summary.result, scores=scores), summary._context)}


@pytest.mark.parametrize(
    ("feature", "cause", "words"),
    [
        ("bowl", "u_shape", "U shape"),
        ("left", "interaction", "alike in “right”"),
        ("copy", "copy", "what it shares with “plain”"),
        ("fine", "many_values", "flatter impurity"),
    ],
)
def test_a_planted_disagreement_gets_its_cause(summary, feature, cause, words):
    found = summary.disagreements.loc[feature]
    assert found["cause"] == cause and words in found["sentence"]


def test_without_roc_auc_a_copy_is_found_by_a_refit(summary):
    merged = replace(summary.result, scores=summary.result.scores.drop(columns="roc_auc"))
    (reason,) = (each.reason for each in disagreements(merged, summary._context) if each.feature == "copy")
    assert reason.kind == "disagreement.copy" and reason["copies"] == ["plain"]


def test_agreement_needs_no_sentence_and_an_odd_score_has_no_invented_cause(summary):
    assert "plain" not in summary.disagreements.index
    assert with_scores(summary, "shap", biased=0)["biased"].cause == "unknown"


def test_a_copy_that_scores_no_higher_takes_no_credit(summary):
    found = with_scores(summary, "shap", plain=0, copy=0)
    assert found["plain"].cause == "unknown" and found["copy"].reason.values.get("method") != "shap"


def test_a_copy_whose_removal_changes_nothing_takes_no_credit(summary):
    # In a real fit it is "plain" that has the credit, so it gains little when "copy" goes.
    assert with_scores(summary, "shap", plain=0, copy=1)["plain"].cause == "unknown"


def test_no_sentence_sets_a_method_above_one_that_ranks_the_feature_better(summary):
    # Beside this leader every feature stands low by SHAP, whatever its rank.
    found = with_scores(summary, "shap", bias=1000)
    ranks = summary.result.scores.assign(shap=lambda scores: scores["shap"].mask(scores.index == "bias", 1000))
    ranks = ranks.rank(ascending=False)
    assert len(found) > 4
    for name, each in found.items():
        assert ranks.at[name, each.contrast["high"]] <= ranks.at[name, each.contrast["low"]]


def test_a_copy_whose_held_out_score_may_be_zero_takes_no_credit(summary):
    evidence = summary.result.results["evidence"]
    unsure = replace(evidence, table=evidence.table.assign(heldout_low=-1.0))
    scores = summary.result.scores[["impurity", "evidence"]]
    merged = replace(summary.result, scores=scores, results=summary.result.results | {"evidence": unsure})
    assert {each.feature: each.cause for each in disagreements(merged, summary._context)}["copy"] == "unknown"


def test_a_score_beside_a_partner_is_of_the_sample_at_hand():
    def score(study):
        return Rescoring(study.merge().result, study._context).auc_given("copy", "plain")

    study = Study(planted(0), methods=["roc_auc"])
    fresh = score(Study(planted(0), methods=["roc_auc"], sample_rows=300))
    assert score(study) != fresh == score(study.with_params(sample_rows=300))
