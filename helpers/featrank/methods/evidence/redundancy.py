"""Which findings only repeat what others know."""

import numpy as np
from scipy import linalg

from featrank.data.bins import Bins
from featrank.data.dataset import Dataset, even_sample
from featrank.design import Design
from featrank.design.pvalues import score_test, simes
from featrank.design.uncertainty import cluster_sums
from featrank.methods.evidence.basis import at_rows, essence, span
from featrank.methods.evidence.lenses import each_column, lenses, target_scores, whitened, without_time
from featrank.methods.evidence.pairs import pair_terms, try_pairs

# A finding knows something of its own if its test, given the others, has a p-value below this.
OWN_LEVEL = 0.02
# …unless what it adds is under this share of what it explains alone, which rounding to bins can account for.
NEGLIGIBLE = 0.003
# Others that explain less of a feature than this cannot be carrying what it knows.
MIN_OVERLAP = 0.01
# From this overlap a feature is a copy. Below it, the others must also account for half of its effect.
COPY_OVERLAP = 0.5
# Judging findings together takes memory in the square of their number.
JUDGED_TOGETHER = 600
_MOST_CELLS = 30_000_000
_MOST_ROWS = 200_000
_MOST_COLUMNS = 1000
_PARTNERS = 20


def carriers(data: Dataset, bins: list[Bins], findings: list[list[int]], seed: int) -> dict[int, int]:
    """For each redundant finding, the signal finding that carries most of it.

    `findings` lists each one's columns, strongest first; the answer counts in positions of that list. A long list
    is judged in batches, each beside the signals of the first.
    """
    if len(findings) < 2:
        return {}
    carried: dict[int, int] = {}
    settled: list[int] = []
    for start in range(0, len(findings), JUDGED_TOGETHER):
        batch = [*settled, *range(start, min(start + JUDGED_TOGETHER, len(findings)))]
        judge = _Judge(data, bins, [findings[each] for each in batch], seed)
        signals = _signals(judge, len(batch), len(settled))
        carried |= {batch[k]: batch[judge.nearest(k, signals)] for k in range(len(batch)) if k not in signals}
        settled = settled or signals
    return carried


def _signals(judge: "_Judge", count: int, settled: int) -> list[int]:
    """The first `settled` findings are signals, and each other one is judged against the signals before it.

    Then each new signal is judged against all the others, since a blend of two causes can look stronger than either.
    """
    signals = list(range(settled))
    for finding in range(settled, count):
        if not judge.repeats(finding, signals):
            signals.append(finding)
    dropped = False
    for finding in signals[settled:][::-1]:
        others = [other for other in signals if other != finding]
        if judge.repeats(finding, others):
            signals, dropped = others, True
    # What a dropped signal carried may need a new carrier.
    for finding in range(count * dropped):
        if finding not in signals and not judge.repeats(finding, signals):
            signals.append(finding)
    return signals


