"""Which features tell something that the others do not, with a false discovery rate."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from featrank.data.binned import Binned
from featrank.design.pvalues import q_values
from featrank.signals.candidates import Candidates
from featrank.signals.contribution import contributions, in_order
from featrank.signals.pairs import best_pairs
from featrank.signals.regression import choose_scale
from featrank.signals.screening import POOL, promise
from featrank.signals.search import UNRELATED, Search

# The search starts on this many rows. More only settle what these leave open.
FIRST_ROWS = 10_000
# Then it takes as many rows as keep its terms within 80 MB, with splines and trees, and at last 240 MB without.
_CELLS_WITH_SPLINES, _CELLS_WITHOUT = 20_000_000, 60_000_000
# A p-value that no more rows would overturn.
_SETTLED = 1e-6


@dataclass
class Signals:
    """Units are numbered as they were given."""

    candidates: Candidates
    controls: list[int]
    p_values: np.ndarray  # of each unit's test beside the other chosen ones; 1 where it had none
    chosen: frozenset[int] = frozenset()
    rivals: dict[int, list[int]] = field(default_factory=dict)  # chosen unit → those that would do as well in its place
    has_room: bool = True  # whether the controls leave enough rows to test by

    def q_values(self, judged: list[int]) -> np.ndarray:
        """Benjamini and Hochberg's. A unit that is not chosen would have to be the next one, beside no near-copy."""
        p_values = self.p_values[judged]
        as_next = np.where(np.isin(judged, list(self.chosen)), 0, p_values * len(judged) / (len(self.chosen) + 1))
        return np.minimum(np.maximum(q_values(p_values), as_next), 1)

    def in_order(self, units: list[int]) -> list[int]:
        return in_order(self.candidates, units, self.controls)

    def contributions(self, units: list[int], *, of_ranks: bool) -> dict[int, float]:
        """Best first, with the share of the target's variance that each adds."""
        return contributions(self.candidates, self.in_order(units), self.controls, of_ranks=of_ranks)

    def record(self, search: Search, chosen: frozenset[int], settled: frozenset[int], others: Sequence[int]) -> None:
        """Take over what a finished search found. Its `settled` units keep their earlier tests."""
        self.chosen = chosen
        for unit, p_value in search.passed_over(chosen, others).items():
            self.p_values[unit] = p_value
        for unit in chosen - settled:
            self.p_values[unit] = search.rivals(unit, chosen)[unit].p_value
            self.rivals[unit] = search.interchangeable(unit, chosen)


def find_signals(
    binned: Binned,
    units: list[list[int]],
    controls: list[int],
    fdr: float,
    seed: int,
    findings: Sequence[int] = (),
    pairs: Sequence[int] = (),
) -> Signals:
    """`findings` are units that all rows show to be related to the target, best first. `pairs` seem to interact."""
    data, candidates = binned.data, Candidates(binned.sample(FIRST_ROWS, seed), units, seed)
    found = Signals(candidates, controls, np.ones(len(units)))
    judged = [unit for unit in range(len(units)) if unit not in controls]
    if not judged:
        return found
    level = fdr / len(judged)
    search = Search(candidates, judged, controls, level, trees=False)
    found.has_room = not controls or search.beside(frozenset()).has_room
    chosen = search.grown(frozenset(), pairs)
    choose_scale(candidates, (*controls, *sorted(chosen)))
    search = Search(candidates, judged, controls, level, trees=True)
    found.record(search, search.run(chosen, paired=pairs), frozenset(), findings)

    for splines in (True, False):
        settled = frozenset(
            unit for unit in found.chosen if not splines or (found.p_values[unit] < _SETTLED and not found.rivals[unit])
        )
        waiting = [unit for unit in dict.fromkeys([*found.chosen, *findings]) if unit not in settled][:POOL]
        if not splines and (given := [*controls, *settled]) and waiting:
            # Without splines, only a unit that is nearly unrelated to the given ones can be tested fairly.
            waiting = np.array(waiting)[candidates.overlaps(waiting, given).max(axis=1) <= UNRELATED].tolist()
        shapes = [candidates[unit].shapes for unit in (*controls, *settled, *waiting)]
        width = sum(int(np.count_nonzero(splines | (each != "spline"))) for each in shapes)
        width += sum(len(candidates[unit].untested) for unit in (*controls, *found.chosen))
        rows = min(len(data), (_CELLS_WITH_SPLINES if splines else _CELLS_WITHOUT) // max(width, 1))
        if waiting and (rows > 1.5 * len(search.candidates.data) or rows == len(data) > len(search.candidates.data)):
            larger = Candidates(binned.sample(rows, seed), units, seed, splines=splines)
            larger.use_values(candidates.uses_values)
            search = Search(larger, sorted({*waiting, *settled}), controls, level, trees=splines)
            chosen = search.run(found.chosen, settled, paired=[unit for unit in pairs if unit in waiting])
            found.record(search, chosen, settled & chosen, ())
            found.candidates = larger if splines else found.candidates
    return found


def best_first(
    binned: Binned, units: list[list[int]], controls: list[int], fdr: float, seed: int, most: int
) -> list[int]:
    """At most `most` of the judged units, by one quick search: its signals, then the rest by their promise."""
    judged = [unit for unit in range(len(units)) if unit not in controls]
    if len(judged) < 2:
        return judged
    candidates = Candidates(binned, units, seed)
    search = Search(candidates, judged, controls, fdr / len(judged), trees=False)
    alone = search.beside(frozenset())
    pairs = []
    if len(judged) > POOL:  # the screen would miss two that tell only together
        bins, ranking = [candidates.bins(units[unit][0]) for unit in judged], np.argsort(-promise(judged, alone))
        p_values = best_pairs(bins, ranking, alone.whitened_residuals, candidates.strata[0]).p_value
        pairs = np.array(judged)[p_values <= search.level].tolist()
    chosen = search.grown(frozenset(), pairs)
    contenders = search.contenders(chosen)
    order = [*in_order(candidates, sorted(chosen), controls), *sorted(contenders, key=lambda k: contenders[k].p_value)]
    if len(order) < len(judged):
        order += [*pairs, *np.array(judged)[np.argsort(-promise(judged, alone))].tolist()]
    return list(dict.fromkeys(order))[:most]
