"""The summary page."""

from functools import cached_property
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from featrank.facts import Fact, fact
from featrank.merge.disagreement import Disagreement, disagreements
from featrank.merge.ranking import Merged
from featrank.methods.context import Context
from featrank.methods.description import target_summary
from featrank.models.score import Score
from featrank.report import agreement, charts, evidence_facts, html
from featrank.report.brief import brief_page
from featrank.report.canvas import Figure, embedded
from featrank.report.event_facts import other_question
from featrank.report.findings import IN_HEADLINE, LEADERS, Findings
from featrank.report.html import Html, bullets, paragraphs
from featrank.report.sentences import reading_warnings
from featrank.report.summary_table import summary_table
from featrank.report.views.base import Displayed, sheet_of
from featrank.report.views.feature import FeatureView
from featrank.stages import STAGES
from featrank.wording import wording

# The figures show this many features. The table has them all.
_TOP = 10
# The data page has the rest of the reading's warnings.
_MOST_DATA_WARNINGS = 2


class MergeView(Displayed):
    """The methods together: one ranking, and why they disagree."""

    def __init__(self, merged: Merged, context: Context) -> None:
        self.result, self._context, self._data = merged, context, context.data
        self._findings, self._say = Findings(merged, context), wording(context.params.language)

    @property
    def _evidence(self) -> Any:
        return self._findings.views.get("evidence")

    @property
    def _is_ranked(self) -> bool:
        return "rank" in self.result.table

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

    @property
    def leaks(self) -> list[str]:
        """The features that are suspected of giving the target away."""
        return self._findings.leaks

    @property
    def score(self) -> Score | None:
        """The headline score. Where there are suspected leaks, it is that of a model without them."""
        return self._findings.score

    @cached_property
    def _disagreements(self) -> list[Disagreement]:
        return disagreements(self.result, self._context)

    @property
    def disagreements(self) -> pd.DataFrame:
        """For each feature that the methods disagree about, the `cause` and a `sentence`."""
        rows = {
            each.feature: (each.cause, self._say.paragraph(each.contrast, each.reason)) for each in self._disagreements
        }
        return pd.DataFrame(rows.values(), pd.Index(list(rows), name="feature"), ["cause", "sentence"], object)

    def feature(self, name: str) -> FeatureView:
        """One feature's card."""
        return self._findings.feature(name)

    def leaders(self) -> list[str]:
        """The features to name first: those with the verdict `signal`, or without the evidence, the best ranked."""
        return self._findings.best[:LEADERS]

    def warnings(self) -> list[Fact]:
        """What changes the conclusion, the gravest first."""
        return [*self._findings.conclusion_warnings(), *self._findings.other_warnings()]

    def brief_page(self) -> bytes | None:
        """brief.html: the findings on one printed page, for a reader who knows no statistics."""
        return brief_page(self._findings) if self._is_ranked else None

    def answer(self) -> Html:
        """Which features matter and by how much, whether a model predicts, and the warnings."""
        return self.opening() + self.details()

    def opening(self) -> Html:
        """The headline, the doubts that change it, and a line for each leader."""
        say, findings, leaders = self._say, self._findings, self.leaders()
        if not self._is_ranked:
            return paragraphs(findings.change, say("summary.no_ranking"), style="lead")
        nothing = evidence_facts.conclusion(findings.evidence, self._data) if findings.evidence and not leaders else []
        return (
            paragraphs(say.paragraph(other_question(self._context)), style="warning")
            + paragraphs(findings.change, say(findings.headline()), style="lead")
            + paragraphs(say.paragraph(*findings.alarms()), style="warning")
            + paragraphs(say.paragraph(*nothing, findings.above_lines()))
            + bullets(map(findings.line, leaders))
            + paragraphs(say.paragraph(findings.strong_pair(leaders)))
        )

    def details(self) -> Html:
        """How far to trust the opening, and then what the analyst may want to change."""
        say, findings, data = self._say, self._findings, self._data
        if not self._is_ranked:
            return self._absences()
        counts, leaks = [], [fact("evidence.leak_advice", names=self.leaks)] * bool(self.leaks)
        scope = [*data.reading.scope, data.reading.language_hint(say.language)]
        scope += [target_summary(data)] * data.target.counts_events
        if how := self._context.params.relative:
            scope.append(fact("relative.applied", how=how, target=data.target.name))
        if evidence := findings.evidence:
            counts = evidence_facts.conclusion(evidence, data)[: bool(findings.best)]
            counts += evidence_facts.sufficiency(evidence)[-1:] * evidence.signals_fall_short
            leaks, scope = evidence_facts.leaks(evidence)[1:], scope + evidence_facts.provisos(evidence, data)
        selection = findings.views.get("selection") if findings.best else None
        left_out = reading_warnings(self._context)[_MOST_DATA_WARNINGS:]
        warnings = [each for each in findings.other_warnings() if each not in left_out]
        warnings += [fact("summary.more_warnings", count=len(left_out))] * bool(left_out)
        return (
            paragraphs(say.paragraph(*self._quality()), say.paragraph(*counts, selection and selection.difference()))
            + paragraphs(say.paragraph(*leaks), *map(say, warnings), style="warning")
            + self._absences()
            + paragraphs(say.paragraph(*scope), style="note")
        )

    def _quality(self) -> list[Fact]:
        if (score := self.score) is None:
            return [fact("summary.no_model")]
        own = score.scored_on == "supplied rows"
        values = {key: getattr(score, key) for key in ("metric", "value", "baseline", "scored_on")}
        told = [fact("summary.no_better")] * (not score.predicts and not self._findings.best)
        return [
            *told,
            fact("summary.score", **values, without=self.leaks, own=own),
            *[fact("method.fair_if_unseen")] * own,
            *[fact("selection.of_small")] * score.is_small,
        ]

    def _absences(self) -> Html:
        say, source = self._say, "demo" if self._context.params.data == "demo" else "PARAMS.yaml"
        absences = [
            say(
                "summary.absent",
                stage=say.term(name, "stages"),
                why=why,
                notebook=f"notebooks/{STAGES[name].notebook}",
                command=f"featrank run {source} --methods {name}",
            )
            for name, why in self.result.absent.items()
        ]
        return paragraphs(*absences, style="warning")

    def plot(self, *, top: int = _TOP, ax: Axes | None = None) -> Figure | None:
        """The ranking: the signals' shares, or without the evidence, one method's scores."""
        if self._evidence:
            return self._evidence.plot(top=top, ax=ax, faded=self._findings.flagged("faded"))
        if not self._is_ranked:
            return None
        method = next(name for name in ("shap", *self.result.scores) if name in self.result.scores)
        title = self._say("summary.by_mean_rank", measure=self.result.results[method].lead)
        return charts.bars(self.result.scores[method], title, sheet=sheet_of(self._context), top=top, ax=ax)

    def guide(self) -> Html:
        """How to read the figure."""
        return paragraphs(self._say("summary.guide") if self._evidence and self._findings.best else None, style="note")

    def listing(self) -> Html:
        """Every feature, with the columns that people act on. The others are in the file beside it."""
        return summary_table(self._findings) if self._is_ranked else Html()

    def cards(self, top: int = IN_HEADLINE) -> Html:
        """A card for each of the `top` features that `leaders` begins."""
        if self._evidence and not self._findings.best:
            return paragraphs(self._say("summary.no_cards"))
        return html.together(self.feature(name).card(short=True) for name in self._findings.best[:top])

    def plot_ranks(self, *, top: int = _TOP, ax: Axes | None = None) -> Figure:
        """The methods' ranks side by side."""
        return agreement.plot_ranks(self.result, sheet_of(self._context), top, ax)

    def plot_agreement(self, *, ax: Axes | None = None) -> Figure:
        """The rank correlation between each two methods."""
        return agreement.plot_agreement(self.result, sheet_of(self._context), ax)

    def comparison(self) -> Html:
        """Where the methods disagree, why, and how well they agree overall."""
        say = self._say
        if self.result.scores.shape[1] < 2:
            return paragraphs(say("summary.needs_two"))
        if self.leaks:
            return paragraphs(say("summary.beside_a_leak")) + embedded(self.plot_ranks())
        why, overall = agreement.reasons(say, self._disagreements), agreement.overall(say, self.result)
        return embedded(self.plot_ranks()) + why + overall
