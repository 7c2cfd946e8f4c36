"""The SHAP page."""

from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from featrank.errors import InputError, unknown
from featrank.facts import Fact, fact
from featrank.methods.description import ALIKE, alike_pairs
from featrank.methods.naming import is_withheld
from featrank.methods.shap import Explanation, ShapResult, explain_rows, explained_rows, plotted_rows
from featrank.report import canvas, charts, feature_charts, shap_charts
from featrank.report.canvas import Figure
from featrank.report.html import Html, heading, paragraphs
from featrank.report.sentences import main_quality, rescaled_fact
from featrank.report.views.base import View

_COMPARED_LEADERS = 10
# More classes than this would make the page long and slow. `of_class` draws any other.
_MOST_CLASSES = 12


class ShapView(View[ShapResult]):
    """How far each feature moves the model's predictions, on the whole and for single rows."""

    @cached_property
    def _plotted(self) -> Explanation:
        return plotted_rows(self._context, self.result.rows)

    @cached_property
    def _whole(self) -> Explanation:
        rows = explained_rows(self._context, self.result.rows)
        return self._plotted if len(rows) == len(self._plotted.rows) else explain_rows(self._context, rows)

    @property
    def _unit(self) -> str:
        target = self._data.target
        if self.result.unit != "target":
            return self._say.term(self.result.unit, "shap")
        if self._relative:
            return self._say("relative.target", target=target.name, how=self._relative)
        return target.unit or target.name

    @property
    def _relative(self) -> str | None:
        """How the target that the model predicts was changed. The user's own model predicts it as it was."""
        return None if self.result.own_model else self._context.params.relative

    @property
    def _largest_class(self) -> str | None:
        return None if self.result.by_class is None else str(self.result.by_class.sum().idxmax())

    def _of_class(self, explanation: Explanation, of_class: object) -> tuple[np.ndarray, np.ndarray, str | None]:
        """One class's values (features, rows), the outputs that they add up to, and its label."""
        classes = self._data.target.classes
        if not classes:
            return explanation.values[0], explanation.margins[:, 0], None
        label = (self._largest_class or classes[1]) if of_class is None else str(of_class)
        if label not in classes:
            raise unknown("class", label, classes)
        output = classes.index(label) if len(classes) > 2 else 0
        values, margins = explanation.values[output], explanation.margins[:, output]
        if len(classes) == 2 and label == classes[0]:
            return -values, (self.result.unit == "probability") - margins, label
        return values, margins, label

    def answer(self) -> Html:
        result, data, say = self.result, self._data, self._say
        assert result.score
        plotted = len(self._plotted.rows)
        rows = None if self._context.spread else fact("shap.rows", rows=result.rows, total=len(data), plotted=plotted)
        return (
            self._leak_warning()
            + paragraphs(say("shap.leaders", leaders=self._leading()), style="lead")
            + paragraphs(say(self._scale()))
            + main_quality(say, result.score, result.own_model, result.twin_rows, data)
            + paragraphs(say.paragraph(rows, result.engine), say(rescaled_fact(data)) if result.rescaled else None)
            + self._rows_note("explained", rows=result.rows, plotted=plotted)
        )

    def _scale(self) -> Fact:
        classes, values = self._data.target.classes, {"scale": self.result.unit, "target": self._data.target.name}
        if self._relative and self.result.unit == "target":
            return fact("relative.applied", how=self._relative, target=values["target"])
        if self._data.target.counts_events and self.result.unit == self._data.objective.scale:
            return fact("events.shap_scale", is_hazard=self._data.duration is not None)
        if len(classes) > 2:
            return fact("shap.of_classes", **values, classes=len(classes), label=self._largest_class)
        return fact("shap.of_class", **values, label=classes[1]) if classes else fact("shap.of_number", **values)

    def cautions(self) -> Html:
        """Whether the leading features have copies to share their credit with."""
        data, leaders = self._data, list(self.table.index[:_COMPARED_LEADERS])
        names = [name for name in leaders if not data.features[data.position(name)].levels]
        if len(names) < 2:
            return Html()
        pairs = [fact("shap.pair", first=first, second=second) for first, second in alike_pairs(data, names)]
        said = (
            fact("shap.alike", pairs=pairs, limit=ALIKE) if pairs else fact("shap.unalike", names=leaders, limit=ALIKE)
        )
        return paragraphs(self._say(said))

    def values(self, of_class: str | None = None) -> pd.DataFrame:
        """The SHAP values of every row that was explained, indexed by their position among the rows used.

        Unless `of_class` names one, they are of the positive class, or of the class with the largest values.
        """
        return pd.DataFrame(self._of_class(self._whole, of_class)[0].T, self._whole.rows, self._data.names)

    def plot(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure:
        """Mean |SHAP| as bars."""
        title = self._say("shap.mean_axis", unit=self._unit)
        return charts.bars(self.table["shap"], title, sheet=self._sheet, top=top, ax=ax)

    def plot_beeswarm(self, *, top: int = 10, of_class: str | None = None, ax: Axes | None = None) -> Figure:
        """A dot for each row and feature, coloured by the feature's value. A class has its own `top` features."""
        data, by_class = self._data, self.result.by_class
        values, _, label = self._of_class(self._plotted, of_class)
        sizes = self.table["shap"] if by_class is None else by_class[label]
        columns = [data.position(name) for name in sizes.nlargest(top).index]
        title = self._say("shap.value_axis", label=label, unit=self._unit)
        return shap_charts.beeswarm(
            [data.features[column] for column in columns],
            data.X[np.ix_(self._plotted.rows, np.array(columns))].T,
            values[columns],
            title + charts.shown_of(len(columns), len(sizes), say=self._say),
            self._sheet,
            ax,
        )

    def class_plots(self, top: int = 5) -> Html:
        """With more than two classes, a beeswarm of each one's `top` features."""
        if (by_class := self.result.by_class) is None:
            return Html()
        shown = by_class.columns[by_class.columns.isin(by_class.sum().nlargest(_MOST_CLASSES).index)]
        return (
            heading(self._say("shap.each_class"))
            + paragraphs(self._say("shap.class_guide", more=by_class.shape[1] - len(shown)))
            + canvas.gallery(self.plot_beeswarm(top=top, of_class=label) for label in shown)
        )

    def plot_dependence(self, feature: str, *, of_class: str | None = None, ax: Axes | None = None) -> Figure:
        """One feature's SHAP values against its own values. Among several classes, for the one that it moves most."""
        data, column = self._data, self._data.position(feature)
        if of_class is None and self.result.by_class is not None:
            of_class = str(self.result.by_class.iloc[column].idxmax())
        values, _, label = self._of_class(self._plotted, of_class)
        title = self._say("shap.value_axis", label=label, unit=self._unit)
        own = data.X[self._plotted.rows, column]
        return feature_charts.dependence(data.features[column], own, values[column], title, ax, say=self._say)

    def dependence_plots(self, top: int = 6) -> Html:
        """The dependence plots of the `top` features, but for categories that were not shown to matter."""
        names = [name for name in self.table.index[:top] if not is_withheld(self._context, name)]
        return canvas.gallery(map(self.plot_dependence, names))

    def _explained(self, row: int, of_class: str | None) -> tuple[pd.DataFrame, float, str | None]:
        data = self._data
        if not -len(data) <= row < len(data):
            raise InputError(fact("shap.no_row", row=row, rows=len(data)))
        explanation = explain_rows(self._context, np.array([row]))
        if of_class is None and data.objective.outputs > 1:
            of_class = data.target.classes[explanation.margins[0].argmax()]
        values, margins, label = self._of_class(explanation, of_class)
        labels = [
            str(self._say(feature.shown(value))) for feature, value in zip(data.features, data.X[row], strict=True)
        ]
        table = pd.DataFrame({"value": labels, "shap": values[:, 0].astype(float)}, data.index)
        return table.sort_values("shap", key=abs, ascending=False, kind="stable"), float(margins[0]), label

    def row(self, row: int = 0, *, of_class: str | None = None) -> pd.DataFrame:
        """One row's values and SHAP values, largest first. Among several classes, for the predicted one."""
        return self._explained(row, of_class)[0]

    def plot_waterfall(
        self, row: int = 0, *, top: int = 9, of_class: str | None = None, ax: Axes | None = None
    ) -> Figure:
        """How one row's prediction is built up from the mean prediction."""
        (table, prediction, label), say = self._explained(row, of_class), self._say
        texts = [
            name
            + f" = {value}" * (not is_withheld(self._context, name))
            + f" {say('charts.leak')}" * (name in self._sheet.leaks)
            for name, value in table["value"].iloc[:top].items()
        ]
        steps = table["shap"].iloc[:top].set_axis(texts)
        if len(table) > top:
            steps[str(say("shap.others", count=len(table) - top))] = table["shap"].iloc[top:].sum()
        title = say("shap.prediction_axis", label=label, unit=self._unit)
        return shap_charts.waterfall(steps, prediction, title, say("shap.of_row", row=row), self._sheet, ax)

    def listing(self) -> Html:
        """The table as a report shows it, with a column for each of several classes."""
        say, table, by_class = self._say, self.table, self.result.by_class
        titles = {"shap": say("method.heading", words=say("shap.mean_axis", unit=self._unit), column="shap")}
        if by_class is not None:
            titles |= {f"shap {label}": say("shap.one_class", label=label) for label in by_class}
            table = table.join(by_class.add_prefix("shap "))
        return self._listing(table, titles)
