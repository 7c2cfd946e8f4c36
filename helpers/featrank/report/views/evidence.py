"""The evidence page."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from featrank.errors import InputError
from featrank.facts import Fact, fact
from featrank.methods.evidence import EvidenceResult
from featrank.methods.evidence.refit import MEASURES, refit
from featrank.methods.evidence.standing import steadiness
from featrank.report import charts, evidence_facts, sentences
from featrank.report.canvas import BLUE, GREY, VERDICT_COLOURS, Figure, embedded
from featrank.report.formats import chance_format
from featrank.report.html import Html, bullets, heading, paragraphs
from featrank.report.views.base import View
from featrank.stages import STAGES
from featrank.words import number

_TOP_OVER_TIME = 10
_LISTED_COLUMNS = ("verdict", "q_own", "share", "carried_by", "q_value", "heldout", "heldout_low", "heldout_high")


class EvidenceView(View[EvidenceResult]):
    """Which features are more than chance, and which of those add something to the others."""

    @property
    def table(self) -> pd.DataFrame:
        """One row per feature, in the order of the ranking."""
        table = self.result.table.sort_values("place", kind="stable")
        return table[[*(name for name in STAGES["evidence"].columns if name in table), "p_value"]]

    @property
    def _constants(self) -> list[str]:
        return [feature.name for feature in self._data.features if feature.constant]

    @cached_property
    def refits(self) -> pd.DataFrame:
        """For the top findings: what each tells alone, and what is lost without it and without its cluster.

        The models are fitted when this is first asked for.
        """
        found = evidence_facts.judged(self.result).query("verdict != 'no_evidence'")
        members = [[self._data.position(name) for name in rows.index] for _, rows in found.groupby("unit", sort=False)]
        units = found.drop_duplicates("unit")
        table = refit(self._context.sample, members, units["cluster"].tolist(), self._context.params.seed)
        return table.set_axis(pd.Index(units["unit"].iloc[: len(table)], name="feature"))

    def conclusion(self) -> Html:
        """The count of signals and of other findings. Where there is none, that is all it says."""
        return paragraphs(self._say.paragraph(*evidence_facts.conclusion(self.result, self._data)), style="lead")

    def sufficiency(self) -> Html:
        """The score of the signals alone, and of the controls alone, beside that of all features."""
        return paragraphs(self._say.paragraph(*evidence_facts.sufficiency(self.result)))

    def leak_warnings(self) -> Html:
        """Why each leak is suspected, and what to do."""
        return paragraphs(self._say.paragraph(*evidence_facts.leaks(self.result)), style="warning")

    def warnings(self) -> list[Fact]:
        faint = evidence_facts.too_faint(self.result) if self._context.spread and not self._data.found else []
        return [*faint, *evidence_facts.untestable(self.result)]

    def answer(self) -> Html:
        result, say = self.result, self._say
        assert result.score
        model = fact("evidence.model_without_leaks" if result.leaks else "method.cross_fitted")
        sample = sentences.on_sample(result.model_rows, self._data)
        return (
            self.conclusion()
            + self.leak_warnings()
            + paragraphs(*map(say, self.warnings()), style="warning")
            + paragraphs(say.paragraph(*evidence_facts.one_of(result), evidence_facts.least_sure(result)))
            + sentences.quality(say, result.score, model, sentences.on_screen(result.score), sample)
            + self.sufficiency()
            + paragraphs(say.paragraph(*evidence_facts.provisos(result, self._data)), style="note")
            + self._rows_note("sample_only" if self._data.found else "tested")
        )

    def plot(self, *, top: int = charts.TOP, ax: Axes | None = None, faded: Collection[str] = ()) -> Figure:
        """Each signal's share, with its 95% interval. With no signal, the held-out importances."""
        units = evidence_facts.judged(self.result).drop_duplicates("unit").set_index("unit").dropna(subset="share")
        if units.empty:
            return self.plot_heldout(top=top, ax=ax)
        of_variance, within = self._data.objective.family.is_linear, bool(self._context.params.relative)
        title = self._say("evidence.share_axis", of_variance=of_variance, within_periods=within)
        shares, ends = 100 * units["share"], 100 * units[["share_low", "share_high"]]
        kinds = pd.Series([self._say.term("faded" if name in faded else "signal") for name in units.index])
        colours = {str(self._say.term("signal")): BLUE, str(self._say.term("faded")): GREY} if faded else None
        options: dict[str, Any] = {"margins": ends, "kinds": kinds, "colours": colours, "noun": "signals"}
        return charts.bars(shares, title, sheet=self._sheet, top=top, ax=ax, **options)

    def plot_heldout(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure:
        """Held-out importance with its 95% interval, coloured by verdict. Leaks are left out, to keep the scale."""
        assert self.result.score
        table = self.table.drop(index=[*self.result.leaks, *self._constants])
        table, say, score = table if len(table) else self.table, self._say, self.result.score
        kinds = table["verdict"].replace("", "control").map(say.term)
        colours = {str(say.term(kind.replace(" ", "_"))): colour for kind, colour in VERDICT_COLOURS.items()}
        shares = 100 * table[["heldout", "heldout_high"]] / (score.baseline_loss or 1)
        return charts.bars(
            shares["heldout"],
            say("evidence.heldout_axis", loss=score.loss_name),
            sheet=self._sheet,
            margins=shares["heldout_high"] - shares["heldout"],
            kinds=kinds,
            colours=colours,
            top=top,
            ax=ax,
        )

    def plot_redundancy(self, *, ax: Axes | None = None) -> Figure:
        """What each top finding tells alone, and what is lost without it and without its cluster."""
        assert self.result.score
        values = self.refits[list(MEASURES)].rename(columns=lambda name: self._say.term(name, "evidence"))
        margins = self.refits[[f"{measure}_margin" for measure in MEASURES]]
        title = self._say("evidence.refit_axis", loss=self.result.score.loss_name)
        return charts.grouped_bars(values, title, sheet=self._sheet, margins=margins, ax=ax)

    def redundancy(self) -> Html:
        """Which signal each redundant feature goes with, and the clusters."""
        told = evidence_facts.repetition(self.result, set(self._context.params.feature_groups))
        return bullets(map(self._say, told)) if told else paragraphs(self._say("evidence.no_repetition"))

    def _top_over_time(self) -> pd.DataFrame:
        if self.result.over_time is None:
            raise InputError(fact("evidence.needs_time"))
        units = self.result.table.sort_values("place")["unit"].drop_duplicates()
        return self.result.over_time.loc[units[units.isin(self.result.over_time.index)].iloc[:_TOP_OVER_TIME]]

    def plot_over_time(self, *, ax: Axes | None = None) -> Figure:
        """The top features' held-out importance in each stretch of time."""
        assert self.result.score
        rises = 100 * self._top_over_time() / (self.result.score.baseline_loss or 1)
        shades = rises.clip(lower=0).div(rises.max(axis=1).clip(lower=1e-300), axis=0)
        # Each row has its own scale, on which the wobble of noise would look like an effect.
        shades.loc[rises.index.isin(self.result.table.query("verdict == 'no_evidence'")["unit"])] = 0
        title = self._say("evidence.over_time_axis", loss=self.result.score.loss_name)
        footnote = charts.shown_of(len(rises), len(self.table), say=self._say)
        texts = rises.round(1).map(lambda value: number(value, 2))
        return charts.grid(
            shades, texts, title, sheet=self._sheet, footnote=footnote, key="charts.darker_by_row", ax=ax
        )

    def plot_rank_ic(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure:
        """Each feature's mean rank correlation with the target within periods."""
        if "rank_ic" not in self.table:
            raise InputError(fact("evidence.needs_panel"))
        table = self.table.dropna(subset="rank_ic").sort_values("rank_ic", key=abs, ascending=False)
        title, margins = self._say("evidence.rank_ic_axis"), 2 * table["rank_ic_se"]
        return charts.bars(table["rank_ic"], title, sheet=self._sheet, margins=margins, top=top, ax=ax)

    def over_time(self) -> Html:
        """With `time`: whether the top features are steady."""
        if self.result.over_time is None or self.result.over_time.empty:
            return Html()
        found = steadiness(self.result, self._top_over_time().index.tolist())
        told = [fact(f"evidence.{kind}", names=names) for kind, names in found.items() if names]
        if self._context.is_panel and self._data.objective.outputs == 1:
            told.append(fact("evidence.see_factors"))
        return (
            heading(self._say("evidence.over_time", is_time=self._data.is_in_time))
            + paragraphs(*map(self._say, told or [fact("evidence.over_time_unclear")]))
            + embedded(self.plot_over_time())
        )

    def cautions(self) -> Html:
        """What the tests assumed of this table."""
        assumed = self._say.paragraph(*evidence_facts.assumptions(self._context.design))
        warnings = sentences.reading_warnings(self._context)
        return paragraphs(assumed) + paragraphs(*map(self._say, warnings), style="warning")

    def listing(self) -> Html:
        say, table = self._say, self.table[list(_LISTED_COLUMNS)]
        titles = {name: say("method.heading", words=say.term(name, "evidence"), column=name) for name in table}
        verdicts = table["verdict"].replace("", "control").mask(table.index.isin(self.result.untestable), "untestable")
        verdicts = verdicts.mask(table.index.isin(self._constants), "constant")
        verdicts = verdicts.mask(table.index.isin(self.result.leaks), "leak").map(say.term)
        formats = dict.fromkeys(["q_own", "q_value"], chance_format)
        return self._listing(table.assign(verdict=verdicts), titles, percents=["share"], formats=formats)
