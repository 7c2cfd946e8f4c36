"""What may be claimed of one feature's effect, as facts for the catalogue's topic `effects`."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from featrank.data.dataset import Dataset
from featrank.data.feature import Feature
from featrank.design.relative import Ranked
from featrank.facts import Fact, fact
from featrank.methods.effects import EffectsResult
from featrank.methods.effects.effect import Effect
from featrank.methods.effects.tables import written
from featrank.report.event_facts import measure
from featrank.words import digits_apart

# A logarithm of a hazard ratio that is this near 0 has no direction to speak of.
_SLIGHT = 0.3


def subject(data: Dataset, output: int) -> Fact:
    """What an effect is an effect on: the target, or the chance of one class."""
    if data.target.counts_events:
        return measure(data)
    classes = data.target.classes
    of_class = classes[output if len(classes) > 2 else 1] if classes else None
    return fact("effects.subject", target=data.target.name, of_class=of_class)


def levels(data: Dataset, *means: float) -> list[Fact]:
    """Means of the target, with the digits that tell them apart."""
    is_share = data.objective.is_share
    digits = digits_apart([100 * mean for mean in means], 2) if is_share else digits_apart(means, 3)
    return [
        fact("effects.level", value=mean, digits=digits, is_share=is_share, unit=data.target.unit) for mean in means
    ]


def amount(data: Dataset, value: float, *, with_unit: bool = True) -> Fact:
    """A change in the target."""
    unit = data.target.unit if with_unit else None
    return fact("effects.amount", value=value, is_share=data.objective.is_share, unit=unit)


def place(feature: Feature, band: pd.Series, *, whole: bool = False, name: str = "place", **more: object) -> Fact:
    """A band's value, or with `whole` all that it holds. `name` is the phrase: `place`, `condition` or `tick`."""
    kind, ends = band["kind"], []
    if kind in ("level", "range"):
        ends = list(dict.fromkeys([band["lower"], band["upper"]] if whole else [band["value"]]))
    # A percentile of a period means nothing to the reader as a bare number.
    mark = round(100 * float(band["value"])) if isinstance(feature, Ranked) and kind == "range" else None
    values = {"shown": _apart(feature, ends), "exact": [written(feature, end) for end in ends], "around": None} | more
    return fact(f"effects.{name}", feature=feature.name, sort=kind, mark=mark, **values)


def _apart(feature: Feature, values: list[float]) -> list[str]:
    """0.24 is not padded to 0.2400, and two values that round to the same text are written in full."""
    short, full = ([write(feature, value) for value in values] for write in (Feature.label, written))
    full = full if feature.levels or feature.kind == "date" else [text.replace("-", "−") for text in full]
    is_same = len(set(short)) < len(short)
    return [exact if is_same or text.startswith(exact) else text for text, exact in zip(short, full, strict=True)]


def together(result: EffectsResult, name: str) -> Fact | None:
    """For a feature with no direction of its own: its strongest partner, if it has one."""
    pairs = result.interactions.loc[result.interactions["found"], ["feature", "partner"]].to_numpy().tolist()
    partners = [pair[pair[0] == name] for pair in pairs if name in pair]
    return fact("effects.together", feature=name, partner=partners[0]) if partners else None


