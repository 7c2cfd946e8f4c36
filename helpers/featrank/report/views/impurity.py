"""The impurity page: one small tree by hand, and then the forest."""

import pandas as pd
from matplotlib.axes import Axes

from featrank.errors import unknown
from featrank.methods.impurity import ImpurityResult, shares, worked_example
from featrank.report import charts, html
from featrank.report.canvas import BLUE, GREY, Figure, drawing, figure_of, label
from featrank.report.html import Html, paragraphs
from featrank.report.sentences import model_quality, out_of_bag_caveat, sampled
from featrank.report.views.base import View
from featrank.words import listed, number, percent


class ImpurityView(View[ImpurityResult]):
    """Mean decrease in impurity, in a small tree and in the random forest."""

    def answer(self) -> Html:
        result = self.result
        assert result.score
        quality = model_quality(
            result.score,
            f"The random forest of {result.trees} trees",
            sampled(result.rows, self._data, "It was fitted on"),
        )
        leaders = self._leaders(f"The largest shares of the decrease in {_named(result.criterion)} go to", percent)
        return quality + paragraphs(leaders, style="lead") + out_of_bag_caveat(self._data)

    def plot(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure:
        """Each feature's share (`mdi`), with the standard deviation between trees."""
        title = "share of the decrease in impurity (mdi), ± the spread between trees"
        return charts.bars(self.table["mdi"], title, margins=self.table["spread"], top=top, ax=ax)

    def plot_bias(self, *, top: int = 12, ax: Axes | None = None) -> Figure:
        """`mdi` beside `mdi_oob`, the same share on rows that the tree has not seen."""
        both = self.table[["mdi", "mdi_oob"]].set_axis(["training rows (mdi)", "out-of-bag rows (mdi_oob)"], axis=1)
        return charts.grouped_bars(both, "share of the decrease in impurity", top=top, ax=ax)

    def cautions(self) -> Html:
        """Whether the bias toward many values shows on this table."""
        top = self.table.iloc[: charts.TOP]
        flattered = top[(top["mdi"] > 0.01) & (top["mdi_oob"] < top["mdi"] / 3)]
        if flattered.empty:
            return paragraphs("On this table, no leading feature loses most of its share on out-of-bag rows.")
        return paragraphs(
            f"On this table, out of bag, the share of {listed(flattered.index)} falls from "
            f"{percent(flattered['mdi'].sum())} to {percent(max(flattered['mdi_oob'].sum(), 0))}."
        )

    def tree(self, criterion: str | None = None) -> pd.DataFrame:
        """The nodes of the small tree: `gini` or `entropy` for classes, and `squared_error` for regression."""
        trees = self.result.small_trees
        if criterion is not None and criterion not in trees:
            raise unknown("criterion", criterion, trees)
        return trees[criterion or next(iter(trees))]

    def plot_tree(self, criterion: str | None = None, *, ax: Axes | None = None) -> Figure:
        """Draw the small tree."""
        return _draw(self.tree(criterion), ax)

    def arithmetic(self) -> Html:
        """Each split's sum, and each feature's share, under each criterion."""
        return html.together(
            paragraphs(f"With {_named(criterion)}{', as drawn' if not place else ', in a tree of its own'}:")
            + _arithmetic(nodes)
            for place, (criterion, nodes) in enumerate(self.result.small_trees.items())
        )

    def worked_example(self) -> Html:
        """The same arithmetic on iris, with entropy and three leaves."""
        return _arithmetic(worked_example())


def _named(criterion: str) -> str:
    return {"gini": "Gini impurity", "log_loss": "entropy"}.get(criterion, criterion.replace("_", " "))


def _arithmetic(nodes: pd.DataFrame) -> Html:
    splits = nodes[nodes["left"] >= 0]
    if splits.empty:
        return paragraphs("The tree found no split.")

    def term(node: int) -> str:
        return f"{number(nodes.at[node, 'rows'], 4)} × {number(nodes.at[node, 'impurity'], 4)}"

    sums = [
        f"{term(node)} − {term(left)} − {term(right)}" for node, left, right in splits[["left", "right"]].itertuples()
    ]
    by_split = pd.DataFrame(
        {
            "rows × impurity: parent − left − right": sums,
            "decrease": [number(value, 4) for value in splits["decrease"]],
        },
        pd.Index(splits["feature"] + " " + splits["rule"], name="split"),
    )
    by_feature = shares(nodes).assign(decrease=lambda table: table["decrease"].map(lambda value: number(value, 4)))
    return html.table(by_split) + html.table(by_feature)


def _draw(nodes: pd.DataFrame, ax: Axes | None) -> Figure:
    places: dict[int, tuple[float, int]] = {}

    def place(node: int, depth: int) -> float:
        left, right = nodes.loc[node, ["left", "right"]]
        leaves_so_far = sum(nodes.at[other, "left"] < 0 for other in places)
        x = leaves_so_far if left < 0 else (place(left, depth + 1) + place(right, depth + 1)) / 2
        places[node] = x, depth
        return x

    place(0, 0)
    texts = {
        node: label(f"{row.feature} {row.rule}" if row.left >= 0 else f"→ {row.prediction}", 20)
        + f"\nrows {number(row.rows, 4)}\nimpurity {number(row.impurity, 4)}"
        for node, row in nodes.iterrows()
    }
    levels, leaves = max(depth for _, depth in places.values()) + 1, int((nodes["left"] < 0).sum())
    height = levels * (0.145 * max(text.count("\n") + 1 for text in texts.values()) + 0.5)
    description = "A small decision tree. Its splits: " + "; ".join(
        (nodes["feature"] + " " + nodes["rule"])[nodes["left"] >= 0]
    )
    with drawing(ax, description, height=height) as ax:
        for node, (x, depth) in places.items():
            is_split = nodes.at[node, "left"] >= 0
            box = {
                "boxstyle": "round,pad=0.35",
                "facecolor": "#e3f0f8" if is_split else "#f5f7f9",
                "edgecolor": BLUE if is_split else GREY,
            }
            ax.text(x, depth, texts[node], ha="center", va="center", size=8, bbox=box)
            for child, answer in (
                zip(nodes.loc[node, ["left", "right"]], ("yes", "no"), strict=True) if is_split else ()
            ):
                ax.plot([x, places[child][0]], [depth, depth + 1], color=GREY, linewidth=1)
                ax.text(
                    (x + places[child][0]) / 2,
                    depth + 0.5,
                    answer,
                    ha="center",
                    va="center",
                    size=8,
                    backgroundcolor="white",
                )
        ax.set(xlim=(-0.55, leaves - 0.45), ylim=(levels - 0.5, -0.5))
        ax.set_axis_off()
    return figure_of(ax)
