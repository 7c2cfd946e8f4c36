"""Two years of loan applications, whose truth is known."""

import numpy as np
import pandas as pd

NO_RECORD = -999
MONTHS = 25


def generate(rows: int = 8000) -> pd.DataFrame:
    """`label` is 1 for a loan that went bad.

    - `bureau_score` is the strongest. It is −999 for people with no record, who are riskier.
    - `utilisation` raises the risk, and `utilisation_3m` is a near-copy with nothing of its own.
    - `age` has a U shape.
    - `enquiries` raises the risk throughout, and its distribution shifts up in the last five months.
    - `channel` matters, but partners turn from the safest to the riskiest in the last five months.
    - `income` lowers the risk, and is sometimes missing.
    - `branch`, with its 150 levels, `loan_term` and `postcode_density` are noise.
    """
    random = np.random.default_rng(0)
    month = np.arange(rows) * MONTHS // rows
    late = month >= MONTHS - 5
    score, use, wealth = random.normal(size=(3, rows))
    no_record = random.random(rows) < 0.08
    age = random.integers(20, 71, rows)
    enquiries = random.poisson(np.where(late, 4, 2))
    channel = random.choice(["app", "counter", "partner"], rows, p=[0.45, 0.3, 0.25])
    log_odds = (
        -3.1
        + np.where(no_record, 1.1, -0.8 * score)
        + 0.6 * use
        + 1.4 * ((age - 45) / 25) ** 2
        + 0.2 * enquiries
        - 0.35 * wealth
        + (channel == "partner") * np.where(late, 0.9, -1.1)
    )
    table = {
        "month": pd.date_range("2023-01-01", periods=MONTHS, freq="MS").strftime("%Y-%m-%d")[month],
        "bureau_score": np.where(no_record, NO_RECORD, 650 + 60 * score).astype(int),
        "utilisation": (1 / (1 + np.exp(-use))).round(3),
        "utilisation_3m": (1 / (1 + np.exp(-use - 0.25 * random.normal(size=rows)))).round(3),
        "age": age,
        "enquiries": enquiries,
        "channel": channel,
        "income": np.where(random.random(rows) < 0.1, np.nan, np.exp(8.5 + 0.5 * wealth).round(-1)),
        "branch": [f"B{branch:03d}" for branch in random.integers(0, 150, rows)],
        "loan_term": random.choice([12, 24, 36, 48], rows),
        "postcode_density": random.lognormal(7, 1, rows).round(),
        "label": (random.logistic(size=rows) < log_odds).astype(int),
    }
    return pd.DataFrame(table)
