"""The effects as tables in the user's own values: the headlines, effects.csv and interactions.csv."""

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset
from featrank.data.dates import date_label
from featrank.data.feature import Feature
from featrank.methods.effects.effect import Effect

_MEANS = ["rows", "seen", "seen_low", "seen_high", "adjusted", "adjusted_low", "adjusted_high"]
CURVE_COLUMNS = ["feature", "output", "band", "kind", "value", "lower", "upper", "share", *_MEANS]
_KINDS = {"missing": "(missing)", "others": "(other levels)"}


def written(feature: Feature, value: float) -> str:
    """A value of X as the user's table has it, in a form that a program can read back."""
    if feature.levels:
        return feature.levels[int(value)]
    # The shortest decimal that gives this float32: 0.1, and not 0.10000000149.
    original = float(str(np.float32(value))) * feature.scale + feature.offset
    return date_label(original) if feature.kind == "date" else f"{original:.15g}"


def _band(feature: Feature, kind: str, value: float) -> str:
    return _KINDS.get(kind) or written(feature, value)


def headlines(data: Dataset, effects: dict[str, Effect], curves: pd.DataFrame) -> pd.DataFrame:
    classes, has_ratio = data.target.classes, data.objective.family.ratio is not None
    numbers = ["effect", "effect_low", "effect_high", *["ratio", "ratio_low", "ratio_high"] * has_ratio]
    texts = dict.fromkeys(["effect_from", "effect_to", "shape", "effect_class"], "")
    table = pd.DataFrame(dict.fromkeys(numbers[:3], np.nan) | texts | dict.fromkeys(numbers[3:], np.nan), data.index)
    for name, effect in effects.items():
        feature, bands = data.features[data.position(name)], curves[curves["feature"] == name]
        table.loc[name, ["shape", "effect_class"]] = effect.shape.name, classes[effect.output] if classes else ""
        if gap := effect.gap:
            ends = [_band(feature, *bands.iloc[band][["kind", "value"]]) for band in (gap.start, gap.end)]
            table.loc[name, [*numbers, "effect_from", "effect_to"]] = gap.size, gap.low, gap.high, *gap.ratio, *ends
    return table if len(classes) > 2 else table.drop(columns="effect_class")


def curves_file(data: Dataset, curves: pd.DataFrame) -> pd.DataFrame:
    features = {feature.name: feature for feature in data.features}
    rows = [
        (
            row.feature,
            _band(features[row.feature], row.kind, row.value),
            *(written(features[row.feature], edge) if row.kind == "range" else "" for edge in (row.lower, row.upper)),
        )
        for row in curves.itertuples()
    ]
    table = pd.DataFrame(rows, curves.index, ["feature", "value", "lower", "upper"], object).join(curves[_MEANS])
    if data.exposure is not None:
        table.insert(5, "exposure", curves.get("exposure", np.nan))
    if len(data.target.classes) > 2:
        table.insert(1, "class", [data.target.classes[output] for output in curves["output"]])
    return table


def pairs_file(data: Dataset, pairs: pd.DataFrame) -> pd.DataFrame:
    """The pairs that were found."""
    found, classes = pairs[pairs["found"]], data.target.classes
    table = found[["feature", "partner", "size", "q_value"]].assign(scale=data.objective.scale)
    if len(classes) > 2:
        table["class"], table["against"] = ([classes[k] for k in found[side]] for side in ("output", "against"))
    return table
