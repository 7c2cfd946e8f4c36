"""Interactions: what a pair of features adds to the sum of all features' separate curves, on the scale of the link.

Pairs enter one at a time, so that a real one does not lend its effect to the pairs of its members' correlates.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from featrank.additive.blocks import Block, product, terms_of
from featrank.additive.fit import Fit
from featrank.additive.gram import LEAST_LEFT, Swept, gram_of
from featrank.additive.inference import Scores, budgeted, shape_tests
from featrank.data.dataset import Dataset
from featrank.design.pvalues import q_values, simes
from featrank.methods.effects.bands import Bands
from featrank.methods.effects.model import Model
from featrank.threads import in_parallel

MOST_PAIRS = 6
# Each step tests every pair, so it gets fewer rows than the curves do.
_MOST_ROWS = 20_000
# Besides the commonest class, this many are each set against it.
_MOST_CLASSES = 3
# A pair has at most this many terms, and one for each so many rows. The fit needs a few rows for each of its own.
_MOST_TERMS, _ROWS_PER_PRODUCT, _ROWS_PER_TERM = 16, 300, 4
# On a large table no sum of curves is exact. A pair must explain this share of what the curves do.
_LEAST_SHARE = 0.003


@dataclass(frozen=True)
class Found:
    """`table` has a row for each pair that was tried: feature, partner, size, q_value, found, output, against."""

    table: pd.DataFrame
    cells: pd.DataFrame  # for the pairs found: pair, band, partner_band, rows, mass, seen, additive


def pair_block(model: Model, *columns: int) -> Block:
    """The products of their plainest terms. A flag leaves its partner room for a whole curve."""
    bases = [
        replace(b, table=b.table[:, b.shapes != "held"], shapes=b.shapes[b.shapes != "held"])
        for b in map(model.bases.__getitem__, columns)
    ]
    room = int(np.clip(model.rows // _ROWS_PER_PRODUCT, 4, _MOST_TERMS))
    fewer = min(int(np.sqrt(room * 0.6)) + (room < 7), *(len(basis.shapes) for basis in bases))
    count = room // max(fewer, 1) if fewer < 3 else fewer
    return product(bases[0].first(count), bases[1].first(count))


def find_interactions(model: Model, tried: list[Bands], fdr: float) -> Found:
    """With several classes, `output` was set `against` the commonest."""
    views = _two_at_a_time(model.data.sample(_MOST_ROWS, model.seed))
    tables = (
        _search(replace(model, data=view), tried, fdr / len(views)).assign(output=output, against=against)
        for view, output, against in views
    )
    table = pd.concat(tables).sort_values(["found", "p_value"], ascending=[False, True], kind="stable")
    table = table.drop_duplicates(["feature", "partner"])
    table["q_value"] = q_values(np.minimum(table.pop("p_value").to_numpy(float) * len(views), 1))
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
    target = replace(data.target, classes=data.target.classes[:2])
    return [(replace(view, y=1.0 * (view.y == other), target=target), other, commonest) for view, other in views]


def _search(model: Model, tried: list[Bands], fdr: float) -> pd.DataFrame:
    data, pairs = model.data, list(combinations(tried, 2))
    bearable = sum(len(block.shapes) for block in model.blocks) * _ROWS_PER_TERM <= model.rows and data.varies
    pairs = [pair for pair in pairs if bearable and all(len(model.bases[each.column].shapes) for each in pair)]
    names = [[data.names[each.column] for each in pair] for pair in pairs]
    table = pd.DataFrame(names, columns=["feature", "partner"], dtype=object)
    table = table.assign(size=0.0, p_value=0.0, found=False, cells=None)
    if not pairs:
        return table
    waiting = {k: pair_block(model, one.column, other.column) for k, (one, other) in enumerate(pairs)}
    fit = model.null(0).refitted(model.blocks).learnt().refitted(model.blocks)
    least = np.sqrt(_LEAST_SHARE * np.cov(fit.predicted(fit.margins)[0], aweights=data.masses))
    while waiting and table["found"].sum() < MOST_PAIRS:
        p_values, sizes = _tests(fit, list(waiting.values())).T
        table.loc[list(waiting), ["p_value", "size"]] = np.c_[
            np.maximum(table["p_value"][list(waiting)], p_values), sizes
        ]
        passed = (q_values(table["p_value"].to_numpy()) <= fdr) & (table["size"] >= least)
        if waiting := {k: block for k, block in waiting.items() if passed[k]}:
            best = max(waiting, key=table["size"].__getitem__)
            table.at[best, "cells"], table.at[best, "found"] = (
                _cells(data, fit.predicted(fit.margins)[0], *pairs[best]),
                True,
            )
            fit = fit.refitted([*fit.blocks, waiting.pop(best)])
    return table


def _tests(fit: Fit, blocks: list[Block]) -> np.ndarray:
    """Each block's p-value, and the root mean square of what it would change in the predictions, less chance."""
    data, family, terms = fit.ties.data, fit.response.family, terms_of(fit.blocks, fit.ties.data)
    if not family.is_linear:
        # The link is only a convention. A sum that bends otherwise on its way to a mean, as a probit's does, is a sum.
        bent = np.clip(fit.margins - data.target.counts_events * fit.margins.mean(), -6, 6) / 3
        terms = np.vstack([terms[:-1], bent**2, bent**3, terms[-1]])
    white = fit.system(terms)
    swept = Swept(gram_of(white), np.arange(len(white) - 1))
    residuals = swept.residuals(white, np.array([-1]))[0]
    dispersion = fit.dispersion(residuals, len(white))

    def test(block: Block) -> tuple[float, float]:
        left = fit.whitened(values := block.at(data))
        least = 10 * LEAST_LEFT * (left**2).sum(axis=1) + 1e-9
        slopes = left @ white[:-1].T @ swept.root.T @ swept.root
        left -= slopes @ white[:-1]
        scores = Scores.of(left, residuals / np.sqrt(dispersion), fit.ties)
        tests = shape_tests(scores, np.where(np.arange(len(left)), "wave", "trend"), least, fit.ties)
        own = np.linalg.solve(scores.gram + np.diag(least / 10), left @ residuals)
        change = fit.ties.within(np.atleast_2d(own @ values - own @ slopes @ terms[:-1]), fit.weights)[0]
        whole = tests.get("any") or tests.get("trend")
        real = max(1 - whole.freedom / whole.chi_square, 0) if whole and whole.chi_square else 0
        size = np.sqrt(real * np.average((change * fit.predicted(fit.margins)[1]) ** 2, weights=data.masses))
        return simes(budgeted(tests)), size

    return np.array(in_parallel(test, blocks))


def _cells(data: Dataset, additive: np.ndarray, first: Bands, second: Bands) -> pd.DataFrame:
    """The target and the sum of curves in each pair of bands."""
    masses, band, partner_band = data.masses, first.codes(data), second.codes(data)
    cell = band * len(second) + partner_band
    seen = data.y if data.duration is None else data.objective.seen(data.observed, data.weights, cell)[:, 0]
    sums = {"rows": 1, "mass": masses, "seen": data.weights * seen, "additive": masses * additive}
    frame = pd.DataFrame({"band": band, "partner_band": partner_band, **sums})
    cells = frame.groupby(["band", "partner_band"], as_index=False).sum()
    cells[["seen", "additive"]] = cells[["seen", "additive"]].div(cells["mass"], axis=0)
    return cells
