"""Running a method again on a changed table, cheaply: how a supposed cause of a disagreement is tested."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset
from featrank.data.feature import Feature
from featrank.data.target import Target
from featrank.design import Design
from featrank.merge.ranking import Merged
from featrank.methods.context import Context
from featrank.params.fingerprint import digest
from featrank.stages import STAGES

# The methods that fit a model of featrank's own. The first two explain the user's model instead, if there is one.
REFITTED = ("xgboost", "shap", "impurity", "permutation", "evidence")
# Their scores sum to 1, so all rise when a feature leaves.
_SHARES = ("xgboost", "impurity")
# A disagreement is a factor of 2.5 among the leading features, which a model this small shows well.
_ROWS, _FEATURES, _TREES = 2000, 15, 30
# In these few large steps, boosting gets as far as it does in its many small ones.
_LEARNING_RATE = 0.3
# Enough bands to follow a curve, and few enough to leave each of a partner's bands many rows.
_CURVE_BANDS, _PARTNER_BANDS = 10, 3


def _unscored(name: str, keys: Iterable[str], make: Callable[[], object]) -> object:
    """Only importances are wanted, so nothing is kept, and no twin is fitted for a score."""
    return name == "twin" or make()


@dataclass(frozen=True)
class Rescoring:
    merged: Merged
    context: Context

    def can_refit(self, method: str) -> bool:
        return method in REFITTED[2 if self.context.model is not None else 0 :]

    def without(self, method: str, name: str, copies: list[str]) -> tuple[pd.Series, pd.Series]:
        """A small model's scores with the copies of `name`, and without them, on one scale."""
        names = list(dict.fromkeys([*self._leading, name, *copies]))
        before = self._refit(method, names)
        after = self._refit(method, [each for each in names if each not in copies])
        others = after.index.drop(name)
        if method in _SHARES and after[others].sum() > 0:
            after = after * before[others].sum() / after[others].sum()
        return before, after

    def halved(self, method: str, name: str) -> tuple[pd.Series, pd.Series]:
        """A small model's scores as they are, and with `name` cut into its lower and its upper half."""
        names = list(dict.fromkeys([*self._leading, name]))
        return self._refit(method, names), self._refit(method, names, halved=name)

    def auc_in_bands(self, name: str) -> float:
        """The score of `name` by ROC AUC when its bands are levels, each free to be high or low."""
        data = self._only(name)
        bands = _bands(data.X[:, 0], _CURVE_BANDS)
        levels = [str(band) for band in range(_CURVE_BANDS + 1)]
        return self._auc(replace(data, X=bands[:, None], features=[Feature(name, "category", levels)]))

    def auc_given(self, name: str, partner: str) -> float:
        """The mean score of `name` by ROC AUC among rows that are alike in `partner`."""

        def score() -> float:
            data, other = self._only(name), self._only(partner)
            values = other.X[:, 0]
            # Levels are numbered from the commonest, and the rare ones go together.
            bands = np.fmin(values, _PARTNER_BANDS) if other.features[0].levels else _bands(values, _PARTNER_BANDS)
            parts = [data.take(np.flatnonzero(bands == band)) for band in np.unique(bands)]
            usable = [part for part in parts if len(part) >= _CURVE_BANDS and part.varies]
            return sum(len(part) * self._auc(part) for part in usable) / len(data)

        keys = [*STAGES["roc_auc"].keys, "sample_rows"]
        return self.context.remember(f"auc-given-{digest(name, partner)}", keys, score)

    def likeness(self, name: str) -> pd.Series:
        """The correlation between what `name` alone predicts and what each leading feature alone does."""
        return pd.Series(self._told_by_leading @ self._told_by(name), self._leading)

    @cached_property
    def _told_by_leading(self) -> np.ndarray:
        return np.array([*map(self._told_by, self._leading)])

    def _told_by(self, name: str) -> np.ndarray:
        """The target's mean in each row's band or level, centred and of length 1."""
        data = self._small
        values, outcomes = data.X[:, data.position(name)], data.outcomes
        is_category = data.features[data.position(name)].levels
        bands = np.fmin(values, 3 * _CURVE_BANDS) if is_category else _bands(values, _CURVE_BANDS)
        told = (pd.DataFrame(outcomes).groupby(bands).transform("mean").to_numpy() - outcomes.mean(axis=0)).ravel()
        return told / (np.linalg.norm(told) or 1)

    @cached_property
    def _small(self) -> Dataset:
        return self.context.sample.sample(_ROWS, self.context.params.seed)

    @cached_property
    def _leading(self) -> list[str]:
        return list(self.merged.ranks.min(axis=1).nsmallest(_FEATURES).index)

    def _only(self, name: str) -> Dataset:
        """One feature, with the target as ROC AUC sees it."""
        data = self.context.sample.keep([self.context.data.position(name)])
        if (cut := self.merged.results["roc_auc"].cut) is None:  # type: ignore[attr-defined]
            return data
        return replace(data, y=(data.y > cut).astype(float), target=Target(data.target.name, "binary", ["0", "1"]))

    def _auc(self, data: Dataset) -> float:
        return float(self._scores("roc_auc", data).iloc[0])

    def _refit(self, method: str, names: list[str], halved: str | None = None) -> pd.Series:
        params = self.context.params

        def refit() -> pd.DataFrame:
            data = self._small.keep([*map(self.context.data.position, names)])
            if halved:
                X = data.X.copy(order="F")
                X[:, names.index(halved)] = _bands(X[:, names.index(halved)], 2) == 0
                data = replace(data, X=X)
            boosting = {"n_estimators": _TREES, "learning_rate": _LEARNING_RATE}
            boosting["max_depth"] = params.xgboost_params.get("max_depth", 6)
            forest = params.forest_params | {"n_estimators": _TREES}
            # These two may count features and rows, of which there are fewer now.
            forest |= {key: None for key in ("max_features", "max_samples") if isinstance(forest.get(key), int)}
            forest.pop("monotonic_cst", None)
            return self._scores(method, data, xgboost_params=boosting, forest_params=forest).to_frame("score")

        return self.context.remember(f"refit-{digest(method, names, halved)}", STAGES[method].keys, refit)["score"]

    def _scores(self, method: str, data: Dataset, **keys: object) -> pd.Series:
        params = self.context.params.model_copy(update=keys)
        if method == "evidence":
            from featrank.methods.evidence.folds import Fits
            from featrank.methods.evidence.heldout import held_out

            design, columns = Design(data, params.seed), list(range(len(data.features)))
            design = design.without("time") if data.group is not None else design  # half as many folds
            fits = Fits.of(design, design.folds, [columns] * len(design.folds))
            return pd.Series(held_out(fits, [[j] for j in columns]).rise.mean, data.index)
        # These methods' importances take no notice of the design.
        context = Context(replace(data, time=None, group=None, fold=None), params, _unscored)
        result = import_module(f"featrank.methods.{method}").compute(context)
        return result.table[self.merged.results[method].lead if method == "permutation" else result.lead]


def _bands(values: np.ndarray, count: int) -> np.ndarray:
    """Each value's band, of `count` with about equally many rows. Missing values are one more."""
    shares = pd.Series(values).rank(pct=True).to_numpy()
    return np.nan_to_num(np.minimum(np.floor(shares * count), count - 1), nan=count).astype(np.float32)
