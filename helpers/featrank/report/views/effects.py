"""The effects page."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from featrank.data.dataset import Dataset
from featrank.data.user_table import padded_levels
from featrank.errors import InputError, unknown
from featrank.facts import Fact, fact
from featrank.methods import evidence
from featrank.methods.description import target_summary
from featrank.methods.effects import EffectsResult, curves_over_time, on_request, tables
from featrank.methods.effects.two_way import TwoWay
from featrank.report import canvas, charts, effect_facts, feature_charts, html, survival_charts, two_way
from featrank.report.canvas import BLUE, GREY, INK, Figure, drawing, figure_of, label
from featrank.report.effect_facts import Told
from featrank.report.event_facts import measure
from featrank.report.html import Html, bullets, paragraphs
from featrank.report.views.base import View
from featrank.report.views.evidence import EvidenceView
from featrank.wording import Sentence

_ENDS = ["effect_from", "effect_to"]
_SAID_FIRST = 3
_PAIRS_SHOWN, _DRAWN = 3, 12
# A page draws each class for this many of a feature's classes, those that it moves most.
_CLASSES_SHOWN, _FIGURES_FOR_CLASSES = 6, 24


def output_of(data: Dataset, of_class: str | None) -> int | None:
    """The output that is a class's probability. With fewer than three classes there is only one."""
    if of_class is None:
        return None
    classes = data.target.classes
    known = classes if len(classes) > 2 else classes[1:]
    if str(of_class) not in known:
        raise unknown("class", of_class, known)
    return known.index(str(of_class))


