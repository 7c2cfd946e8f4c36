"""The verdicts as a step of a scikit-learn pipeline."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils._set_output import _get_output_config
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from featrank.data.load import MIN_ROWS
from featrank.data.reading.frames import as_frame, open_frame
from featrank.data.roles import matching
from featrank.study import Study

Names = Sequence[str] | str | None


class Selector(SelectorMixin, BaseEstimator):
    """Keep the features with the verdict `signal`, and those named in `controls` or `keep`.

    Suspected leaks and `redundant` features go. So do the columns named by `time`, `group`, `weight`, `fold`,
    `event` and `exposure`, which are no features, and one that is found to be the order or the groups.
    The columns of an array are named x0, x1 and so on.

    Parameters
    ----------
    fdr
        The false discovery rate that verdicts hold.
    task
        `auto`, `regression`, `binary`, `multiclass`, `count` or `survival`.
    event, positive
        The column of X that says whether the duration `y` ended in the event, and the event's code in it.
    exposure
        The column of X over which `y` was counted.
    controls
        Columns that are always held equal, never judged, and kept. Here and below, names may hold `*`.
    keep
        Columns that are kept whatever their verdict.
    trusted
        Columns that you vouch are no leaks.
    categorical
        Number-coded columns to treat as categories.
    special_values
        Codes such as -999 that are no amounts: a list, or column → list. Plain ones are found without it.
    feature_groups
        Name → columns to judge as one.
    time, group, weight, fold
        The columns of X that order the rows, tie them together, weigh them, or fix the held-out folds.
    structure
        `auto` finds the order and the groups that are not given; `none` takes the rows as they are.
    gap
        Periods of `time` left out between training and held-out rows. With 0, the labels' overlap is found.
    relative
        `demean` or `rank`: judge within each period. `transform` still gives the values as they are.
    sample_rows
        The most rows for refitted models.
    seed
        The same seed gives the same selection.

    Attributes
    ----------
    support_ : ndarray of bool, one for each column of X
    importances_ : DataFrame
        The evidence on each feature, best first, as `Study.importances` gives it.
    """

    def __init__(
        self,
        *,
        fdr: float = 0.1,
        task: str = "auto",
        event: str | None = None,
        positive: Any = None,
        exposure: str | None = None,
        controls: Names = None,
        keep: Names = None,
        trusted: Names = None,
        categorical: Names = None,
        special_values: Mapping[str, Sequence[Any]] | Sequence[Any] | None = None,
        feature_groups: Mapping[str, Sequence[str]] | None = None,
        time: str | None = None,
        group: str | None = None,
        weight: str | None = None,
        fold: str | None = None,
        structure: str = "auto",
        gap: int = 0,
        relative: str | None = None,
        sample_rows: int = 30_000,
        seed: int = 0,
    ) -> None:
        self.fdr, self.task, self.sample_rows, self.seed = fdr, task, sample_rows, seed
        self.event, self.positive, self.exposure = event, positive, exposure
        self.controls, self.keep, self.trusted = controls, keep, trusted
        self.categorical, self.feature_groups = categorical, feature_groups
        self.time, self.group, self.weight, self.fold = time, group, weight, fold
        self.gap, self.relative, self.special_values = gap, relative, special_values
        self.structure = structure

    def fit(self, X: Any, y: Any) -> Self:
        """Weigh the evidence on these rows.

        Parameters
        ----------
        X
            A pandas or Polars DataFrame, which may hold categories, dates and missing values, or an array.
        y
            The target, in the order of X's rows.
        """
        table, target = self._table(X, y)
        study = Study(table, target=target, methods=["evidence"], **self.get_params())
        self.importances_ = study.importances()
        verdicts = self.importances_.set_index("feature")
        is_barred = verdicts["flags"].str.split().map(lambda flags: bool({"leak", "design"} & {*flags})).astype(bool)
        kept = {*verdicts.index[(verdicts["verdict"] == "signal") & ~is_barred]}
        kept |= {*matching([*study.params.controls, *study.params.keep], list(verdicts.index), "keep")}
        # Reading may tidy a name, so columns are told by position. A named index comes first, and the target last.
        self.support_ = pd.Index(open_frame(table).header.names[-1 - self.n_features_in_ : -1]).isin(kept)
        return self

    def transform(self, X: Any) -> Any:
        """The columns of `X` that stay."""
        if not _is_table(X):
            return super().transform(X)
        # scikit-learn would first make one array of all columns, which fails on many mixtures of types.
        places = self.get_support(indices=True).tolist()
        validate_data(self, X, skip_check_array=True, reset=False)
        kept = X.iloc[:, places] if isinstance(X, pd.DataFrame) else X.select(self.feature_names_in_[places].tolist())
        wanted = _get_output_config("transform", self)["dense"]
        if wanted == "pandas":
            return as_frame(kept)
        if wanted == type(X).__module__.partition(".")[0]:
            return kept
        return _as_array(as_frame(kept))

    def _table(self, X: Any, y: Any) -> tuple[pd.DataFrame, str]:
        """X with y as one more column, and that column's name."""
        if _is_table(X):
            validate_data(self, X, y, skip_check_array=True)
            X = as_frame(X)
            check_consistent_length(X, y)
        else:
            options = {"dtype": None, "ensure_all_finite": "allow-nan", "ensure_min_samples": MIN_ROWS}
            X, y = validate_data(self, X, y, **options)
            X = pd.DataFrame(X, columns=self._column_names()).infer_objects()
        # A named index would count as a feature, and could stand in for a column although it cannot be kept.
        roles = (self.time, self.group, self.weight, self.fold, self.event, self.exposure)
        X = X.rename_axis(index=[name if name in roles else None for name in X.index.names])
        target, taken = "target", {str(name).strip() for name in [*X.columns, *X.index.names]}
        while target in taken:
            target += "_"
        return X.assign(**{target: y.array if isinstance(y, pd.Series) else column_or_1d(y)}), target

    def _column_names(self) -> Sequence[str]:
        return getattr(self, "feature_names_in_", [f"x{position}" for position in range(self.n_features_in_)])

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _is_table(X: Any) -> bool:
    return hasattr(X, "columns")


def _as_array(table: pd.DataFrame) -> np.ndarray:
    """Floats for numbers and flags of mixed or nullable types, and NaN for a gap, as the next step expects."""
    kinds = set(table.dtypes)
    if len(kinds) == 1 and isinstance(next(iter(kinds)), np.dtype):
        return table.to_numpy()
    if all(kind.kind in "biuf" for kind in kinds):
        return table.to_numpy(float, na_value=np.nan)
    return table.astype(object).to_numpy(na_value=np.nan)
