"""The page that lists every run in `out`."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pandas as pd
from markupsafe import Markup

from featrank.errors import InputError
from featrank.facts import Fact, fact
from featrank.merge.comparison import is_flattered, leaks_of, shared_importances
from featrank.report import html
from featrank.report.html import Html, heading, paragraphs
from featrank.report.page import page
from featrank.store.manifest import Manifest, fact_from_json, read_manifest, skipped
from featrank.store.saved_run import SavedRun, open_run
from featrank.wording import Language, Wording, wording

_MOST_FEATURES = 15
_MOST_RUNS = 20
_MOST_WARNINGS = 2
_COLUMNS = ("status", "score", "top", "rows", "warnings")


def overview_page(out: Path, refusals: Mapping[str, Fact], language: Language = "en") -> bytes:
    """`refusals` gives the cause for each run that could not start."""
    say = wording(language)
    manifests: dict[str, Manifest] = {}
    runs: dict[str, SavedRun] = {}
    # What the folder of a refused run holds is from an earlier one.
    for folder in (folder for folder in sorted(out.iterdir()) if folder.name not in refusals):
        with suppress(InputError):  # of a later format, or unfinished
            if manifest := read_manifest(folder):
                manifests[folder.name] = manifest
                runs[folder.name] = open_run(folder)
    names = sorted({*manifests, *refusals})
    links = {name: f"./{quote(name)}/index.html" for name in names if (out / name / "index.html").is_file()}
    rows = {name: _row(say, manifest, runs.get(name)) for name, manifest in manifests.items()}
    for name, cause in refusals.items():
        earlier = fact("overview.earlier") if name in links else None
        rows[name] = {"status": "failed", "warnings": say.paragraph(cause, earlier)}
    table = pd.DataFrame([rows[name] for name in names], names, _COLUMNS, object).astype({"rows": float})
    listing = html.table(
        table,
        {name: say.term(name, "overview") for name in _COLUMNS if name != "status"},
        say=say,
        corner=say("overview.run"),
        links=links,
        marks={str(name): say.term(status, "overview") for name, status in table["status"].items() if status != "ok"},
    )
    body = Html(Markup("<h1>{}</h1>").format(say("overview.question")))
    body += _outcome(say, table["status"]) + listing + _across_runs(say, runs)
    return page(say("overview.all_runs"), say("overview.title"), {"runs": body.markup}, language=language)


def _outcome(say: Wording, statuses: pd.Series) -> Html:
    troubles = [
        say(f"overview.runs_{status}", names=list(statuses.index[statuses == status]))
        for status in ("failed", "unfinished")
        if (statuses == status).any()
    ]
    finished = say("overview.finished", count=int((statuses == "ok").sum()), total=len(statuses))
    return paragraphs(finished, style="lead") + paragraphs(*troubles, style="warning")


def _row(say: Wording, manifest: Manifest, run: SavedRun | None) -> dict[str, object]:
    stages = manifest["stages"]
    failed = [name for name, record in stages.items() if record["status"] == "failed"]
    # Before facts, a run kept its warnings as English sentences.
    warnings = [fact_from_json(each) for each in manifest.get("facts", manifest.get("warnings", []))]
    warnings = [fact("overview.stages_failed", stages=failed)] * bool(failed) + warnings
    more = len(warnings) - _MOST_WARNINGS
    return {
        "status": "failed" if failed else "ok" if stages.get("merge", skipped())["status"] == "ok" else "unfinished",
        "score": _score(say, run) if run else None,
        "top": say("overview.features", names=manifest.get("top", [])),
        "rows": manifest.get("rows"),
        "warnings": say.paragraph(*warnings[:_MOST_WARNINGS], fact("overview.more", count=more) if more > 0 else None),
    }


def _score(say: Wording, run: SavedRun) -> str | None:
    score = run.manifest.get("score")
    if not score:
        return None
    if is_flattered(run.manifest, run.ranking):
        return say("overview.flattered")
    leaks = leaks_of(run.manifest, run.ranking)
    return say(
        "overview.run_score", run=run.manifest["name"], metric=score["metric"], value=score["value"], without=leaks
    )


def _across_runs(say: Wording, runs: dict[str, SavedRun]) -> Html:
    measure, table = shared_importances({name: (run.manifest, run.ranking) for name, run in runs.items()})
    if table.empty:
        return Html()
    from featrank.report import canvas, charts  # matplotlib is slow to import, and a single run draws nothing

    shown = table.loc[table.sum(axis=1).nlargest(_MOST_FEATURES).index].iloc[:, :_MOST_RUNS]
    texts = shown.map(lambda share: "" if pd.isna(share) else f"{100 * share:.0f}")
    footnote = charts.shown_of(len(shown), len(table), say=say)
    if table.shape[1] > _MOST_RUNS:
        footnote += f"\n{say('overview.first_runs', shown=_MOST_RUNS, total=table.shape[1])}"
    title = say("overview.shares", measure=measure)
    figure = charts.grid(shown / (shown.max().max() or 1), texts, title, sheet=canvas.Sheet(say), footnote=footnote)
    return heading(say("overview.shared")) + canvas.embedded(figure) + paragraphs(say("overview.blank"), style="note")
