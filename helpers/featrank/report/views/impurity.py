"""The impurity page: one small tree by hand, and then the forest."""

from collections.abc import Callable
from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from featrank.errors import unknown
from featrank.facts import fact
from featrank.methods.impurity import ImpurityResult, worked_example
from featrank.methods.naming import is_withheld
from featrank.report import charts, html
from featrank.report.canvas import Figure
from featrank.report.html import Html, paragraphs
from featrank.report.sentences import forest_quality, out_of_bag_caveat
from featrank.report.small_tree import SmallTree
from featrank.report.views.base import View
from featrank.wording import wording

# How many features the comparison with out-of-bag rows shows and speaks of.
_LEADING = 12


class ImpurityView(View[ImpurityResult]):
    """Mean decrease in impurity, in a small tree and in the random forest."""

    def answer(self) -> Html:
        result, say = self.result, self._say
        assert result.score
        leaders = say("impurity.leaders", criterion=result.criterion, leaders=self._leading(shares=True))
        return (
            self._leak_warning()
            + paragraphs(leaders, style="lead")
            + forest_quality(say, result.score, result.trees, result.rows, self._data)
            + out_of_bag_caveat(say, self._data)
            + self._rows_note()
        )

    def plot(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure:
        """Each feature's share (`mdi`), with the standard deviation between trees."""
        table, title = self.table, self._say("impurity.axis")
        return charts.bars(table["mdi"], title, sheet=self._sheet, margins=table["spread"], top=top, ax=ax)

    def plot_bias(self, *, top: int = _LEADING, ax: Axes | None = None) -> Figure:
        """`mdi` beside `mdi_oob`, the same share on rows that the tree has not seen."""
        say = self._say
        both = self.table[["mdi", "mdi_oob"]].set_axis([say("impurity.training"), say("impurity.out_of_bag")], axis=1)
        return charts.grouped_bars(both, say("impurity.share"), sheet=self._sheet, top=top, ax=ax)

    def cautions(self) -> Html:
        """Whether the bias toward many values shows on this table."""
        top = self.table.iloc[:_LEADING]
        flattered = top[(top["mdi"] > 0) & (top["mdi_oob"] < top["mdi"] / 2)]
        if flattered.empty:
            return paragraphs(self._say("impurity.holds_up", leading=len(top)))
        falls = [
            fact("impurity.fall", name=name, before=row["mdi"], after=max(row["mdi_oob"], 0))
            for name, row in flattered.iterrows()
        ]
        return paragraphs(self._say("impurity.flattered", leading=len(top), falls=falls))

    def listing(self) -> Html:
        """The table as a report shows it."""
        say = self._say
        titles = {
            "mdi": say("method.heading", words=say("impurity.on_training"), column="mdi"),
            "spread": say("impurity.spread"),
            "mdi_oob": say("method.heading", words=say("impurity.on_out_of_bag"), column="mdi_oob"),
            "distinct_values": say("impurity.distinct"),
        }
        return self._listing(self.table, titles, percents=["mdi", "spread", "mdi_oob"])

    def tree(self, criterion: str | None = None) -> pd.DataFrame:
        """The nodes of the small tree: `gini` or `entropy` for classes, `squared_error` for a number, or `poisson`."""
        nodes = self._nodes(criterion, lambda name: False)
        # In English, as are the values of every table that users get. Pages use `split_fact`.
        rules = [
            str(wording()("forest.rule", limit=node.limit, levels=list(node.levels))) if node.feature else ""
            for _, node in nodes.iterrows()
        ]
        nodes.insert(1, "rule", rules)
        return nodes

    def _nodes(self, criterion: str | None, withheld: Callable[[str], bool]) -> pd.DataFrame:
        """The result holds levels as codes, which those of a `withheld` feature stay."""
        trees, known = self.result.small_trees, {each.name: each.levels for each in self._data.features}
        if criterion is not None and criterion not in trees:
            raise unknown("criterion", criterion, trees)
        nodes = trees[criterion or next(iter(trees))]
        levels = [
            known[name][: len(codes)] if name and not withheld(name) else list(codes)
            for name, codes in nodes[["feature", "levels"]].to_numpy()
        ]
        return nodes.assign(levels=levels)

    def _worded(self, criterion: str | None) -> SmallTree:
        return SmallTree(self._nodes(criterion, partial(is_withheld, self._context)), self._sheet)

    def plot_tree(self, criterion: str | None = None, *, ax: Axes | None = None) -> Figure:
        """Draw the small tree."""
        return self._worded(criterion).plot(ax)

    def arithmetic(self) -> Html:
        """Each split's sum, and each feature's share, under each criterion."""
        return html.together(
            paragraphs(self._say("impurity.with_criterion", criterion=criterion, is_drawn=not place))
            + self._worded(criterion).arithmetic()
            for place, criterion in enumerate(self.result.small_trees)
        )

    def worked_example(self) -> Html:
        """The same arithmetic on iris, with entropy and three leaves."""
        nodes = worked_example()
        names = [self._say.term(name, "impurity") if name else "" for name in nodes["feature"]]
        return SmallTree(nodes.assign(feature=names), self._sheet).arithmetic()
