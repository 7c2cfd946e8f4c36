"""The page on what changed since the baseline."""

import pandas as pd
from matplotlib.axes import Axes

from featrank.facts import Fact, fact
from featrank.methods.change import ChangeResult
from featrank.report import canvas, charts
from featrank.report.canvas import BLUE, GREY, RED, SMALL, Figure, drawing, figure_of, label
from featrank.report.html import Html, bullets, paragraphs
from featrank.report.views.base import View
from featrank.wording import Sentence

# The answer gives the figures of so many features.
_NAMED = 3


class ChangeView(View[ChangeResult]):
    """Which features changed, and which change mattered."""

    def headline(self) -> Sentence:
        """The answer in short, with which the summary and the brief open."""
        return self._say.paragraph(*self._of_model(), *self._of_mean(), *self._of_the_rest())

    def _of_model(self) -> list[Fact]:
        result, table, harmful = self.result, self.result.table, self.result.harmful
        if not (result.moved or result.related or any(each and each.is_clear for each in (result.loss, result.mean))):
            return [fact("change.nothing", has_target=bool(result.loss))]
        if not (result.loss and result.metric):
            means = {"before": result.prediction.before, "after": result.prediction.after, "label": result.label}
            return [fact("change.predictions", **means)] + [fact("change.swayed", names=harmful)] * bool(harmful)
        loss, metric = result.loss, result.metric
        scores = {"metric": result.metric_name, "scores": [metric.before, metric.after]}
        told = [
            fact(
                "change.loss", loss=result.loss_name, losses=[loss.before, loss.after], is_clear=loss.is_clear, **scores
            )
        ]
        if harmful:
            parts = [fact("change.part", name=name, value=table.at[name, "loss_change"]) for name in harmful[:_NAMED]]
            told.append(fact("change.harmful", names=harmful, parts=parts))
        if doubtful := [name for name in result.suspects if name not in harmful]:
            told.append(fact("change.doubtful", names=doubtful))
        return told + [fact("change.no_culprit")] * (loss.is_clear and loss.change > 0 and not result.suspects)

    def _of_mean(self) -> list[Fact]:
        result, mean = self.result, self.result.mean
        if not (mean and (mean.is_clear or result.moved or result.related)):
            return []
        values = {"before": mean.before, "after": mean.after, "is_clear": mean.is_clear, "label": result.label}
        told = [fact("change.mean", target=self._data.target.name, **values)]
        if drivers := result.drivers:
            told.append(
                fact("change.drivers", names=drivers, share=result.table["mean_change"][drivers].sum() / mean.change)
            )
        return told

    def _of_the_rest(self) -> list[Fact]:
        result = self.result
        harmless = [name for name in result.moved if name not in (*result.suspects, *result.related)]
        lists = {"change.related": result.related, "change.harmless" if result.loss else "change.unswayed": harmless}
        return [fact(kind, names=names) for kind, names in lists.items() if names]

    def warnings(self) -> list[Fact]:
        return self.result.mismatches

    def answer(self) -> Html:
        result, say = self.result, self._say
        totals, read, modelled = map(list, zip(*result.sizes, strict=True))
        notes = say.paragraph(
            fact("change.sizes", rows=totals),
            fact("change.sampled", read=read, modelled=modelled) if modelled != read else None,
            fact("change.unknown", count=result.unknown) if result.unknown and result.loss else None,
            fact(f"change.model_{result.model}") if result.model != "stand_in" else None,
        )
        warnings = [*result.mismatches, *[fact("change.stand_in")] * (result.model == "stand_in")]
        return (
            self._leak_warning()
            + paragraphs(self.headline(), style="lead")
            + paragraphs(*map(say, warnings), style="warning")
            + bullets(map(say, result.moves))
            + paragraphs(notes, style="note")
        )

    def plot(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure | None:  # type: ignore[override]
        """What each changed feature adds to the model's loss; without a target, to its mean prediction."""
        result, say = self.result, self._say
        table = result.table[result.table.index.isin([*result.moved, *result.related])]
        if table.empty:
            return None
        if not result.loss:
            return charts.bars(
                table["prediction_change"], say("change.prediction_axis"), sheet=self._sheet, top=top, ax=ax
            )
        costly, harmless = say("change.costly_key"), say("change.harmless_key")
        return charts.bars(
            table["loss_change"],
            say("change.loss_axis", loss=result.loss_name),
            margins=table["loss_change_high"] - table["loss_change"],
            kinds=pd.Series([costly if name in result.harmful else harmless for name in table.index]),
            colours={costly: RED, harmless: GREY},
            **{"sheet": self._sheet, "top": top, "ax": ax},  # type: ignore[arg-type]
        )

    def curves(self) -> Html:
        """The two curves of each feature whose relation changed."""
        names = self.result.curves["feature"].unique()
        note = paragraphs(
            self._say("change.numbered") if self.result.curves["is_numbered"].any() else None, style="note"
        )
        return canvas.gallery(map(self._plot_curves, names)) + note if len(names) else Html()

    def _plot_curves(self, name: str) -> Figure:
        say, rows = self._say, self.result.curves.query("feature == @name")
        levels = [each for each in rows["label"].unique() if each]
        sides = {say("change.baseline"): (False, GREY), say("change.new"): (True, BLUE)}
        with drawing(None, say("change.curves", name=name), width=SMALL["width"], height=SMALL["height"]) as ax:
            handles: list[object] = []
            for is_new, colour in sides.values():
                side = rows[rows["is_new"] == is_new]
                if levels:
                    places = side["label"].map(levels.index) + 0.25 * is_new - 0.125
                    handles.append(ax.errorbar(side["mean"], places, xerr=side["margin"], fmt="o", color=colour))
                else:
                    low, high = side["mean"] - side["margin"], side["mean"] + side["margin"]
                    ax.fill_between(side["value"], low, high, color=colour, alpha=0.2, linewidth=0)
                    handles += ax.plot(side["value"], side["mean"], "o-", color=colour, markersize=3)
            outcome = say("change.outcome", target=self._data.target.name, label=self.result.label)
            if levels:
                charts.name_rows(ax, [label(level, 12, 2) for level in levels])
            else:
                ax.set_ylabel(label(outcome, 24, 2))
                canvas.plain_numbers(ax.yaxis)
            ax.set_xlabel(label(outcome, 24, 2) if levels else "")
            ax.set_title(label(name, 24, 2), loc="left")
            canvas.plain_numbers(ax.xaxis, 4)
            canvas.legend_above(ax, handles, list(sides))
        return figure_of(ax)

    def remainders(self) -> Html:
        """What the features leave of the two changes."""
        result, table = self.result, self.result.table
        if not (result.loss and result.mean):
            return Html()
        wholes = {"loss_change": result.loss.change, "mean_change": result.mean.change}
        told = (
            fact("change.remainder", column=k, whole=whole, left=whole * round(1 - table[k].sum() / (whole or 1), 9))
            for k, whole in wholes.items()
        )
        return paragraphs(self._say.paragraph(*told), style="note")

    def listing(self) -> Html:
        table = self.table.dropna(axis=1, how="all")
        titles = {name: self._say.term(name, "change") for name in table}
        return self._listing(table, titles, download="change.csv") + self.remainders()
