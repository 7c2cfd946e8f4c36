"""Generated tables to time things on."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

FAMILY_COLUMNS = 5
LEVEL_COUNTS = (2, 3, 4, 3, 8, 2, 5, 25)
GAP_SHARE = 0.1


def generated(rows, features, seed=0):
    """Ten plain effects, a pure interaction, a wave, and x13, whose correlation with the target is 0.01."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, features), np.float32)
    y = X[:, :10] @ np.linspace(1, 0.1, 10) + X[:, 10] * X[:, 11] + np.sin(2 * X[:, 12]) + 2 * random.normal(size=rows)
    return pd.DataFrame(X, columns=[f"x{j}" for j in range(features)]), y + 0.01 * y.std() * X[:, 13]


def related(rows, features, seed=0, *, categories=0.2, positives=None):
    """Columns in families that share a hidden cause, as those of real tables do, and a target of many weak effects.

    `categories` is the share of the columns that are cut into levels. Of the others some are skewed, some are counts,
    and some have gaps. With `positives`, the target has two classes and that share of ones.
    """
    random = np.random.default_rng(seed)
    common, *causes = random.standard_normal((1 + -(-features // FAMILY_COLUMNS), rows), np.float32)
    y, columns = random.normal(size=rows), {}
    for j, turn in enumerate(random.permutation(features)):
        # Within a family the correlations run from about 0.4 to 0.95, and between families they are about 0.1.
        tie = random.uniform(0.6, 0.98)
        x = tie * (0.4 * common + 0.917 * causes[j // FAMILY_COLUMNS]) + (1 - tie**2) ** 0.5 * random.normal(size=rows)
        if j % 2 == 0:
            y += (x if j % 6 else np.abs(x)) * random.choice([-1, 1]) / (1 + j / 4)
        if turn < categories * features:
            levels = LEVEL_COUNTS[turn % len(LEVEL_COUNTS)]
            names = [f"level {name}" for name in random.permutation(levels)]
            column = pd.Series(
                pd.Categorical.from_codes((ndtr(x) ** 1.5 * levels).astype(int).clip(0, levels - 1), names)
            )
        else:
            column = pd.Series([x, np.exp(x), np.floor(np.exp(1 + x / 2))][turn % 3], dtype=np.float32)
        columns[f"x{j}"] = column.mask(random.random(rows) < GAP_SHARE) if turn % 7 == 3 else column
    y += causes[0] * causes[-1] / 2
    return pd.DataFrame(columns), y if positives is None else (y > np.quantile(y, 1 - positives)).astype(int)
