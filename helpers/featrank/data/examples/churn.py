"""Subscribers, most of whom have not left yet, whose truth is known."""

import numpy as np
import pandas as pd


def generate(rows: int = 5000) -> pd.DataFrame:
    """`months` is how long each was followed, and `churned` is 1 if that ended with leaving.

    - `contract`: a yearly one has 0.4 times the hazard of a monthly one, and a two-year one 0.2 times.
    - `tickets` raises the hazard 1.25 times for each ticket.
    - `welcome_offer` cuts the hazard to 0.3 times for six months, and does nothing afterwards.
    - `monthly_fee` raises it 1.15 times for each 10.
    - `joined_in_app` only tells who joined lately, and so was followed briefly. `age` and `region` are noise.
    """
    random = np.random.default_rng(0)
    contract = random.choice(3, rows, p=[0.55, 0.3, 0.15])
    tickets, fee = random.poisson(1.5, rows), random.uniform(20, 100, rows).round(2)
    offer, in_app = random.random((2, rows)) < 0.4
    hazard = 0.025 * np.array([1, 0.4, 0.2])[contract] * 1.25**tickets * 1.15 ** ((fee - 60) / 10)
    early, borne = np.where(offer, 0.3, 1), random.exponential(size=rows) / hazard
    leaves = np.where(borne < 6 * early, borne / early, borne + 6 * (1 - early))
    followed = random.integers(1, np.where(in_app, 19, 49))
    table = {
        "contract": np.array(["monthly", "yearly", "two-year"])[contract],
        "tickets": tickets,
        "welcome_offer": offer.astype(int),
        "monthly_fee": fee,
        "joined_in_app": in_app.astype(int),
        "age": random.integers(18, 80, rows),
        "region": random.choice(["north", "south", "east", "west"], rows),
        "months": np.minimum(np.ceil(leaves), followed).astype(int),
        "churned": (leaves <= followed).astype(int),
    }
    return pd.DataFrame(table)
