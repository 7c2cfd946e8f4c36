"""Motor policies that ran for unequal times, whose truth is known."""

import numpy as np
import pandas as pd


def generate(rows: int = 12_000) -> pd.DataFrame:
    """`claims` were counted over `years` of cover. Drivers differ in more than the table shows.

    - `driver_age`: the rate is 2.5 times as high at 18 as from about 45 on.
    - `area`: a city has 1.6 times the rate of the country, and a town 1.2 times.
    - `past_claims` raises it 1.3 times for each.
    - `pays_monthly` only tells a short cover. `colour` and `car_value` are noise.
    """
    random = np.random.default_rng(0)
    age, area, past = random.integers(18, 81, rows), random.choice(3, rows), random.poisson(0.6, rows)
    monthly = random.random(rows) < 0.35
    years = random.uniform(0.05, np.where(monthly, 1, 3)).round(2)
    rate = 0.1 * (1 + 1.5 * np.exp((18 - age) / 8)) * np.array([1, 1.2, 1.6])[area] * 1.3**past
    table = {
        "driver_age": age,
        "area": np.array(["country", "town", "city"])[area],
        "past_claims": past,
        "pays_monthly": monthly.astype(int),
        "colour": random.choice(["white", "black", "grey", "red", "blue"], rows),
        "car_value": random.lognormal(9.6, 0.5, rows).round(-2),
        "years": years,
        "claims": random.poisson(years * rate * random.gamma(2, 0.5, rows)),
    }
    return pd.DataFrame(table)
