"""The features that may be signals, as blocks of terms on one set of rows."""

from collections.abc import Sequence

import numpy as np

from featrank.additive.basis import MOST_WAVES, Basis, basis_of, informative_rows, is_thin
from featrank.additive.blocks import Block, own_blocks, repeated_cells
from featrank.additive.fit import Fit
from featrank.additive.likeness import likeness
from featrank.additive.targets import tested
from featrank.design import Design
from featrank.design.dependence import Dependence, Ties
from featrank.threads import in_parallel

# The Gram matrix's cost grows with the square of its terms. A wider table is screened down to this many.
MOST_TERMS = 1200
# Each term of a wide table's features takes another's place, but they keep this many waves.
_LEAST_WAVES = 4
# A search's terms may take 100 MB, and their whitened copy as much, unless that would leave it fewer rows than this.
_MOST_CELLS, _LEAST_ROWS = 12_000_000, 4000


class Candidates:
    """Units are numbered, and each is one feature or a group of them."""

    def __init__(self, design: Design, units: list[list[int]], most_waves: int = MOST_WAVES) -> None:
        self.design, self.data, self.units = design, design.data, units
        waves = min(most_waves, max(MOST_TERMS // max(sum(map(len, units)), 1) - 3, _LEAST_WAVES))
        columns, rows = [j for unit in units for j in unit], informative_rows(self.data)
        self.cells = cells = repeated_cells(self.data)
        bases = in_parallel(lambda j: basis_of(self.data, j, rows, cells.values(), waves), columns)
        self.bases = dict(zip(columns, bases, strict=True))
        self._blocks: dict[int, list[Block]] = {}
        self._sample: tuple[int, Candidates] | None = None

    def rows_for(self, units: Sequence[int]) -> int:
        """As many as keep these units' terms within the memory for a search."""
        terms = min(sum(map(self.width, units)), MOST_TERMS) * len(tested(self.data))
        return min(len(self.data), max(_MOST_CELLS // max(terms, 1), _LEAST_ROWS))

    def sample(self, units: Sequence[int]) -> "Candidates":
        """On the rows that these units allow. The last sample is kept, since the next often asks for as many."""
        rows, seed = self.rows_for(units), self.design.seed
        if rows == len(self.data):
            return self
        if self._sample is None or self._sample[0] != rows:
            self._sample = rows, Candidates(Design(self.data.sample(rows, seed), seed), self.units)
        return self._sample[1]

    def of(self, unit: int) -> list[Basis]:
        return [self.bases[j] for j in self.units[unit]]

    def blocks(self, units: Sequence[int]) -> list[Block]:
        for unit in set(units).difference(self._blocks):
            self._blocks[unit] = [each for basis in self.of(unit) for each in own_blocks(basis, self.data, self.cells)]
        return [block for unit in units for block in self._blocks[unit] if len(block.shapes)]

    def width(self, unit: int) -> int:
        return sum(len(basis.shapes) for basis in self.of(unit))

    def is_lumped(self, unit: int) -> bool:
        return len(self.units[unit]) == 1 and self.of(unit)[0].is_lumped

    def is_absorbable(self, unit: int) -> bool:
        return self.is_lumped(unit) and not is_thin(self.data, self.units[unit][0])

    def ties(self, absorbed: Sequence[int]) -> Ties:
        return Ties(self.data, Dependence.of(self.design, tuple(self.units[unit][0] for unit in absorbed)))

    def likeness(self, units: Sequence[int], others: Sequence[int]) -> np.ndarray:
        """For each pair, the most that a feature of the second explains of one of the first."""
        if not (len(units) and len(others)):
            return np.zeros((len(units), len(others)))
        shared = likeness(self.data, *([basis for unit in each for basis in self.of(unit)] for each in (units, others)))
        for axis, each in enumerate((units, others)):
            shared = np.maximum.reduceat(shared, np.cumsum([0, *(len(self.units[k]) for k in each[:-1])]), axis=axis)
        return shared

    def screened(self, units: list[int], fits: list[Fit], first: Sequence[int]) -> list[int]:
        """The units that there is room for: `first`, then by Fan and Lv's (2008) screen on what the `fits` leave."""
        if sum(map(self.width, units)) <= MOST_TERMS:
            return units
        order = list(dict.fromkeys([*first, *self.by_promise(units, fits)]))
        return sorted(order[: max(int(np.sum(np.cumsum([*map(self.width, order)]) <= MOST_TERMS)), 1)])

    def by_promise(self, units: list[int], fits: list[Fit]) -> list[int]:
        scores = np.array([fit.white * np.sqrt(fit.weights) for fit in fits])
        scores /= np.linalg.norm(scores, axis=1, keepdims=True) + 1e-300

        def promise(basis: Basis) -> float:
            plain = basis.first(np.isin(basis.shapes, ("trend", "missing", "curve", "levels")).sum())
            squares = (plain.at(self.data.X[:, basis.column]) @ scores.T) ** 2 - 1.5
            return float(squares.sum(axis=1) @ np.where(plain.shapes == "curve", 0.5, 1))

        found = in_parallel(lambda unit: max(map(promise, self.of(unit))), units)
        return [units[k] for k in np.argsort(found, kind="stable")[::-1]]
