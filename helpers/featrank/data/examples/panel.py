"""A panel of stocks by day, whose truth is known."""

import numpy as np
import pandas as pd

INDUSTRIES = ["banks", "energy", "health", "industrials", "media", "retail", "software", "utilities"]


def generate(stocks: int = 200, days: int = 300, seed: int = 1) -> pd.DataFrame:
    """The next day's return of each stock, with each column named for the part that it plays."""
    random = np.random.default_rng(seed)

    def drifting(memory: float) -> np.ndarray:
        """Days × stocks, with a variance of 1, and this correlation from one day to the next."""
        values = random.normal(size=(days, stocks))
        for day in range(1, days):
            values[day] = memory * values[day - 1] + np.sqrt(1 - memory**2) * values[day]
        return values

    size, slow, fast, fading = drifting(0.999), drifting(0.98), drifting(0.3), drifting(0.8)
    industry = random.integers(0, len(INDUSTRIES), stocks)
    premium = np.linspace(-1.5, 1.5, len(INDUSTRIES))[industry]
    first_half = np.arange(days)[:, None] < days // 2
    own = 0.06 * slow - 0.05 * fast + 0.125 * fading * first_half - 0.06 * size + 0.05 * premium
    market, by_industry = random.normal(size=(days, 1)), random.normal(size=(days, len(INDUSTRIES)))[:, industry]
    columns = {
        "date": pd.bdate_range("2024-01-01", periods=days).strftime("%Y-%m-%d").to_numpy()[:, None],
        "stock": np.array([f"S{number:04d}" for number in range(stocks)]),
        "industry": np.array(INDUSTRIES)[industry],
        "size": np.exp(3 + size),
        "slow_value": np.where(random.random((days, stocks)) < 0.05, np.nan, slow),
        "fast_reversal": fast,
        "stops_halfway": fading,
        "size_proxy": size + 0.5 * drifting(0.9),
        "industry_proxy": premium + 0.5 * drifting(0.9),
        "noise_by_date": random.normal(size=(days, 1)),
        "noise_slow": drifting(0.98),
        "noise_rating": np.clip(np.round(3 + drifting(0.9)), 1, 5),
        "label": 0.02 * (own + 0.8 * market + 0.2 * by_industry + random.normal(size=(days, stocks))),
    }
    table = pd.DataFrame({name: np.broadcast_to(values, (days, stocks)).ravel() for name, values in columns.items()})
    # About one stock in ten is listed late, and one in ten leaves early.
    listed, delisted = random.integers(-4 * days, days // 2, stocks), random.integers(days // 2, 5 * days, stocks)
    day = np.arange(days)[:, None]
    return table[((listed <= day) & (day < delisted)).ravel()].reset_index(drop=True).round(5)
