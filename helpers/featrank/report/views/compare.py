"""What changed between two runs."""

import os
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import pandas as pd
from matplotlib.axes import Axes

from featrank.errors import unknown
from featrank.facts import Fact, fact
from featrank.merge.comparison import differences, feature_changes, is_flattered, leaks_of, score_change
from featrank.params.model import LANGUAGES, Params
from featrank.report import charts, html
from featrank.report.canvas import Figure, Sheet
from featrank.report.html import Html, bullets, paragraphs
from featrank.report.views.base import Displayed
from featrank.stages import STAGES
from featrank.store.folder import REPORT
from featrank.store.saved_run import SavedRun, open_run
from featrank.wording import Language, wording
from featrank.words import number

if TYPE_CHECKING:
    from featrank.report.views.change import ChangeView

_SIDES = ("before", "after")
_MOVED = ["rose", "fell"]
_MOST_VERDICTS = 10


def compared(before: str | PathLike[str], after: str | PathLike[str], language: Language | None = None) -> "Comparison":
    """From the two folders alone."""
    if language not in (None, *LANGUAGES):
        raise unknown("language", language, LANGUAGES)
    return Comparison(open_run(Path(before)), open_run(Path(after)), language)


def run_links(before: Path, after: Path, file: Path, language: Language) -> dict[str, str]:
    """Label → the address of each run's page, as seen from `file`. A folder of history has only the whole report."""
    links: dict[str, str] = {}
    for side, folder in zip(_SIDES, (before, after), strict=True):
        pages = [folder / name for name in (STAGES["merge"].page, REPORT) if (folder / name).is_file()]
        if pages and pages[0].resolve().anchor == file.resolve().anchor:  # no relative path leads to another drive
            label = wording(language)(f"compare.link_{side}", name=open_run(folder).manifest["name"])
            links[label] = "./" + quote(Path(os.path.relpath(pages[0].resolve(), file.resolve().parent)).as_posix())
    return links


