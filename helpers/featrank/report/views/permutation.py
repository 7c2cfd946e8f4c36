"""The out-of-bag permutation page."""

from matplotlib.axes import Axes

from featrank.errors import unknown
from featrank.facts import Fact, fact
from featrank.methods.permutation import PermutationResult
from featrank.report import charts
from featrank.report.canvas import Figure, embedded
from featrank.report.html import Html, paragraphs
from featrank.report.sentences import forest_quality, out_of_bag_caveat
from featrank.report.views.base import View


class PermutationView(View[PermutationResult]):
    """What each tree of the forest loses on its out-of-bag rows when a feature is shuffled."""

    @property
    def _measures(self) -> dict[str, Fact]:
        """Each column's name in words."""
        classes = {"permutation": "accuracy", "permutation_brier": "brier"}
        error = "deviance" if self._data.target.counts_events else "squared_error"
        measures = classes if self._data.target.classes else {"permutation": error}
        return {column: fact(f"permutation.{name}") for column, name in measures.items()}

    def answer(self) -> Html:
        result, say = self.result, self._say
        assert result.score and result.lead
        leaders = say("permutation.leaders", measure=self._measures[result.lead], leaders=self._leading())
        rare = say("permutation.rare", share=result.rarest_share) if result.lead == "permutation_brier" else None
        return (
            self._leak_warning()
            + paragraphs(leaders, style="lead")
            + forest_quality(say, result.score, result.trees, result.rows, self._data)
            + paragraphs(rare)
            + out_of_bag_caveat(say, self._data)
            + self._rows_note()
        )

    def plot(self, measure: str | None = None, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure:
        """`permutation` or `permutation_brier` as bars, with two standard errors."""
        measure = measure or str(self.result.lead)
        if measure not in self._measures:
            raise unknown("measure", measure, self._measures)
        table = self.table.sort_values(measure, ascending=False, kind="stable")
        title = self._say("permutation.axis", measure=self._measures[measure])
        margins = 2 * table[f"{measure}_se"]
        return charts.bars(table[measure], title, sheet=self._sheet, margins=margins, top=top, ax=ax)

    def other_measure(self) -> Html:
        """For classes, the measure that does not lead."""
        for measure, words in self._measures.items():
            if measure != self.result.lead:
                return paragraphs(self._say("permutation.other", measure=words)) + embedded(self.plot(measure))
        return Html()

    def cautions(self) -> Html:
        """How much of the chart is noise here."""
        values = self.table[self.result.lead]
        if values.min() >= 0:
            return paragraphs(self._say("permutation.none_negative"))
        return paragraphs(self._say("permutation.chance", lowest=values.min(), passed=(values > -values.min()).sum()))

    def listing(self) -> Html:
        """The table as a report shows it."""
        titles = {}
        for column, words in self._measures.items():
            titles[column] = self._say("method.heading", words=words, column=column)
            titles[f"{column}_se"] = self._say("permutation.error")
        return self._listing(self.table, titles)
