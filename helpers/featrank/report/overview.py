"""The page that lists every run in `out`."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pandas as pd
from markupsafe import Markup

from featrank.errors import InputError
from featrank.report import html
from featrank.report.html import Html, heading, paragraphs
from featrank.report.page import page
from featrank.store.manifest import Manifest, read_manifest
from featrank.store.saved_run import open_run
from featrank.words import counted, number

_MOST_FEATURES = 15
_MOST_RUNS = 20


def overview_page(out: Path, refusals: dict[str, str]) -> bytes:
    """`refusals` gives the cause for each run that could not start."""
    manifests: dict[str, Manifest] = {}
    for folder in sorted(out.iterdir()):
        with suppress(InputError):  # of a later format
            manifests |= {folder.name: manifest} if (manifest := read_manifest(folder)) else {}
    names = sorted({*manifests, *refusals})
    rows = [_row(manifests.get(name), refusals.get(name)) for name in names]
    table = pd.DataFrame(
        rows, pd.Index(names, name="run"), ["status", "rows", "model score", "top features", "warnings"]
    )
    links = {name: f"./{quote(name)}/index.html" for name in names if (out / name / "index.html").is_file()}
    fine = int((table["status"] == "ok").sum())
    lead = f"{counted(len(table), 'run')}: " + (
        "all finished." if fine == len(table) else f"{fine} finished, and {len(table) - fine} did not."
    )
    listing = html.table(table, links=links, in_prose="warnings")
    body = paragraphs(lead, style="lead") + listing + _across_runs(out, list(manifests))
    return page("all runs", "Runs", {"runs": Markup("<h1>What did each run find?</h1>") + body.markup})


def _row(manifest: Manifest | None, refusal: str | None) -> tuple[object, ...]:
    if refusal or not manifest:
        return ("failed", float("nan"), "", "", f"{refusal}{' The link leads to an earlier run.' * bool(manifest)}")
    stages, score = manifest["stages"], manifest.get("score")
    failed = [name for name, record in stages.items() if record["status"] == "failed"]
    status = "failed" if failed else "ok" if stages.get("merge", {}).get("status") == "ok" else "unfinished"
    warnings = [*(f"The {name} stage failed." for name in failed), *manifest.get("warnings", [])]
    return (
        status,
        manifest.get("rows", float("nan")),
        f"{score['metric']} {number(score['value'])}" if score else "",
        ", ".join(manifest.get("top", [])),
        " ".join(warning.split(". ")[0].rstrip(".") + "." for warning in warnings[:3]),
    )


def _across_runs(out: Path, names: list[str]) -> Html:
    """Each run's importances as shares of their sum, by the first measure that the most runs have."""
    rankings = {}
    for name in names:
        with suppress(InputError):  # unfinished
            rankings[name] = open_run(out / name).ranking
    measure = max(
        ("heldout", "shap", "permutation", "roc_auc", "xgb", "mdi"),
        key=lambda m: sum(m in r for r in rankings.values()),
    )
    shares = {}
    for name, ranking in ((name, ranking) for name, ranking in rankings.items() if measure in ranking):
        counts = (ranking["flags"] != "leak") & (ranking.get("verdict") != "no_evidence")
        values = ranking[measure].clip(lower=0).where(counts, 0)
        shares[name] = (values / (values.sum() or 1))[ranking["flags"] != "leak"]
    table = pd.DataFrame(shares)
    table = table[table.count(axis=1) > 1].dropna(axis=1, how="all")
    if table.empty:
        return Html()
    from featrank.report import canvas, charts  # matplotlib is slow to import, and a single run draws nothing

    shown = table.loc[table.sum(axis=1).nlargest(_MOST_FEATURES).index].iloc[:, :_MOST_RUNS]
    texts = shown.map(lambda share: "" if pd.isna(share) else f"{100 * share:.0f}")
    footnote = charts.shown_of(len(shown), len(table)) + f"\nthe first {_MOST_RUNS} of {table.shape[1]} runs" * (
        table.shape[1] > _MOST_RUNS
    )
    figure = charts.grid(
        shown / (shown.max().max() or 1), texts, f"% of each run's importance ({measure})", footnote=footnote
    )
    return (
        heading("Features that runs share")
        + canvas.embedded(figure)
        + paragraphs(
            "A blank means that the run lacks the feature, or suspects it of leaking. To test whether two runs "
            "differ by more than chance, use `featrank compare`.",
            style="note",
        )
    )
