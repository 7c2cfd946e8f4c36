"""What a study writes into a run's folder, so that the folder never disagrees with itself."""

import dataclasses
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from featrank.facts import Fact, fact
from featrank.methods.context import Context
from featrank.methods.result import Result
from featrank.params.notebook import under_runner
from featrank.preparation import unsuited
from featrank.stages import METHODS, STAGES
from featrank.store.folder import BRIEF, COLUMNS, PAGES, RANKING, REPORT, SELECTED, WORKBOOK, Files, RunFolder
from featrank.store.manifest import Manifest, fact_as_json, skipped
from featrank.store.results import Results
from featrank.store.tables import as_csv
from featrank.study.selected import selected_file
from featrank.wording import wording

if TYPE_CHECKING:
    from featrank.report.views.merge import MergeView


class Recorder:
    """`notify` is told of what happens to a report that was in the folder."""

    def __init__(self, folder: RunFolder, context: Context, notify: Callable[[Fact], None]) -> None:
        self.folder, self.results, self._context, self._notify = folder, Results(folder), context, notify

    def data(self) -> None:
        self._add({COLUMNS: _columns(self._context)})

    def result(self, name: str, result: Result, seconds: float) -> None:
        """A trial with other keys leaves a finished report whole."""
        if not self.folder.holds_other_ranking():
            self.results.save(name, result, seconds)

    def method(self, name: str, result: Result) -> None:
        if files := self._files_of(name, result):
            self._add(files)

    def _add(self, files: Files) -> None:
        """One notebook alone does not replace a finished report of other parameters: only a merge does."""
        if not self.folder.holds_other_ranking():
            with self.folder.editing(files) as manifest:
                self._describe(manifest)

    def merge(self, view: "MergeView") -> None:
        merged, params = view.result, self._context.params
        files = self._merged_files(view)
        replaces = self.folder.holds_other_ranking()
        for name in METHODS:
            if name in merged.results and self.results.state(name) != "ok":
                self.results.save(name, merged.results[name], 0)
        with self.folder.editing(files) as manifest:
            outdated = manifest["parameters"].get("language", "en") != params.language or not all(
                self.folder.holds(name, files[name]) for name in files.keys() - {BRIEF, WORKBOOK}
            )
            lost_pages = outdated and (self.folder.path / REPORT).exists()
            # The runner's early summary says that it is one, and stays until the runner replaces it.
            if lost_pages or (outdated and not under_runner()):
                files |= dict.fromkeys(PAGES)
            elif not under_runner() and all((self.folder.path / name).exists() for name in (REPORT, BRIEF)):
                # The pages stay, and the brief must agree with them on which stages were asked for.
                files[BRIEF] = (self.folder.path / BRIEF).read_bytes()
            self._describe(manifest)
            manifest["parameters"]["language"] = params.language
            manifest["files"] = [name for name, content in files.items() if content is not None]
            _summarise(manifest, view)
            for name in STAGES:
                record = manifest["stages"].setdefault(name, skipped())
                if name in (*merged.results, "merge") and record["status"] != "ok":
                    manifest["stages"][name] = {
                        "status": "ok",
                        "seconds": 0,
                        "result": self.folder.fingerprints.stage(name),
                    }
                elif record["status"] == "ok" and name not in (*merged.results, "data", "merge"):
                    manifest["stages"][name] = skipped()
        for name in METHODS:
            if self.results.state(name) == "stale":
                self.results.remove(name)
        if replaces and (notice := self.replaced()):
            self._notify(notice)
        elif lost_pages:
            self._notify(fact("study.pages_removed"))

    def replaced(self) -> Fact | None:
        """How the report that was in the folder differed, and where it is now."""
        manifest = self.folder.manifest()
        if not (manifest and (earlier := manifest.get("earlier"))):
            return None
        return fact("study.replaced", changed=earlier["changed"], folder=f"{self.folder.path.name}/{earlier['folder']}")

    def _merged_files(self, view: "MergeView") -> dict[str, bytes | None]:
        from featrank.report.workbook import workbook

        merged = view.result
        files: dict[str, bytes | None] = {
            COLUMNS: _columns(self._context),
            RANKING: None,
            BRIEF: None,
            WORKBOOK: None,
        }
        if "rank" in merged.table:
            files[RANKING] = as_csv(merged.table.reset_index())
            files[BRIEF] = view.brief_page()
        if merged.results:
            files[WORKBOOK] = workbook(merged, self._context)
        for name in METHODS:
            files |= self._files_of(name, merged.results.get(name))
        return files

    def _files_of(self, stage: str, result: Result | None) -> dict[str, bytes | None]:
        files: dict[str, bytes | None] = dict.fromkeys(STAGES[stage].files)
        if result:
            files |= {name: as_csv(table) for name, table in result.files().items()}
        if stage == "selection":
            files[SELECTED] = selected_file(self._context.params, result, self._context.data) if result else None
        return files

    def _describe(self, manifest: Manifest) -> None:
        data = self._context.data
        rows = self._context.spread.rows if self._context.spread else len(data)
        manifest["task"], manifest["rows"], manifest["features"] = data.target.task, rows, len(data.features)
        given = {key: (name := getattr(self._context.params, key)) and [name] for key in ("time", "group")}
        manifest["design"] = given | data.found | {"found": list(data.found), "gap": data.gap}
        manifest["unsuited"] = list(unsuited(self._context))
        if manifest["stages"].get("data", skipped())["status"] == "skipped":
            manifest["stages"]["data"] = {
                "status": "ok",
                "seconds": 0,
                "result": self.folder.fingerprints.stage("data"),
            }


def _columns(context: Context) -> bytes:
    return as_csv(context.data.reading.table(wording(context.params.language)))


def _summarise(manifest: Manifest, view: "MergeView") -> None:
    score = view.score
    warnings = view.warnings()
    figures = dataclasses.asdict(score) if score else {}
    # JSON has no infinity.
    manifest["score"] = {key: None if value == math.inf else value for key, value in figures.items()} or None
    manifest["leaks"] = view.leaks
    manifest["top"] = view.leaders()
    manifest["warnings"] = [str(wording()(warning)) for warning in warnings]
    manifest["facts"] = fact_as_json(warnings)
