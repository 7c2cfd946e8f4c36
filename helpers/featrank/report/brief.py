"""brief.html: one printed page for a reader who knows no statistics."""

import math
from dataclasses import dataclass

from featrank.facts import Fact, fact
from featrank.methods.description import mean_outcomes, target_summary
from featrank.models.score import RANK_IC
from featrank.report.canvas import width_of
from featrank.report.findings import IN_HEADLINE, LEADERS, Findings
from featrank.report.html import templates
from featrank.wording import Sentence, Wording, wording

# What brief.html's style fits on A4, and on the shorter US Letter: small letters to a line, and lines.
_COLUMNS, _LINES = 96, 44
# The features that get a sentence, and the names to a list: the first of these that fits the page.
_LENGTHS = ((LEADERS, 8), (LEADERS, 4), (4, 3), (3, 2), (2, 1), (1, 1))
# With fewer rows than this, only large differences stand out from chance.
_FEW_ROWS = 300
# The warnings that the alarm or a list of names already gives, and those that have plainer words here.
_SAID = ("factors.faded", "factors.more_faded", "information.shifted", "information.flip", "columns.sentinel")
_PLAINER = ("factors.try_relative", "factors.overlap", "data.target_codes", "xgboost.wrong_size", "cluster.too_faint")
_PLAIN_SCORES = {
    "ROC AUC": "brief.pairs",
    "R²": "brief.variation",
    "mean ROC AUC": "brief.classes",
    RANK_IC: "brief.order",
    "D²": "events.explained",
    "C-index": "events.ordered",
}


@dataclass(frozen=True)
class _Brief:
    question: Sentence
    change: Sentence
    headline: Sentence
    alarm: Sentence
    studied: Sentence
    predicted: Sentence
    above: Sentence
    leaders: list[tuple[Sentence, list[float]]]  # a line, and a share with its interval
    rest: Sentence
    checked: list[Sentence]
    doubts: list[Sentence]

    @property
    def lines(self) -> float:
        """About how many lines it takes. Headings and the footer take the same on every page."""

        def lines(text: str, size: float = 1.0) -> float:
            return size * (math.ceil(size * width_of(text) / _COLUMNS) + text.count("\n") + 0.3) if text else 0

        plain = [self.alarm, self.above, self.studied, self.predicted, self.rest, *self.checked, *self.doubts]
        leaders = sum(lines(line, 1.3) / 1.3 for line, _ in self.leaders)  # beside its bar
        return lines(self.question, 1.7) + lines(self.change + self.headline, 1.25) + sum(map(lines, plain)) + leaders


def brief_page(findings: Findings) -> bytes:
    params = findings.context.params
    say = wording(params.language)
    for leaders, names in _LENGTHS:
        brief = _brief(findings, say, leaders, names)
        if brief.lines <= _LINES:
            break
    # Names so long that even the shortest brief overflows are set smaller. A text's area goes with its size squared.
    size = min(1.0, math.sqrt(_LINES / brief.lines))
    template = templates().get_template("brief.html")
    return template.render(brief=brief, say=say, name=params.name, size=round(size, 3)).encode()


def _brief(findings: Findings, say: Wording, leaders: int, names: int) -> _Brief:
    best = findings.best
    rest = fact("brief.also", names=best[leaders:], most=names) if findings.evidence and best[leaders:] else None
    return _Brief(
        change=say.paragraph(findings.change),
        question=say("brief.question", target=findings.context.data.target.name),
        headline=say(findings.headline(min(leaders, IN_HEADLINE))),
        alarm=say.paragraph(*findings.alarms(names)),
        studied=say.paragraph(*_studied(findings, names)),
        predicted=say.paragraph(*_predicted(findings)),
        above=say.paragraph(findings.above_lines()),
        leaders=[(findings.line(name), _share(findings, name)) for name in best[:leaders]],
        rest=say.paragraph(findings.strong_pair(best[:leaders]), rest),
        checked=[say(each) for each in _checked(findings, names)],
        doubts=[say(each) for each in _doubts(findings, names)],
    )


def _share(findings: Findings, name: str) -> list[float]:
    """A group's member has none of its own."""
    is_own = findings.evidence and findings.unit(name) == name
    return findings.merged.table.loc[name, ["share", "share_low", "share_high"]].dropna().tolist() if is_own else []


