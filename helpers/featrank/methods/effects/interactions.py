"""Interactions: what a pair of features adds to the sum of all features' separate curves.

Pairs enter one at a time, so that a real one does not lend its effect to the pairs of its members' correlates.
For classes the curves add up on the log-odds scale.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import linalg, special

from featrank.data.dataset import Dataset
from featrank.design import Design
from featrank.design.pvalues import q_values
from featrank.methods.effects.bands import Bands
from featrank.methods.effects.products import Scores, products
from featrank.methods.effects.terms import terms_of

Pair = tuple[int, int]

MOST_PAIRS = 6
# The fit for classes is repeated, so it gets fewer rows than the curves do.
MOST_ROWS = 30_000
# Besides the commonest class, this many are each set against it.
_MOST_CLASSES = 3
# The fit needs this many rows, and rows of the rarer class, for each of its terms.
_ROWS_PER_TERM, _RARER_PER_TERM = 4, 1
# On a large table no sum of curves is exact. A pair must explain this share of what the curves do.
_LEAST_SHARE = 0.003
# It keeps the log-odds finite where a band has only one class.
_RIDGE = 0.05
_NEWTON_STEPS = 12


@dataclass(frozen=True)
class _Fit:
    terms: np.ndarray
    margins: np.ndarray
    predicted: np.ndarray
    slope: np.ndarray  # of the prediction in the margin


@dataclass(frozen=True)
class Found:
    """`table` has a row for each pair that was tried: feature, partner, size, q_value, found, output, against."""

    table: pd.DataFrame
    cells: pd.DataFrame  # for the pairs found: pair, band, partner_band, rows, mass, seen, additive


def find_interactions(data: Dataset, held: list[Bands], tried: list[Scores], fdr: float, seed: int) -> Found:
    """`feature` and `partner` are columns of X. With several classes, `output` was set `against` the commonest."""
    rows, cells = [], []
    views = _two_at_a_time(data)
    for view, output, against in views:
        table, parts = _search(Design(view, seed), held, tried, fdr / len(views))
        rows.append(table.assign(output=output, against=against, cells=parts))
    table = pd.concat(rows).sort_values(["found", "p_value"], ascending=[False, True], kind="stable")
    table = table.drop_duplicates(["feature", "partner"])
    p_values = np.minimum(table.pop("p_value").to_numpy(float) * len(views), 1)
    table["q_value"] = q_values(p_values)
    table["found"] = table["found"].astype(bool) & (table["q_value"] <= fdr)
    table = table.sort_values(["found", "size"], ascending=False, kind="stable", ignore_index=True)
    cells = [part.assign(pair=place) for place, part in table.pop("cells")[table["found"]].items()]
    return Found(table, pd.concat(cells, ignore_index=True) if cells else pd.DataFrame({"pair": np.zeros(0, int)}))


def _two_at_a_time(data: Dataset) -> list[tuple[Dataset, int, int]]:
    """Log-odds that add up for all classes also do so among the rows of any two."""
    if len(data.target.classes) <= 2:
        return [(data, 0, -1)]
    commonest, *others = pd.Series(data.y).value_counts().index[: _MOST_CLASSES + 1].astype(int)
    views = [(data.take(np.flatnonzero(np.isin(data.y, [commonest, other]))), other) for other in others]
    return [(replace(view, y=(view.y == other).astype(float)), other, commonest) for view, other in views]


def _search(design: Design, held: list[Bands], tried: list[Scores], fdr: float) -> tuple[pd.DataFrame, pd.Series]:
    data, terms = design.data, terms_of(design, held, {}).matrix
    scores = {each.bands.column: each.of(data) for each in tried if each.table.shape[1]}
    rarer = min(data.y.sum(), len(data) - data.y.sum()) if data.target.classes else np.inf
    bearable = terms.shape[1] - len(held) <= min(len(data) / _ROWS_PER_TERM, rarer / _RARER_PER_TERM)
    pairs = list(combinations(scores, 2)) if bearable and np.ptp(data.y) else []
    table = pd.DataFrame(pairs, columns=["feature", "partner"], dtype=int).assign(size=0.0, p_value=0.0, found=False)
    cells = pd.Series(None, table.index, object)
    if not pairs:
        return table, cells
    scale = 1.0 if data.target.classes else float(data.y.std())
    y = data.y if data.target.classes else (data.y - data.y.mean()) / scale
    fit = _fitted(data, y, terms, None)
    least = np.sqrt(_LEAST_SHARE * np.cov(fit.predicted, aweights=data.weights)) * scale
    bands, waiting = {each.column: each for each in held}, list(table.index)
    for step in range(MOST_PAIRS):
        blocks = [products(*(scores[column] for column in pairs[k])) for k in waiting]
        p_values, sizes = _tests(design, y, fit, blocks)
        table.loc[waiting, "p_value"] = np.maximum(table.loc[waiting, "p_value"], p_values)
        table.loc[waiting, "size"] = sizes * scale
        passed = (q_values(table["p_value"].to_numpy()) <= fdr) & (table["size"] >= least)
        if not (left := [k for k in waiting if passed[k]]):
            break
        best = table.loc[left, "size"].idxmax()
        additive = fit.predicted if data.target.classes else fit.predicted * scale + data.y.mean()
        cells[best], coarse = _cells(data, additive, *(bands[column] for column in pairs[best]))
        # Both are estimates from below: the scores are smooth, and the cells are flat.
        table.loc[best, ["size", "found"]] = max(table.at[best, "size"], coarse), True
        terms = np.hstack([terms, blocks[waiting.index(best)]])
        waiting = [k for k in left if k != best]
        if not waiting or step == MOST_PAIRS - 1:
            break
        fit = _fitted(data, y, terms, fit.margins)
    return table, cells


def _fitted(data: Dataset, y: np.ndarray, terms: np.ndarray, start: np.ndarray | None) -> _Fit:
    if not data.target.classes:
        margins = _projected(terms, data.weights, y)
        return _Fit(terms, margins, margins, np.ones(len(y)))
    margins = _logistic(data, y, terms, np.zeros(len(y)) if start is None else start)
    # The logistic curve is only a convention. A sum that bends otherwise on its way to a probability, as a probit's
    # does, is still a sum. Two of several ordered classes bend to one side as well.
    bent = np.clip(margins, -6, 6) / 3
    bends = [bent**3, bent**2][: 1 + (len(data.target.classes) > 2)]
    terms = np.column_stack([terms, *bends]).astype(np.float32)
    margins = _logistic(data, y, terms, margins)
    predicted = special.expit(margins)
    return _Fit(terms, margins, predicted, predicted * (1 - predicted))


def _logistic(data: Dataset, y: np.ndarray, terms: np.ndarray, margins: np.ndarray) -> np.ndarray:
    for _ in range(_NEWTON_STEPS):
        predicted = special.expit(margins)
        slope = np.maximum(predicted * (1 - predicted), 1e-3)
        margins = _projected(terms, data.weights * slope, margins + (y - predicted) / slope)
        if np.abs(special.expit(margins) - predicted).mean() < 1e-3 * slope.mean():
            break
    return margins


def _projected(terms: np.ndarray, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The weighted least-squares fit of `values`, a column or several."""
    weighted = terms * np.sqrt(weights, dtype=np.float32)[:, None]
    gram = (weighted.T @ weighted).astype(float)
    gram[np.diag_indices_from(gram)] += _RIDGE + 1e-5 * np.diag(gram)  # the second covers float32's rounding
    right = weighted.T @ (values.T * np.sqrt(weights, dtype=np.float32)).T.astype(np.float32, copy=False)
    return (terms @ linalg.solve(gram, right, assume_a="sym").astype(np.float32)).astype(values.dtype, copy=False)


