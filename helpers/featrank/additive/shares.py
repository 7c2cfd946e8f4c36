"""Each feature's Shapley share of the target's variance or deviance: what it adds, averaged over orders of arrival."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations

import numpy as np
from scipy import linalg

from featrank.additive.basis import within_share
from featrank.additive.blocks import Block, starts_of, terms_of
from featrank.additive.fit import Fit, Response
from featrank.additive.gram import LEAST_LEFT, gram_of
from featrank.design import Design
from featrank.design.dependence import Dependence, Ties
from featrank.design.uncertainty import Estimate

# Orders are sampled until their Cholesky factors have cost about this many multiplications, up to this many orders.
_WORK, _MOST_ORDERS = 2e10, 240
# The error of a share needs a pass over the rows for each order, and a few orders settle it.
_ORDERS_FOR_ERRORS = 8
# One shuffle is as noisy as the table itself. So many add a ninth to a share's error.
_SHUFFLES = 4
# Levels of unlike weights swap rows only with this many like them. A band keeps one part in so many of their effect.
_LEVELS_IN_BAND = 20


@dataclass(frozen=True)
class Game:
    """A block counts once all of its features are there. Those of no player are the controls."""

    design: Design
    responses: list[Response]
    blocks: list[Block]
    absorbed: tuple[int, ...]
    players: list[list[int]]  # each one's columns

    def _ties(self, present: Sequence[int]) -> Ties:
        waiting = {j for k, columns in enumerate(self.players) if k not in present for j in columns}
        return Ties(self.design.data, Dependence(tuple(j for j in self.absorbed if j not in waiting)))

    @cached_property
    def _nulls(self) -> list[Fit]:
        """A partial likelihood has no deviance to share, so durations keep the baseline hazard of the whole table."""
        ties = Ties(self.design.data, Dependence())
        return [Fit.null(replace(response, risk_sets=None), ties) for response in self.responses]

    @cached_property
    def _systems(self) -> dict[tuple[int, ...], tuple[np.ndarray, np.ndarray]]:
        return {}

    def _system(self, ties: Ties) -> tuple[np.ndarray, np.ndarray]:
        """The terms and then each response, at the weights of a model without features; and their Gram matrix."""
        if (key := ties.dependence.absorbed) not in self._systems:
            weights = self._nulls[0].weights
            responses = [null.residuals * null.weights / weights for null in self._nulls]
            columns = ties.whitened(np.vstack([terms_of(self.blocks, ties.data)[:-1], *responses]), weights)
            self._systems[key] = columns, gram_of(columns)
        return self._systems[key]

    def unexplained(self, order: Sequence[int], *, by_row: bool = False) -> np.ndarray:
        """The adjusted residual variance before and after each arrival; or each row's part in it."""
        arrival = {j: place for place, player in enumerate(order, 1) for j in self.players[player]}
        of_blocks = [max(arrival.get(j, 0) for j in block.columns) for block in self.blocks]
        steps = np.repeat([0, *of_blocks], np.diff(starts_of(self.blocks), prepend=0))
        terms, found, place = np.argsort(steps, kind="stable"), [], 0
        for stop in [*sorted({arrival[j] for j in self.absorbed if j in arrival}), len(order) + 1]:
            ties, some = self._ties(order[:place]), terms[steps[terms] < stop]
            columns, gram = self._system(ties)
            factor = linalg.cholesky(gram[np.ix_(some, some)], lower=True, check_finite=False)
            parts = linalg.solve_triangular(factor, gram[some, len(terms) :], lower=True, check_finite=False)
            present = steps[some] <= np.arange(place, stop)[:, None]
            real = np.diag(factor) ** 2 > LEAST_LEFT**1.5 * self._nulls[0].weights.sum()
            free = np.maximum(ties.freedom - bool(ties.levels) - present @ real.astype(int), 1)
            if by_row:
                slopes, squares = np.zeros((len(present), len(terms))), 0
                for part, response in zip(parts.T, columns[len(terms) :], strict=True):
                    slopes[:, some] = linalg.solve_triangular(factor, (present * part).T, trans=1, lower=True).T
                    squares += (response - slopes @ columns[: len(terms)]) ** 2
                found += list(squares / free[:, None])
            else:
                found += list((np.diag(gram)[len(terms) :].sum() - present @ (parts**2).sum(axis=1)) / free)
            place = stop
        return np.array(found)

    def _rises(self, orders: Sequence[Sequence[int]], *, by_row: bool = False) -> np.ndarray:
        rises = (-np.diff(self.unexplained(order, by_row=by_row), axis=0)[np.argsort(order)] for order in orders)
        return np.asarray(sum(rises)) / len(orders)

    @cached_property
    def _whole(self) -> np.ndarray:
        return np.asarray(sum(null.deviances for null in self._nulls))

    def _left(self, present: Sequence[int]) -> np.ndarray:
        """Each row's deviance with these players, allowing for the terms that were fitted."""
        ties = self._ties(present)
        waiting = {j for k, columns in enumerate(self.players) if k not in present for j in columns}
        blocks = [block for block in self.blocks if waiting.isdisjoint(block.columns)]
        fits = [replace(null, ties=ties).refitted(blocks) for null in self._nulls]
        rows, terms, deviances = len(ties.data), starts_of(blocks)[-1] - 1, sum(fit.deviances for fit in fits)
        if fits[0].response.family.is_linear:
            return np.asarray(deviances * (rows - 1) / max(ties.freedom - 1 - terms, 1))
        for_terms = sum(terms * fit.dispersion(fit.white, terms) / rows for fit in fits)
        return np.asarray(deviances / self._left_by_chance(ties, blocks) + for_terms)

    def _left_by_chance(self, ties: Ties, blocks: list[Block]) -> float:
        """The share of the deviance that the levels leave when shuffled. With few events each, no formula gives it."""
        if not ties.levels:
            return 1.0
        bands = _bands(max(ties.levels, key=np.max), self._nulls[0].weights)
        plain = [null.refitted(blocks) for null in self._nulls]
        shuffled = (ties.shuffled(bands, seed) for seed in range(_SHUFFLES))
        fits = (replace(fit, ties=each).refitted(blocks) for each in shuffled for fit in plain)
        return float(sum(fit.deviances.sum() for fit in fits) / _SHUFFLES / sum(fit.deviances.sum() for fit in plain))

    @cached_property
    def gained(self) -> np.ndarray:
        """Each row's part in the share of the deviance that the players explain over the controls."""
        return (self._left([]) - self._left(range(len(self.players)))) / (self._whole.sum() or 1)

    def _scaled(self, rises: np.ndarray) -> np.ndarray:
        rises = np.maximum(rises, 0)
        return rises * max(self.gained.sum(), 0) / (rises.sum() or 1)

    def adds(self, order: Sequence[int]) -> np.ndarray:
        """What each player adds to those before it in this one order."""
        return self._scaled(self._rises([order]))

    def shares(self) -> Estimate:
        orders = _orders(len(self.players), int(np.clip(_WORK / starts_of(self.blocks)[-1] ** 3, 2, _MOST_ORDERS)))
        rises = self._rises(orders)
        shares, weights = self._scaled(rises), self.design.data.weights
        some = [orders[k] for k in np.random.default_rng(0).permutation(len(orders))[:_ORDERS_FOR_ERRORS]]
        by_row = self._rises(some, by_row=True) * shares.sum() / (np.maximum(rises, 0).sum() or 1)
        by_row += np.outer(shares / (shares.sum() or 1), self.gained - by_row.sum(axis=0))
        by_row -= np.outer(shares, self._whole / (self._whole.sum() or 1))
        found = self.design.tally(len(shares)).add(np.arange(len(weights)), (by_row * len(weights) / weights).T)
        return replace(found.estimate(), mean=shares)


def _bands(level: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row's band of levels with like weights. There is one band, unless most of the weights go with the level."""
    logs = np.log(weights)
    if not (within_share(logs, level) < 0.5 and np.ptp(logs)):
        return np.zeros(len(level), int)
    ranks = (np.bincount(level, logs) / np.bincount(level)).argsort(kind="stable").argsort()
    return np.asarray((ranks * max(len(ranks) // _LEVELS_IN_BAND, 1) // len(ranks))[level])


def _orders(players: int, most: int) -> list[Sequence[int]]:
    """All orders; or Latin squares with their mirror images, in which each player comes equally often at each place."""
    if np.prod(np.arange(1.0, players + 1)) <= most:
        return list(permutations(range(players)))
    random = np.random.default_rng(0)
    orders: list[Sequence[int]] = []
    while len(orders) < most:
        names, places = random.permutation(players), random.permutation(players)
        orders += [names[(places + shift) % players][::way].tolist() for shift in range(players) for way in (1, -1)]
    return orders[: most if most < 2 * players else None]
