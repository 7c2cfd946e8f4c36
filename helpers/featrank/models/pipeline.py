"""A pipeline: its last step's adapter, with what that says of its inputs traced back to the table's columns."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from featrank.facts import Fact
from featrank.models.libraries import adapt
from featrank.models.protocol import Explainer, Model, Rows, shuffled


class Piped(Model):
    def __init__(self, pipeline: Any) -> None:
        *before, (_, last) = pipeline.steps
        # A resampler acts only while fitting.
        self._steps = [
            step for _, step in before if step not in (None, "passthrough") and not hasattr(step, "fit_resample")
        ]
        self._last = adapt(last)
        self.is_classifier, self.labels = self._last.is_classifier, self._last.labels
        self.name = f"Pipeline → {self._last.name}"
        first = pipeline if hasattr(pipeline, "n_features_in_") or not self._steps else self._steps[0]
        self.width = getattr(first, "n_features_in_", None)
        if hasattr(first, "feature_names_in_"):
            self.inputs = [str(name) for name in first.feature_names_in_]
        elif not self._steps:
            self.inputs, self.width = self._last.inputs, self._last.width

    def margins(self, X: Rows) -> np.ndarray:
        return self._last.margins(self._transformed(X))

    def predictions(self, X: Rows) -> np.ndarray | None:
        return self._last.predictions(self._transformed(X))

    def explainers(self, X: Rows) -> Iterator[Explainer]:
        if (sources := self._sources(X)) is None:
            return

        def explain(inner: Explainer, X: Rows) -> np.ndarray:
            return sources @ inner.explain(self._transformed(X))

        for inner in self._last.explainers(self._transformed(X)):
            yield replace(inner, explain=partial(explain, inner))

    def importances(self, X: Rows) -> tuple[np.ndarray, Fact] | None:
        if (own := self._last.importances(self._transformed(X))) is None or (sources := self._sources(X)) is None:
            return None
        return sources @ np.asarray(own[0], float), own[1]

    def _transformed(self, X: Rows) -> Rows:
        for step in self._steps:
            X = step.transform(X)
        return X

    def _sources(self, X: Rows) -> np.ndarray | None:
        """Which column each of the last step's inputs comes from (columns × inputs); None if some mix several."""

        def cells(rows: Rows) -> np.ndarray:
            out = self._transformed(rows)
            out = np.asarray(out.toarray() if sparse.issparse(out) else out)
            return np.where(pd.isna(out), np.inf, out)

        plain, rolled = cells(X), np.roll(np.arange(len(X)), 1)
        moved = np.array([(cells(shuffled(X, place, rolled)) != plain).any(axis=0) for place in range(X.shape[1])])
        if (moved.sum(axis=0) > 1).any():
            return None
        # The dummy of a level that these rows lack never moves, but its name tells whose it is.
        for place, name in enumerate(self._output_names()):
            tail = name.partition("__")[2] or name
            owners = [(len(c), j) for j, c in enumerate(self.inputs or []) if f"{tail}_".startswith(f"{c}_")]
            if owners and not moved[:, place].any():
                moved[max(owners)[1], place] = True
        return moved.astype(np.float32)

    def _output_names(self) -> list[str]:
        names: Any = self.inputs
        try:
            for step in self._steps:
                names = step.get_feature_names_out(names)
        except (AttributeError, ValueError):  # a step need not name its outputs
            return []
        return [] if names is None else [str(name) for name in names]