class Comparison(Displayed):
    """Two runs side by side. `table` has one row per feature, with its `change`."""

    change: "ChangeView | None" = None  # between their tables, if both are at hand

    def __init__(self, before: SavedRun, after: SavedRun, language: Language | None = None) -> None:
        self.runs = before, after
        self._same_task = before.manifest.get("task") == after.manifest.get("task")
        self.language: Language = language or after.manifest["parameters"].get("language", "en")
        self.table = feature_changes(before.ranking, after.ranking, self._same_task)
        self._say = wording(self.language)
        self._leaks = frozenset(name for run in self.runs for name in leaks_of(run.manifest, run.ranking))

    @property
    def is_of_same_rows(self) -> bool:
        before, after = (
            [run.manifest["data_hash"], *map(run.manifest["parameters"].get, ("where", "sheet"))] for run in self.runs
        )
        return bool(before == after)

    def answer(self) -> Html:
        """What changed, in sentences."""
        say, changes, manifests = self._say, self.table["change"], [run.manifest for run in self.runs]
        if "margin" not in self.table:
            lead = say("compare.needs_evidence" if self._same_task else "compare.needs_one_task")
        elif moved := int(changes.isin(_MOVED).sum()):
            lead = say("compare.some_changed", count=moved)
        else:
            lead = say("compare.none_changed")
        changed = [
            fact(f"compare.{change}", names=list(changes.index[changes == change]))
            for change in (*_MOVED, "appeared", "vanished")
            if (changes == change).any()
        ]
        targets = [manifest["parameters"]["target"] for manifest in manifests]
        times = [manifest["started"][:16].replace("T", " ") for manifest in manifests]
        return (
            paragraphs(lead, style="lead")
            + bullets(map(say, [*changed, *self._verdicts(), self._scores()]))
            + paragraphs(
                say("compare.other_targets", names=targets) if len(set(targets)) > 1 else None, style="warning"
            )
            + self._shifts()
            + paragraphs(say("compare.which", names=[each["name"] for each in manifests], times=times), style="note")
        )

    def _shifts(self) -> Html:
        if self.change:
            return paragraphs(self._say("compare.in_tables")) + self.change.answer()
        return paragraphs(None if self.is_of_same_rows else self._say("compare.cannot_see"), style="warning")

    def _verdicts(self) -> list[Fact]:
        flipped = self.table[self.table["verdict_changed"]]
        moved = flipped["change"].isin(_MOVED)
        went = [
            fact("compare.verdict_went", name=name, before=row.verdict_before, after=row.verdict_after)
            for name, row in flipped[moved].iloc[:_MOST_VERDICTS].iterrows()
        ]
        return went + [fact("compare.verdict_differs", names=list(flipped.index[~moved]))] * (not moved.all())

    def _scores(self) -> Fact:
        before, after = (
            None if is_flattered(run.manifest, run.ranking) else run.manifest.get("score") for run in self.runs
        )
        if not (before and after and before["metric"] == after["metric"]):
            return fact("compare.no_scores")
        values = {"before": before["value"], "after": after["value"], "change": score_change(before, after)}
        return fact("compare.scores", metric=before["metric"], **values)

    def plot(self, *, top: int = 12, ax: Axes | None = None) -> Figure | None:
        """Held-out importance before and after, the changed features first."""
        if "margin" not in self.table:
            return None
        say, table = self._say, self._ordered()
        values = table[["heldout_before", "heldout_after"]].set_axis([say.term(s, "compare") for s in _SIDES], axis=1)
        margins = pd.concat(
            [(run.ranking["heldout_high"] - run.ranking["heldout"]).reindex(table.index) for run in self.runs], axis=1
        )
        sheet = Sheet(say, " → ".join(run.manifest["name"] for run in self.runs), self._leaks)
        return charts.grouped_bars(values, say("compare.axis"), sheet=sheet, margins=margins, top=top, ax=ax)

    def _ordered(self) -> pd.DataFrame:
        order = pd.DataFrame(
            {
                "same": ~self.table["change"].isin(_MOVED),
                "rank": self.table[["rank_before", "rank_after"]].min(axis=1),
            }
        )
        return self.table.loc[order.sort_values(["same", "rank"], kind="stable").index]

    def listing(self) -> Html:
        """The table, as a report shows it."""
        say, table = self._say, self._ordered().drop(columns="verdict_changed").dropna(axis=1, how="all")
        return html.table(
            table,
            {name: say.term(name, "compare") for name in ["change", *table.columns.drop("change")]},
            say=say,
            corner=say.term("feature"),
            marks=dict.fromkeys(self._leaks, say.term("leak")),
            formats={
                "change": lambda change: say(f"compare.change_{change}"),
                **{f"verdict_{side}": lambda verdict: verdict and say.term(verdict) for side in _SIDES},
            },
        )

    def data_changes(self) -> Html:
        """How the tables differ."""
        say = self._say

        def described(run: SavedRun) -> dict[str, str]:
            columns: dict[str, str] = {
                say("compare.column", name=name): say("compare.described", **row[["role", "kind", "missing"]])
                for name, row in run.columns.iterrows()
            }
            return {
                "SHA-256": say("compare.value", value=run.manifest["data_hash"][:16]),
                say.term("rows"): number(run.manifest["rows"]),
                say("compare.task"): say("compare.value", value=run.manifest["task"]),
                **columns,
            }

        shifts = self.change.curves() + self.change.listing() if self.change else Html()
        return self._differences(described, if_none="compare.same_table") + shifts

    def parameter_changes(self) -> Html:
        """How the parameters and the libraries' versions differ."""
        say, defaults = self._say, Params().model_dump(exclude={"out"})

        def described(run: SavedRun) -> dict[str, str]:
            # A key that a run's release did not have yet was at its default.
            given = {
                say("compare.value", value=key): value for key, value in (defaults | run.manifest["parameters"]).items()
            }
            given |= {say("compare.version", name=name): each for name, each in run.manifest["versions"].items()}
            return {label: say("compare.value", value=str(value)) for label, value in given.items()}

        return self._differences(described, if_none="compare.same_parameters")

    def _differences(self, described: Callable[[SavedRun], dict[str, str]], if_none: str) -> Html:
        say, table = self._say, differences(*map(described, self.runs))
        if table.empty:
            return paragraphs(say(if_none))
        titles = {side: say.term(side, "compare") for side in _SIDES}
        return html.table(table, titles, say=say, corner=say("compare.what"), most=200)
