"""Which features tell something that the others do not, with a false discovery rate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featrank.additive.fit import Fit
from featrank.additive.targets import tested
from featrank.data.dataset import Dataset
from featrank.design.pvalues import q_values, simes
from featrank.partitioned import Partitions
from featrank.signals.all_rows import associations
from featrank.signals.candidates import MOST_TERMS, Candidates
from featrank.signals.elimination import RELATED, SURE
from featrank.signals.products import best_pairs
from featrank.signals.search import Search
from featrank.signals.stepwise import LENIENT

# A quick search, for a fold or a first look, has this many rows and plainer curves.
QUICK_ROWS, QUICK_WAVES = 10_000, 2
# A category with many levels is absorbed for the others' tests once it is this sure.
_ABSORBED_FROM = 0.01


@dataclass
class Signals:
    """Units are numbered as they were given."""

    search: Search  # the last one
    judged: list[int]
    tests: dict[int, tuple[float, float]]  # unit → its p-value beside the others, and the least that its q-value may be

    def p_values(self) -> np.ndarray:
        return np.array([self.tests.get(unit, (1, 1))[0] for unit in self.judged], float)

    def q_values(self) -> np.ndarray:
        """Benjamini and Hochberg's, and no lower than the rate at which the search would have let the unit in."""
        return np.maximum(q_values(self.p_values()), [min(self.tests.get(unit, (1, 1))[1], 1) for unit in self.judged])

    def or_beside(self, other: "Signals") -> "Signals":
        """A unit may pass in either search, each of which has half of the error budget."""
        either = {unit: min(each.tests.get(unit, (1, 1)) for each in (self, other)) for unit in self.judged}
        return Signals(self.search, self.judged, {unit: (min(2 * p, 1), least) for unit, (p, least) in either.items()})

    def by_merit(self, rate: float) -> list[int]:
        """All judged units, those that pass first. The last search may have absorbed some, or left them aside."""
        ours, passed = self.search.by_merit(), self.within(rate)
        absorbed = [unit for unit in passed if unit not in ours]
        rest = [self.judged[k] for k in np.argsort(self.p_values(), kind="stable")]
        return sorted(dict.fromkeys([*absorbed, *ours, *rest]), key=lambda unit: unit not in passed)

    def within(self, rate: float) -> list[int]:
        return [unit for unit, q_value in zip(self.judged, self.q_values(), strict=True) if q_value <= rate]


def find_signals(
    whole: Candidates, partitions: Partitions[Dataset], judged: list[int], controls: list[int], paired: Sequence[int]
) -> Signals:
    """`paired` units seem to tell only together."""

    def searched(units: list[int], given: list[int]) -> Search:
        return Search(whole.sample([*units, *given]), units, given, count=len(judged), first=paired)

    found = Signals(search := searched(judged, controls), judged, search.tests())
    if lumped := [unit for unit in found.within(_ABSORBED_FROM) if whole.is_absorbable(unit)]:
        controls = [*controls, *lumped]
        found.search = search = searched([unit for unit in judged if unit not in lumped], controls)
        found.tests = {unit: found.tests[unit] for unit in lumped} | search.tests()
    if partitions.rows <= len(search.candidates.data):
        return found

    # A long table's other rows show what is too faint for the sample.
    sure = [unit for unit in found.within(SURE) if unit not in lumped]
    rest = [unit for unit in judged if unit not in (*sure, *lumped)]
    fits = [fit.refitted(search.blocks(sure)) for fit in search.fits]
    beside = associations(partitions, [whole.blocks([unit]) for unit in rest], search.targets, fits)
    p_values = dict(zip(rest, (simes(each.tests) for each in beside), strict=True))
    faint = [unit for unit, q in zip(rest, q_values(np.array([*p_values.values()])), strict=True) if q <= LENIENT]
    waiting = sorted({*search.units, *faint})
    if whole.rows_for([*waiting, *controls]) > 1.5 * len(search.candidates.data):
        found.search = searched(waiting, controls)
        found.tests |= found.search.tests()
    # Only a unit that is unrelated to the rest can be tested fairly beside a sample's fit.
    given = [*waiting, *controls]
    shared = np.maximum(whole.likeness(faint, given), whole.likeness(given, faint).T) * (np.c_[faint] != given)
    found.tests |= {
        unit: (p_values[unit], 0) for unit, row in zip(faint, shared, strict=True) if row.max() < RELATED / 4
    }
    return found


def best_first(candidates: Candidates, judged: list[int], controls: list[int]) -> list[int]:
    """The judged units by one quick search: its signals in the order of their entry, then the rest by their promise."""
    if len(judged) < 2:
        return judged
    paired: list[int] = []
    if sum(map(candidates.width, judged)) > MOST_TERMS:  # the screen would miss two that tell only together
        nulls = [Fit.null(target.of(candidates.data), candidates.ties([])) for target in tested(candidates.data)]
        pairs = best_pairs(candidates, candidates.by_promise(judged, nulls), nulls)
        paired = pairs.index[pairs["p_value"] <= LENIENT / len(judged)].tolist()
    return Search(candidates, judged, controls, first=paired, rounds=2).by_merit()
