"""The evidence page."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from featrank.design import MIN_UNITS
from featrank.errors import InputError
from featrank.methods.evidence import STRONG_Q, EvidenceResult
from featrank.methods.evidence.refit import MEASURES
from featrank.report import charts, html
from featrank.report.canvas import VERDICT_COLOURS, Figure, embedded
from featrank.report.html import Html, bullets, heading, paragraphs
from featrank.report.sentences import model_quality, sampled, score_figures
from featrank.report.views.base import LISTED, View
from featrank.stages import STAGES
from featrank.words import counted, listed, number, percent

_TOP_OVER_TIME = 10


class EvidenceView(View[EvidenceResult]):
    """Which features are more than chance, and which of those only repeat others."""

    @property
    def table(self) -> pd.DataFrame:
        """One row per feature, in the order of the ranking."""
        table = self.result.table.sort_values("place", kind="stable")
        return table[[*(name for name in STAGES["evidence"].columns if name in table), "carried_by", "p_value"]]

    @property
    def refits(self) -> pd.DataFrame:
        """For the top findings: what each tells alone, and what is lost without it and without its cluster."""
        return self.result.refits.rename_axis("feature")

    @property
    def _honest(self) -> pd.DataFrame:
        return self.table.drop(index=list(self.result.leaks))

    @property
    def _loss(self) -> str:
        assert self.result.score
        return self.result.score.loss_name

    def conclusion(self) -> Html:
        """The count of findings. Where there is none, that is all it says."""
        verdicts, rate = self._honest["verdict"], percent(self.result.fdr)
        signal, redundant = (verdicts.index[verdicts == verdict] for verdict in ("signal", "redundant"))
        other = "other " * bool(self.result.leaks)
        if not len(signal):
            text = (
                f"No {other}feature shows evidence of mattering for “{self._data.target.name}”, at a false "
                f"discovery rate of {rate}. The order below may be pure chance. Effects too small for "
                f"{len(self._data):,} rows may still exist."
            )
        else:
            text = (
                f"{len(signal):,} of {counted(len(verdicts), other + 'feature')} "
                f"{'carries' if len(signal) == 1 else 'carry'} signal about "
                f"“{self._data.target.name}”"
                + f", and {len(redundant):,} more only {'repeats' if len(redundant) == 1 else 'repeat'} it"
                * bool(len(redundant))
                + f". On average, at most {rate} of such findings are chance."
            )
            unsure = verdicts.index[(verdicts != "no_evidence") & (self._honest["q_value"] > STRONG_Q)]
            if len(unsure) == len(signal) + len(redundant):
                text += f" None would remain at a rate of {percent(STRONG_Q)}."
            elif len(unsure):
                text += f" The least sure {'is' if len(unsure) == 1 else 'are'} {listed(unsure[::-1], 3)}."
        return paragraphs(text, style="lead")

    def leak_warnings(self) -> Html:
        """Why each leak is suspected, and the score without them."""
        result = self.result
        if not (result.leaks and result.score and result.score_with_leaks):
            return Html()
        reasons = [f"“{name}” looks like a leak: {reason}." for name, reason in result.leaks.items()]
        more = f" So do {len(reasons) - 4} more columns." * (len(reasons) > 4)
        them = "it" if len(reasons) == 1 else "them"
        return paragraphs(
            f"{' '.join(reasons[:4])}{more} With {them} a model has "
            f"{score_figures(result.score_with_leaks).split(',')[0]}; without, "
            f"{score_figures(result.score).split(',')[0]}. The other features' evidence and the selection are "
            f"computed without {them}; the other methods' scores are not. Put a leak in `drop`, or in `trusted` if "
            "it is known before the outcome.",
            style="warning",
        )

    def answer(self) -> Html:
        result = self.result
        assert result.score
        rows = sampled(result.model_rows, self._data, "It uses")
        quality = model_quality(
            result.score,
            "The cross-fitted model" + ", without the leaks," * bool(result.leaks),
            rows and f"{rows} The other tests use them all.",
        )
        nothing_found = (self._honest["verdict"] == "no_evidence").all()
        return (self.conclusion() + quality if nothing_found else quality + self.conclusion()) + self.leak_warnings()

    def plot(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure:
        """Held-out importance with its 95% interval, coloured by verdict. Leaks are left out, to keep the scale."""
        table = self._honest if len(self._honest) else self.table
        kinds = table["verdict"].str.replace("_", " ").mask(table.index.isin(self.result.leaks), "leak")
        title = f"rise in held-out {self._loss} when shuffled, with its 95% interval" + " (leaks not drawn)" * (
            len(table) < len(self.table)
        )
        margins = table["heldout_high"] - table["heldout"]
        return charts.bars(
            table["heldout"], title, margins=margins, kinds=kinds, colours=VERDICT_COLOURS, top=top, ax=ax
        )

    def plot_redundancy(self, *, ax: Axes | None = None) -> Figure:
        """What each top finding tells alone, and what is lost without it and without its cluster."""
        values = self.refits[list(MEASURES)].set_axis(
            ["tells alone", "lost without it", "lost without its cluster"], axis=1
        )
        margins = self.refits[[f"{measure}_margin" for measure in MEASURES]]
        return charts.grouped_bars(values, f"held-out {self._loss}, with 95% intervals", margins=margins, ax=ax)

    def redundancy(self) -> Html:
        """The clusters, and the refits of the top findings."""
        table = self.table
        clusters = table[table["cluster"] != ""].groupby("cluster", sort=False)
        groups = self._context.params.feature_groups
        sentences = [
            f"The group “{name}” is judged as one: {listed(members.index, 8)}." if name in groups
            else f"{listed(members.index, 8)} carry much the same information."
            for name, members in clusters
        ]  # fmt: skip
        more = [f"{len(sentences) - 8:,} more clusters are in the table."] * (len(sentences) > 8)
        told = (
            bullets([*sentences[:8], *more])
            if sentences
            else paragraphs("No two features are alike enough to form a cluster.")
        )
        if self.refits.empty:
            return told + paragraphs("There is no finding to refit a model without.")
        return (
            told
            + embedded(self.plot_redundancy())
            + paragraphs(
                "A feature that tells much alone and costs nothing when it is gone has a stand-in. If its cluster "
                "costs much, keep one of the cluster. One that tells nothing alone and still costs much acts "
                "together with others."
            )
        )

    def _top_over_time(self) -> pd.DataFrame:
        if self.result.over_time is None:
            raise InputError("Importance over time needs the column that orders the rows. Set `time`.")
        units = self.result.table.sort_values("place")["unit"].drop_duplicates()
        return self.result.over_time.loc[units[units.isin(self.result.over_time.index)].iloc[:_TOP_OVER_TIME]]

    def plot_over_time(self, *, ax: Axes | None = None) -> Figure:
        """The top features' held-out importance in each stretch of time."""
        rises = self._top_over_time()
        shades = rises.clip(lower=0).div(rises.max(axis=1).clip(lower=1e-300), axis=0)
        # Each row has its own scale, on which the wobble of noise would look like an effect.
        shades.loc[rises.index.isin(self.result.table.query("verdict == 'no_evidence'")["unit"])] = 0
        title = f"rise in held-out {self._loss}, in the stretch that starts at each time"
        footnote = charts.shown_of(len(rises), len(self.table))
        return charts.grid(shades, rises.map(lambda value: number(value, 2)), title, footnote=footnote, ax=ax)

    def plot_rank_ic(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure:
        """Each feature's mean rank correlation with the target within periods."""
        if "rank_ic" not in self.table:
            raise InputError(
                "The rank IC needs `time`, with five or more rows to a period, and a target that has an order."
            )
        table = self.table.dropna(subset="rank_ic").sort_values("rank_ic", key=abs, ascending=False)
        return charts.bars(
            table["rank_ic"],
            "rank IC within periods, ± 2 standard errors",
            margins=2 * table["rank_ic_se"],
            top=top,
            ax=ax,
        )

    def over_time(self) -> Html:
        """With `time`: whether the top features are steady, and their rank IC."""
        if self.result.over_time is None or self.result.over_time.empty:
            return Html()
        found = self.result.table.query("verdict != 'no_evidence' and heldout_low > 0")["unit"]
        rises = self._top_over_time().loc[lambda rises: rises.index.isin(found)]
        steady = rises.min(axis=1) > rises.mean(axis=1) / 4
        section = (
            heading("Is it steady over time?")
            + paragraphs(
                "In every stretch, at least a quarter of its mean importance is kept by "
                f"{listed(rises.index[steady], 10)}." * bool(steady.any()),
                "In some stretch, less than a quarter of its mean importance is kept by "
                f"{listed(rises.index[~steady], 10)}." * (not steady.all()),
            )
            + embedded(self.plot_over_time())
        )
        if "rank_ic" in self.table and self.table["rank_ic"].notna().any():
            section += paragraphs(
                "The rank IC compares rows only within their own period, so it sees a factor that pooling the "
                "periods hides. It counts as evidence."
            ) + embedded(self.plot_rank_ic())
        return section

    def cautions(self) -> Html:
        """What the tests assumed of this table."""
        data = self._data
        ties = [
            words
            for words, given in (("nearby periods", data.time), ("rows of one group", data.group))
            if given is not None
        ]
        assumed = (
            f"Here the tests allow for {' and '.join(ties)} moving together."
            if ties
            else "Here the tests take the rows as independent."
        )
        units = {"groups": data.group, "periods": data.time}
        few = [
            f"{count} {noun}"
            for noun, values in units.items()
            if values is not None and (count := len(np.unique(values))) < MIN_UNITS
        ]
        scarce = f"There are only {' and '.join(few)}, so findings hold for these, and say little of others." * bool(
            few
        )
        return paragraphs(f"{assumed} {scarce}") + paragraphs(*map(self._say, data.reading.warnings), style="warning")

    def listing(self) -> Html:
        return html.table(self.table.drop(columns="p_value"), most=LISTED)
