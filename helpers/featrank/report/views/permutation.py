"""The out-of-bag permutation page."""

from matplotlib.axes import Axes

from featrank.errors import unknown
from featrank.methods.permutation import PermutationResult
from featrank.report import charts
from featrank.report.canvas import Figure, embedded
from featrank.report.html import Html, paragraphs
from featrank.report.sentences import model_quality, out_of_bag_caveat, sampled
from featrank.report.views.base import View
from featrank.words import counted, number, percent


class PermutationView(View[PermutationResult]):
    """What each tree of the forest loses on its out-of-bag rows when a feature is shuffled."""

    @property
    def _measures(self) -> dict[str, str]:
        if not self._data.target.classes:
            return {"permutation": "rise in squared error"}
        return {"permutation": "decrease in accuracy", "permutation_brier": "rise in Brier score"}

    def answer(self) -> Html:
        result = self.result
        assert result.score and result.lead
        quality = model_quality(
            result.score,
            f"The random forest of {result.trees} trees",
            sampled(result.rows, self._data, "It was fitted on"),
        )
        rare = result.lead == "permutation_brier" and result.rarest_share is not None
        return (
            quality
            + paragraphs(self._leaders(f"The mean {self._measures[result.lead]} is largest for"), style="lead")
            + paragraphs(
                f"The rarest class has {percent(result.rarest_share or 0)} of the rows. Accuracy barely notices "
                "such a class, so the Brier score leads." * rare
            )
            + out_of_bag_caveat(self._data)
        )

    def plot(self, measure: str | None = None, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure:
        """`permutation` or `permutation_brier` as bars, with two standard errors."""
        measure = measure or str(self.result.lead)
        if measure not in self._measures:
            raise unknown("measure", measure, self._measures)
        table = self.table.sort_values(measure, ascending=False, kind="stable")
        title = f"mean {self._measures[measure]}, ± 2 standard errors"
        return charts.bars(table[measure], title, margins=2 * table[f"{measure}_se"], top=top, ax=ax)

    def other_measure(self) -> Html:
        """For classes, the measure that does not lead."""
        others = [measure for measure in self._measures if measure != self.result.lead]
        return (
            paragraphs(f"The same shuffles, by the {self._measures[others[0]]}:") + embedded(self.plot(others[0]))
            if others
            else Html()
        )

    def cautions(self) -> Html:
        """How much of the chart is noise here."""
        values = self.table[self.result.lead]
        if not (values < 0).any():
            return paragraphs("On this table no value is negative, so the chart gives no hint of how large chance is.")
        return paragraphs(
            f"On this table the lowest value is {number(values.min())}, and only chance makes a value negative. So "
            f"one up to {number(-values.min())} may be chance too. That is passed by "
            f"{counted(int((values > -values.min()).sum()), 'feature')}."
        )
