"""The held-out loss against the number of units, each fold taking its own first."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from featrank.design import Design
from featrank.methods.selection.order import NEGLIGIBLE
from featrank.methods.selection.rules import Rules
from featrank.methods.selection.small import Terms
from featrank.models.estimators import held_out_margins
from featrank.models.score import row_losses
from featrank.threads import in_parallel

# Each size costs a model in each fold. So every size up to this is tried, and then each is about 1.4 times the last.
_EVERY_SIZE_UP_TO, _GROWTH = 8, 1.4


def sizes_up_to(*marks: int) -> list[int]:
    sizes = list(range(min(max(marks), _EVERY_SIZE_UP_TO) + 1))
    while sizes[-1] < max(marks):
        sizes.append(min(round(sizes[-1] * _GROWTH), max(marks)))
    return sorted({*sizes, *marks})


class Curve:
    """Of the user's estimator, or else of the small model."""

    def __init__(self, rules: Rules, design: Design, orders: list[list[str]], estimator: Any, *, by_ic: bool) -> None:
        self._rules, self._design, self._orders, self._estimator, self._by_ic = rules, design, orders, estimator, by_ic
        self._losses: dict[int, list[np.ndarray]] = {}

    def _margins(self, fold: int, sizes: list[int]) -> Iterator[np.ndarray]:
        data, split, context = self._design.data, self._design.folds[fold], self._rules.context
        sets = [self._rules.columns(self._orders[fold][:size]) for size in sizes]
        if self._estimator is not None:
            yield from (held_out_margins(self._estimator, data.keep(sorted(columns)), split) for columns in sets)
            return
        terms, model = Terms(data.take(split.train), sets[-1], context.controls, self._design.seed), None
        held = data.take(split.test)
        for columns in sets:
            yield (model := terms.fitted(columns, model, roughly=True)).margins(held)

    def _measure(self, sizes: list[int]) -> None:
        data, folds, new = self._design.data, self._design.folds, [k for k in sizes if k not in self._losses]

        def losses(fold: int) -> list[np.ndarray]:
            return [row_losses(data, folds[fold].test, each, by_ic=self._by_ic) for each in self._margins(fold, new)]

        found = in_parallel(losses, range(len(folds)), "Refitting with fewer features") if new else []
        self._losses |= {size: [each[place] for each in found] for place, size in enumerate(new)}

    def table(self, sizes: list[int]) -> pd.DataFrame:
        self._measure(sizes)
        rows = np.concatenate([split.test for split in self._design.folds])
        by_size = np.column_stack([np.concatenate(self._losses[size]) for size in sizes])
        loss = self._design.tally(len(sizes)).add(rows, by_size).estimate()
        return pd.DataFrame({"loss": loss.mean, "error": loss.error}, pd.Index(sizes, name="size"))

    def enough(self, sizes: list[int]) -> int:
        """The least size that keeps all but a negligible share of the best one's gain."""
        self._measure(sizes)
        weights = [self._design.data.weights[split.test] for split in self._design.folds]
        means = np.array(
            [[np.average(v, weights=w) for v, w in zip(self._losses[k], weights, strict=True)] for k in sizes]
        )
        # Each step is taken without its best and its worst fold, so that one shifted fold does not decide.
        steps, trim = np.sort(np.diff(means, axis=0), axis=1), int(len(weights) > 2)
        losses = np.append(0, steps[:, trim : len(weights) - trim].mean(axis=1).cumsum())
        return sizes[int(np.argmax(losses <= (1 - NEGLIGIBLE) * losses.min()))]
