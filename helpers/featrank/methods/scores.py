"""The held-out scores that several pages quote. The evidence's models serve where they can."""

from dataclasses import replace

from featrank.methods import evidence
from featrank.methods.context import Context
from featrank.models.score import Score
from featrank.models.twin import cautious_score, needs_twin, twin_score
from featrank.stages import LEAK_KEYS


def model_score(context: Context) -> Score:
    """The score of the user's model on the supplied rows, or else of the XGBoost model's twin or stand-in."""
    found: Score | None
    if own := context.own:
        found = context.remember("own_score", ["sample_rows"], lambda: own.score(context.sample))
    elif needs_twin(context.data, context.params):
        keys = ["xgboost_params", "sample_rows"]
        found = context.remember("twin", keys, lambda: twin_score(context.sample, context.params))
    else:
        weighed = evidence.compute(context)
        found = (score := weighed.score_with_leaks or weighed.score) and replace(score, stands_in=True)
    assert found
    return found


def score_without_leaks(context: Context) -> Score | None:
    """None if no leak is suspected."""
    if not (leaks := context.leaks).reasons:
        return None
    if "evidence" in context.params.methods:
        return evidence.compute(context).score
    others = context.sample.keep(leaks.others(context.sample))
    return context.remember("score_without_leaks", LEAK_KEYS, lambda: cautious_score(others, context.params.seed))  # type: ignore[no-any-return]
