"""The small model: a height for each feature, which add up to the margin."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrank.additive.basis import Basis, basis_of, informative_rows
from featrank.additive.blocks import Block, repeated_cells
from featrank.additive.fit import Fit, Response
from featrank.additive.smoothing import Smoothing
from featrank.data.dataset import Dataset
from featrank.data.feature import POOLED, Feature
from featrank.data.identifiers import MAX_DISTINCT_SHARE, has_id_name
from featrank.design.dependence import Dependence, Ties
from featrank.design.relative import Ranked

# The model's rows times its terms, which bounds its memory (8 bytes each, twice) and its time.
_MOST_CELLS = 16_000_000
# With more features than this, their curves are plainer.
_MOST_TERMS, _MOST_WAVES = 400, 8
# A factor has one weight, since weak signals bear no curve. The term has a variance of 1.
_LINE = np.array([0.0, 1.0]), np.zeros(0), np.array([0.5, 0.5, 0]), np.sqrt(3) * np.array([[-1], [1], [0]])
# How far a step may still move the margins: for a model that is kept, and for one point of a curve.
_EXACT, _ROUGH = 0.01, 0.3


@dataclass(frozen=True)
class Small:
    """Fitted on some rows, with a fit for each output."""

    fits: list[Fit]

    def margins(self, data: Dataset) -> np.ndarray:
        """Of any rows. An absorbed level counts as the average one."""
        margins = np.column_stack([_margins(fit, data) for fit in self.fits])
        # Each class was told from the rest, so their chances are scaled to add up to 1.
        return margins if len(self.fits) == 1 else data.objective.margins(data.objective.family.mean(margins))

    def table(self) -> pd.DataFrame:
        """model.csv."""
        data, rows = self.fits[0].ties.data, []
        for output, fit in enumerate(self.fits):
            own = [("", "constant", np.nan, "", _constant(fit))]
            for block, slopes in fit.parts:
                feature = data.features[(basis := block.bases[0]).column]
                own += [(feature.name, *row) for row in _heights(feature, basis, basis.table @ slopes)]
            rows += [(data.target.classes[output] if len(self.fits) > 1 else "", *row) for row in own]
        table = pd.DataFrame(rows, columns=["class", "feature", "kind", "value", "level", "height"])
        return table if len(self.fits) > 1 else table.drop(columns="class")


class Terms:
    """The terms of some columns on some rows, from which a model of any of them is fitted."""

    def __init__(self, data: Dataset, columns: Sequence[int], controls: Collection[str], seed: int) -> None:
        rows, cells = informative_rows(data), repeated_cells(data).values()
        waves = int(np.clip(_MOST_TERMS // max(len(columns), 1) - 3, 0, _MOST_WAVES))
        self.blocks: dict[int, Block] = {}
        absorbed = []
        for j in (j for j in columns if not data.features[j].constant):
            feature, is_control = data.features[j], data.names[j] in controls
            is_ranked = isinstance(feature, Ranked)
            basis = Basis(j, *_LINE, np.array(["trend"])) if is_ranked else basis_of(data, j, rows, cells, waves)
            if data.key_features.get(feature.name) == "group" or (basis.is_lumped and (is_control or _names(data, j))):
                absorbed += [j] * is_control
            elif len(basis.shapes):
                self.blocks[j] = Block.of(basis)
        terms = 1 + sum(len(block.shapes) for block in self.blocks.values())
        self.data = data = data.sample(_MOST_CELLS // terms, seed)
        ties = Ties(data, Dependence(tuple(absorbed)))
        self._null = Small([Fit.null(Response.of(data, k), ties) for k in range(data.objective.outputs)])

    def fitted(self, columns: Sequence[int], start: Small | None = None, *, roughly: bool = False) -> Small:
        blocks = [self.blocks[j] for j in columns if j in self.blocks]
        tolerance = _ROUGH if roughly else _EXACT
        return Small([fit.refitted(blocks, tolerance, Smoothing(blocks)) for fit in (start or self._null).fits])


def _names(data: Dataset, column: int) -> bool:
    """Whether a category of many levels is an identifier."""
    return has_id_name(data.names[column]) or data.levels(column).max() > MAX_DISTINCT_SHARE * len(data)


def _constant(fit: Fit) -> float:
    return fit.formula.constant if fit.ties.levels else float(fit.slopes[0])


def _margins(fit: Fit, data: Dataset) -> np.ndarray:
    return sum((block.weighed(slopes, data) for block, slopes in fit.parts), np.full(len(data), _constant(fit)))


def _heights(feature: Feature, basis: Basis, heights: np.ndarray) -> Iterator[tuple[str, float, str, float]]:
    """Each place's kind, value, level and height."""
    on_line, apart, other = heights[: len(basis.points)], heights[len(basis.points) : -1], 0.0
    kind = "percentile" if isinstance(feature, Ranked) else "day" if feature.kind == "date" else "point"
    yield from ((kind, feature.own(point), "", height) for point, height in zip(basis.points, on_line, strict=True))
    yield from (("code", code, "", 0.0) for code in getattr(feature, "unranked", ()))
    for mark, height in zip(basis.marks, apart, strict=True):
        if not feature.levels:
            yield "code", feature.own(mark), "", height
        elif (level := feature.levels[int(mark)]) == POOLED:
            other = height
        else:
            yield "level", np.nan, level, height
    if not len(basis.points):
        yield "other", np.nan, "", other
    yield "missing", np.nan, "", heights[-1]
