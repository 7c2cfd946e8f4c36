"""The blocks of terms that a model is made of: a feature's own, their means by group or period, and products."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType

import numpy as np

from featrank.additive.basis import Basis, within_share
from featrank.data.dataset import Dataset
from featrank.design import MIN_UNITS
from featrank.design.chains import cell_means
from featrank.design.partitions import dense

# A feature has a part between groups, and one within, if each holds this share of its variance beyond chance.
_LEAST_PART = 0.05
# The prior's standard deviation of a term at its farthest, on the scale of a link. It keeps a separated class finite.
_REACH = 6.0


@dataclass(frozen=True)
class Block:
    """The products of the terms of one or two features, each with each."""

    bases: tuple[Basis, ...]
    shapes: np.ndarray
    between: str | None = None  # `group` or `time`: the terms' means by that, as in Mundlak (1978)
    tries: float = 1.0  # how many products this one was the best of

    @classmethod
    def of(cls, basis: Basis) -> "Block":
        return cls((basis,), basis.shapes)

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(basis.column for basis in self.bases)

    @property
    def precisions(self) -> np.ndarray:
        reaches = [np.abs(basis.table).max(axis=0) for basis in self.bases]
        return (np.outer(*reaches).ravel() if len(reaches) > 1 else reaches[0]) ** 2 / _REACH**2

    def weighed(self, slopes: np.ndarray, data: Dataset) -> np.ndarray:
        """Its part in each row's margin."""
        if len(self.bases) > 1:
            return slopes @ self.at(data)
        return replace(self, bases=(replace(self.bases[0], table=self.bases[0].table @ slopes[:, None]),)).at(data)[0]

    def at(self, data: Dataset, fixed: Mapping[int, float] = MappingProxyType({})) -> np.ndarray:
        """Terms × rows, or × 1 where all rows agree. `fixed` gives features one value, but leaves their means alone."""
        first, *others = (
            basis.at(np.array([fixed[j]]) if j in fixed and not self.between else data.X[:, j])
            for basis, j in zip(self.bases, self.columns, strict=True)
        )
        if self.between:
            cell = dense(getattr(data, self.between))
            return cell_means(first, cell, data.weights).take(cell, axis=1)
        return (first[:, None] * others[0]).reshape(len(self.shapes), -1) if others else first


def product(first: Basis, second: Basis, tries: float = 1.0) -> Block:
    return Block((first, second), np.full(len(first.shapes) * len(second.shapes), "product"), tries=tries)


def own_blocks(basis: Basis, data: Dataset, cells: Mapping[str, np.ndarray]) -> list[Block]:
    """A feature's terms, and its mean in each of the `cells` between which it varies as well as within."""
    blocks, lead = [Block.of(basis)], basis.first(1)
    for key, cell in cells.items() if len(lead.shapes) and lead.shapes[0] != "levels" else ():
        if _LEAST_PART < within_share(lead.at(data.X[:, basis.column])[0], cell) < 1 - _LEAST_PART:
            blocks.append(Block((lead,), np.array(["between"]), key))
    return blocks


def repeated_cells(data: Dataset) -> dict[str, np.ndarray]:
    """The groups and the periods, where they are many and hold several rows."""
    cells = {key: dense(values) for key in ("group", "time") if (values := getattr(data, key)) is not None}
    return {key: cell for key, cell in cells.items() if MIN_UNITS <= cell.max() + 1 <= len(data) / 1.5}


def terms_of(blocks: Sequence[Block], data: Dataset) -> np.ndarray:
    """The constant and the blocks' terms, with a last row free for the response."""
    terms, starts = np.empty((starts_of(blocks)[-1] + 1, len(data))), starts_of(blocks)
    terms[[0, -1]] = 1
    for block, start, stop in zip(blocks, starts, starts[1:], strict=False):
        terms[start:stop] = block.at(data)
    return terms


def starts_of(blocks: Sequence[Block]) -> np.ndarray:
    """Where each block's terms start, after the constant, and where the last ends."""
    return np.cumsum([1, *(len(block.shapes) for block in blocks)])
