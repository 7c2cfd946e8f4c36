"""What a run found, as facts. The summary and the brief open with the same ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from featrank.facts import Fact, fact
from featrank.merge.ranking import Merged
from featrank.methods.context import Context
from featrank.methods.scores import score_without_leaks
from featrank.models.score import Score
from featrank.report.sentences import reading_warnings
from featrank.report.views.base import view_class
from featrank.report.views.feature import FeatureView
from featrank.wording import Sentence, wording

if TYPE_CHECKING:
    from featrank.methods.evidence import EvidenceResult

# The headline names this many features, and this many get a sentence in the brief.
IN_HEADLINE, LEADERS = 3, 5
# Equal signals seldom lie this many standard errors apart.
_CLEAR_ERRORS = 2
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
    def evidence(self) -> "EvidenceResult | None":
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
            return self.evidence.score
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
        """The signals; without the evidence, the features that any method scores above 0."""
        if self.evidence or "rank" not in self.merged.table:
            return self.judged("signal")
        scores, left_out = self.merged.scores, {*self._flagged(*_NO_LEADER), *self.leaks, *self.context.controls}
        return [name for name in scores.index[(scores > 0).any(axis=1)] if name not in left_out]

    def stand_ins(self, name: str) -> list[str]:
        """The near-copies that the data cannot tell from this signal."""
        return self.evidence.interchangeable.get(self.unit(name), []) if self.evidence else []

    def unit(self, name: str) -> str:
        """What a feature was judged as: itself, or its group of `feature_groups`."""
        return (self.evidence and str(self.evidence.table.at[name, "unit"])) or name

    def share(self, name: str) -> float | None:
        """A signal's share of the target's variance or deviance. A group's member has none."""
        is_own = self.evidence and name in self.best and self.unit(name) == name
        return self.merged.table["share"][name] if is_own else None

    def headline(self, most: int = IN_HEADLINE) -> Fact:
        """A group of `feature_groups` is named as a whole, since its members were never tested one by one.

        A factor that has faded no longer matters, and has its own warning.
        """
        faded = self._flagged("faded")
        lasting = [name for name in self.best if name not in faded] or self.best
        target, units = self.context.data.target.name, list(dict.fromkeys(map(self.unit, lasting)))
        names = units[:most]
        if not self.evidence:
            nothing = fact("summary.no_scores", leaks=bool(self.leaks))
            return fact("summary.unchecked", target=target, names=names) if names else nothing
        aside = {"leaks": bool(self.leaks), "controls": bool(self.context.controls)}
        if not names:
            return fact("summary.nothing", target=target, **aside)
        if len(names) == len(units):
            return fact("summary.shown", target=target, names=names, **aside)
        if ahead := self._clearly_ahead(units[: most + 1]):
            return fact("summary.most", target=target, names=names[:ahead], **aside)
        return fact("summary.among", target=target, names=names, count=len(units), **aside)

    def _clearly_ahead(self, units: list[str]) -> int:
        """How many of these signals come before the last one that has a clearly smaller share than the one above."""
        assert self.evidence
        shares, errors = self.evidence.table.groupby("unit")[["share", "share_se"]].first().loc[units].to_numpy().T
        is_clear = shares[:-1] - shares[1:] > _CLEAR_ERRORS * np.hypot(errors[:-1], errors[1:])
        return max((place for place, clear in enumerate(is_clear, 1) if clear), default=0)

    def feature(self, name: str) -> FeatureView:
        return FeatureView(name, self.context, self.merged, self.views.get("shap"))

    def effect(self, name: str) -> Sentence:
        """How much and which way a feature goes with the target; without the effects, only which way."""
        say, effects = wording(self.context.params.language), self.views.get("effects")
        told = (effects and effects.sentence(name, plain=True)) or self.feature(name).reported_direction()
        rivals = self.stand_ins(name)
        one_of = fact("evidence.one_of", signal=self.unit(name), rivals=rivals) if rivals else None
        faded = fact("brief.since_faded") if effects and name in self.flagged("faded") else None
        return say.paragraph(told, faded, one_of)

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
