"""Sentences that several pages share."""

from featrank.data.dataset import Dataset
from featrank.facts import Fact, fact
from featrank.methods.context import Context
from featrank.methods.scores import score_without_leaks
from featrank.models.score import RANK_IC, Score
from featrank.report.html import Html, paragraphs
from featrank.wording import Sentence, Wording


def score_fact(score: Score) -> Fact:
    """A phrase such as “ROC AUC 0.866, against 0.5 for a baseline that ignores the features”."""
    return fact("method.score", metric=score.metric, value=score.value, baseline=score.baseline, error=score.error)


def quality(say: Wording, score: Score, model: Fact, *remarks: Fact | Sentence | None) -> Html:
    """How well a model predicts; a warning if it does not. `model` names it, as `method.forest` does."""
    values = {"model": model, "score": score_fact(score), "rows": score.rows, "scored_on": score.scored_on}
    if not score.telling:
        verdict = fact("method.untested", **values)
    elif score.metric == RANK_IC:  # it is judged by its ranking, whatever its loss
        verdict = fact("method.ranks" if score.predicts else "method.does_not_rank", **values)
    else:
        losses = {"loss_name": score.loss_name, "loss": score.loss, "baseline_loss": score.baseline_loss}
        kind = "method.only_orders" if score.only_orders else "method.predicts" if score.predicts else "method.guesses"
        verdict = fact(kind, **values, **losses)
    return paragraphs(say.paragraph(verdict, *remarks), style="" if score.predicts else "warning")


def main_quality(say: Wording, score: Score, own_model: str | None, twin_rows: int, data: Dataset) -> Html:
    """The quality of the user's own model, or else of the XGBoost model."""
    sample = on_sample(twin_rows, data)
    if own_model:
        return quality(say, score, fact("method.own_model", kind=own_model), sample, fact("method.fair_if_unseen"))
    source = fact("method.stand_in" if score.stands_in else "method.twin")
    return quality(say, score, fact("method.xgboost"), source, on_screen(score), sample)


def forest_quality(say: Wording, score: Score, trees: int, rows: int, data: Dataset) -> Html:
    return quality(say, score, fact("method.forest", trees=trees), on_sample(rows, data))


def out_of_bag_caveat(say: Wording, data: Dataset) -> Html:
    keys = [key for key in ("time", "group", "fold") if getattr(data, key) is not None]
    return paragraphs(say("method.out_of_bag", keys=keys) if keys else None, style="warning")


def on_sample(rows: int, data: Dataset) -> Fact | None:
    """That only a sample of the rows was used, if so."""
    return fact("method.sample", rows=rows, total=len(data)) if rows < len(data) else None


def on_screen(score: Score | None) -> Fact | None:
    """That the scored model had only some of a wide table's features, if so."""
    return fact("method.screened", features=score.screened_to) if score and score.screened_to else None


def reading_warnings(context: Context) -> list[Fact]:
    return context.data.reading.warnings


def rescaled_fact(data: Dataset) -> Fact:
    return fact("xgboost.rescaled", target=data.target.name, mean=data.y.mean(), deviation=data.y.std())


def leak_warning(say: Wording, context: Context, shown: list[str] | None = None) -> Html:
    """Which features are suspected of leaking, and the score to believe: that of a model without them.

    `shown` are the features of a page that does not have them all.
    """
    leaks = list(context.leaks.reasons)
    if not leaks:
        return Html()
    suspected, score = fact("method.leaks", names=leaks), score_without_leaks(context)
    honest = None
    if score:
        values = {"score": score_fact(score), "rows": score.rows, "scored_on": score.scored_on}
        honest = fact("method.without_leaks", names=leaks, **values)
    included = [name for name in leaks if shown is None or name in shown]
    kind = "leaks_included" if included == leaks else "leaks_in_part" if included else "leaks_left_out"
    below = fact(f"method.{kind}", names=included or leaks)
    return paragraphs(say.paragraph(suspected, honest, on_screen(score), below), style="warning")
