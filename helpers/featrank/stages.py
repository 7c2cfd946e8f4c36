"""The registry of stages. A method `x` is `featrank.methods.x.compute`, one notebook, and one line here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stage:
    name: str
    number: int
    title: str
    # The parameters that its result depends on, beyond those that shape the data.
    keys: tuple[str, ...] = ()
    # What it adds to feature_importances.csv.
    columns: tuple[str, ...] = ()

    @property
    def notebook(self) -> str:
        return f"{self.number:02d}_{self.name}.ipynb"

    @property
    def page(self) -> str:
        return "index.html" if self.name == "merge" else f"{self.name}.html"


FOREST_KEYS = ("forest_params", "sample_rows")
BOOSTING_KEYS = ("xgboost_params", "model", "sample_rows")
LEAK_KEYS = ("trusted", "sample_rows")
_EVIDENCE_COLUMNS = (
    *("heldout", "heldout_low", "heldout_high", "rank_ic", "rank_ic_se"),
    *("q_value", "verdict", "cluster"),
)

STAGES = {
    stage.name: stage
    for stage in (
        Stage("data", 0, "Data"),
        Stage("impurity", 10, "Impurity", FOREST_KEYS, ("mdi", "mdi_oob")),
        Stage("xgboost", 20, "XGBoost", BOOSTING_KEYS, ("xgb", "model_permutation")),
        Stage("roc_auc", 30, "ROC AUC", ("auc_threshold",), ("roc_auc",)),
        Stage("shap", 40, "SHAP", (*BOOSTING_KEYS, "shap_rows"), ("shap",)),
        Stage("permutation", 50, "Permutation", FOREST_KEYS, ("permutation", "permutation_brier")),
        Stage("evidence", 60, "Evidence", (*LEAK_KEYS, "fdr", "feature_groups"), _EVIDENCE_COLUMNS),
        Stage("selection", 70, "Selection", (*LEAK_KEYS, "feature_groups")),
        Stage("merge", 90, "Summary"),
    )
}
METHODS = [name for name in STAGES if name not in ("data", "merge")]
