"""Finding what ties the rows together, where `time` or `group` is not given, in what a plain model leaves unexplained.

Each candidate is screened by how alike it makes the residuals of its cells. The likeliest one is then taken, by the
same Kalman filter that will whiten for it, and the other key is sought in what that leaves.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd

from featrank.data.dataset import Dataset
from featrank.data.identifiers import has_id_name
from featrank.design import MIN_UNITS
from featrank.design.cells import LEAST_Z, between_neighbours, runs, within_cells
from featrank.design.dependence import Dependence, Ties
from featrank.design.keys import Candidate, candidates, finer_times
from featrank.design.partitions import dense

# A column that the model could use is a key only if it ties another feature's rows this closely too.
_TIES_ANOTHER = 0.5
# The screen's best this many are fitted, and features up to this many are looked at for ties.
_MOST_FITTED, _MOST_COMPARED = 4, 200
# Two candidates whose gains are this close are the same tie, and the one that came first has the better name.
_AS_GOOD = 0.9
# A second key must gain more than the rounding of a large first one.
_NEARLY_AS_GOOD = 0.98


@dataclass(frozen=True)
class Unexplained:
    """A plain model's working residuals and weights on the rows of `data`."""

    data: Dataset
    residuals: np.ndarray
    weights: np.ndarray
    effects: Mapping[str, np.ndarray]  # what each category adds in the model, which would hide its own tie

    def without(self, candidates: list[Candidate]) -> np.ndarray:
        return self.residuals + sum(self.effects.get(name, 0) for each in candidates for name in each.columns)


def find_keys(left: Unexplained, gain_with: Callable[[Candidate], float], *, may_refine: bool) -> list[Candidate]:
    """At most one of each key. With `may_refine`, a `time` that was given may be replaced by a finer one.

    `gain_with` chooses the model anew under a grouping, and says how much likelier that makes the residuals.
    """
    finder = _Finder(left)
    keys = [key for key in ("group", "time") if getattr(left.data, key) is None]
    firsts = [chosen for key in keys for chosen in finder.extended([], key)]
    pairs = [both for first in firsts for key in keys if key != first[0].key for both in finder.extended(first, key)]
    identifiers = [each.columns for (each,) in firsts if each.key == "group" and any(map(has_id_name, each.columns))]

    def price(key: Candidate) -> float:
        """As a time, an identifier ties its own rows too. So its order has to earn what a second key would."""
        return LEAST_Z**2 * (1 + (key.key == "time" and key.columns in identifiers))

    worth = [(finder.gain(each) - sum(map(price, each)), each) for each in ([], *firsts, *pairs)]
    if found := next(each for gain, each in worth if gain >= _NEARLY_AS_GOOD * max(gain for gain, _ in worth)):
        return found
    # A plain model takes the traits of groups for signals, and with them much of what would show the groups.
    for candidate in islice(finder.screened([], "group", 1), 2 * ("group" in keys)):
        if gain_with(candidate) > LEAST_Z**2 / 2:
            return [candidate]
    return finder.finer() if may_refine and keys == ["group"] else []


