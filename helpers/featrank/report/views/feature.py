"""One feature's card."""

import pandas as pd
from matplotlib.axes import Axes

from featrank.data.dataset import Dataset
from featrank.merge.profile import profile
from featrank.merge.ranking import Merged
from featrank.report import feature_charts
from featrank.report.canvas import Figure
from featrank.report.html import Html, piece
from featrank.report.views.shap import ShapView
from featrank.stages import STAGES
from featrank.words import listed, number


class FeatureView:
    """Everything that is known of one feature."""

    def __init__(self, name: str, data: Dataset, merged: Merged, shap: ShapView | None) -> None:
        self._profile, self._data, self._merged, self._shap = profile(data, name), data, merged, shap
        self.name = self._profile.feature.name

    @property
    def table(self) -> pd.DataFrame:
        """The target's mean in each band or level of the feature."""
        return self._profile.table.set_index("label")[["rows", "mean", "error"]]

    def plot(self, *, ax: Axes | None = None) -> Figure:
        """The target against the feature."""
        return feature_charts.target_against(self._data, self._profile, ax)

    def plot_distribution(self, *, ax: Axes | None = None) -> Figure:
        """The feature's own values."""
        return feature_charts.distribution(self._data, self._profile, ax)

    def direction(self) -> str:
        """Which way it acts, as a clause."""
        facts = self._facts
        within, error = facts.get("rank_ic", 0), facts.get("rank_ic_se", 0)
        # Pooled over periods, a factor can show nothing, or the wrong sign.
        if (
            abs(within) > 3 * error
            and not self._profile.feature.levels
            and not facts.get("curve", 0) > facts.get("trend", 0)
        ):
            return f"within each period, {self._profile.subject} {'rises' if within > 0 else 'falls'} with it"
        if facts.get("p_pair", 1) < 0.01 and facts["in_pair"] > 2 * facts["alone"]:
            return f"it acts together with “{facts['partner']}”"
        return self._profile.direction()

    @property
    def _facts(self) -> pd.Series:
        evidence = self._merged.results.get("evidence")
        return evidence.table.loc[self.name] if evidence else pd.Series(dtype=float)

    def card(self) -> Html:
        """Its direction, verdict, cluster, figures and ranks."""
        row, facts, direction = self._merged.table.loc[self.name], self._facts, self.direction()
        sentences = [f"{direction[0].upper()}{direction[1:]}."]
        if "q_value" in row:
            sentences.append(
                f"Its q-value is {'below 0.001' if row['q_value'] < 0.001 else number(row['q_value'], 2)}."
            )
            table = self._merged.table
            mates = (
                table.index[(table["cluster"] == row["cluster"]) & (table.index != self.name)] if row["cluster"] else []
            )
            sentences.append(
                f"It is in the cluster “{row['cluster']}”, with {listed(mates)}."
                if len(mates)
                else "It is in no cluster."
            )
            sentences += [f"What it knows is carried by others, chiefly “{facts['carried_by']}”."] * bool(
                facts["carried_by"]
            )
        figures = [self.plot_distribution(), self.plot()]
        if self._shap:
            classes = self._data.target.classes
            figures.append(
                self._shap.plot_dependence(
                    self.name, of_class=classes[self._profile.outcome] if len(classes) > 2 else None
                )
            )
        return piece(
            "card",
            f"{self.name}: {' '.join(sentences)}",
            name=self.name,
            rank=row.get("rank"),
            verdict="leak" if row["flags"] == "leak" else row.get("verdict"),
            sentences=sentences,
            figures=[figure.svg() for figure in figures],
            ranks={STAGES[method].title: f"{place:,}" for method, place in self._merged.ranks.loc[self.name].items()},
        )

    def __repr__(self) -> str:
        return f"{self.name}: {self.direction()}"

    def _repr_html_(self) -> str:
        return self.card()._repr_html_()
