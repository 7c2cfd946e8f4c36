"""On a panel: the small model walked forward through time, beside equal weights and the controls alone."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset
from featrank.data.feature import Feature
from featrank.design import Design
from featrank.design.panel import Panel
from featrank.design.relative import Ranked
from featrank.methods import factors
from featrank.methods.context import Context
from featrank.methods.factors.figures import Meter
from featrank.methods.selection.small import Small, Terms
from featrank.threads import in_parallel

_FIGURES = ["ic", "ic_se", "spread", "turnover"]


def walk_forward(context: Context, data: Dataset, choose: Callable[[Dataset], list[int]]) -> pd.DataFrame | None:
    """Each later fifth of the time is scored by what the periods before it choose and fit. `data` is in ranks."""
    design, controls = Design(data, context.params.seed), [data.position(name) for name in context.controls]
    period, stretches = np.asarray(design.period), np.asarray(design.stretches)
    steps = [stretches == each for each in np.unique(stretches)]
    steps = [test for test in steps if period[test].min() > data.gap]
    if not steps:
        return None

    def predicted(test: np.ndarray) -> np.ndarray:
        known, later = (data.take(np.flatnonzero(rows)) for rows in (period < period[test].min() - data.gap, test))
        terms = Terms(known, columns := choose(known), context.controls, design.seed)
        model = terms.fitted(columns)
        mixes = [model.margins(later), _equally(model, later, controls), terms.fitted(controls).margins(later)]
        # Standardised, since float32 would lose the differences among small returns.
        return np.column_stack(mixes) / (known.y.std() or 1)

    names, rows = ["composite", "equal", "controls"], np.concatenate([np.flatnonzero(test) for test in steps])
    X = np.asfortranarray(np.concatenate(in_parallel(predicted, steps)), np.float32)
    scored = replace(context.data.keep([]).take(rows), features=[Feature(name, "number") for name in names], X=X)
    follows_assets = factors.compute(context).table.get("turnover", pd.Series()).notna().any()
    measured = Meter(Panel(scored), [], is_torn=not follows_assets).measure()
    table = {name: each.numbers for name, each in zip(names, measured, strict=True) if each}
    return pd.DataFrame.from_dict(table, "index").reindex(columns=_FIGURES) if "composite" in table else None


def _equally(model: Small, data: Dataset, controls: list[int]) -> np.ndarray:
    """The factors' percentiles, each with the sign of its weight."""
    total = np.zeros(len(data))
    for column, heights in model.fits[0].curves.items():
        if isinstance(data.features[column], Ranked) and column not in controls:
            total += np.sign(heights[1]) * np.nan_to_num(data.X[:, column] - 0.5)
    return total