class _Judge:
    def __init__(self, data: Dataset, bins: list[Bins], findings: list[list[int]], seed: int) -> None:
        columns = [j for finding in findings for j in finding]
        chosen = [bins[j] for j in columns]
        finding_of = np.repeat(np.arange(len(findings)), [len(finding) for finding in findings])
        spans = [span(each) for each in chosen]
        width = sum(each.shape[1] for each in spans)
        rows = even_sample(len(data), int(np.clip(_MOST_CELLS // width, 2000, _MOST_ROWS)), seed)
        data = data.keep([]).take(rows)
        self._weights, self._lens = data.weights, lenses(data, seed)[0]
        self._clusters = Design(data, seed).clusterings[-1] if data.time is None else self._lens.clusters
        self._target = each_column(lambda column: without_time(data, column - column.mean()), target_scores(data))
        self._spans, owner = at_rows(spans, chosen, rows)
        self._span_owner = finding_of[owner]
        self._essences, owner = at_rows([essence(each) for each in chosen], chosen, rows)
        self._essence_owner = finding_of[owner]
        self._partners, owner = at_rows(pair_terms(chosen[:_PARTNERS]), chosen[:_PARTNERS], rows)
        self._partner_owner = finding_of[owner]
        if data.time is not None:
            for values in (*self._spans, *self._essences):
                values[:] = without_time(data, values)
        self._gram = (self._spans @ self._spans.T).astype(float)
        self._overlaps = (self._spans @ self._essences.T).astype(float)
        self._with_target = (self._spans @ self._target.astype(np.float32)).astype(float)

    def _closeness(self, finding: int) -> np.ndarray:
        overlaps = (self._overlaps[:, self._essence_owner == finding] ** 2).sum(axis=1)
        return np.bincount(self._span_owner, overlaps, self._essence_owner.max() + 1)

    def nearest(self, finding: int, others: list[int]) -> int:
        return others[int(self._closeness(finding)[others].argmax())]

    def repeats(self, finding: int, others: list[int]) -> bool:
        """Whether `others` carry what `finding` knows of the target."""
        rows = len(self._target)
        # With more columns than rows can fit, those most like the finding stand for the rest.
        given = np.flatnonzero(np.isin(self._span_owner, others))
        given = given[np.argsort(-self._closeness(finding)[self._span_owner[given]], kind="stable")]
        given = np.sort(given[: min(rows // 4, _MOST_COLUMNS)])
        mine, own_span = self._essence_owner == finding, np.flatnonzero(self._span_owner == finding)
        if not len(given) or not mine.any():
            return False
        gram = self._gram[np.ix_(given, given)] + 1e-5 * rows * np.eye(len(given))
        factor = linalg.cho_factor(gram)
        overlaps = self._overlaps[given][:, mine]
        explained = (overlaps * linalg.cho_solve(factor, overlaps)).sum() / max((self._essences[mine] ** 2).sum(), 1e-9)
        by_chance = (len(given) + 3 * np.sqrt(2 * len(given))) / rows
        if explained < by_chance + MIN_OVERLAP:
            return False

        def beyond_others(values: np.ndarray, products: np.ndarray) -> np.ndarray:
            slopes = np.zeros((values.shape[0], len(self._spans)), np.float32)
            slopes[:, given] = linalg.cho_solve(factor, products).T
            return values - slopes @ self._spans

        rest = whitened(beyond_others(self._target.T, self._with_target[given]).T, self._weights)
        own_essence = beyond_others(self._essences[mine], overlaps)
        p_essence, added = self._test(own_essence, rest, len(given))
        p_span, added_by_span = self._test(
            beyond_others(self._spans[own_span], self._gram[np.ix_(given, own_span)]), rest, len(given)
        )
        itself = np.tile(self._partner_owner == finding, (len(own_essence), 1))
        pairs = try_pairs(
            own_essence / np.sqrt(np.mean(self._essences[mine] ** 2)), self._partners, itself, rest, self._lens
        )
        p_own = simes([(p_essence, 0.6), (p_span, 0.25), (simes((p_value, 1) for p_value in pairs.p_value), 0.15)])

        whole = whitened(self._target, self._weights)
        alone = max(self._test(values, whole, 0)[1] for values in (self._essences[mine], self._spans[own_span]))
        left = (
            beyond_others(self._target.T, self._with_target[given]).var(axis=1).sum() / self._target.var(axis=0).sum()
        )
        added = left * max(added, added_by_span, pairs.explained.max() * rows * rest.shape[1])
        if p_own < OWN_LEVEL and added > NEGLIGIBLE * alone:
            return False
        return bool(explained > COPY_OVERLAP or added < alone / 2)

    def _test(self, values: np.ndarray, target: np.ndarray, fitted: int) -> tuple[float, float]:
        """The p-value of columns (columns × rows) against the target, and their chi-square above chance."""
        sizes, axes = np.linalg.eigh((values @ values.T).astype(float) / (len(target) - fitted))
        # Directions that the others explain to within rounding hold nothing but that rounding.
        standard = (axes[:, sizes > 1e-4] / np.sqrt(sizes[sizes > 1e-4])).T.astype(np.float32) @ values
        if not standard.size or not target.size:
            return 1.0, 0.0
        codes, count = self._clusters.codes, self._clusters.count
        sums = np.hstack([cluster_sums(standard.T, codes, count, column) for column in target.T])
        p_value, statistic = score_test(sums, sums.shape[1], self._clusters.ordered)
        return p_value, statistic - sums.shape[1]
