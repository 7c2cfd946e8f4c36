"""One table from the methods' results."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset
from featrank.methods.result import Result
from featrank.models.score import Score
from featrank.stages import STAGES

# The order of the columns in feature_importances.csv. A new method's columns follow the known ones.
_ORDER = ("roc_auc", "shap", "xgboost", "impurity", "permutation")
# The verdict alone would mislead for a feature with one of these flags, which takes its place.
_FOR_VERDICT = ("leak", "control", "constant", "untestable")


@dataclass(frozen=True)
class Merged:
    table: pd.DataFrame  # indexed by feature, best first
    scores: pd.DataFrame  # each method's leading column, under the method's name
    results: dict[str, Result]
    absent: dict[str, str]  # method → `missing`, `failed` or `stale`

    def flagged(self, flag: str) -> pd.Series:
        """Whether each feature has this flag."""
        return self.table["flags"].str.split().map(lambda flags: flag in flags).astype(bool)

    @property
    def verdicts(self) -> pd.Series:
        """Each feature's verdict as pages give it. Without the evidence, only a flag gives one."""
        verdicts = self.table.get("verdict", pd.Series("", self.table.index)).astype(object)
        for flag in _FOR_VERDICT[::-1]:
            flagged = self.flagged(flag)
            verdicts = verdicts.mask(flagged & (verdicts == "no_evidence") if flag == "untestable" else flagged, flag)
        return verdicts

    @property
    def ranks(self) -> pd.DataFrame:
        return self.scores.rank(ascending=False, method="min").astype(int)

    @property
    def agreement(self) -> pd.DataFrame:
        """Spearman's correlation between each two methods."""
        return self.scores.corr(method="spearman")

    @property
    def score(self) -> Score | None:
        """The headline: of the main model if there is one, else of whichever model was fitted."""
        order = ["xgboost", "shap", "evidence", *(name for name in self.results if name != "selection")]
        return next(
            (self.results[name].score for name in order if name in self.results and self.results[name].score), None
        )


def merge(data: Dataset, results: dict[str, Result], absent: dict[str, str]) -> Merged:
    table = pd.DataFrame(index=data.index)
    for name in sorted(
        results, key=lambda name: (name == "evidence", _ORDER.index(name) if name in _ORDER else len(_ORDER))
    ):
        for column in (column for column in STAGES[name].columns if column in results[name].table):
            table[column] = results[name].table[column].to_numpy()
    scores = pd.DataFrame({name: r.table[r.lead].to_numpy() for name, r in results.items() if r.lead}, data.index)
    constant = np.array([feature.constant for feature in data.features])
    flagged = {flag: set(names) for result in results.values() for flag, names in result.flags().items()}
    flagged["constant"] = set(data.index[constant])
    table["flags"] = [" ".join(flag for flag, names in flagged.items() if name in names) for name in data.names]
    if scores.columns.empty:
        return Merged(table, scores, results, absent)
    # Without the evidence, the consensus is the mean of the methods' ranks.
    place = results["evidence"].table["place"] if "evidence" in results else scores.rank(ascending=False).mean(axis=1)
    order = np.lexsort((place.to_numpy(), constant))
    table = table.iloc[order]
    table.insert(0, "rank", np.arange(len(table)) + 1)
    return Merged(table, scores.iloc[order], results, absent)
