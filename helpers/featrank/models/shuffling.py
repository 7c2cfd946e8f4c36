"""The rise in held-out loss when features are shuffled."""

from dataclasses import dataclass

import numpy as np

from featrank.design import Design
from featrank.models.boosting import FoldFit
from featrank.trees.flat import from_booster
from featrank.trees.shuffled import margin_changes

# Shuffles are repeated until about this many rows were shuffled, which makes their own noise small.
_SHUFFLED_ROWS = 12_000
_REPEAT_RANGE = (2, 8)


@dataclass(frozen=True)
class Rises:
    rows: np.ndarray
    units: np.ndarray  # those that the model uses; for the others every rise is 0
    values: np.ndarray  # (rows, units)


def unit_numbers(units: list[list[int]], features: int) -> np.ndarray:
    numbers = np.zeros(features, np.int64)
    for number, columns in enumerate(units):
        numbers[columns] = number
    return numbers


def loss_rises(design: Design, fit: FoldFit, unit: np.ndarray, lending: np.ndarray, ways: list[bool]) -> list[Rises]:
    """Shuffle each unit among the fit's held-out rows; in those of the `ways` that are true, among rows close in time.

    `lending` is each row's weight as a donor.
    """
    data, rows, losses = design.data, fit.split.test, design.data.objective.losses
    trees = from_booster(fit.booster)
    assert trees is not None  # refitted models are always plain trees
    used = np.unique(unit[trees.feature[trees.children[:, 0] >= 0]])
    if not len(used):
        return [Rises(rows, used, np.zeros((len(rows), 0)))] * len(ways)
    compact = np.minimum(np.searchsorted(used, unit), len(used) - 1)
    X, y = np.ascontiguousarray(data.X[rows]), data.observed[rows]
    repeats = int(np.clip(_SHUFFLED_ROWS // len(data), *_REPEAT_RANGE))

    def rises(nearby: bool) -> Rises:
        random, total = np.random.default_rng([design.seed, rows[0]]), np.zeros((len(rows), len(used)))
        for _ in range(repeats):
            donor = design.shuffle(rows, random, nearby=nearby)
            shuffled = fit.margins[:, None] + fit.scale * margin_changes(trees, X, donor, compact).astype(float)
            total += lending[rows[donor], None] * (losses(shuffled, y) - losses(fit.margins[:, None], y))
        return Rises(rows, used, total / repeats)

    return [*map(rises, ways)]
