"""What a run found, as facts. The summary and the brief open with the same ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from featrank.facts import Fact, fact
from featrank.merge.ranking import Merged
from featrank.methods.context import Context
from featrank.methods.evidence import EvidenceResult
from featrank.methods.evidence.standing import clearly_ahead
from featrank.methods.scores import score_without_leaks
from featrank.models.score import Score
from featrank.report.effect_facts import subject
from featrank.report.sentences import reading_warnings
from featrank.report.views.base import view_class
from featrank.report.views.feature import FeatureView
from featrank.wording import Sentence, wording

# The headline names this many features, and this many get a line.
IN_HEADLINE, LEADERS = 3, 5
# A feature with one of these flags is never named as a leader.
_NO_LEADER = ("leak", "constant", "control")


@dataclass(frozen=True)
class Findings:
    merged: Merged
    context: Context

    @cached_property
    def views(self) -> dict[str, Any]:
        """The view of each method that has a result."""
        return {name: view_class(name)(result, self.context) for name, result in self.merged.results.items()}

    @property
    def evidence(self) -> EvidenceResult | None:
        return cast("EvidenceResult | None", self.merged.results.get("evidence"))

    @property
    def change(self) -> Sentence | None:
        """What changed since the baseline, if there is one."""
        return self.views["change"].headline() if "change" in self.views else None

    @property
    def leaks(self) -> list[str]:
        return list(self.context.leaks.reasons)

    @property
    def score(self) -> Score | None:
        """The score to believe: where there are suspected leaks, that of a model without them."""
        # The signals' and the controls' scores are set beside the evidence's, so that one leads.
        if self.evidence and (self.leaks or self.context.model is None):
            selection = self.merged.results.get("selection")
            return selection.score if selection and getattr(selection, "leads", False) else self.evidence.score
        return score_without_leaks(self.context) if self.leaks and self.merged.score else self.merged.score

    def judged(self, verdict: str) -> list[str]:
        """The features that were tested and got this verdict, best first."""
        if not self.evidence:
            return []
        untested = self._flagged(*_NO_LEADER) | (self._flagged("untestable") if verdict == "no_evidence" else set())
        table = self.merged.table
        return [name for name in table.index[table["verdict"] == verdict] if name not in untested]

    def flagged(self, flag: str) -> list[str]:
        return list(self.merged.table.index[self.merged.flagged(flag)])

    def _flagged(self, *flags: str) -> set[str]:
        return {name for flag in flags for name in self.flagged(flag)}

    @cached_property
    def best(self) -> list[str]:
        """The signals, but for those that have faded; without the evidence, the features that score above 0."""
        if self.evidence or "rank" not in self.merged.table:
            signals, faded = self.judged("signal"), self.flagged("faded")
            return [name for name in signals if name not in faded] or signals
        scores, left_out = self.merged.scores, {*self._flagged(*_NO_LEADER), *self.leaks, *self.context.controls}
        return [name for name in scores.index[(scores > 0).any(axis=1)] if name not in left_out]

    def stand_ins(self, name: str) -> list[str]:
        """The near-copies that the data cannot tell from this signal."""
        return self.evidence.interchangeable.get(self.unit(name), []) if self.evidence else []

    def unit(self, name: str) -> str:
        """What a feature was judged as: itself, or its group of `feature_groups`."""
        return (self.evidence and str(self.evidence.table.at[name, "unit"])) or name

    def headline(self, most: int = IN_HEADLINE) -> Fact:
        """A group of `feature_groups` is named as a whole, since its members were never tested one by one."""
        target, units = self.context.data.target.name, list(dict.fromkeys(map(self.unit, self.best)))
        names = units[:most]
        if not self.evidence:
            nothing = fact("summary.no_scores", leaks=bool(self.leaks))
            return fact("summary.unchecked", target=target, names=names) if names else nothing
        aside = {"leaks": bool(self.leaks), "controls": bool(self.context.controls)}
        if not names:
            return fact("summary.nothing", target=target, **aside)
        if len(names) == len(units):
            return fact("summary.shown", target=target, names=names, **aside)
        if ahead := clearly_ahead(self.evidence, units[: most + 1]):
            return fact("summary.most", target=target, names=names[:ahead], **aside)
        return fact("summary.among", target=target, names=names, count=len(units), **aside)

    def feature(self, name: str) -> FeatureView:
        return FeatureView(name, self.context, self.merged, self.views.get("shap"))

    def line(self, name: str) -> Sentence:
        """How much and which way a feature goes with the target; without the effects, only which way."""
        effects, rivals = self.views.get("effects"), self.stand_ins(name)
        told = (effects and effects.sentence(name, plain=True)) or self.feature(name).reported_direction()
        one_of = fact("evidence.one_of", signal=self.unit(name), rivals=rivals, short=True) if rivals else None
        return wording(self.context.params.language).paragraph(told, one_of)

    def above_lines(self) -> Fact | None:
        """What the lines' sizes are of."""
        data, effects = self.context.data, self.merged.results.get("effects")
        if not (effects and self.evidence and self.best):
            return None
        of = subject(data, 0) if len(data.target.classes) <= 2 else None
        return fact("summary.lines", subject=of, held=len(self.best) + len(self.context.controls) > 1)

    def strong_pair(self, names: list[str]) -> Fact | None:
        pair = (effects := self.views.get("effects")) and effects.strong_pair(names)
        return fact("summary.depends", feature=pair[0], partner=pair[1]) if pair else None

    def alarms(self, most: int = LEADERS) -> list[Fact]:
        """The doubts that change the answer, in plain words."""
        lists = {"brief.leaks": self.leaks, "brief.faded": self.flagged("faded")}
        found = [fact(kind, names=names, most=most) for kind, names in lists.items() if names]
        codes = (each for each in reading_warnings(self.context) if each.kind == "columns.sentinel")
        found += [fact("brief.sentinel", **each.values) for each in codes]
        return found + [fact("summary.no_better")] * bool(self.best and self.score and not self.score.predicts)

    def conclusion_warnings(self) -> list[Fact]:
        """What the headline and the score already say, for where they are not shown."""
        nothing, score = self.evidence and not self.best, self.score
        found = [
            self.leaks and fact("summary.leaks", names=self.leaks),
            nothing and self.headline(),
            score and not score.predicts and fact("summary.no_better"),
        ]
        return [each for each in found if each]

    def other_warnings(self) -> list[Fact]:
        """What each stage warns of, and then the reading. Each is said once."""
        found = [each for view in self.views.values() for each in view.warnings()]
        found += reading_warnings(self.context)
        return [each for place, each in enumerate(found) if each not in found[:place]]
