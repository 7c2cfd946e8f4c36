"""What a Study can be asked for: a view of each method's result, and the fitted models behind them."""

from numbers import Integral
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from featrank.errors import InputError, unknown
from featrank.facts import fact
from featrank.methods.context import Context
from featrank.params.notebook import is_early, under_runner
from featrank.stages import METHODS
from featrank.study.session import Session
from featrank.wording import wording

# Views load matplotlib and their method's libraries, so each is imported when it is first shown.
if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from featrank.report.canvas import Figure
    from featrank.report.views.base import View
    from featrank.report.views.change import ChangeView
    from featrank.report.views.data import DataView
    from featrank.report.views.effects import EffectsView
    from featrank.report.views.evidence import EvidenceView
    from featrank.report.views.factors import FactorsView
    from featrank.report.views.feature import FeatureView
    from featrank.report.views.impurity import ImpurityView
    from featrank.report.views.information import InformationView
    from featrank.report.views.merge import MergeView
    from featrank.report.views.permutation import PermutationView
    from featrank.report.views.roc_auc import RocAucView
    from featrank.report.views.selection import SelectionView
    from featrank.report.views.shap import ShapView
    from featrank.report.views.xgboost import XGBoostView
    from featrank.study.small_model import SmallModel


class Answers:
    _session: Session
    _in_notebook = False

    @property
    def _context(self) -> Context:
        return self._session.context

    def method(self, name: str) -> "View[Any]":
        """The result of a method. One that does not suit the table raises InputError, or in a notebook says why.

        Parameters
        ----------
        name
            The stage's name, such as `shap`.
        """
        from featrank.report.views.base import view_class
        from featrank.study.stand_in import NotApplicable

        session = self._session
        if name not in METHODS:
            raise unknown("method", name, METHODS)
        if self._in_notebook and name in session.unsuited:
            return cast("View[Any]", NotApplicable(wording(session.params.language)(session.unsuited[name])))
        result = session.result(name)
        if session.recorder:
            session.recorder.method(name, result)
        return view_class(name)(result, self._context)

    def data(self) -> "DataView":
        """What was read, and whether anything is wrong with it."""
        if self._session.recorder:
            self._session.recorder.data()
        return self._data_view()

    def _data_view(self) -> "DataView":
        from featrank.report.views.data import DataView

        return DataView(self._context)

    def impurity(self) -> "ImpurityView":
        """How much purer a feature's splits make a tree and a forest."""
        return cast("ImpurityView", self.method("impurity"))

    def xgboost(self) -> "XGBoostView":
        """What boosted trees gain from each feature; with `model`, that model's own importances."""
        return cast("XGBoostView", self.method("xgboost"))

    def roc_auc(self) -> "RocAucView":
        """How well each feature separates the outcomes by itself."""
        return cast("RocAucView", self.method("roc_auc"))

    def factors(self) -> "FactorsView":
        """On a panel: each feature's rank IC, quantile spread, turnover and decay."""
        return cast("FactorsView", self.method("factors"))

    def information(self) -> "InformationView":
        """For a binary target: each feature's weight of evidence, information value, KS and stability."""
        return cast("InformationView", self.method("information"))

    def shap(self) -> "ShapView":
        """How far, and which way, each feature moves each prediction."""
        return cast("ShapView", self.method("shap"))

    def permutation(self) -> "PermutationView":
        """How much out-of-bag accuracy goes when a feature is shuffled."""
        return cast("PermutationView", self.method("permutation"))

    def evidence(self) -> "EvidenceView":
        """Which features are more than chance, which repeat others, and which leak."""
        return cast("EvidenceView", self.method("evidence"))

    def effects(self, *features: str) -> "EffectsView":
        """How far the target moves with each feature, in its own units, and in what shape.

        Parameters
        ----------
        *features
            The features to show; by default the findings.
        """
        for name in features:
            self._check_feature(name)
        view = cast("EffectsView", self.method("effects"))
        return view.of(*features) if features else view

    def selection(self) -> "SelectionView":
        """How few features are enough."""
        return cast("SelectionView", self.method("selection"))

    def small_model(self) -> "SmallModel":
        """The additive model on the selected features, with `predict` and, for classes, `predict_proba`."""
        from featrank.study.small_model import small_model

        session = self._session
        return small_model(self.selection().result.model, session.params, session.frame, self._context.data)

    def change(self) -> "ChangeView":
        """With `baseline`: which features changed, and which change moved the target or cost the model its score."""
        return cast("ChangeView", self.method("change"))

    def merge(self) -> "MergeView":
        """The methods together. In a notebook, those of `methods` that have no result yet are computed."""
        if not under_runner():  # there, one that has none has failed, or is still to come
            for name in self._session.methods:
                self._session.result(name)
        view = self._merge_view()
        if self._session.recorder and not is_early():
            self._session.recorder.merge(view)
        return view

    def _merge_view(self) -> "MergeView":
        from featrank.report.views.merge import MergeView

        return MergeView(self._session.merged_so_far(), self._context)

    def importances(self) -> pd.DataFrame:
        """The merged table of all `methods`, best first, with `feature` as a column."""
        return self._session.merged().table.reset_index()

    def feature(self, name: str) -> "FeatureView":
        """One feature's card: its distribution, the target against it, its effect, ranks and verdict.

        Parameters
        ----------
        name
            The feature's column.
        """
        self._check_feature(name)
        return self._merge_view().feature(name)

    def _check_feature(self, name: str) -> None:
        """Of a column that is no feature, say why it is none."""
        reading = self._context.data.reading
        role = dict(zip(reading.names, reading.columns["role"], strict=True)).get(column := str(name).strip())
        if column in reading.dropped:
            raise InputError(reading.dropped[column])
        if role not in (None, "feature"):
            raise InputError(fact("study.no_feature", column=column, role=role))
        self._context.data.position(name)

    def explain(self, row: int, *, ax: "Axes | None" = None) -> "Figure":
        """One row's prediction as a waterfall.

        Parameters
        ----------
        row
            Its position, from 0, among the rows that are used.
        ax
            The axes to draw into; by default a new figure's.
        """
        rows = len(self._context.data)
        if isinstance(row, bool) or not isinstance(row, Integral) or not 0 <= row < rows:
            raise InputError(fact("study.bad_row", given=f"{row!r:.60}", last=rows - 1))
        return self.shap().plot_waterfall(int(row), ax=ax)
