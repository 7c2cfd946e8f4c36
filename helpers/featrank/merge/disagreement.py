"""Why the methods disagree about a feature. A cause is named only if the disagreement goes when it is removed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrank.facts import Fact, fact
from featrank.merge.ranking import Merged
from featrank.merge.rescoring import Rescoring
from featrank.methods.context import Context

# Only features that some method puts this high are worth a sentence.
TOP = 10
# Methods disagree when one gives a feature at least this standing beside its own best feature…
MIN_STANDING = 0.2
# …and another gives it less than this part of that.
MAX_RATIO = 0.4
# Removing a cause must change the standing by this factor: a refit alone moves it by less.
MIN_CHANGE = 1.5
# Ranks this far apart tell the disagreement by themselves. Without a cause, it takes one more to be worth a word.
_PLACES_APART = 2
# Each test of a copy or of many values costs a small model, so only this many are made.
_MOST_REFITS = 6
# Without enough of its betters any feature catches up, which would show no copy.
_MOST_COPIES = 3
# Beside a feature's cluster, one whose own predictions correlate this well with the feature's may hold its credit.
_MIN_LIKENESS = 0.4
# These grow with an effect's size. The other methods grow with its square, so their root is compared.
_PROPORTIONAL = ("roc_auc", "shap")
_IN_SAMPLE = ("impurity", "xgboost")
# A column offers a tree many splits from this many values.
_MANY_VALUES = 20
# A test's p-value shows something below the first, and nothing above the second.
_CLEAR, _NOTHING = 0.01, 0.05

CAUSES = ("u_shape", "interaction", "copy", "many_values", "in_sample", "mean_gain", "unknown")


@dataclass(frozen=True)
class Disagreement:
    feature: str
    cause: str  # one of CAUSES
    contrast: Fact
    reason: Fact


def disagreements(merged: Merged, context: Context) -> list[Disagreement]:
    """One for each leading feature that the methods disagree about, in the order of the ranking."""
    # Beside a leak every model ignores the other features, and that says nothing about them.
    if context.leaks.reasons:
        return []
    inquiry = _Inquiry(merged, context)
    found = map(inquiry.about, merged.ranks.index[merged.ranks.min(axis=1) <= TOP])
    return [each for each in found if each]


def _size(method: str, score: float) -> float:
    return max(score, 0) ** (1 if method in _PROPORTIONAL else 0.5)


def _disagree(high: float, low: float) -> bool:
    return high >= MIN_STANDING and low < MAX_RATIO * high


def _catches_up(high: float, before: float, after: float) -> bool:
    return after > MIN_CHANGE * before and not _disagree(high, after)


def _falls_back(before: float, low: float, after: float) -> bool:
    return MIN_CHANGE * after < before and not _disagree(after, low)


class _Inquiry:
    """Each of its tests yields the two methods that it explains, the cause, and what showed it."""

    def __init__(self, merged: Merged, context: Context) -> None:
        self._merged, self._params, self._rescoring = merged, context.params, Rescoring(merged, context)
        self._ranks, self._best, self._refits = merged.ranks, merged.scores.max(), 0

    def about(self, name: str) -> Disagreement | None:
        pairs = self._pairs(name)
        if not pairs:
            return None
        for pair, cause, reason in self._causes(name, pairs):
            return Disagreement(name, cause, pairs[pair], reason)
        reason = fact("disagreement.unknown" if "evidence" in self._merged.results else "disagreement.no_evidence")
        for (high, low), contrast in pairs.items():
            if self._ranks.at[name, low] - self._ranks.at[name, high] > _PLACES_APART:
                return Disagreement(name, "unknown", contrast, reason)
        return None

    def _standing(self, method: str, score: float) -> float:
        return _size(method, score / self._best[method]) if self._best[method] > 0 else 0.0

    def _standings(self, name: str) -> dict[str, float]:
        return {
            str(method): self._standing(str(method), each) for method, each in self._merged.scores.loc[name].items()
        }

    def _pairs(self, name: str) -> dict[tuple[str, str], Fact]:
        """(high, low) → the contrast, for each two methods that disagree in a way that the ranks bear out."""
        standing, ranks = self._standings(name), self._ranks.loc[name]
        shares = self._merged.scores.loc[name].clip(lower=0) / self._best
        order, pairs = sorted(standing, key=standing.__getitem__), {}
        for high, low in ((high, low) for high in order[::-1] for low in order):
            if ranks[high] > TOP or not _disagree(standing[high], standing[low]):
                continue
            both = {"name": name, "high": high, "low": low}
            if ranks[low] - ranks[high] >= _PLACES_APART:
                pairs[high, low] = fact("disagreement.places", **both, places=[ranks[high], ranks[low]])
            elif ranks[low] >= ranks[high] and shares[low] < MAX_RATIO * shares[high]:
                pairs[high, low] = fact("disagreement.shares", **both, shares=[shares[high], shares[low]])
        return dict(sorted(pairs.items(), key=lambda item: item[1].kind != "disagreement.places"))

    def _causes(self, name: str, pairs: dict[tuple[str, str], Fact]) -> Iterator[tuple[tuple[str, str], str, Fact]]:
        if "evidence" not in self._merged.results:
            return
        evidence, standing = self._merged.results["evidence"].table.loc[name], self._standings(name)
        if self._merged.flagged("untestable")[name]:  # held-out rows say nothing of it
            return
        if evidence["verdict"] == "no_evidence":
            if (pair := next((each for each in pairs if each[0] == "impurity"), None)) and (
                reason := self._many_values(name)
            ):
                yield pair, "many_values", reason
            yield from self._flattered(name, pairs, standing)
            at_most = self._standing("evidence", evidence["heldout_high"])
            for high in (high for high in _IN_SAMPLE if (high, "evidence") in pairs):
                if evidence["heldout_low"] <= 0 and _disagree(standing[high], at_most):
                    yield (high, "evidence"), "in_sample", fact("disagreement.in_sample", name=name)
            return  # that it catches up would read as a reason to keep it
        if pair := next((each for each in pairs if each[1] == "roc_auc"), None):
            for cause, reason in self._unseen_by_auc(name, evidence, standing[pair[0]], standing["roc_auc"]):
                yield pair, cause, reason
        yield from self._flattered(name, pairs, standing)
        for high in (high for high, low in pairs if low == "xgboost"):
            if _catches_up(standing[high], standing["xgboost"], self._by_total_gain(name)):
                yield (high, "xgboost"), "mean_gain", fact("disagreement.mean_gain", name=name)
        for pair in (pair for pair in pairs if self._rescoring.can_refit(pair[1]) and self._refits < _MOST_REFITS):
            if copies := self._takers(name, pair[1]):
                if reason := self._copy(name, copies, pair[1], standing[pair[0]]):
                    yield pair, "copy", reason
                return  # one refit for a feature

    def _unseen_by_auc(self, name: str, evidence: pd.Series, high: float, low: float) -> Iterator[tuple[str, Fact]]:
        def settles(score: float) -> bool:
            return _catches_up(high, low, self._standing("roc_auc", score))

        is_curved = evidence["p_alone"] < _CLEAR and evidence["curve"] > 2 * max(evidence["trend"], 0)
        if is_curved and settles(self._rescoring.auc_in_bands(name)):
            yield "u_shape", fact("disagreement.u_shape", name=name)
        is_paired = evidence["p_pair"] < _CLEAR and evidence["in_pair"] > 2 * evidence["alone"]
        if is_paired and settles(self._rescoring.auc_given(name, evidence["partner"])):
            yield "interaction", fact("disagreement.interaction", name=name, partner=evidence["partner"])
        if evidence["p_alone"] > _NOTHING and evidence["heldout_low"] > 0:
            yield "interaction", fact("disagreement.only_with_others", name=name)

    def _flattered(
        self, name: str, pairs: dict[tuple[str, str], Fact], standing: dict[str, float]
    ) -> Iterator[tuple[tuple[str, str], str, Fact]]:
        """The causes that lie with the method that puts the feature high. They need no refit."""
        for high, low in pairs:
            if high == "xgboost" and _falls_back(standing[high], standing[low], self._by_total_gain(name)):
                yield (high, low), "mean_gain", fact("disagreement.few_splits", name=name)
            for lender in self._takers(name, low) if high == "roc_auc" else ():
                left = self._standing(high, self._rescoring.auc_given(name, lender))
                if _falls_back(standing[high], standing[low], left):
                    yield (high, low), "copy", fact("disagreement.borrowed", name=name, lender=lender, method=low)

    def _by_total_gain(self, name: str) -> float:
        """A feature's standing if XGBoost counted all its splits. Of the user's own model, that is unknown: NaN."""
        total = self._merged.results["xgboost"].table.get("total_gain")
        return np.nan if total is None else _size("xgboost", total[name] / total.max())

    def _takers(self, name: str, method: str) -> list[str]:
        """The features that know much of what `name` does, and score higher under `method`."""
        evidence, scores = self._merged.results["evidence"].table, self._merged.scores[method]
        (cluster, carrier), likeness = evidence.loc[name, ["cluster", "carried_by"]], self._rescoring.likeness(name)
        alike = ((evidence["cluster"] == cluster) & (cluster != "")) | (evidence.index == carrier)
        alike |= (evidence["carried_by"] == name) | (likeness.reindex(evidence.index) >= _MIN_LIKENESS)
        if method == "evidence":  # a held-out score that may be 0 has taken nothing, and a refit would only add noise
            alike &= evidence["heldout_low"] > 0
        copies = scores[evidence.index[alike]]
        return list(copies[copies > max(scores[name], 0)].nlargest(_MOST_COPIES).index)

    def _copy(self, name: str, copies: list[str], method: str, high: float) -> Fact | None:
        self._refits += 1
        before, after = self._rescoring.without(method, name, copies)
        beside, alone = (_size(method, scores[name] / (before.max() or np.inf)) for scores in (before, after))
        if not _catches_up(high, beside, alone):
            return None
        return fact("disagreement.copy", name=name, copies=copies, method=method)

    def _many_values(self, name: str) -> Fact | None:
        impurity = self._merged.results["impurity"].table.loc[name]
        if impurity["distinct_values"] < _MANY_VALUES or impurity["mdi_oob"] >= impurity["mdi"] / 2:
            return None
        # Ranked within periods, a column has more values than the user's table shows.
        if self._refits >= _MOST_REFITS or self._params.relative:
            return None
        self._refits += 1
        before, after = self._rescoring.halved("impurity", name)
        if MIN_CHANGE * _size("impurity", after[name]) >= _size("impurity", before[name]):
            return None
        return fact("disagreement.many_values", name=name)