def _studied(findings: Findings, most: int) -> list[Fact]:
    context = findings.context
    data, params = context.data, context.params
    told = [fact("brief.size", rows=len(data), features=len(data.features))]
    told += [fact(each.kind, **each.values, plain=True) for each in data.reading.scope if each.kind == "data.sampled"]
    if data.time is not None and data.time_is_date:
        told.append(fact("brief.span", first=data.time_label(data.time.min()), last=data.time_label(data.time.max())))
    told += [fact("brief.only", name=name, value=str(value)) for name, value in params.where.items()]
    told += [each for each in data.reading.scope if each.kind == "change.of_baseline"]
    target, classes = data.target.name, data.target.classes
    if params.relative:
        told.append(fact("brief.relative", target=target, how=params.relative))
    elif data.target.counts_events:
        told.append(target_summary(data))
    elif classes:
        shares = mean_outcomes(data)
        label = classes[1 if len(classes) == 2 else shares.argmax()]
        told.append(fact("brief.rate", target=target, label=label, share=shares.max(), classes=len(classes)))
    else:
        told.append(fact("brief.mean", target=target, mean=mean_outcomes(data)[0]))
    told += [fact(each.kind, **each.values, plain=True) for each in data.reading.scope if each.kind == "design.found"]
    return told + [fact("brief.controls", names=context.controls, most=most)] * bool(context.controls)


def _predicted(findings: Findings) -> list[Fact]:
    score, target = findings.score, findings.context.data.target
    if score is None:
        return [fact("brief.no_model")]
    if not score.predicts:
        return [fact("summary.no_better")]
    rows = "brief.later" if score.scored_on == "rows of later periods" else "brief.unseen"
    if score.scored_on == "supplied rows":
        rows = "brief.supplied"
    label = target.classes[-1] if target.classes else None
    values = {"target": target.name, "label": label, "value": score.value, "baseline": score.baseline}
    return [fact(_PLAIN_SCORES[score.metric], **values), fact(rows)]


def _checked(findings: Findings, most: int) -> list[Fact]:
    stand_ins = {copy for name in findings.best for copy in findings.stand_ins(name)}
    linked_once = [*findings.flagged("faded"), *_unstable(findings)[1]]
    lists = {
        "brief.no_link": [name for name in findings.judged("no_evidence") if name not in linked_once],
        "brief.nothing_new": [name for name in findings.judged("redundant") if name not in stand_ins],
    }
    return [fact(kind, names=names, most=most) for kind, names in lists.items() if names]


def _unstable(findings: Findings) -> tuple[list[str], list[str]]:
    """The features whose distribution shifts, and those whose bins change their order."""
    view = findings.views.get("information")
    return (view.result.shifted, view.result.flipped) if view else ([], [])


def _doubts(findings: Findings, most: int) -> list[Fact]:
    data, has_findings = findings.context.data, bool(findings.best)
    untestable, (shifted, flipped) = findings.flagged("untestable"), _unstable(findings)
    warnings = [each for each in findings.other_warnings() if each.kind not in _SAID and "untestable." not in each.kind]
    misread = list(dict.fromkeys(name for each in warnings if "columns." in each.kind for name in each["columns"]))
    others = (each for each in warnings if "columns." not in each.kind)
    told = [
        *(
            fact(f"brief.{each.kind.partition('.')[2]}", **each.values) if each.kind in _PLAINER else each
            for each in others
        ),
        fact("brief.misread", names=misread, most=most) if misread else None,
        fact("brief.no_cause") if has_findings else None,
        fact("brief.chance", fdr=findings.evidence.fdr) if findings.evidence and has_findings else None,
        fact("brief.untestable", names=untestable, most=most) if untestable else None,
        fact("brief.shifted", names=shifted, most=most) if shifted else None,
        fact("brief.flipped", names=flipped, most=most) if flipped else None,
        fact("brief.few_rows", rows=len(data)) if len(data) < _FEW_ROWS else None,
        fact("brief.small_effects") if findings.evidence and not has_findings and len(data) >= _FEW_ROWS else None,
        fact("brief.future" if data.is_in_time else "brief.elsewhere"),
        fact("brief.incomplete") if findings.merged.absent else None,
    ]
    return [each for each in told if each]
