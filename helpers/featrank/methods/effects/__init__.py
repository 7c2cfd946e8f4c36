"""How much each feature moves the target, which way, and together with which other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset
from featrank.design import Design
from featrank.methods.context import Context
from featrank.methods.effects import tables
from featrank.methods.effects.bands import Bands, bands_of
from featrank.methods.effects.effect import Effect, effect_of
from featrank.methods.effects.interactions import MOST_ROWS, find_interactions
from featrank.methods.effects.partial import Regression
from featrank.methods.effects.products import products, scores_of
from featrank.methods.effects.seen import seen_table
from featrank.methods.effects.special import without_special
from featrank.methods.effects.terms import terms_of
from featrank.methods.result import Result
from featrank.progress import reporting
from featrank.threads import in_parallel

# This many of the signals are measured. The others are held equal with coarser curves.
LEADING = 12
# Signals are held equal, best first, while each term has this many rows and the terms are no more than this.
_ROWS_PER_TERM = 3
_MOST_TERMS = 600
# The regression's rows times its terms, which bounds its memory (4 bytes each) and its time.
_MOST_CELLS = 40_000_000


@dataclass(frozen=True)
class EffectsResult(Result):
    effects: dict[str, Effect]  # best first
    curves: pd.DataFrame  # a row for each feature, output and band
    interactions: pd.DataFrame  # a row for each pair that was tried, those that were `found` first
    cells: pd.DataFrame  # the two-way tables of those that were found
    held: list[str]  # the controls and signals that are held equal
    unheld: list[str]  # the signals for which there was no room
    explained: float  # the share of the target's variance that they explain together
    exported: dict[str, pd.DataFrame]

    def files(self) -> dict[str, pd.DataFrame]:
        return self.exported


def compute(context: Context) -> EffectsResult:
    with reporting("Measuring effects"):
        return measure(context, context.evidence.signals, context.controls)


def measure(context: Context, signals: list[str], controls: list[str]) -> EffectsResult:
    """The effects of the leading `signals`, each with the other signals and the `controls` held equal."""
    context, special = without_special(context)
    data, seed = context.data, context.params.seed
    held, unheld = _with_room(data, [*controls, *signals[:1]], signals)
    leading = [held[name] for name in signals[:LEADING] if name in held]
    few = data.sample(MOST_ROWS, seed)
    tried = [scores_of(few, bands) for bands in leading]
    found = find_interactions(few, list(held.values()), tried, context.params.fdr, seed)
    names = np.array(data.names, object)
    pairs = found.table.assign(**{side: names[found.table[side].to_numpy(int)] for side in ("feature", "partner")})
    effects, curves, regression = _fitted(context, special, held, leading, pairs, loose=leading)
    return EffectsResult(
        *(tables.headlines(data, effects, curves), None, regression.rows, None),
        effects=effects,
        curves=curves,
        interactions=pairs,
        cells=found.cells,
        held=list(held),
        unheld=unheld,
        explained=regression.explained,
        exported={"effects.csv": tables.curves_file(data, curves), "interactions.csv": tables.pairs_file(data, pairs)},
    )


def on_request(context: Context, result: EffectsResult, names: list[str]) -> EffectsResult:
    """`result` for these features instead. The same ones are held equal, so those asked for do not hold each other."""
    context, special = without_special(context)
    effects, curves = dict(result.effects), [result.curves] * bool(result.effects)
    for name in (name for name in names if name not in effects):
        held, _ = _with_room(context.data, [*context.controls, name], result.held)
        more, curve, _ = _fitted(context, special, held, [held[name]], result.interactions)
        effects, curves = effects | more, [*curves, curve]
    effects, table = {name: effects[name] for name in names}, pd.concat(curves or [result.curves], ignore_index=True)
    return replace(result, table=tables.headlines(context.data, effects, table), effects=effects, curves=table)


def by_itself(context: Context, name: str) -> tuple[Effect, pd.DataFrame]:
    """One feature's effect and curve with nothing held equal. It needs no other stage."""
    context, special = without_special(context)
    bands = bands_of(context.data, context.data.position(name))
    effects, curves, _ = _fitted(context, special, {name: bands}, [bands], None)
    return effects[name], curves


def _with_room(data: Dataset, needed: list[str], wanted: list[str]) -> tuple[dict[str, Bands], list[str]]:
    """The bands of the features to hold equal, and those of `wanted` that the rows cannot bear besides."""
    names, fine = list(dict.fromkeys([*needed, *wanted])), {*needed, *wanted[:LEADING]}
    room, held = min(len(data) / _ROWS_PER_TERM, _MOST_TERMS), {}
    for name in names:
        bands = bands_of(data, data.position(name), coarse=name not in fine)
        room -= bands.width - 1
        if room < 0 and name not in needed:
            break
        held[name] = bands
    return held, names[len(held) :]


def _fitted(
    context: Context,
    special: dict[str, list[str]],
    held: dict[str, Bands],
    wanted: list[Bands],
    pairs: pd.DataFrame | None,
    loose: Sequence[Bands] = (),
) -> tuple[dict[str, Effect], pd.DataFrame, Regression]:
    """The interactions found among `pairs` are held equal too. Those of `loose` that nearly fix a feature are not."""
    data, seed = context.data, context.params.seed
    sample = data.sample(_MOST_CELLS // (1 + sum(bands.width for bands in held.values())), seed)
    design = context.design if sample is data else Design(sample, seed)
    found = [] if pairs is None else pairs.loc[pairs["found"], ["feature", "partner"]].to_numpy()
    blocks = {
        (held[one].column, held[other].column): products(
            *(scores_of(sample, held[name]).of(sample) for name in (one, other))
        )
        for one, other in found
        if one in held and other in held
    }
    terms = terms_of(design, list(held.values()), blocks)
    regression = Regression(design, terms)
    freed = {bands.column: regression.nearly_fixing(bands, [other.column for other in loose]) for bands in wanted}
    curves = regression.curves(freed)

    effects, frames = {}, []
    for bands, seen in zip(wanted, in_parallel(lambda bands: seen_table(context.design, bands), wanted), strict=True):
        name = data.features[bands.column].name
        apart = [data.features[column].name for column in freed[bands.column]]
        others, within = [other for other in held if other not in (name, *apart)], bands.column in terms.within
        effect, frame = effect_of(data, bands, curves[bands.column], seen, others, apart, within)
        effects[name] = replace(effect, special=special.get(name, []))
        frames.append(frame.assign(feature=name))
    table = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=tables.CURVE_COLUMNS)
    return effects, table, regression
