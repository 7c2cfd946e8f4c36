"""The registry of stages. A method `x` is `featrank.methods.x.compute`, one notebook, and one line here."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Stage:
    name: str
    number: int
    title: str
    # The parameters that its result depends on, beyond those that shape the data.
    keys: tuple[str, ...] = ()
    # What it adds to feature_importances.csv.
    columns: tuple[str, ...] = ()
    # The CSV files that it adds to a run's folder.
    files: tuple[str, ...] = ()
    # The kind of table that it needs. On any other it does not run.
    needs: Literal["panel", "binary", "baseline"] | None = None

    @property
    def notebook(self) -> str:
        return f"{self.number:02d}_{self.name}.ipynb"

    @property
    def page(self) -> str:
        return "index.html" if self.name == "merge" else f"{self.name}.html"


FOREST_KEYS = ("forest_params", "sample_rows")
BOOSTING_KEYS = ("xgboost_params", "model", "sample_rows")
LEAK_KEYS = ("trusted", "sample_rows")
EVIDENCE_KEYS = (*LEAK_KEYS, "fdr", "feature_groups")
SELECTION_KEYS = (*EVIDENCE_KEYS, "keep", "size", "min_iv", "estimator", "bins")
_EFFECT_COLUMNS = (
    *("effect", "effect_low", "effect_high", "effect_from", "effect_to", "effect_class", "shape"),
    *("ratio", "ratio_low", "ratio_high"),
)
_EVIDENCE_COLUMNS = (
    *("heldout", "heldout_low", "heldout_high", "rank_ic", "rank_ic_se"),
    *("q_value", "q_own", "verdict", "share", "share_low", "share_high", "adds", "carried_by", "cluster"),
)

STAGES = {
    stage.name: stage
    for stage in (
        Stage("data", 0, "Data"),
        Stage("impurity", 10, "Impurity", FOREST_KEYS, ("mdi", "mdi_oob")),
        Stage("xgboost", 20, "XGBoost", BOOSTING_KEYS, ("xgb", "model_permutation")),
        Stage("roc_auc", 30, "ROC AUC", ("auc_threshold",), ("roc_auc",)),
        Stage("factors", 35, "Factors", (*LEAK_KEYS, "fdr"), files=("factors.csv",), needs="panel"),
        Stage(
            "information",
            36,
            "Information value",
            SELECTION_KEYS,
            ("iv", "ks", "psi"),
            ("information.csv", "bins.csv"),
            "binary",
        ),
        Stage("shap", 40, "SHAP", (*BOOSTING_KEYS, "shap_rows"), ("shap",)),
        Stage("permutation", 50, "Permutation", FOREST_KEYS, ("permutation", "permutation_brier")),
        Stage("evidence", 60, "Evidence", EVIDENCE_KEYS, _EVIDENCE_COLUMNS),
        Stage(
            "effects",
            65,
            "Effects",
            (*EVIDENCE_KEYS, "contrasts"),
            _EFFECT_COLUMNS,
            ("effects.csv", "interactions.csv"),
        ),
        Stage("selection", 70, "Selection", SELECTION_KEYS, ("selected",), ("model.csv", "scorecard.csv")),
        Stage("change", 80, "Change", (*EVIDENCE_KEYS, "keep"), files=("change.csv",), needs="baseline"),
        Stage("merge", 90, "Summary"),
    )
}
METHODS = [name for name in STAGES if name not in ("data", "merge")]
