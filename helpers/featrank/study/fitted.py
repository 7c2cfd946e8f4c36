"""The fitted models and their held-out predictions, for people who go on with them in their own code."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from featrank.methods.context import Context
from featrank.threads import in_parallel

if TYPE_CHECKING:
    import xgboost


class Fitted:
    """Rows are positions, from 0, among the rows that are used: those of `matrix()` and of `data().frame()`."""

    @property
    def _context(self) -> Context:
        raise NotImplementedError

    def matrix(self) -> pd.DataFrame:
        """The features as `booster()` and `forest()` take them, through `.to_numpy()`.

        A category is its level's rank by frequency, from 0, and a date is a count of days.
        """
        data = self._context.data
        return pd.DataFrame(data.X, columns=data.names, copy=True)

    def booster(self) -> "xgboost.Booster":
        """A copy of the XGBoost model of `xgboost_params`. Its feature `f0` is the first column of `matrix()`.

        It predicts (target − centre) / scale. Its attributes `centre` and `scale` are 0 and 1, unless the target is
        too small or too large for XGBoost.
        """
        boosted = self._context.boosted
        booster = boosted.booster.copy()
        booster.set_attr(centre=repr(boosted.centre), scale=repr(boosted.scale))
        return booster

    def forest(self) -> Any:
        """The scikit-learn forest of `forest_params`, fitted anew. Its classes are numbered as in `predictions()`."""
        from featrank.models.forest import fitted_forest

        return fitted_forest(self._context.sample, self._context.params)

    def folds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each fold's training rows and held-out rows, which keep to `time`, `group` and `fold`.

        The list serves as scikit-learn's `cv`.
        """
        return [(split.train.copy(), split.test.copy()) for split in self._context.design.folds]

    def predictions(self) -> pd.DataFrame:
        """For each row that `folds()` holds out: its `fold`, the `observed` target, and what is `predicted`.

        Each fold has an XGBoost model of `xgboost_params` that has not seen it. With two classes the prediction is
        the positive class's probability. With more, each class has a column, such as `predicted setosa`. For a
        count it is the rate for one unit of `exposure`, and for a `duration` the hazard ratio, with the event observed.
        """
        context = self._context
        data, splits, classes = context.data, context.design.folds, context.data.target.classes
        margins = context.remember("heldout_margins", ["xgboost_params"], self._heldout_margins)
        rows = np.concatenate([split.test for split in splits])
        predicted = data.objective.predictions(margins).reshape(len(rows), -1)
        names = [f"predicted {name}" for name in classes] if data.objective.outputs > 1 else ["predicted"]
        table = pd.DataFrame(predicted, pd.Index(rows, name="row"), names)
        observed = pd.Categorical.from_codes(data.y[rows].astype(int), classes) if classes else data.y[rows]
        table.insert(0, "observed", observed)
        for name in ("exposure", "duration"):
            if (spans := getattr(data, name)) is not None:
                table.insert(1, name, spans[rows])
        table.insert(0, "fold", np.repeat(np.arange(len(splits)), [len(split.test) for split in splits]))
        return table.sort_index()

    def _heldout_margins(self) -> np.ndarray:
        from featrank.design.partitions import Split
        from featrank.models.boosting import fit_boosted, predicted_margins

        data, params = self._context.data, self._context.params

        def margins(split: Split) -> np.ndarray:
            model = fit_boosted(data.take(split.train), params)
            return predicted_margins(model.booster, data, data.X[split.test], (model.centre, model.scale))

        return np.concatenate(in_parallel(margins, self._context.design.folds))
