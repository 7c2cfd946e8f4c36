"""What changed between two runs."""

from os import PathLike
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes

from featrank.merge.comparison import differences, feature_changes, score_change
from featrank.report import charts, html
from featrank.report.canvas import Figure
from featrank.report.html import Html, bullets, paragraphs
from featrank.report.views.base import Displayed
from featrank.store.saved_run import SavedRun, open_run
from featrank.words import listed, number

_CHANGES = {
    "rose": "Rose in importance",
    "fell": "Fell in importance",
    "appeared": "Appeared, as features of the second run only",
    "vanished": "Vanished, as features of the first run only",
}


def compare(before: str | PathLike[str], after: str | PathLike[str]) -> "Comparison":
    """Compare two runs' folders, or folders of their history/.

    A feature rose or fell only if its held-out importance moved by more than the two runs' uncertainty.
    """
    return Comparison(open_run(Path(before)), open_run(Path(after)))


class Comparison(Displayed):
    """Two runs side by side. `table` has one row per feature, with its `change`."""

    def __init__(self, before: SavedRun, after: SavedRun) -> None:
        self._runs = before, after
        self._same_task = before.manifest.get("task") == after.manifest.get("task")
        self.table = feature_changes(before.ranking, after.ranking, self._same_task)

    def answer(self) -> Html:
        """What changed, in sentences."""
        table, (before, after) = self.table, (run.manifest for run in self._runs)
        changed = [
            f"{words}: {listed(table.index[table['change'] == change], 10)}."
            for change, words in _CHANGES.items()
            if (table["change"] == change).any()
        ]
        if "margin" not in table:
            why = "needs the evidence stage in both runs" if self._same_task else "needs runs of one task"
            lead = f"No rise or fall can be told from chance: that {why}. The ranks below are not tested."
        elif table["change"].isin(["rose", "fell"]).any():
            lead = "Some importances changed by more than the two runs' uncertainty."
        else:
            lead = "No feature's importance changed by more than the two runs' uncertainty."
        targets = [manifest["parameters"]["target"] for manifest in (before, after)]
        other_target = (
            f"The runs explain different targets, {listed(targets)}, whose losses may be on different scales."
        )
        return (
            paragraphs(lead, style="lead")
            + bullets([*changed, *self._verdicts(), self._scores()])
            + paragraphs(other_target * (targets[0] != targets[1]), style="warning")
            + paragraphs(
                f"Before is “{before['name']}”, of {before['started'][:16].replace('T', ' ')} UTC. "
                f"After is “{after['name']}”, of {after['started'][:16].replace('T', ' ')} UTC.",
                style="note",
            )
        )

    def _verdicts(self) -> list[str]:
        flipped = self.table[self.table["verdict_changed"]]
        moved = flipped["change"].isin(["rose", "fell"])
        sentences = [
            f"The verdict of “{name}” went from `{row.verdict_before}` to `{row.verdict_after}`."
            for name, row in flipped[moved].iloc[:10].iterrows()
        ]
        if not moved.all():
            sentences.append(
                f"The verdict differs for {listed(flipped.index[~moved], 10)}, by no more than chance can explain."
            )
        return sentences

    def _scores(self) -> str:
        before, after = (run.manifest.get("score") for run in self._runs)
        if not (before and after and before["metric"] == after["metric"]):
            return "The runs have no model scores that can be compared."
        change = score_change(before, after)
        judgement = (
            "within the uncertainty" if not change else f"it predicts clearly {'better' if change > 0 else 'worse'}"
        )
        return (
            f"The model's {before['metric']} went from {number(before['value'])} to {number(after['value'])}: "
            f"{judgement}."
        )

    def plot(self, *, top: int = 12, ax: Axes | None = None) -> Figure | None:
        """Held-out importance before and after, the changed features first."""
        if "margin" not in self.table:
            return None
        table = self._ordered()
        values = table[["heldout_before", "heldout_after"]].set_axis(["before", "after"], axis=1)
        margins = pd.concat(
            [(run.ranking["heldout_high"] - run.ranking["heldout"]).reindex(table.index) for run in self._runs], axis=1
        )
        return charts.grouped_bars(
            values, "rise in held-out loss when shuffled, with 95% intervals", margins=margins, top=top, ax=ax
        )

    def _ordered(self) -> pd.DataFrame:
        order = pd.DataFrame(
            {
                "same": ~self.table["change"].isin(["rose", "fell"]),
                "rank": self.table[["rank_before", "rank_after"]].min(axis=1),
            }
        )
        return self.table.loc[order.sort_values(["same", "rank"], kind="stable").index]

    def listing(self) -> Html:
        """The table, as a report shows it."""
        table = self._ordered().drop(columns="verdict_changed").dropna(axis=1, how="all")
        return html.table(
            table[["change", *table.columns.drop("change")]].rename(columns=lambda name: name.replace("_", " "))
        )

    def data_changes(self) -> Html:
        """How the tables differ."""

        def facts(run: SavedRun) -> dict[str, object]:
            columns = {
                f"column {name}": f"{row.role}, {row.kind}, {row.missing / run.manifest['rows']:.0%} missing"
                for name, row in run.columns.iterrows()
            }
            return {
                "SHA-256": run.manifest["data_hash"][:16],
                "rows": f"{run.manifest['rows']:,}",
                "task": run.manifest["task"],
                **columns,
            }

        return _differences(facts(self._runs[0]), facts(self._runs[1]), "Both runs read the same table.")

    def parameter_changes(self) -> Html:
        """How the parameters and the libraries' versions differ."""
        before, after = (
            run.manifest["parameters"]
            | {f"{name} version": version for name, version in run.manifest["versions"].items()}
            for run in self._runs
        )
        return _differences(before, after, "The parameters and the versions are the same.")


def _differences(before: dict[str, object], after: dict[str, object], if_none: str) -> Html:
    table = differences(before, after)
    return paragraphs(if_none) if table.empty else html.table(table, most=200)
