"""Which features an effect's model holds equal, and how: by their terms, or by absorbing their levels."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from featrank.additive.basis import Basis, basis_of, informative_rows
from featrank.additive.blocks import Block, own_blocks, repeated_cells
from featrank.additive.fit import Fit, Response
from featrank.additive.likeness import likeness
from featrank.data.dataset import Dataset
from featrank.design import Design
from featrank.design.dependence import Dependence, Ties

# Signals are held equal, best first, while each term has this many rows and the terms are no more than this.
_ROWS_PER_TERM, _MOST_TERMS = 3, 900
# The model's rows times its terms, which bounds its memory (8 bytes each, twice) and its time.
_MOST_CELLS = 16_000_000
# A penalty keeps spare terms quiet, and too few would ring beside a step. So curves get those of a longer table.
_PENALISED, _MOST_WAVES = 27, 20
# A feature that a category's levels explain this well is a trait of them.
_NESTED = 0.9


@dataclass(frozen=True)
class Model:
    data: Dataset
    seed: int
    bases: dict[int, Basis]  # of the features that are held equal, by column
    absorbed: tuple[int, ...]

    @classmethod
    def of(cls, data: Dataset, seed: int, needed: list[str], wanted: list[str]) -> "Model":
        """With as many of `wanted` as the rows can bear."""
        names = list(dict.fromkeys([*needed, *wanted]))
        waves = int(np.clip(min(_MOST_TERMS, informative_rows(data) / 6) // max(len(names), 1) - 3, 0, _MOST_WAVES))
        rows, cells, bases, terms = _PENALISED * informative_rows(data), repeated_cells(data).values(), {}, 1
        for name in names:
            basis = basis_of(data, data.position(name), rows, cells, waves)
            terms += 0 if basis.is_lumped else len(basis.shapes)
            if terms > min(len(data) / _ROWS_PER_TERM, _MOST_TERMS) and name not in needed:
                break
            bases[basis.column] = basis
        absorbed = tuple(column for column, basis in bases.items() if basis.is_lumped)
        return cls(data.sample(max(_MOST_CELLS // terms, 1), seed), seed, bases, absorbed)

    @property
    def rows(self) -> int:
        return informative_rows(self.data)

    @cached_property
    def blocks(self) -> list[Block]:
        cells = repeated_cells(self.data)
        free = (basis for column, basis in self.bases.items() if column not in self.absorbed and len(basis.shapes))
        return [block for basis in free for block in own_blocks(basis, self.data, cells)]

    def null(self, output: int) -> Fit:
        ties = Ties(self.data, Dependence.of(Design(self.data, self.seed), self.absorbed))
        return Fit.null(Response.of(self.data, output), ties)

    def measuring(self, column: int) -> "Model":
        """The model in which absorbed levels, or the groups, can be compared. Their traits go with them."""
        data, basis = self.data, self.bases[column]
        is_group = data.key_features.get(data.names[column]) == "group"
        if column not in self.absorbed and not is_group:
            return self
        traits = likeness(data, list(self.bases.values()), [basis])[:, 0] >= _NESTED
        bases = {
            j: each
            for (j, each), is_trait in zip(self.bases.items(), traits, strict=True)
            if j == column or not is_trait
        }
        absorbed = tuple(j for j in self.absorbed if j in bases and j != column)
        return Model(replace(data, group=None) if is_group else data, self.seed, bases, absorbed)
