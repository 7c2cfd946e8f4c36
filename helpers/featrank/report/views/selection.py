"""The selection page."""

import pandas as pd
from matplotlib.axes import Axes

from featrank.facts import Fact, fact
from featrank.methods import evidence
from featrank.methods.selection import SelectionResult
from featrank.methods.selection.scorecard import ODDS, POINTS, TO_DOUBLE, Scorecard
from featrank.models.score import RANK_IC
from featrank.report import canvas, html, sentences
from featrank.report.canvas import BLUE, ORANGE, Figure, drawing, figure_of
from featrank.report.html import Html, paragraphs
from featrank.report.views.base import LISTED, View
from featrank.wording import Sentence

# The folds agree on a feature if this share of them kept it: four of five.
AGREEING = 0.7


class SelectionView(View[SelectionResult]):
    """How few features are enough, and the small model on them."""

    @property
    def table(self) -> pd.DataFrame:
        """The features' order, whether each is selected and by which rule, and the share of folds that kept it."""
        return self.result.table.sort_values("order", kind="stable")

    @property
    def selected(self) -> list[str]:
        """The recommended features."""
        return self.result.selected

    @property
    def curve(self) -> pd.DataFrame:
        """Held-out loss and its standard error, for each number of features. On a panel, minus the rank IC."""
        return self.result.curve.copy()

    @property
    def scorecard(self) -> Scorecard | None:
        """For two classes: its `points` and `bands` as tables, and its held-out `ks` and `gini`."""
        return self.result.scorecard

    @property
    def composite(self) -> pd.DataFrame | None:
        """On a panel: the walk-forward figures of the small model, of equal weights and of the controls alone."""
        return self.result.composite

    @property
    def weights(self) -> pd.Series:
        """On a panel: how much the prediction rises from a factor's lowest percentile to its highest."""
        heights = self.result.model.query("kind == 'percentile'").groupby("feature", sort=False)["height"]
        return (heights.last() - heights.first()).rename("weight")

    @property
    def _scores(self) -> pd.Series:
        return self.result.curve["loss"] * (-1 if self.result.loss_name == RANK_IC else 1)

    def difference(self) -> Sentence:
        """How the selection differs from the signals, and why."""
        result, signals = self.result, evidence.compute(self._context).signals
        having = {
            "not_needed": result.having("not_needed"),
            "no_fold": result.having("no_fold"),
            "over_size": result.having("over_size"),
            "faded": [name for name in result.having("faded") if name in signals],
            "low_iv": [name for name in result.having("low_iv") if name in signals],
            "design": [name for name in result.having("design") if name in signals],
            "forced": [name for name in result.having("control", "keep") if name not in signals],
            "filled": result.having("filler"),
        }
        is_whole = signals and set(signals) <= set(self.selected)
        whole = fact("selection.all_signals", count=len(signals)) if is_whole else None
        return self._say.paragraph(whole, *(fact(f"selection.{k}", names=v) for k, v in having.items() if v))

    def answer(self) -> Html:
        result, say, params = self.result, self._say, self._context.params
        lead = say("selection.enough", names=self.selected) if self.selected else say("selection.nothing")
        count = result.size + len(result.having("keep"))
        remarks = say.paragraph(
            fact("selection.too_few", count=count, least=params.size[0])
            if params.size and count < params.size[0]
            else None,
            sentences.on_sample(result.rows, self._data),
            fact("selection.groups") if params.feature_groups else None,
            fact("selection.rerun") if self.selected else None,
        )
        leaks = say("selection.without_leaks", names=names) if (names := result.having("leak")) else None
        details = paragraphs(say.paragraph(*self._quality()), self.difference(), remarks)
        return paragraphs(lead, style="lead") + paragraphs(leaks, style="warning") + details + self._rows_note()

    def _quality(self) -> list[Fact]:
        result, trees = self.result, evidence.compute(self._context).score
        if not (small := result.score):
            return []
        values = {"metric": small.metric, "value": small.value, "scored_on": small.scored_on}
        told = [
            fact(
                "selection.small_scores",
                **values,
                trees=trees.value if trees and trees.metric == small.metric else None,
            )
        ]
        if result.estimator:
            scores = {"value": self._scores[result.size], "of_none": self._scores[0]}
            told.append(fact("selection.estimator_scores", estimator=result.estimator, loss=result.loss_name, **scores))
        return told

    def plot(self, *, ax: Axes | None = None) -> Figure:  # type: ignore[override]
        """The held-out score against the number of features kept."""
        result, say, scores, errors = self.result, self._say, self._scores, self.result.curve["error"]
        steps = range(len(scores))
        with drawing(ax, say("selection.figure", loss=result.loss_name, size=result.size), sheet=self._sheet) as ax:
            band = ax.fill_between(steps, scores - errors, scores + errors, color=BLUE, alpha=0.15, linewidth=0)
            ax.plot(steps, scores, "o-", color=BLUE, markersize=4)
            (chosen,) = ax.plot(scores.index.get_loc(result.size), scores[result.size], "D", color=ORANGE, markersize=8)
            ax.set_xticks(steps, [*map(str, scores.index)])
            ax.set_ylabel(say("selection.score_axis", loss=result.loss_name))
            canvas.axis_title(ax, say("selection.size_axis", forced=bool(result.having("control", "keep"))))
            canvas.plain_numbers(ax.yaxis)
            canvas.legend_above(ax, [chosen, band], [say("selection.recommended"), say("selection.band")])
        return figure_of(ax)

    def model(self) -> Html:
        """The small model: where it is, and its form as a scorecard or a composite."""
        result, say = self.result, self._say
        if not result.score:
            return paragraphs(say("selection.no_model"))
        told = say.paragraph(fact("selection.model_file"), sentences.on_sample(result.model_rows, self._data))
        return paragraphs(told) + html.download("model.csv") + self._card() + self._composite()

    def _card(self) -> Html:
        if not (card := self.scorecard):
            return Html()
        say, against = self._say, card.against_sign
        told = say.paragraph(
            fact("selection.scale", points=POINTS, odds=ODDS, double=TO_DOUBLE, base=card.points["points"].iloc[0]),
            fact("selection.card_scores", ks=card.ks, gini=card.gini) if pd.notna(card.ks) else None,
            None if against else fact("selection.signs_agree"),
        )
        bands = card.bands.set_axis([f"{low:.0f} – {high:.0f}" for low, high in card.bands[["low", "high"]].to_numpy()])
        points = card.points.iloc[1:].set_index("feature")
        points["bin"] = [
            str(say(f"information.{kind}_bin", text=text)) if kind in ("missing", "range", "special") else text
            for kind, text in points[["kind", "bin"]].to_numpy()
        ]
        return (
            html.heading(say("selection.scorecard"))
            + paragraphs(told)
            + paragraphs(say("selection.against_sign", names=against) if against else None, style="warning")
            + self._figures(bands, "score", "share", "rate")
            + self._figures(points, "feature", "bin", "points", "rows", "rate", download="scorecard.csv")
        )

    def _composite(self) -> Html:
        if (table := self.composite) is None:
            return Html()
        say, weights = self._say, self.weights
        others = {name: table["ic"].get(name) for name in ("equal", "controls")}
        shares = weights.to_frame().assign(of_weights=weights / (weights.abs().sum() or 1))
        return (
            html.heading(say("selection.composite_title"))
            + paragraphs(say("selection.walks_forward", ic=table.at["composite", "ic"], **others))
            + self._figures(table.rename(lambda name: str(say.term(name, "selection"))), "mix", *table.dropna(axis=1))
            + (self._figures(shares, "feature", *shares) if len(weights) else Html())
        )

    def _figures(self, table: pd.DataFrame, corner: str, *columns: str, download: str | None = None) -> Html:
        titles = {name: self._say.term(name, "selection") for name in columns}
        return html.table(
            table,
            titles,
            say=self._say,
            corner=self._say.term(corner, "selection"),
            most=LISTED,
            percents=["share", "rate", "turnover", "of_weights"],
            formats={"points": lambda points: f"{points:z.1f}".replace("-", "−")},
            download=download,
        )

    def cautions(self) -> Html:
        """Whether the folds agree on the set."""
        if not self.result.size:
            return Html()
        shaky = self.table.query(f"selected and folds_kept < {AGREEING}").index.tolist()
        return paragraphs(
            self._say("selection.folds_disagree", names=shaky) if shaky else self._say("selection.folds_agree")
        )

    def listing(self) -> Html:
        titles = {name: self._say.term(name, "selection") for name in self.table}
        formats = {"rule": lambda rule: rule and self._say(f"selection.rule_{rule}")}
        return self._listing(self.table, titles, percents=["folds_kept"], formats=formats)