@dataclass(frozen=True)
class Told:
    """An effect with its curves. Facts about it name the features that were `held` equal, so they can be checked."""

    data: Dataset
    effect: Effect
    curves: pd.DataFrame  # of this feature, for every output

    @classmethod
    def of(cls, data: Dataset, result: EffectsResult, name: str) -> "Told":
        return cls(data, result.effects[name], result.curves[result.curves["feature"] == name])

    @property
    def feature(self) -> Feature:
        return self.data.features[self.data.position(self.effect.name)]

    def bands(self, output: int | None = None) -> pd.DataFrame:
        """The curve for the class that the feature moves most, or for `output`."""
        return self._by_output[self.effect.output if output is None else output]

    @cached_property
    def _by_output(self) -> dict[Any, pd.DataFrame]:
        return dict(iter(self.curves.set_index("band").groupby("output")))

    @property
    def is_curve(self) -> bool:
        """Whether it is a number with more than two bands, whose shape says more than one gap does."""
        return (self.bands()["kind"] == "range").sum() > 2

    @property
    def line_says_all(self) -> bool:
        """Whether its gap gives its direction too: it is no curve, or one that goes the gap's way throughout."""
        if not self.is_curve:
            return True
        effect, shape = self.effect, self.effect.shape
        if not (effect.gap and effect.gap.is_clear) or effect.missing or effect.within:
            return False
        is_steady = shape.flat_until is None and shape.flat_from is None
        return is_steady and shape.name == ("rises" if effect.gap.size > 0 else "falls")

    def _place(self, band: int | None, name: str) -> Fact | None:
        return None if band is None else place(self.feature, self.bands().loc[band], name=name)

    def ends(self, name: str = "place", *, around: bool = False) -> list[Fact]:
        """The two values of its effect. With `around`, each stands for the rows of its band."""
        gap = self.effect.gap
        assert gap
        feature, ends = self.feature, self.bands().loc[[gap.start, gap.end]]
        texts, found = iter(_apart(feature, ends["value"].dropna().tolist())), []
        for _, band in ends.iterrows():
            is_wide = around and band["kind"] == "range" and band["lower"] < band["upper"]
            edges = [written(feature, band[edge]) for edge in ("lower", "upper")] if is_wide else None
            shown = [next(texts)] if pd.notna(band["value"]) else []
            found.append(place(feature, band, name=name, shown=shown, around=edges))
        return found

    def _claim(self, kind: str, **values: object) -> Fact:
        effect = self.effect
        basis = fact("effects.basis", held=effect.held, within=effect.within)
        about = {"feature": effect.name, "subject": subject(self.data, effect.output), "basis": basis}
        return fact(f"effects.{kind}", **about, **values)

    def direction(self) -> Fact | None:
        """The tested shape, or failing that a clear gap."""
        shape, gap = self.effect.shape, self.effect.gap
        if self.is_curve and shape.name != "unclear":
            marks = ("lowest", "highest", "flat_until", "flat_from")
            return self._claim("shape", shape=shape.name, **{k: self._place(getattr(shape, k), "tick") for k in marks})
        if gap and gap.is_clear:
            lower, higher = self.ends("condition")[:: 1 if gap.size > 0 else -1]
            return self._claim("higher", higher=higher, lower=lower)
        return None

    def missing(self) -> Fact | None:
        effect, codes = self.effect, [written(self.feature, code) for code in self.feature.codes]
        return self._claim("missing", higher=effect.missing > 0, special=codes) if effect.missing else None

    def size(self, *, is_line: bool = False) -> Fact:
        """The effect, as a sentence that follows what is seen, or as a line of its own under a heading."""
        bands, gap = self.bands(), self.effect.gap
        if len(bands) < 2:
            return fact("effects.one_band", feature=self.effect.name, is_rare="others" in set(bands["kind"]))
        if gap is None:
            return self._claim("fixed")
        opening = self._claim("opening", is_line=is_line, names_class=len(self.data.target.classes) > 2)
        size, low, high = (-gap.size, -gap.high, -gap.low) if gap.high < 0 else (gap.size, gap.low, gap.high)
        interval = {
            "low": amount(self.data, low, with_unit=False),
            "high": amount(self.data, high, with_unit=not gap.is_clear),
            "level": None if is_line else 95,
        }
        ends = dict(zip(("start", "end"), self.ends(), strict=True))
        if not gap.is_clear:
            return self._claim("no_gap", opening=opening, **ends, **interval)
        return self._claim(
            "gap", opening=opening, **ends, **interval, higher=gap.size > 0, size=amount(self.data, size)
        )

    def contrast(self) -> list[Fact]:
        """What is seen at the two values, what is left of the gap between them, and its ratio."""
        bands, gap, left = self.bands(), self.effect.gap, self.size()
        if not gap:
            return [left]
        means = levels(self.data, *bands.loc[[gap.start, gap.end], "seen"])
        told = [seen := self._claim("seen", means=means, places=self.ends(around=True)), left]
        if gap.is_reversed:
            told.append(fact("effects.reversed", seen=seen, left=left))
        # Beside a level whose outcomes are all alike, the gap may be clear and its ratio anything.
        if gap.ratio and (self.data.target.counts_events or (gap.is_clear and not gap.ratio[1] < 1 < gap.ratio[2])):
            told.append(fact("effects.as_ratio", of=self.data.objective.family.ratio, ratio=gap.ratio, left=left))
        if drift := self.effect.drift:
            before, after = math.log(drift.before), math.log(drift.after)
            turns, fades = before * after < 0 and min(abs(before), abs(after)) > _SLIGHT, abs(after) < abs(before)
            values = {"target": self.data.target.name, "gap": left, **vars(drift)}
            told.append(fact("events.drift", **values, turns=turns, fades=fades))
        return told
