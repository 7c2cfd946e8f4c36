"""Study: the front that notebooks and Python users share."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from hashlib import sha256
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from featrank.data.load import MIN_ROWS
from featrank.errors import InputError, unknown
from featrank.memory import release_unused
from featrank.merge.ranking import Merged, merge
from featrank.methods.result import Result
from featrank.params.files import resolve
from featrank.params.fingerprint import Fingerprints, content_hash
from featrank.params.model import Params
from featrank.params.notebook import notebook_values
from featrank.params.workspace import workspace_of
from featrank.stages import METHODS, STAGES
from featrank.store.cache import Cache
from featrank.store.folder import RunFolder
from featrank.study.preparation import on_disk, prepared, split_frame
from featrank.study.recording import record_data, record_merge, record_selection

# Views load matplotlib and their method's libraries, so each is imported when it is first shown.
if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from featrank.report.canvas import Figure
    from featrank.report.views.base import View
    from featrank.report.views.data import DataView
    from featrank.report.views.evidence import EvidenceView
    from featrank.report.views.feature import FeatureView
    from featrank.report.views.impurity import ImpurityView
    from featrank.report.views.merge import MergeView
    from featrank.report.views.permutation import PermutationView
    from featrank.report.views.roc_auc import RocAucView
    from featrank.report.views.selection import SelectionView
    from featrank.report.views.shap import ShapView
    from featrank.report.views.xgboost import XGBoostView


class Study:
    """A table, a target, and every method's answer to which features matter.

    >>> study = Study(frame, target="churn", seed=1)
    >>> study.importances()              # the merged table
    >>> study.shap().plot_beeswarm()     # each method has a table, an answer and plots
    >>> study.feature("age")             # one feature's card
    >>> study.subset("age > 60").shap()  # within some of the rows

    `data` is a DataFrame or a path, and the keys are those of a params file. The table is read and checked at
    once. A result is computed when it is first asked for, and kept in memory; nothing is written.
    """

    def __init__(self, data: pd.DataFrame | str | PathLike[str] | None = None, **keys: Any) -> None:
        values, frame = split_frame({"data": data, **keys})
        self._open(resolve(values, Path.cwd()), frame, {})

    @classmethod
    def from_notebook(cls, namespace: Mapping[str, Any]) -> "Study":
        """The study that a notebook's parameters describe: pass `globals()`.

        Its results go to `<out>/<name>/`, where the other notebooks find them.
        """
        values, frame = split_frame(notebook_values(namespace))
        params = on_disk(resolve(values, workspace_of(Path.cwd())), frame)
        study = cls.__new__(cls)
        study._open(params, None, {}, RunFolder(Fingerprints.of_files(params)))
        return study

    def _open(
        self,
        params: Params,
        frame: pd.DataFrame | None,
        memory: dict[str, Any],
        folder: RunFolder | None = None,
        rows: np.ndarray | None = None,
    ) -> None:
        self._frame, self._memory, self._folder, self._rows = frame, memory, folder, rows
        table = self._identity(params.data if frame is None else frame)
        self._fingerprints = Fingerprints(params, table, None if params.model is None else self._identity(params.model))
        if folder:
            folder.check_usable()
        self._context = prepared(params, frame, self._remember)
        if rows is not None:
            self._context = replace(self._context, data=self._context.data.take(rows))

    def _identity(self, source: object) -> str:
        """A file's hash; for an object its id, with the object held so that no other takes its place."""
        if isinstance(source, str):
            return content_hash(source)
        self._memory[str(id(source))] = source
        return str(id(source))

    def _remember(self, name: str, keys: Iterable[str], make: Callable[[], Any]) -> Any:
        key = self._fingerprints.key(name, keys)
        if self._rows is not None and name != "table":
            key += sha256(self._rows.tobytes()).hexdigest()
        if key not in self._memory:
            on_file = self._folder and name not in METHODS  # results live in the run's folder
            self._memory[key] = Cache(self._fingerprints).remember(key, make) if on_file else make()
            release_unused()
        return self._memory[key]

    def _derived(self, params: Params, frame: pd.DataFrame | None, rows: np.ndarray | None) -> "Study":
        study = type(self).__new__(type(self))
        study._open(params, frame, self._memory, rows=rows)
        return study

    @property
    def params(self) -> Params:
        """The parameters, with their defaults filled in."""
        return self._context.params

    def with_params(self, **keys: Any) -> "Study":
        """A study with these keys changed. It recomputes only what depends on them, and writes nothing."""
        current = {key: getattr(self.params, key) for key in Params.model_fields}
        values, frame = split_frame(current | keys)
        params, frame = resolve(values, Path.cwd()), frame if "data" in keys else self._frame
        whole = self._derived(params, frame, None)
        if self._rows is None:
            return whole
        if len(whole._context.data) != len(
            self._derived(self.params, self._frame, None)._context.data
        ) or keys.keys() & {"data", "target"}:
            raise InputError("These keys change which rows are used. Call `with_params` first, and `subset` after it.")
        return self._derived(params, frame, self._rows)

    def subset(self, rows: str | Iterable[bool]) -> "Study":
        """A study of some rows, with models of its own: a pandas query, or a mask over the rows that are used."""
        data = self._context.data
        try:
            mask = np.asarray(data.frame().eval(rows) if isinstance(rows, str) else rows)
        except (NameError, SyntaxError, TypeError, ValueError) as error:
            raise InputError(f"The query {rows!r} fails: {error}. Put backticks around a name with spaces.") from None
        if mask.dtype != bool or mask.shape != (len(data),):
            raise InputError(f"A subset needs True or False for each of the {len(data):,} rows that are used.")
        if mask.sum() < MIN_ROWS or not np.ptp(data.y[mask]):
            raise InputError(
                f"The subset has {mask.sum():,} rows. It needs {MIN_ROWS} or more, in which the target varies."
            )
        return self._derived(self.params, self._frame, np.flatnonzero(mask) if self._rows is None else self._rows[mask])

    def _result(self, method: str) -> Result:
        def make() -> Result:
            if self._folder and (saved := self._folder.load_result(method)):
                return saved
            started = time.perf_counter()
            result = import_module(f"featrank.methods.{method}").compute(self._context)
            if self._folder:
                self._folder.save_result(method, result, time.perf_counter() - started)
            return result

        return self._remember(method, STAGES[method].keys, make)

    def method(self, name: str) -> "View[Any]":
        """The result of the method with this stage name."""
        if name not in METHODS:
            raise unknown("method", name, METHODS)
        from featrank.report.views.base import view_class

        return view_class(name)(self._result(name), self._context)

    def data(self) -> "DataView":
        """What was read, and whether anything is wrong with it."""
        from featrank.report.views.data import DataView

        if self._folder:
            record_data(self._folder, self._context.data)
        return DataView(self._context.data)

    def impurity(self) -> "ImpurityView":
        """How much purer a feature's splits make a tree and a forest."""
        return cast("ImpurityView", self.method("impurity"))

    def xgboost(self) -> "XGBoostView":
        """What boosted trees gain from each feature; with `model`, that model's own importances."""
        return cast("XGBoostView", self.method("xgboost"))

    def roc_auc(self) -> "RocAucView":
        """How well each feature separates the outcomes by itself."""
        return cast("RocAucView", self.method("roc_auc"))

    def shap(self) -> "ShapView":
        """How far, and which way, each feature moves each prediction."""
        return cast("ShapView", self.method("shap"))

    def permutation(self) -> "PermutationView":
        """How much out-of-bag accuracy goes when a feature is shuffled."""
        return cast("PermutationView", self.method("permutation"))

    def evidence(self) -> "EvidenceView":
        """Which features are more than chance, which repeat others, and which leak."""
        return cast("EvidenceView", self.method("evidence"))

    def selection(self) -> "SelectionView":
        """How few features are enough."""
        view = cast("SelectionView", self.method("selection"))
        if self._folder:
            record_selection(self._folder, view.result, self._context.data)
        return view

    def _merged(self, *, stored_only: bool) -> Merged:
        if not (stored_only and self._folder):
            return merge(self._context.data, {name: self._result(name) for name in self.params.methods}, {})
        results = {name: self._result(name) for name in METHODS if self._folder.result_state(name) == "ok"}
        absent = {name: self._folder.why_absent(name) for name in METHODS if name not in results}
        return merge(
            self._context.data,
            results,
            {name: why for name, why in absent.items() if name in self.params.methods or why != "missing"},
        )

    def merge(self) -> "MergeView":
        """The methods together. In a notebook: those that have been run on these data and parameters."""
        from featrank.report.views.merge import MergeView

        view = MergeView(self._merged(stored_only=True), self._context)
        if self._folder:
            record_merge(self._folder, view.result, self._context.data, view.leaders(), view.warnings())
        return view

    def importances(self) -> pd.DataFrame:
        """The merged table of all `methods`, best first, with `feature` as a column."""
        return self._merged(stored_only=False).table.reset_index()

    def feature(self, name: str) -> "FeatureView":
        """One feature's card: its distribution, the target against it, its SHAP values, ranks and verdict."""
        from featrank.report.views.merge import MergeView

        self._context.data.position(name)
        return MergeView(self._merged(stored_only=True), self._context).feature(name)

    def explain(self, row: int, *, ax: "Axes | None" = None) -> "Figure":
        """One row's prediction as a waterfall. Rows count from 0 among those that are used."""
        return self.shap().plot_waterfall(row, ax=ax)

    def __repr__(self) -> str:
        data = self._context.data
        return (
            f"Study({self.params.name!r}: {data.target.task} target {data.target.name!r}, {len(data):,} rows, "
            f"{len(data.features):,} features)"
        )

    def _repr_html_(self) -> str:
        from featrank.report.html import paragraphs
        from featrank.report.views.data import DataView

        methods = ", ".join(f"`.{name}()`" for name in METHODS)
        return (
            DataView(self._context.data).answer()
            + paragraphs(f"Ask for `.importances()`, `.merge()`, or one of {methods}.")
        )._repr_html_()