class EffectsView(View[EffectsResult]):
    """How much each signal moves the target, which way, and together with which other."""

    @property
    def features(self) -> list[str]:
        """The features that were measured, best first."""
        return list(self.result.effects)

    @property
    def unmeasured(self) -> list[str]:
        """The other features, which `of` measures on request."""
        return [name for name in self._data.names if name not in self.result.effects]

    @property
    def table(self) -> pd.DataFrame:
        """Each measured feature's effect with its interval, its shape, and for classes its odds ratio."""
        table, frame = self.result.table.loc[self.features], self._context.frame
        # Levels were trimmed, but these two must find their rows in the user's own DataFrame.
        for name in (name for name in table.index if self._data.features[self._data.position(name)].levels):
            own = padded_levels(frame, name)
            table.loc[name, _ENDS] = [own.get(level, level) for level in table.loc[name, _ENDS]]
        return table

    @property
    def curves(self) -> pd.DataFrame:
        """effects.csv: for each band, what is seen and what is left with the other signals held equal."""
        curves = self.result.curves
        return tables.curves_file(self._data, curves[curves["feature"].isin(self.features)])

    @property
    def interactions(self) -> pd.DataFrame:
        """interactions.csv: the pairs that act together, largest first."""
        return tables.pairs_file(self._data, self.result.interactions.loc[[pair.place for pair in self._pairs]])

    def of(self, *features: str) -> "EffectsView":
        """The same view of any features, signals or not, each with the signals held equal."""
        names = [self._data.names[self._data.position(name)] for name in features]
        return EffectsView(on_request(self._context, self.result, list(dict.fromkeys(names))), self._context)

    def _told(self, name: str) -> Told:
        result = self.result if name in self.result.effects else self.of(name).result
        return Told.of(self._data, result, str(name))

    @cached_property
    def _pairs(self) -> list[TwoWay]:
        pairs = self.result.interactions
        wanted = pairs["found"] & (pairs["feature"].isin(self.features) | pairs["partner"].isin(self.features))
        return [TwoWay(self.result, place) for place in pairs.index[wanted]]

    def direction(self, name: str) -> Sentence:
        """Which way a feature acts, by its tested shape."""
        found = self._told(name).direction() or effect_facts.together(self.result, name)
        return self._say(found or fact("effects.unclear", feature=name))

    def sentence(self, name: str, *, plain: bool = False) -> Sentence | None:
        """What is seen and what is left; None if it was not measured. `plain` gives the effect in one line."""
        if name not in self.result.effects:
            return None
        told = self._told(name)
        direction = told.direction()
        together = None if direction else effect_facts.together(self.result, name)
        if plain:
            return self._say(together or told.size(is_line=True))
        shape = direction if direction and direction.kind == "effects.shape" else None
        shape = shape and fact(shape.kind, **shape.values | {"basis": _unsaid(shape["basis"])})
        return self._say.paragraph(*told.contrast(), shape, together, told.missing())

    def strong_pair(self, names: list[str]) -> list[str] | None:
        """The largest interaction between two of `names` that changes how their effects read."""
        return next((pair.names for pair in self._pairs if set(pair.names) <= set(names) and pair.is_strong), None)

    def answer(self) -> Html:
        say, params = self._say, self._context.params
        leaks = self._leak_warning(self.features)
        if not self.features:
            return leaks + paragraphs(say("effects.no_signal"), style="lead") + self._rows_note()
        first, *others = (self.sentence(name) for name in self.features[:_SAID_FIRST])
        relative = params.relative and say("relative.applied", how=params.relative, target=self._data.target.name)
        notes = paragraphs(say("effects.no_cause"), relative, self._reading(), style="note")
        return leaks + paragraphs(first, style="lead") + paragraphs(*others) + notes + self._rows_note()

    def _reading(self) -> Sentence | None:
        return self._say(target_summary(self._data)) if self._data.target.counts_events else None

    def plot(self, *, top: int = charts.TOP, ax: Axes | None = None) -> Figure | None:  # type: ignore[override]
        """Each effect in the target's unit, with its 95% interval."""
        say, target = self._say, self._data.target
        told = [each for each in map(self._told, self.features[:top]) if each.effect.gap]
        if not told:
            return None
        gaps = [gap for each in told if (gap := each.effect.gap)]
        values = np.array([(gap.size, gap.low, gap.high) for gap in gaps]) * (
            100 if self._data.objective.is_share else 1
        )
        labels = []
        for each in told:
            which = [f"[{target.classes[each.effect.output]}]"] if len(target.classes) > 2 else []
            lines = [" → ".join(map(say, each.ends("tick"))), *which]
            labels.append("\n".join([self._sheet.label(each.effect.name, 26), *(label(line, 26, 2) for line in lines)]))
        of_class = target.classes[1] if len(target.classes) == 2 else None
        title = say(
            "effects.axis", target=target.name, of_class=of_class, is_share=bool(target.classes), unit=target.unit
        )
        if target.counts_events:
            title = say("events.change", measure=measure(self._data, "axis"), is_share=self._data.objective.is_share)
        description = charts.in_words(title, pd.Series(values[:, 0], [each.effect.name for each in told]), say=say)
        with drawing(ax, description, sheet=self._sheet, height=canvas.rows_height(labels) + 0.06 * len(told)) as ax:
            ax.barh(range(len(told)), values[:, 0], 0.5, color=[BLUE if gap.is_clear else GREY for gap in gaps])
            ax.hlines(range(len(told)), values[:, 1], values[:, 2], color=INK, linewidth=1)
            charts.name_rows(ax, labels)
            charts.value_axis(ax, title, 3)
        return figure_of(ax)

    def plot_curve(self, feature: str | None = None, *, of_class: str | None = None, ax: Axes | None = None) -> Figure:
        """What is seen along a feature and what is left. By default the first, and the class that it moves most."""
        told = self._told((self.features or self.unmeasured)[0] if feature is None else feature)
        return feature_charts.target_against(told, self._say, output_of(self._data, of_class), ax)

    def plot_survival(self, feature: str | None = None, *, ax: Axes | None = None) -> Figure:
        """Of a time to an event: Kaplan–Meier curves of some of a feature's bands, with the numbers at risk."""
        if self._data.duration is None:
            raise InputError(fact("events.no_durations"))
        told = self._told((self.features or self.unmeasured)[0] if feature is None else feature)
        return survival_charts.kaplan_meier(told, curves_over_time(self._context, told.effect.name), self._say, ax)

    def plot_shares(self, *, ax: Axes | None = None) -> Figure | None:
        """Each signal's share of the target's variance or deviance, as the evidence has it."""
        weighed = evidence.compute(self._context)
        return EvidenceView(weighed, self._context).plot(ax=ax) if weighed.signals else None

    def shares(self) -> Html:
        figure = self.plot_shares()
        return canvas.embedded(figure) if figure else paragraphs(self._say("effects.none"))

    def plot_interaction(self, place: int = 0, *, ax: Axes | None = None) -> Figure | None:
        """The two-way figure of a row of `interactions`; None if there is no such row."""
        return two_way.plot(self._data, self._pairs[place], self._sheet, ax) if place < len(self._pairs) else None

    def each(self, top: int = _DRAWN) -> Html:
        """Each feature's sentence, and the curves of the `top` ones. With several classes, some get one for each."""
        pieces, room = [], _FIGURES_FOR_CLASSES
        for place, name in enumerate(self.features):
            told = self._told(name)
            moved = told.curves.groupby("output")["seen"].var().nlargest(_CLASSES_SHOWN if room > 0 else 0)
            outputs = dict.fromkeys([told.effect.output, *moved.index] if place < top and len(told.bands()) > 1 else [])
            room -= len(outputs)
            figures = [feature_charts.target_against(told, self._say, output).svg() for output in outputs]
            if figures and self._data.duration is not None:
                figures.append(self.plot_survival(name).svg())
            said = self.sentence(name)
            card: dict[str, Any] = {"rank": None, "verdict": None, "ranks": {}, "sentences": [said], "figures": figures}
            pieces.append(html.piece("card", str(said), say=self._say, name=name, **card))
        return html.together(pieces) + html.download("effects.csv") if pieces else paragraphs(self._say("effects.none"))

    def pairs(self, top: int = _PAIRS_SHOWN) -> Html:
        """The strongest interactions, each with its sentence and its two-way figure."""
        say, tried = self._say, len(self.result.interactions)
        if not self._pairs:
            said = say("effects.no_pair", tried=tried) if tried else say("effects.no_pair_tried")
            return paragraphs(said) + html.download("interactions.csv")
        shown = [
            paragraphs(say.paragraph(*two_way.facts(self._data, pair)))
            + canvas.embedded(two_way.plot(self._data, pair, self._sheet))
            for pair in self._pairs[:top]
        ]
        table = self.interactions.set_index("feature")
        table["size"] *= 100 if self._data.objective.is_share else 1
        titles = {name: say(f"effects.{name}_column") for name in ("partner", "size", "q_value")}
        return html.together(shown) + self._listing(table, titles, download="interactions.csv")

    def cautions(self) -> Html:
        """What limits these figures on this table."""
        result, effects = self.result, self.result.effects
        lists = {"controls": self._context.controls, "unheld": result.unheld}
        said = [self._say(f"effects.{name}", features=names) for name, names in lists.items() if names and effects]
        if result.rows < len(self._data) and effects:
            said.append(self._say("effects.sampled", rows=result.rows, total=len(self._data)))
        return bullets(said)

    def listing(self) -> Html:
        say, table = self._say, self.table
        if table.empty:
            return paragraphs(say("effects.none"))
        table = table.copy()
        table[["effect", "effect_low", "effect_high"]] *= 100 if self._data.objective.is_share else 1
        for told in map(self._told, table.dropna(subset="effect").index):
            table.loc[told.effect.name, ["effect_from", "effect_to"]] = [str(say(end)) for end in told.ends("tick")]
        titles = {
            name: say(f"effects.{name}", is_share=self._data.objective.is_share)
            for name in table
            if name not in ("shape", "ratio")
        }
        titles = {"shape": say("effects.shape_column")} | titles
        if ratio := self._data.objective.family.ratio:
            titles["ratio"] = say.term(ratio)
        formats = {"shape": lambda shape: say(f"effects.is_{shape}")}
        return self._listing(table, titles, formats=formats)


def _unsaid(basis: Fact) -> Fact:
    """The same basis, which the sentence before has just named."""
    return fact("effects.same_basis", **basis.values)
