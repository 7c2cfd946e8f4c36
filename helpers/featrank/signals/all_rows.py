"""Each feature's score tests against what one model leaves. They are cheap enough for every row, on a cluster too."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from featrank.additive.blocks import Block, terms_of
from featrank.additive.fit import Fit, Formula
from featrank.additive.gram import LEAST_LEFT
from featrank.additive.inference import Scores, Shaped, budgeted, shape_tests
from featrank.additive.targets import Target
from featrank.data.dataset import Dataset
from featrank.design.pvalues import Test
from featrank.partitioned import Partitions
from featrank.threads import in_parallel

# On a long table a feature keeps as many terms as fit in this many cells, and at least these of a number or a category.
_CELLS, _LEAST_TERMS = 4_000_000, {False: 4, True: 24}


@dataclass(frozen=True)
class Association:
    tests: list[Test]  # their budgets sum to 1
    explained: dict[str, float]  # shape → the share of the target's variance, less what chance would give
    visible: float  # how much the rows tell of its trend, beside what independent ones would


def associations(
    partitions: Partitions[Dataset], features: list[list[Block]], targets: list[Target], fits: list[Fit]
) -> list[Association]:
    """`fits` are those of the `targets` on a sample."""
    rows, whole = partitions.rows, sum(target.budget for target in targets)
    features = [[_plain(block, rows) for block in blocks] for blocks in features]
    found = partitions.sum(partial(_sums, features, targets, [fit.formula for fit in fits]), "Testing all rows")

    def association(j: int) -> Association:
        shapes, tests = np.concatenate([["held"], *(block.shapes for block in features[j])]), []
        shaped: list[dict[str, Shaped]] = []
        for (noise, mass, scores), target, fit in zip(found, targets, fits, strict=True):
            gram, scale = scores[j].gram, np.array([np.sqrt(rows / noise), 1])[:, None, None]
            standard = Scores(gram, tuple(sums * scale for sums in scores[j].by_way))
            shaped.append(shape_tests(standard, shapes, LEAST_LEFT * np.maximum(np.diag(gram), 1e-4 * mass), fit.ties))
            tests += budgeted(shaped[-1], target.budget / whole)
        explained = {
            shape: max(each[shape].chi_square - 2 * each[shape].freedom for each in shaped if shape in each) / rows
            for shape in {shape for each in shaped for shape in each}
        }
        return Association(tests, explained, np.diag(gram)[1:2].sum() / mass / fit.ties.own_share)

    return [association(j) for j in range(len(features))]


def _plain(block: Block, rows: int) -> Block:
    basis = block.bases[0].first(count := max(_CELLS // rows, _LEAST_TERMS[not len(block.bases[0].points)]))
    return replace(block, bases=(basis,), shapes=block.shapes[:count])


def _sums(
    features: list[list[Block]], targets: list[Target], formulas: list[Formula], data: Dataset
) -> tuple[Any, ...]:
    fits = [formula.on(data, target.of(data)) for formula, target in zip(formulas, targets, strict=True)]
    noises = [fit.dispersion(fit.white, 1) * len(data) for fit in fits]

    def scores(blocks: list[Block]) -> list[Scores]:
        terms = terms_of(blocks, data)[:-1]
        return [Scores.of(fit.whitened(terms), fit.white, fit.ties) for fit in fits]

    found = in_parallel(scores, features)
    return tuple((noises[k], fit.weights.sum(), tuple(each[k] for each in found)) for k, fit in enumerate(fits))
