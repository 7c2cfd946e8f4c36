"""The methods side by side: their ranks, how well they agree, and why they do not."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from featrank.merge.disagreement import Disagreement
from featrank.merge.ranking import Merged
from featrank.report import charts
from featrank.report.canvas import Figure, Sheet
from featrank.report.html import Html, paragraphs
from featrank.wording import Wording

# Over fewer features than this, one swap of places decides a rank correlation.
_MIN_FEATURES = 6


def plot_ranks(merged: Merged, sheet: Sheet, top: int, ax: Axes | None) -> Figure:
    say, count = sheet.say, len(merged.ranks)
    ranks = merged.ranks.iloc[:top].rename(columns=lambda method: say.measure(method))
    shades = 1 - np.log(ranks) / np.log(max(min(count, 3 * top), 2))
    footnote = charts.shown_of(len(ranks), count, say=say)
    texts = ranks.map("{:,}".format)
    return charts.grid(shades, texts, say("summary.ranks_axis"), sheet=sheet, footnote=footnote, key=None, ax=ax)


def plot_agreement(merged: Merged, sheet: Sheet, ax: Axes | None) -> Figure:
    titles = {method: sheet.say.measure(method) for method in merged.scores}
    agreement = merged.agreement.rename(index=titles, columns=titles)
    texts = agreement.map(lambda value: "–" if np.isnan(value) else f"{value:z.2f}".replace("-", "−"))
    # Its rows are methods, one of which a leak might be named after.
    plain = Sheet(sheet.say, sheet.title)
    return charts.grid(agreement.fillna(0), texts, sheet.say("summary.agreement_axis"), sheet=plain, ax=ax)


def reasons(say: Wording, found: list[Disagreement]) -> Html:
    """The first disagreement that has a cause. The figure of the ranks shows the others."""
    if not found:
        return paragraphs(say("summary.alike"))
    told = next((each for each in found if each.cause != "unknown"), found[0])
    return paragraphs(say.paragraph(told.contrast, told.reason))


def overall(say: Wording, merged: Merged) -> Html:
    """Which two methods agree best, and which least."""
    agreement = merged.agreement
    pairs = pd.Series(agreement.where(np.triu(np.ones(agreement.shape, bool), 1)).stack()).dropna()
    if pairs.nunique() < 2 or len(merged.table) < _MIN_FEATURES:
        return Html()
    return paragraphs(
        say("summary.agreement", most=pairs.idxmax(), least=pairs.idxmin(), values=[pairs.max(), pairs.min()])
    )
