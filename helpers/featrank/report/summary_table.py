"""The summary's table: every feature, with the few columns that people act on."""

import math
from collections.abc import Iterator

import pandas as pd

from featrank.facts import Fact, fact
from featrank.report.effect_facts import Told
from featrank.report.findings import Findings
from featrank.report.html import Html, paragraphs
from featrank.report.views.base import listing
from featrank.wording import Wording, wording


def summary_table(findings: Findings) -> Html:
    say, merged = wording(findings.context.params.language), findings.merged
    table, key = merged.table[["rank"]].copy(), []
    if findings.evidence:
        table["verdict"] = merged.verdicts
        if findings.best:
            table["share"] = merged.table["share"]
    if "effects" in merged.results and (effects := dict(_effects(findings))):
        in_points = findings.context.data.objective.is_share
        table["effect"] = pd.Series({name: size for name, (size, _) in effects.items()}) * (100 if in_points else 1)
        table["contrast"] = pd.Series({name: say(contrast) for name, (_, contrast) in effects.items()}, dtype=object)
        key.append(say("summary.effect_means", points=in_points))
    if "selected" in merged.table:
        table["selected"] = merged.table["selected"]
    if any(notes := [_note(findings, say, name) for name in table.index]):
        table["note"] = pd.Series(notes, table.index, object)
    titles = {name: say.term(name, "summary") for name in table}
    if not findings.evidence:
        table = table.join(merged.ranks)
        titles |= {method: say.measure(method) for method in merged.ranks}
        key.append(say("summary.ranks_mean"))
    shown = listing(findings.context, table, titles, percents=["share"], formats={"verdict": say.term})
    return shown + paragraphs(say.paragraph(*key), style="note")


def _effects(findings: Findings) -> Iterator[tuple[str, tuple[float, Fact]]]:
    """The gap that each feature's sentence tells of. With no interval beside it, only a clear one gets a number."""
    data, result = findings.context.data, findings.views["effects"].result
    for name, effect in result.effects.items():
        if not (gap := effect.gap) or not gap.is_clear:
            yield name, (math.nan, fact("summary.no_gap"))
            continue
        start, end = Told.of(data, result, name).ends("tick")
        of_class = data.target.classes[effect.output] if len(data.target.classes) > 2 else None
        yield name, (gap.size, fact("summary.from_to", start=start, end=end, of_class=of_class))


def _note(findings: Findings, say: Wording, name: str) -> str:
    row = findings.merged.table.loc[name]
    notes = [say.term(flag) for flag in row["flags"].split() if flag == "faded"]
    if copies := findings.stand_ins(name):
        notes.append(say("summary.or_copies", copies=copies))
    if (unit := findings.unit(name)) != name:
        notes.append(say("summary.in_group", name=unit))
    if row.get("carried_by"):
        notes.append(say("summary.carried_by", name=row["carried_by"]))
    return say("summary.notes", notes=notes)