def _tests(design: Design, y: np.ndarray, fit: _Fit, blocks: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each block's score test, and the root mean square of what it would add to the prediction."""
    weights, residuals = design.data.weights, y - fit.predicted
    working, whole = weights * fit.slope, np.hstack(blocks)
    whole -= _projected(fit.terms, working, whole)
    # A fit's own residuals are too small by its degrees of freedom.
    allowance = np.sqrt(len(y) / max(len(y) - fit.terms.shape[1], 1))
    noise = 1.0 if design.data.target.classes else np.average(residuals**2, weights=weights)
    p_values, sizes = np.ones(len(blocks)), np.zeros(len(blocks))
    parts = np.split(whole, np.cumsum([block.shape[1] for block in blocks])[:-1], axis=1)
    for k, (part, block) in enumerate(zip(parts, blocks, strict=True)):
        axes = _orthonormal(part.astype(float), working, working @ block**2)
        if not axes.shape[1]:
            continue
        score = design.tally(axes.shape[1]).add(np.arange(len(y)), axes * residuals[:, None]).estimate()
        total = score.mean * weights.sum()
        error = allowance * np.maximum(score.error * weights.sum(), np.sqrt(noise) + 1e-6)
        each = 2 * special.stdtr(score.freedom, -np.abs(total) / error)
        # The plainest product gets half of the error budget, and all of them share the rest.
        budget = (np.eye(len(each))[0] + 1 / len(each)) / 2
        p_values[k] = min((each / budget).min(), 1)
        kept = np.sqrt(max(1 - (error @ error) / max(total @ total, 1e-300), 0))
        sizes[k] = kept * np.sqrt(np.average((fit.slope * (axes @ total)) ** 2, weights=weights))
    return p_values, sizes


def _orthonormal(part: np.ndarray, weights: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Gram and Schmidt's axes, in order, without those of which the curves left next to nothing."""
    gram, axes = part.T @ (part * weights[:, None]), np.zeros((part.shape[1], 0))
    for column, size in zip(np.eye(part.shape[1]), before, strict=True):
        axis = column - axes @ (axes.T @ gram @ column)
        if (left := axis @ gram @ axis) > 0.01 * size > 0:
            axes = np.column_stack([axes, axis / np.sqrt(left)])
    return part @ axes


def _cells(data: Dataset, additive: np.ndarray, first: Bands, second: Bands) -> tuple[pd.DataFrame, float]:
    """The target and the sum of curves in each pair of bands, and the root mean square of their difference."""
    weights, residuals = data.weights, data.y - additive
    sums = {"rows": 1, "mass": weights, "seen": weights * data.y, "additive": weights * additive}
    frame = pd.DataFrame({"band": first.codes(data), "partner_band": second.codes(data), **sums})
    cells = frame.assign(noise=(weights * residuals) ** 2).groupby(["band", "partner_band"], as_index=False).sum()
    square = (((cells["seen"] - cells["additive"]) ** 2 - cells.pop("noise")) / cells["mass"]).sum() / weights.sum()
    cells[["seen", "additive"]] = cells[["seen", "additive"]].div(cells["mass"], axis=0)
    return cells, float(np.sqrt(max(square, 0)))
