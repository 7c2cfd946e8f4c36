"""The summary page."""

from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from featrank.merge.disagreement import disagreements
from featrank.merge.ranking import Merged
from featrank.methods.context import Context
from featrank.models.score import Score
from featrank.report import charts, html
from featrank.report.canvas import Figure, embedded
from featrank.report.html import Html, bullets, paragraphs
from featrank.report.sentences import main_model_quality, model_quality, sampled
from featrank.report.views.base import Displayed
from featrank.report.views.evidence import EvidenceView
from featrank.report.views.feature import FeatureView
from featrank.report.views.shap import ShapView
from featrank.stages import STAGES
from featrank.wording import wording
from featrank.words import listed

CARDS = 8
_NAMED_FIRST = 5
_ABSENCES = {
    "missing": "has not been run",
    "failed": "failed",
    "stale": "is stale: it was run on other data or parameters",
}


class MergeView(Displayed):
    """The methods together: one ranking, and why they disagree."""

    def __init__(self, merged: Merged, context: Context) -> None:
        self.result, self._context, self._data = merged, context, context.data
        evidence, shap = merged.results.get("evidence"), merged.results.get("shap")
        self._evidence = EvidenceView(evidence, context) if evidence else None  # type: ignore[arg-type]
        self._shap = ShapView(shap, context) if shap else None  # type: ignore[arg-type]

    @property
    def table(self) -> pd.DataFrame:
        """feature_importances.csv, indexed by feature."""
        return self.result.table.copy()

    @property
    def ranks(self) -> pd.DataFrame:
        """Each feature's rank under each method."""
        return self.result.ranks

    @property
    def agreement(self) -> pd.DataFrame:
        """The rank correlation between each two methods."""
        return self.result.agreement

    @cached_property
    def disagreements(self) -> pd.DataFrame:
        """For each feature that the methods disagree about, the `cause` and a `sentence`."""
        say, found = wording(self._context.params.language), disagreements(self.result, self._context)
        rows = {each.feature: (each.cause, say.paragraph(each.contrast, each.reason)) for each in found}
        return pd.DataFrame(rows.values(), pd.Index(list(rows), name="feature"), ["cause", "sentence"], object)

    @property
    def leaks(self) -> list[str]:
        """The features that are suspected of giving the target away."""
        return list(self._context.leaks.reasons)

    @property
    def score(self) -> Score | None:
        """The headline score. Where there are suspected leaks, it is that of a model without them."""
        score = self.result.score
        return self._context.score_without_leaks if score and self.leaks else score

    def feature(self, name: str) -> FeatureView:
        """One feature's card."""
        return FeatureView(name, self._context, self.result, self._shap)

    @property
    def _is_ranked(self) -> bool:
        return "rank" in self.result.table

    def leaders(self) -> list[str]:
        """The features to name first: those with the verdict `signal`, or without the evidence, the best ranked."""
        table = self.result.table
        if not self._is_ranked:
            return []
        wanted = (table["verdict"] == "signal") if self._evidence else (self.result.scores > 0).any(axis=1)
        return list(table.index[wanted & (table["flags"] == "")][:_NAMED_FIRST])

    def warnings(self) -> list[str]:
        """What changes the conclusion, in short."""
        table, score = self.result.table, self.result.score
        found = {
            f"Suspected of leaking: {listed(table.index[table['flags'] == 'leak'])}.": (table["flags"] == "leak").any(),
            "No feature shows evidence of mattering.": self._evidence and (table["verdict"] == "no_evidence").all(),
            "The model does not clearly beat a guess.": score and not score.predicts,
        }
        return [*(text for text, applies in found.items() if applies), *map(wording(), self._data.reading.warnings)]

    def answer(self) -> Html:
        """Which features matter and which way, whether a model predicts, and the warnings."""
        data = self._data
        if not self._is_ranked:
            return (
                paragraphs("No method has given a result for this table yet, so there is no ranking.", style="lead")
                + self._absences()
            )
        if self._evidence:
            opening = self._evidence.conclusion() + self._evidence.leak_warnings()
        else:
            opening = paragraphs(
                f"These features rank highest for “{data.target.name}”. Without the evidence stage nothing was "
                "checked for chance or for leaks, and even noise gets a rank.",
                style="lead",
            )
        directions = bullets(f"“{name}”: {self.feature(name).direction()}." for name in self.leaders())
        rows = paragraphs(*map(wording(), data.reading.scope))
        warnings = list(map(wording(), data.reading.warnings))
        more = [f"The data page has {len(warnings) - 3} more warnings."] * (len(warnings) > 3)
        return (
            opening
            + directions
            + self._quality()
            + rows
            + paragraphs(*warnings[:3], *more, style="warning")
            + self._absences()
        )

    def _quality(self) -> Html:
        results, score = self.result.results, self.result.score
        if score is None:
            return paragraphs("No model was fitted, so there is no score.")
        main = results.get("xgboost") or results.get("shap")
        if main:
            return main_model_quality(score, main.own_model, main.twin_rows, self._data)  # type: ignore[attr-defined]
        rows = sampled(len(self._context.sample), self._data, "It uses")
        return model_quality(score, "The cross-fitted model" if self._evidence else "The random forest", rows)

    def _absences(self) -> Html:
        params = self._context.params
        source = "PARAMS.yaml" if params.data != "demo" else "demo"
        return paragraphs(
            *(
                f"The {STAGES[name].title} stage {_ABSENCES[why]}. To get it, run "
                f"`notebooks/{STAGES[name].notebook}` with the same parameters, or `featrank run {source} --methods "
                f"{name}`."
                for name, why in self.result.absent.items()
            ),
            style="warning",
        )

    def plot(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure | None:
        """The ranking: held-out importance by verdict, or without the evidence, one method's scores."""
        if self._evidence:
            return self._evidence.plot(top=top, ax=ax)
        if not self._is_ranked:
            return None
        method = next(name for name in ("shap", *self.result.scores) if name in self.result.scores)
        title = f"{self.result.results[method].lead}, in the order of the methods' mean rank"
        return charts.bars(self.result.scores[method], title, top=top, ax=ax)

    def guide(self) -> Html:
        """How to read the figure."""
        if not self._evidence:
            return Html()
        return paragraphs(
            "A bar is how much worse a model predicts unseen rows when that feature is scrambled. A feature with "
            "`signal` is related to the target by more than chance. A `redundant` one is too, but others carry "
            "what it knows. A finding can have a short bar: its effect is sure and small, or shared with a copy. "
            "None of this shows a cause.",
            style="note",
        )

    def listing(self) -> Html:
        """The whole table, as a report shows it."""
        if not self._is_ranked:
            return Html()
        table = self.result.table
        first = [name for name in ("rank", "verdict", "flags", "q_value", "heldout", "cluster") if name in table]
        table = table[[*first, *table.columns.drop(first)]]
        return html.table(table.loc[:, (table != "").any()].rename(columns=lambda name: name.replace("_", " ")))

    def cards(self, top: int = CARDS) -> Html:
        """A card for each of the `top` features."""
        table = self.result.table
        if not self._is_ranked:
            return Html()
        worthy = table[table["verdict"] != "no_evidence"] if self._evidence else table[table["flags"] == ""]
        if worthy.empty:
            return paragraphs("No feature is a finding, so none has a card.")
        more = f"These are the first {top} of {len(worthy):,} {'findings' if self._evidence else 'features'}." * (
            len(worthy) > top
        )
        return html.together(self.feature(name).card() for name in worthy.index[:top]) + paragraphs(more, style="note")

    def plot_ranks(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure:
        """The methods' ranks side by side."""
        ranks = self.ranks.iloc[:top].rename(columns=_title)
        shades = 1 - np.log(ranks) / np.log(max(min(len(self.ranks), 3 * top), 2))
        footnote = charts.shown_of(len(ranks), len(self.ranks))
        return charts.grid(
            shades, ranks.map("{:,}".format), "rank under each method; darker is better", footnote=footnote, ax=ax
        )

    def plot_agreement(self, *, ax: Axes | None = None) -> Figure:
        """The rank correlation between each two methods."""
        agreement = self.agreement.rename(index=_title, columns=_title)
        texts = agreement.map(_correlation)
        return charts.grid(agreement.fillna(0), texts, "rank correlation between methods, over all features", ax=ax)

    def comparison(self) -> Html:
        """Where the methods disagree, why, and how well they agree overall."""
        if self.result.scores.shape[1] < 2:
            return paragraphs("Comparing methods needs two of them.")
        if self._evidence and self._evidence.result.leaks:
            why = paragraphs(
                "Beside a leak the models ignore the other features, so their ranks say little. Drop it, and run again."
            )
        elif self.disagreements.empty:
            why = paragraphs("The methods differ little on the leading features.")
        else:
            why = self._reasons()
        pairs = self.agreement.where(np.triu(np.ones(self.agreement.shape, bool), 1)).stack().dropna()
        overall = Html()
        if len(pairs) > 1 and len(self.result.table) > 2:
            most, least = (" and ".join(map(_title, pair)) for pair in (pairs.idxmax(), pairs.idxmin()))
            overall = paragraphs(
                f"Over all features, {most} agree best ({_correlation(pairs.max())}), and {least} least "
                f"({_correlation(pairs.min())})."
            )
        return embedded(self.plot_ranks()) + why + overall + embedded(self.plot_agreement())

    def _reasons(self) -> Html:
        """At most three sentences for each cause, and then the names of the others."""
        sentences = []
        for _, rows in self.disagreements.groupby("cause", sort=False):
            sentences += list(rows["sentence"].iloc[:3])
            sentences[-1] += f" Much the same holds for {listed(rows.index[3:], 8)}." * (len(rows) > 3)
        return bullets(sentences)


def _correlation(value: float) -> str:
    return "–" if np.isnan(value) else f"{value:.2f}".replace("-", "−")


def _title(method: str) -> str:
    return STAGES[method].title
