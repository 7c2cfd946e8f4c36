"""What may be claimed of one feature's effect, as facts for the catalogue's topic `effects`."""

from dataclasses import dataclass

import pandas as pd

from featrank.data.dataset import Dataset
from featrank.data.feature import Feature
from featrank.design.relative import Ranked
from featrank.facts import Fact, fact
from featrank.methods.effects import EffectsResult
from featrank.methods.effects.effect import Effect
from featrank.methods.effects.tables import written


def subject(data: Dataset, output: int) -> Fact:
    """What an effect is an effect on: the target, or the chance of one class."""
    classes = data.target.classes
    of_class = classes[output if len(classes) > 2 else 1] if classes else None
    return fact("effects.subject", target=data.target.name, of_class=of_class)


def level(data: Dataset, value: float) -> Fact:
    """A mean of the target."""
    return fact("effects.level", value=value, is_share=bool(data.target.classes), unit=data.target.unit)


def amount(data: Dataset, value: float, *, with_unit: bool = True) -> Fact:
    """A change in the target."""
    unit = data.target.unit if with_unit else None
    return fact("effects.amount", value=value, is_share=bool(data.target.classes), unit=unit)


def place(feature: Feature, band: pd.Series, *, whole: bool = False, name: str = "place") -> Fact:
    """A band's knot, or with `whole` all that it holds. `name` is the phrase: `place`, `condition` or `tick`."""
    kind, ends = band["kind"], []
    if kind in ("level", "range"):
        ends = list(dict.fromkeys([band["lower"], band["upper"]] if whole else [band["value"]]))
    shown = [feature.label(end) for end in ends]
    exact = [written(feature, end) for end in ends]
    # 0.24 is not padded to 0.2400.
    signed = exact if feature.levels or feature.kind == "date" else [full.replace("-", "−") for full in exact]
    shown = [full if text.startswith(full) else text for text, full in zip(shown, signed, strict=True)]
    # Ends that round to the same text are written in full.
    shown = exact if len(ends) == 2 and shown[0] == shown[1] else shown
    # A band of percentiles goes by its middle, since its edges mean nothing to the reader.
    is_mark = isinstance(feature, Ranked) and kind == "range" and name == "place"
    mark = round(100 * float(band["value"])) if is_mark else None
    return fact(f"effects.{name}", feature=feature.name, sort=kind, shown=shown, exact=exact, mark=mark)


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

    @property
    def feature(self) -> Feature:
        return self.data.features[self.data.position(self.effect.name)]

    def bands(self, output: int | None = None) -> pd.DataFrame:
        """The curve for the class that the feature moves most, or for `output`."""
        return self.curves[self.curves["output"] == (self.effect.output if output is None else output)].set_index(
            "band"
        )

    @property
    def is_curve(self) -> bool:
        """Whether it is a number with more than two bands, whose shape says more than one gap does."""
        return (self.bands()["kind"] == "range").sum() > 2

    def _place(self, band: int | None, *, whole: bool = False, name: str = "place") -> Fact | None:
        return None if band is None else place(self.feature, self.bands().loc[band], whole=whole, name=name)

    def _claim(self, kind: str, plain: bool = False, **values: object) -> Fact:
        effect = self.effect
        basis = fact("effects.basis", held=effect.held, within=effect.within, plain=plain)
        about = {"feature": effect.name, "subject": subject(self.data, effect.output), "basis": basis}
        return fact(f"effects.{kind}", **about, **values)

    def direction(self, plain: bool = False) -> Fact | None:
        """The tested shape, or failing that a clear gap."""
        shape, gap = self.effect.shape, self.effect.gap
        if self.is_curve and shape.name != "unclear":
            marks = ("lowest", "highest", "flat_until", "flat_from")
            ticks = {mark: self._place(getattr(shape, mark), name="tick") for mark in marks}
            return self._claim("shape", plain, shape=shape.name, **ticks)
        if gap and gap.is_clear:
            ends = (gap.start, gap.end) if gap.size > 0 else (gap.end, gap.start)
            lower, higher = (self._place(end, name="condition") for end in ends)
            return self._claim("higher", plain, higher=higher, lower=lower)
        return None

    def missing(self) -> Fact | None:
        effect, codes = self.effect, [written(self.feature, code) for code in self.feature.codes]
        return self._claim("missing", higher=effect.missing > 0, special=codes) if effect.missing else None

    def contrast(self, plain: bool = False) -> list[Fact]:
        """What is seen in two bands, and what is left of the gap between them."""
        bands, gap = self.bands(), self.effect.gap
        if len(bands) < 2:
            return [fact("effects.one_band", feature=self.effect.name, is_rare="others" in set(bands["kind"]))]
        start, end = (gap.start, gap.end) if gap else sorted(bands["rows"].nlargest(2).index)
        seen = self._claim(
            "seen",
            means=[level(self.data, bands.at[band, "seen"]) for band in (start, end)],
            places=[self._place(band, whole=True) for band in (start, end)],
        )
        if gap is None:
            return [seen, self._claim("fixed", plain)]
        values = [gap.size, gap.low, gap.high]
        if gap.high < 0:
            values = [-gap.size, -gap.high, -gap.low]
        left = self._claim(
            "gap" if gap.is_clear else "no_gap",
            plain,
            start=self._place(start),
            end=self._place(end),
            higher=gap.size > 0,
            size=amount(self.data, values[0]),
            low=amount(self.data, values[1], with_unit=False),
            high=amount(self.data, values[2], with_unit=not gap.is_clear),
            level=None if plain else 95,
        )
        return [seen, left, *[fact("effects.reversed", seen=seen, left=left)] * gap.is_reversed]
