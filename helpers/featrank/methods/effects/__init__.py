"""How much each feature moves the target, which way, and together with which other."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import pandas as pd

from featrank.additive.comparisons import Smoothed
from featrank.additive.targets import outputs
from featrank.data.special_values import contrasts_of
from featrank.methods import evidence
from featrank.methods.context import Context
from featrank.methods.effects import tables
from featrank.methods.effects.bands import Bands, bands_of
from featrank.methods.effects.effect import Effect, effect_of
from featrank.methods.effects.interactions import find_interactions, pair_block
from featrank.methods.effects.model import Model
from featrank.methods.effects.over_time import drift_of, kaplan_meier
from featrank.methods.effects.seen import seen_table
from featrank.methods.result import Result
from featrank.progress import reporting
from featrank.threads import in_parallel

# Pairs are sought among this many of the signals.
LEADING = 10
# A feature by itself is asked only for its direction, and often, so its model has no more rows than this.
_ROWS_BY_ITSELF = 100_000


@dataclass(frozen=True)
class EffectsResult(Result):
    effects: dict[str, Effect]  # best first
    curves: pd.DataFrame  # a row for each feature, output and band
    interactions: pd.DataFrame  # a row for each pair that was tried, those that were `found` first
    cells: pd.DataFrame  # the two-way tables of those that were found
    held: list[str]  # the controls and signals that are held equal
    unheld: list[str]  # the signals for which there was no room
    exported: dict[str, pd.DataFrame]

    def files(self) -> dict[str, pd.DataFrame]:
        return self.exported


def compute(context: Context) -> EffectsResult:
    weighed = evidence.compute(context)
    with reporting("Measuring effects"):
        return measure(
            context, weighed.signals, context.controls, {name: [*weighed.leaks] for name in weighed.beside_leaks}
        )


def measure(
    context: Context, signals: list[str], controls: list[str], beside: dict[str, list[str]] | None = None
) -> EffectsResult:
    """Each of `signals`, with the others and the `controls` held equal, and whatever it must be `beside`."""
    data, params = context.data, context.params
    plain = [name for name in signals if name not in data.key_features]
    model = Model.of(data, params.seed, [*controls, *plain[:1]], plain)
    held = [data.names[column] for column in model.bases]
    tried = [j for j in map(data.position, plain[:LEADING]) if j in model.bases and j not in model.absorbed]
    bands = cache(partial(_bands, context))
    found = find_interactions(model, in_parallel(bands, tried), params.fdr)
    empty = EffectsResult(
        *(pd.DataFrame(), None, len(model.data), None, {}, pd.DataFrame(columns=tables.CURVE_COLUMNS)),
        *(found.table, found.cells, held, [name for name in plain if name not in held], {}),
    )
    together = [name for name in plain if name in held and name not in (beside or {})]
    effects, curves = _measured(context, model, together, found.table, bands)
    asked = [name for name in (*signals, *contrasts_of(data, params.contrasts)) if name not in empty.unheld]
    result = on_request(context, replace(empty, effects=effects, curves=curves), list(dict.fromkeys(asked)), beside)
    files = {
        "effects.csv": tables.curves_file(data, result.curves),
        "interactions.csv": tables.pairs_file(data, found.table),
    }
    return replace(result, exported=files)


def on_request(
    context: Context, result: EffectsResult, names: list[str], beside: dict[str, list[str]] | None = None
) -> EffectsResult:
    """`result` for these features instead. The same ones are held equal, so those asked for do not hold each other."""
    effects, curves = dict(result.effects), [result.curves] * bool(result.effects)
    for name in (name for name in names if name not in effects):
        needed = [*context.controls, name, *(beside or {}).get(name, [])]
        more, curve = _measured(
            context, Model.of(context.data, context.params.seed, needed, result.held), [name], result.interactions
        )
        effects, curves = effects | more, [*curves, curve]
    effects, table = {name: effects[name] for name in names}, pd.concat(curves or [result.curves], ignore_index=True)
    return replace(result, table=tables.headlines(context.data, effects, table), effects=effects, curves=table)


def by_itself(context: Context, name: str) -> tuple[Effect, pd.DataFrame]:
    """One feature's effect and curve with nothing held equal. It needs no other stage."""

    def measured() -> list[Any]:
        some = context.data.sample(_ROWS_BY_ITSELF, seed := context.params.seed)
        effects, curves = _measured(context, Model.of(some, seed, [name], []), [name], None)
        return [effects[name], curves]

    effect, curves = context.remember(f"alone-{context.data.position(name)}", ["contrasts"], measured)
    return effect, curves


def curves_over_time(context: Context, name: str) -> pd.DataFrame:
    """Of a duration: Kaplan and Meier's curve in each of a feature's bands."""
    return kaplan_meier(context.data, _bands(context, context.data.position(name)))


def _bands(context: Context, column: int) -> Bands:
    contrasts = contrasts_of(context.data, context.params.contrasts)
    return bands_of(context.data, column, contrasts.get(context.data.names[column]))


def _measured(
    context: Context,
    model: Model,
    names: list[str],
    pairs: pd.DataFrame | None,
    bands_for: Callable[[int], Bands] | None = None,
) -> tuple[dict[str, Effect], pd.DataFrame]:
    """The interactions that were found among `pairs` are part of the model."""
    data, bands_for = context.data, bands_for or partial(_bands, context)
    found = (
        []
        if pairs is None
        else [[*map(data.position, pair)] for pair in pairs.loc[pairs["found"], ["feature", "partner"]].to_numpy()]
    )

    def fitted(own: Model) -> dict[int, Smoothed]:
        free = set(own.bases).difference(own.absorbed)
        blocks = [
            *own.blocks,
            *(pair_block(own, *pair) for pair in found if free >= set(pair)),
        ]
        return {target.output: Smoothed(own.null(target.output), blocks) for target in outputs(own.data)}

    models = {name: model.measuring(data.position(name)) for name in names}
    shared = fitted(model) if any(own is model for own in models.values()) else {}

    def one(name: str) -> tuple[Effect, pd.DataFrame]:
        bands, own = bands_for(data.position(name)), models[name]
        fits = shared if own is model else fitted(own)
        curves = {output: fit.profiles(bands.column, bands.values) for output, fit in fits.items()}
        held = [data.names[column] for column in own.bases if column != bands.column]
        within = [block.between for block in own.blocks if block.between and block.columns == (bands.column,)]
        effect, table = effect_of(data, bands, curves, seen_table(context.design, bands), held, within)
        if data.duration is not None and effect.gap:
            drift = drift_of(fits[0].fit, bands.column, effect.gap.ratio[0], len(names), own.seed)
            effect = replace(effect, drift=drift)
        return effect, table.assign(feature=name)

    measured = in_parallel(one, names)
    parts = [table for _, table in measured] or [pd.DataFrame(columns=tables.CURVE_COLUMNS)]
    return {effect.name: effect for effect, _ in measured}, pd.concat(parts, ignore_index=True)
