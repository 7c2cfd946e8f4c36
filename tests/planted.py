"""Tables in which every column is related to every other, and a target that only six of them make.

Nearly every column of such a table is a finding. What counts is which are called `signal`.
"""

import numpy as np
import pandas as pd
from scipy import stats

from tests.truths import assemble, toss

ROWS, COLUMNS = 1200, 30
STRENGTHS = (1, 0.7, 0.5, 0.4, 0.3, 0.25)


def latent(random):
    """Six families of columns with a correlation near 0.85, which one common factor ties together."""
    common, family = random.normal(size=ROWS), random.normal(size=(6, ROWS))[np.arange(COLUMNS) % 6]
    return 0.5 * common + 0.67 * family + random.uniform(0.2, 0.5, (COLUMNS, 1)) * random.normal(size=(COLUMNS, ROWS))


def amount(random, z):
    return np.exp(1.2 * z)


def mostly_zero(random, z):
    return np.maximum(np.expm1(z - 0.2), 0)


def count(random, z):
    return stats.poisson.ppf(stats.norm.cdf(z), random.uniform(1, 6))


def with_gaps(random, z):
    return np.where(random.random(ROWS) < 0.15, np.nan, z)


def flag(random, z):
    return (z > random.uniform(-0.8, 0.8)).astype(float)


def category(random, z):
    levels = random.integers(3, 9)
    return np.char.add("w", random.permutation(levels)[pd.qcut(z, levels, labels=False)].astype(str))


def effect(random, values):
    """Standardised: a value for each level, or a slope, a step or an arch in the ranks."""
    column = pd.Series(values)
    if values.dtype.kind == "U":
        codes = pd.factorize(column)[0]
        return stats.zscore(random.normal(size=codes.max() + 1)[codes])
    u = column.rank(pct=True).fillna(0.5).to_numpy()
    shapes = [u, u > u.mean(), np.sin(3.8 * u)] if column.nunique() > 2 else [u]
    return stats.zscore(shapes[random.integers(len(shapes))].astype(float)) * random.choice([-1, 1])


def plant(random, forms):
    """Half of the targets are binary. The two faintest causes also act together."""
    columns = [forms[random.integers(len(forms))](random, z) for z in random.permutation(latent(random))]
    real, others = columns[: len(STRENGTHS)], columns[len(STRENGTHS) :]
    effects = np.array([effect(random, values) for values in real])
    mean = stats.zscore(STRENGTHS @ effects + 0.3 * effects[-1] * effects[-2])
    label = toss(random, 1.8 * mean - 0.8) if random.random() < 0.5 else mean + 0.8 * random.normal(size=ROWS)
    return assemble(random, label, real, proxy=others)


PLANTED = {
    "correlated": lambda random: plant(random, [lambda random, z: z]),
    "skewed": lambda random: plant(random, [amount, mostly_zero, count]),
    "mixed": lambda random: plant(random, [amount, count, with_gaps, flag, category]),
}
