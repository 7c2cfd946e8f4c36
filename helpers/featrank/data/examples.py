"""The tables that need no file: the demo, whose truth is known, and four from scikit-learn."""

import numpy as np
import pandas as pd

from featrank.errors import unknown
from featrank.params.model import BUILT_IN_TABLES


def built_in_table(name: str) -> pd.DataFrame:
    """The table called `name`. Its target is the column `label`."""
    if name not in BUILT_IN_TABLES:
        raise unknown("built-in table", name, BUILT_IN_TABLES)
    if name == "demo":
        return demo_table()
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name.removeprefix('sklearn:')}")(as_frame=True)
    return bunch.data.assign(label=bunch.target_names[bunch.target] if "target_names" in bunch else bunch.target)


def demo_table(rows: int = 4000) -> pd.DataFrame:
    """A yes-or-no outcome, with each column named for the part that it plays."""
    random = np.random.default_rng(1)
    strong, medium, weak, u_shape, pair_a, pair_b, gappy = random.normal(size=(7, rows))
    region = random.choice(["north", "east", "south", "west"], rows)
    gone = random.random(rows) < 0.2
    log_odds = (
        -0.6
        + 1.2 * strong
        - 0.6 * medium
        + 0.2 * weak
        + 0.55 * (u_shape**2 - 1)
        + 0.8 * pair_a * pair_b
        + 0.6 * ((region == "north").astype(float) - (region == "south"))
        + 0.9 * gone
    )
    table = {
        "strong": strong,
        "strong_copy": strong + 0.2 * random.normal(size=rows),
        "medium": medium,
        "weak": weak,
        "u_shape": u_shape,
        "pair_a": pair_a,
        "pair_b": pair_b,
        "region": region,
        "tells_when_missing": np.where(gone, np.nan, gappy),
        "noise_normal": random.normal(size=rows),
        "noise_skewed": random.lognormal(size=rows),
        "noise_flag": random.integers(0, 2, rows),
        "noise_60_levels": [f"level {level}" for level in random.integers(0, 60, rows)],
        "label": np.where(random.logistic(size=rows) < log_odds, "yes", "no"),
    }
    return pd.DataFrame(table).round(4)
