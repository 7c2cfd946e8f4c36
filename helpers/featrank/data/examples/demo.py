"""The demo table, whose truth is known."""

import numpy as np
import pandas as pd


def generate(rows: int = 4000) -> pd.DataFrame:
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
