"""One feature's card."""

from functools import cached_property
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from featrank.facts import Fact, fact
from featrank.merge.ranking import Merged
from featrank.methods.context import Context
from featrank.methods.effects import by_itself
from featrank.methods.evidence.standing import partner_of
from featrank.methods.naming import is_withheld
from featrank.report import effect_facts, feature_charts
from featrank.report.canvas import Figure
from featrank.report.effect_facts import Told
from featrank.report.html import Html, paragraphs, piece
from featrank.report.views.base import sheet_of
from featrank.report.views.effects import output_of
from featrank.report.views.shap import ShapView
from featrank.wording import Sentence, wording


class FeatureView:
    """Everything that is known of one feature."""

    def __init__(self, name: str, context: Context, merged: Merged, shap: ShapView | None) -> None:
        self._context, self._data, self._merged, self._shap = context, context.data, merged, shap
        self._say = wording(context.params.language)
        self.name = self._data.names[self._data.position(name)]

    def _result(self, method: str) -> Any:
        return self._merged.results.get(method)

    @cached_property
    def _alone(self) -> Told:
        return Told(self._data, *by_itself(self._context, self.name))

    @cached_property
    def _told(self) -> Told:
        """The effects stage's measure of it, if there is one."""
        result = self._result("effects")
        if not result or self.name not in result.effects:
            return self._alone
        return Told.of(self._data, result, self.name)

    @property
    def table(self) -> pd.DataFrame:
        """The target's mean in each band or level of the feature, with its standard error."""
        bands = self._told.bands()
        ticks = [effect_facts.place(self._told.feature, band, whole=True, name="tick") for _, band in bands.iterrows()]
        table = bands.set_axis(pd.Index([str(self._say(tick)) for tick in ticks], name="label"))
        return table[["rows", "seen", "seen_error"]].set_axis(["rows", "mean", "error"], axis=1)

    def plot(self, *, of_class: str | None = None, ax: Axes | None = None) -> Figure:
        """The target against the feature: for the class that it moves most, or for `of_class`."""
        return feature_charts.target_against(self._told, self._say, output_of(self._data, of_class), ax)

    def plot_distribution(self, *, ax: Axes | None = None) -> Figure:
        """The feature's own values."""
        return feature_charts.distribution(self._told, self._say, ax)

    def direction(self) -> Sentence:
        """Which way it acts, by the tested shape."""
        found = _directions(self._told) or self._together() or _directions(self._alone)
        return self._say.paragraph(*found or [fact("effects.unclear", feature=self.name)])

    def reported_direction(self) -> Sentence:
        """The same as a report may say it, since a category's direction names its levels."""
        if is_withheld(self._context, self.name):
            return self._say("charts.withheld", feature=self.name)
        return self.direction()

    def _together(self) -> list[Fact]:
        if (effects := self._result("effects")) and (found := effect_facts.together(effects, self.name)):
            return [found]
        partner = (evidence := self._result("evidence")) and partner_of(evidence, self.name)
        return [fact("effects.together", feature=self.name, partner=partner)] if partner else []

    def _standing(self) -> list[Fact]:
        """What the evidence says of it: how sure it is, and which others know the same."""
        evidence, name = self._result("evidence"), self.name
        if not evidence or self._merged.verdicts[name] in ("control", "constant"):
            return []
        table = evidence.table
        row = table.loc[name]
        q_own = row.get("q_own")
        facts = [
            fact("effects.q_values", feature=name, q_value=row["q_value"], q_own=q_own if pd.notna(q_own) else None)
        ]
        mates = [other for other in table.index[table["cluster"] == row["cluster"]] if other != name]
        if stand_ins := evidence.interchangeable.get(name):
            facts.append(fact("evidence.one_of", signal=name, rivals=stand_ins))
        elif row["carried_by"]:
            facts.append(fact("effects.carried", feature=name, by=row["carried_by"]))
        elif row["cluster"] and mates:
            grouped = row["cluster"] in self._context.params.feature_groups
            facts.append(fact("effects.grouped" if grouped else "effects.moves_with", feature=name, others=mates))
        return facts

    def answer(self) -> Html:
        """Which way it acts and by how much, and how sure that is."""
        say, told = self._say, self._told
        size = say.paragraph(*told.contrast()) if told.effect.gap and told.effect.gap.is_clear else None
        return paragraphs(self.direction(), style="lead") + paragraphs(size, say.paragraph(*self._standing()))

    def card(self, *, short: bool = False) -> Html:
        """Its direction, verdict, figures and ranks, as a report shows them. The summary's are `short`."""
        return self._card(withheld=is_withheld(self._context, self.name), short=short)

    def _figures(self, *, short: bool) -> list[Figure]:
        # Where every level is rare, all rows lie in one band, and there is nothing to set side by side.
        plots = [self.plot] if short else [self.plot_distribution, self.plot]
        figures = [plot() for plot in plots if len(self._told.bands()) > 1]
        classes = self._data.target.classes
        # SHAP's model has the leaks in it, so its figure may contradict the summary's line, which has not.
        if self._shap and not (short and figures and self._context.leaks.reasons):
            of_class = classes[self._told.effect.output] if len(classes) > 2 else None
            figures.append(self._shap.plot_dependence(self.name, of_class=of_class))
        return figures

    def _card(self, *, withheld: bool, short: bool = False) -> Html:
        say, row = self._say, self._merged.table.loc[self.name]
        sentences = [self.reported_direction() if withheld else self.direction(), *map(say, self._standing())]
        if short:
            sentences = [] if self._result("effects") and self._told.line_says_all else sentences[:1]
        figures = [] if withheld else self._figures(short=short)
        ranks = {} if short else self._merged.ranks.loc[self.name]
        return piece(
            "card",
            say.paragraph(*sentences),
            say=say,
            name=self.name,
            rank=row.get("rank"),
            verdict=self._merged.verdicts[self.name],
            sentences=sentences,
            figures=[figure.svg() for figure in figures],
            ranks={say.measure(method): f"{place:,}" for method, place in ranks.items()},
        )

    def __repr__(self) -> str:
        return self.answer().text

    def _repr_html_(self) -> str:
        title = paragraphs(sheet_of(self._context, mark_leaks=False).title, style="note")
        return (title + self._card(withheld=False))._repr_html_()


def _directions(told: Told) -> list[Fact]:
    return [each for each in (told.direction(), told.missing()) if each]
