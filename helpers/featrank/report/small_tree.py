"""One small decision tree in words, in sums, and as a figure."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes

from featrank.methods.impurity import shares, split_fact
from featrank.report import html
from featrank.report.canvas import BLUE, GREY, LINE, WIDTH, Figure, Sheet, columns_in, drawing, figure_of, label
from featrank.report.html import Html, paragraphs
from featrank.wording import Sentence
from featrank.words import number

# In inches: how far a child stands to the right of its parent, and the room between two nodes' texts.
_INDENT, _GAP = 0.5, 0.2
_SPLIT = {"boxstyle": "round,pad=0.35", "facecolor": "#e3f0f8", "edgecolor": BLUE}
_LEAF = _SPLIT | {"facecolor": "#f5f7f9", "edgecolor": GREY}


class SmallTree:
    def __init__(self, nodes: pd.DataFrame, sheet: Sheet) -> None:
        self._nodes, self._sheet, self._say = nodes, sheet, sheet.say
        self._splits = nodes[nodes["left"] >= 0]

    def _rule(self, node: int) -> Sentence:
        return self._say(split_fact(self._nodes.loc[node]))

    def arithmetic(self) -> Html:
        """Each split's sum, and each feature's share."""
        nodes, splits, say = self._nodes, self._splits, self._say
        if splits.empty:
            return paragraphs(say("impurity.no_split"))

        def mass(node: int) -> str:
            return f"{number(nodes.at[node, 'rows'], 4)} × {number(nodes.at[node, 'impurity'], 4)}"

        sums = [" − ".join(map(mass, family)) for family in splits[["left", "right"]].itertuples()]
        by_split = splits.assign(sum=sums).rename(index=self._rule)
        return html.table(
            by_split, {"sum": say("impurity.sum"), "decrease": say("impurity.decrease")}, corner=say("impurity.split")
        ) + html.table(
            shares(nodes),
            {"decrease": say("impurity.decrease"), "share": say("impurity.on_training")},
            corner=say.term("feature"),
            percents=["share"],
        )

    def _outline(self, node: int = 0, depth: int = 0) -> Iterator[tuple[int, int]]:
        """Each node with its depth, before its children."""
        yield node, depth
        for child in self._nodes.loc[node, ["left", "right"]] if node in self._splits.index else ():
            yield from self._outline(child, depth + 1)

    def _text(self, node: int, depth: int) -> str:
        row, say = self._nodes.loc[node], self._say
        if node in self._splits.index:
            head = self._rule(node) + f" {say('charts.leak')}" * (row["feature"] in self._sheet.leaks)
        else:
            head = say("impurity.leaf", prediction=row["prediction"])
        counts = say("impurity.node", rows=row["rows"], impurity=row["impurity"])
        return "\n".join(label(line, columns_in(WIDTH - 0.3 - depth * _INDENT)) for line in (head, counts))

    def plot(self, ax: Axes | None) -> Figure:
        """The tree as an outline, which leaves each node nearly the whole width."""
        say, depths = self._say, dict(self._outline())
        texts = pd.Series({node: self._text(node, depth) for node, depth in depths.items()})
        heights = LINE * (texts.str.count("\n") + 1) + _GAP
        middles = heights.cumsum() - heights / 2
        rules = [self._rule(node) for node in self._splits.index]
        description = say("impurity.tree", rules=rules) if rules else say("impurity.no_split")
        with drawing(ax, description, sheet=self._sheet, height=heights.sum() + 0.1) as ax:
            for node, depth in depths.items():
                box = _SPLIT if node in self._splits.index else _LEAF
                ax.text(depth * _INDENT, middles[node], texts[node], va="center", bbox=box)
            for node, *children in self._splits[["left", "right"]].itertuples():
                x = depths[node] * _INDENT + 0.05
                for child, answer in zip(children, ("yes", "no"), strict=True):
                    ax.plot([x, x, x + _INDENT], middles[[node, child, child]], color=GREY, linewidth=1)
                    ax.text(x + 0.07, middles[child] - 0.05, say.term(answer))
            ax.set(xlim=(-0.08, WIDTH - 0.16), ylim=(heights.sum(), 0))
            ax.set_axis_off()
        return figure_of(ax)