class _Finder:
    def __init__(self, left: Unexplained) -> None:
        self._left, self._data = left, left.data
        self._fitted: dict[tuple[int, ...], Ties] = {}
        self._candidates = list(candidates(left.data))

    def _ties(self, chosen: list[Candidate]) -> Ties:
        if (key := tuple(sorted(map(id, chosen)))) not in self._fitted:
            data = self._data
            for candidate in chosen:
                # Only the first cells are fitted, so a column must have the same ones as a group and as a time.
                data = candidate.applied(data, in_order=True)
            self._fitted[key] = Ties(data, Dependence()).learnt(self._left.without(chosen), self._left.weights)
        return self._fitted[key]

    def gain(self, chosen: list[Candidate]) -> float:
        return self._ties(chosen).gain

    def screened(self, chosen: list[Candidate], key: str, least_z: float) -> Iterator[Candidate]:
        """The candidates for `key` that tie what `chosen` leave, best first."""
        ties, taken, found = self._ties(chosen), {name for each in chosen for name in each.columns}, []
        common = self._centred(ties, self._left.without(chosen))
        for candidate in (each for each in self._candidates if each.key == key and taken.isdisjoint(each.columns)):
            is_held = any(name in self._left.effects for name in candidate.columns)
            white = self._centred(ties, self._left.without([*chosen, candidate])) if is_held else common
            found.append(
                (max(within_cells(white, cell)[1] for cell in self._cells(candidate, ties.data.group)), candidate)
            )
        best = sorted(found, key=lambda each: -each[0])[: 3 * _MOST_FITTED]
        return (each for z, each in best if z > least_z and self._is_key(each, ties.data.group))

    def extended(self, chosen: list[Candidate], key: str) -> list[list[Candidate]]:
        """`chosen` with the best candidate for `key`, if there is one."""
        able = islice(self.screened(chosen, key, LEAST_Z), _MOST_FITTED)
        gains = {id(each): self.gain([*chosen, each]) - self.gain(chosen) for each in able}
        least = max(_AS_GOOD * max(gains.values(), default=0), LEAST_Z**2 / 2)
        return [[*chosen, each] for each in self._candidates if gains.get(id(each), 0) >= least][:1]

    def _centred(self, ties: Ties, residuals: np.ndarray) -> np.ndarray:
        weights = self._left.weights
        return ties.whitened(residuals[None] - np.average(residuals, weights=weights), weights)[0]

    def _cells(self, candidate: Candidate, group: np.ndarray | None) -> list[np.ndarray]:
        data = candidate.applied(self._data)
        if data.group is not None and candidate.key == "group":
            return [data.group]
        period = dense(np.asarray(data.time))
        return [runs(period, None, 4), runs(period, None, 32), *([] if group is None else [runs(period, group, 3)])]

    @cached_property
    def _features(self) -> dict[str, np.ndarray]:
        """Each as centred ranks. A category's commonest level has the lowest."""
        columns = zip(self._data.names[:_MOST_COMPARED], self._data.X.T, strict=False)
        ranks = {name: pd.Series(values).rank(na_option="top").to_numpy() for name, values in columns}
        return {name: values - values.mean() for name, values in ranks.items() if np.ptp(values)}

    def _is_key(self, candidate: Candidate, group: np.ndarray | None) -> bool:
        """A wiggly effect, or a table that was sorted by its target, ties the residuals and nothing else."""
        data = candidate.applied(self._data)
        others = (values for name, values in self._features.items() if name not in candidate.columns)
        if candidate.key == "group":
            if not candidate.is_plain:
                # Rows that merely agree in every feature have residuals that are alike wherever they are small.
                left = self._centred(self._ties([]), self._left.residuals)
                return bool(candidate.columns) or within_cells(left, np.asarray(data.group))[0] > _TIES_ANOTHER
            is_number = candidate.is_number
            cell = dense(candidate.values(data)) if is_number else np.asarray(data.group)
            alike = (
                (within_cells(values, cell)[0], is_number and between_neighbours(values, cell)) for values in others
            )
            return any(within > _TIES_ANOTHER and beside < within / 2 for within, beside in alike)
        period = dense(np.asarray(data.time))
        target = data.y if data.duration is None else data.duration
        steps = np.sign(np.diff(target[np.argsort(period, kind="stable")]))
        if np.count_nonzero(steps) < MIN_UNITS:
            return False
        is_sorted = abs(steps.sum()) > 0.8 * np.count_nonzero(steps)
        if not candidate.is_plain and (candidate.is_date or not is_sorted):
            return True
        cell, smooth = runs(period, group, 3), np.polynomial.legendre.legvander(2 * period / period.max() - 1, 5)
        smooth = np.linalg.qr(smooth)[0]
        for values in others:
            own = values if group is None else values - (np.bincount(group, values) / np.bincount(group))[group]
            rough = own - smooth @ (own @ smooth)
            is_derived = period.max() < len(period) / 2 and within_cells(values, period)[0] > 0.99
            if not is_derived and rough.var() > 0.01 * values.var() and within_cells(rough, cell)[0] > _TIES_ANOTHER:
                return True
        return False

    def finer(self) -> list[Candidate]:
        """The hours of a day run on into the next day's, which the assets of a panel do not."""
        data, coarse = self._data, self._ties([])
        self._candidates += (options := finer_times(data))
        white = self._centred(Ties(data, Dependence()), self._left.residuals)
        for candidate in options:
            order = np.argsort(candidate.values(data), kind="stable")
            products, is_border = (
                np.sign(white[order][1:] * white[order][:-1]),
                np.diff(np.asarray(data.time)[order]) > 0,
            )
            runs_on = not is_border.all() and products[is_border].mean() > products[~is_border].mean() / 4
            left, cell = self._centred(coarse, self._left.residuals), runs(dense(candidate.values(data)), None, 4)
            is_tied = runs_on and within_cells(left, cell)[1] > LEAST_Z
            if is_tied and _AS_GOOD * self.gain([candidate]) > coarse.gain + LEAST_Z**2:
                return [candidate]
        return []
