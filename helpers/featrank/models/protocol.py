"""What featrank asks of a fitted model, whichever library made it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from featrank.facts import Fact

# A DataFrame or an array with the model's inputs in its order; after a pipeline's steps, also a sparse matrix.
Rows = Any
# A library's own TreeSHAP takes milliseconds a row, so its means rest on this many.
LIBRARY_ROWS = 2000


@dataclass(frozen=True)
class Explainer:
    engine: Fact  # how the values are computed, for the report
    explain: Callable[[Rows], np.ndarray]  # rows → (outputs, inputs, rows)
    base: np.ndarray  # (outputs,): what a row's values are added to, to give its margins
    most_rows: int | None = None  # for engines too slow for a large table


class Model(ABC):
    name: str  # its kind, as the report calls it
    inputs: list[str] | None = None  # the columns that it was fitted on, if they had names
    width: int | None = None
    is_classifier: bool | None = None  # None if it could be either
    is_hazard: bool = False  # its margins are logarithms of hazard ratios
    labels: list[Any] | None = None  # of its classes; None if it knows them only by position
    # For each input, the levels that the whole table has. The rows at hand may lack some.
    table_levels: Sequence[list[str]] = ()

    @abstractmethod
    def margins(self, X: Rows) -> np.ndarray:
        """The raw output that SHAP values add up to, with the shape (rows, outputs)."""

    @abstractmethod
    def predictions(self, X: Rows) -> np.ndarray | None:
        """Means or probabilities as (rows, outputs); None if the library cannot tell what the margins mean."""

    def explainers(self, X: Rows) -> Iterator[Explainer]:
        """Exact ways to get SHAP values, the fastest first. `X` is a few telling rows. None is used unchecked."""
        return iter(())

    def importances(self, X: Rows) -> tuple[np.ndarray, Fact] | None:
        """The library's own importance of each input, and what it measures."""
        return None


def take(X: Rows, rows: np.ndarray | slice) -> Rows:
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]


def shuffled(X: Rows, place: int, donors: np.ndarray) -> Rows:
    """A copy of the rows in which one column has the values of the rows `donors`."""
    changed = X.copy()
    if isinstance(X, pd.DataFrame):
        changed.isetitem(place, X.iloc[donors, place].set_axis(X.index))
    else:
        changed[:, place] = X[donors, place]
    return changed


def as_columns(values: Any) -> np.ndarray:
    """A library's output as (rows, outputs)."""
    values = np.asarray(values, float)
    return values.reshape(len(values), -1)


def contributions(engine: Fact, compute: Callable[[Rows], np.ndarray], X: Rows, most_rows: int | None) -> Explainer:
    """An explainer from a call that gives (rows, outputs, inputs + 1), the last being the base, as boosters do."""
    first = take(X, slice(1))
    return Explainer(engine, lambda X: compute(X)[:, :, :-1].transpose(1, 2, 0), compute(first)[0, :, -1], most_rows)
