"""What additive models of each period say: the split of the target's mean, the two curves, and a model's errors."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from featrank.additive.basis import basis_of, informative_rows
from featrank.additive.blocks import Block, repeated_cells
from featrank.additive.comparisons import Smoothed
from featrank.additive.fit import Fit, Response
from featrank.additive.smoothing import Smoothing
from featrank.data.dataset import Dataset
from featrank.data.pair import Pair
from featrank.design import Design
from featrank.design.dependence import Ties
from featrank.methods.change.shifts import ties_of, with_units
from featrank.signals import QUICK_ROWS, QUICK_WAVES
from featrank.signals.candidates import Candidates
from featrank.signals.search import Search

# The models hold so many signals equal, the first to enter, with this many waves.
_MOST_SIGNALS, WAVES = 40, 6
# A curve is drawn through these quantiles, or at so many of the commonest levels.
_QUANTILES, _MOST_LEVELS = np.linspace(0.05, 0.95, 10), 8
CURVE_COLUMNS = ["feature", "is_new", "value", "mean", "margin"]


def signals_of(data: Dataset, judged: list[int], seed: int) -> list[int]:
    design = Design(with_units(data.sample(QUICK_ROWS, seed)), seed)
    if not np.ptp(design.data.y):
        return []
    candidates = Candidates(design, [[j] for j in range(len(data.features))], QUICK_WAVES)
    varying = [j for j in judged if candidates.width(j)]
    return Search(candidates, varying, [], rounds=2).units[:_MOST_SIGNALS] if varying else []


def _blocks(data: Dataset, columns: list[int]) -> list[Block]:
    rows, cells = informative_rows(data), repeated_cells(data).values()
    bases = (basis_of(data, j, rows, cells, WAVES) for j in dict.fromkeys(columns))
    return [Block.of(basis) for basis in bases if len(basis.shapes)]


def smoothed(data: Dataset, columns: list[int], output: int) -> Smoothed:
    ties = ties_of(data)
    return Smoothed(Fit.null(Response.of(ties.data, output), ties), _blocks(ties.data, columns))


def _parts(fit: Fit, data: Dataset, columns: list[int]) -> np.ndarray:
    """Rows × columns: each one's part in the margins, which is 0 for a column that the model lacks."""
    parts = np.zeros((len(data), len(columns)))
    for block, slopes in fit.parts:
        if block.columns[0] in columns:
            parts[:, columns.index(block.columns[0])] = block.weighed(slopes, data)
    return parts


def _allotted(function: Callable[[np.ndarray], np.ndarray], margins: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """What the `parts` of the margins do to a function of them, shared along the secant (Aumann and Shapley 1974)."""
    whole = parts.sum(axis=1)
    return np.asarray(parts * ((function(margins) - function(margins - whole)) / np.where(whole, whole, 1))[:, None])


def mean_changes(baseline: Fit, pair: Pair, moved: list[int], output: int) -> np.ndarray:
    """Oaxaca and Blinder's split: how far the move of each feature takes the mean that the baseline's curves give."""
    fit = baseline.formula.on(pair.data, response := Response.of(pair.data, output))
    allotted = _allotted(response.family.mean, fit.margins + response.offset, _parts(fit, pair.data, moved))
    return np.asarray(np.diff(pair.means(allotted), axis=0)[0])


def curves(models: list[Smoothed], columns: list[int]) -> pd.DataFrame:
    """Each period's mean prediction along each feature, where that period has rows. `value` is one of X."""
    found = []
    for is_new, model in enumerate(models):
        data = model.fit.ties.data
        for j in columns:
            values = pd.Series(data.amounts(j)).dropna()
            if data.features[j].levels or data.features[j].as_levels:
                at = values.value_counts().index[:_MOST_LEVELS].to_numpy(float)
            else:
                at = np.unique(values.quantile(_QUANTILES, interpolation="nearest").dropna().to_numpy(float))
            if len(at):
                means = model.profiles(j, at)[0].compare(np.eye(len(at)))
                found += [(data.names[j], bool(is_new), *row) for row in zip(at, means.mean, means.margin, strict=True)]
    return pd.DataFrame(found, columns=CURVE_COLUMNS)


def _claims(levels: np.ndarray, constant: float) -> np.ndarray:
    """A curve's level cannot be told from the constant. It claims of that what would leave its middle row as it was."""
    claims = np.where(levels * constant > 0, levels, 0)
    return np.asarray(claims * min(constant / (claims.sum() or np.inf), 1))


def beside_model(ties: Ties, margins: np.ndarray, output: int) -> Fit:
    """The start of a fit to what a model with these `margins` leaves."""
    response, family = Response.of(ties.data, output), ties.data.objective.family
    means = np.clip(
        ties.data.objective.predictions(margins)[:, output], family.limits[0] + 1e-4, family.limits[1] - 1e-4
    )
    return Fit(
        replace(response, offset=response.offset + family.link(means)), ties, np.zeros(len(means)), (), np.zeros(1)
    )


def misfits(data: Dataset, margins: np.ndarray, is_related: pd.Series, halves: np.ndarray) -> np.ndarray:
    """Rows × columns: what a model loses by each curve, beyond what it expects to. The other half shows the truth.

    `is_related` says of each column whether its relation changed. Only then is the target's level its doing.
    """
    data, columns, own = replace(data, time=None, group=None), is_related.index.tolist(), is_related.to_numpy()
    blocks, saved, deviance = _blocks(data, columns), np.zeros((len(data), len(columns))), 0.0
    if not (blocks and 0 < halves.mean() < 1):
        return saved
    for output in range(data.objective.outputs):
        starts = [
            beside_model(ties_of(data.take(np.flatnonzero(rows))), margins[rows], output) for rows in (halves, ~halves)
        ]
        for rows, scored, known in zip((halves, ~halves), starts, starts[::-1], strict=True):
            fit = known.refitted(blocks, smooth=Smoothing(blocks))
            parts = _parts(fit, scored.ties.data, columns)
            corrected = fit.slopes[0] + parts.sum(axis=1)
            parts += _claims(-np.median(parts, axis=0) * own, fit.slopes[0])
            saved[rows] -= _allotted(partial(_deviances, scored.response), corrected, parts)
            if data.target.classes:
                saved[rows] += _allotted(partial(_doubt, scored.response), corrected, parts) * own
            deviance += data.weights[rows] @ _deviances(scored.response, np.zeros(1))
    return saved * float(data.weights @ data.objective.losses(margins, data.y)) / (deviance or 1)


def _doubt(response: Response, margins: np.ndarray) -> np.ndarray:
    """The deviance that a class's chances lead one to expect."""
    chances = response.family.mean(margins + response.offset)
    return np.asarray(2 * (special.entr(chances) + special.entr(1 - chances)))


def _deviances(response: Response, margins: np.ndarray) -> np.ndarray:
    return response.family.deviances(response.y, response.family.mean(margins + response.offset))
