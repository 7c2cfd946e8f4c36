"""Tables whose truth is known. A column's name gives its part: real_*, proxy_* or noise_*."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.signal import lfilter


@dataclass(frozen=True)
class Truth:
    table: pd.DataFrame
    keys: dict = field(default_factory=dict)

    def named(self, part):
        return [name for name in self.table if name.startswith(part)]


def assemble(random, label, real=(), noise=(), proxy=(), **roles):
    parts = {"real": real, "proxy": proxy, "noise": noise}
    columns = [(f"{part}_{k}", values) for part, group in parts.items() for k, values in enumerate(group)]
    table = pd.DataFrame(dict(columns[k] for k in random.permutation(len(columns))))
    return Truth(table.assign(**roles, label=label), {role: role for role in roles})


def toss(random, log_odds):
    return (random.logistic(size=len(log_odds)) < log_odds).astype(int)


def words(random, levels, rows):
    return np.char.add("w", random.integers(0, levels, rows).astype(str))


def persistent(random, shape, memory):
    """Series along the first axis with variance 1 that keep `memory` of each value."""
    series = lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=(shape[0] + 500, *shape[1:])), axis=0)
    return series[500:]


def plain(random, rows=700):
    x = random.normal(size=(30, rows))
    return assemble(random, np.array([0.5, 0.3, 0.2, 0.15, 0.12]) @ x[:5] + random.normal(size=rows), x[:5], x[5:])


def shapes(random, rows=1500):
    """A U, a step in a tail, a wave, a column that tells by being missing, and a category."""
    x = random.normal(size=(24, rows))
    gone = random.random((4, rows)) < 0.15
    kind = words(random, 5, rows)
    log_odds = (
        0.3 * x[0] ** 2 + 1.3 * (x[1] > 1.5) + 0.6 * np.sin(3 * x[2]) + 0.9 * gone[0] + 0.8 * (kind == "w0") - 0.8
    )
    x[3:7][gone] = np.nan
    return assemble(
        random, toss(random, log_odds), [*x[:4], kind], [*x[4:], *(words(random, k, rows) for k in (4, 30, 120))]
    )


def interactions(random, rows=1200):
    """A product, an exclusive or of two flags, and a slope that a category turns round."""
    x, flags, kind = random.normal(size=(18, rows)), random.integers(0, 2, (6, rows)), words(random, 4, rows)
    label = 0.4 * x[0] * x[1] + 0.7 * (flags[0] ^ flags[1]) + 0.4 * x[2] * np.where(np.isin(kind, ["w0", "w3"]), 1, -1)
    return assemble(random, label + random.normal(size=rows), [*x[:3], *flags[:2], kind], [*x[3:], *flags[2:]])


def copies(random, rows=1500):
    """Three causes with two noisy copies each, a blend of two of them, and noise that has copies too."""
    x = random.normal(size=(12, rows))

    def copy(values):
        return values + 0.45 * random.normal(size=rows)

    label = 0.8 * x[0] + 0.6 * x[1] + 0.4 * x[2] + 0.25 * x[3] + 1.5 * random.normal(size=rows)
    proxies = [*map(copy, x[:3]), *map(copy, x[:3]), copy(x[0] + x[1])]
    return assemble(random, label, x[:4], [*x[4:], *map(copy, x[4:])], proxies)


def rare_class(random, rows=8000):
    """About 2% positives, among skewed numbers and flags that are rare themselves."""
    x, flags = random.lognormal(size=(12, rows)), (random.random((12, rows)) < 0.02).astype(int)
    label = toss(random, -4.3 + 0.6 * np.log(x[0]) + 0.35 * np.log(x[1]) + 1.8 * flags[0])
    return assemble(random, label, [*x[:2], flags[0]], [*x[2:], *flags[1:]])


def six_classes(random, rows=1200):
    x = random.normal(size=(20, rows))
    merit = random.gumbel(size=(6, rows))
    merit[:3] += np.array([[0.7], [0.5], [0.4]]) * x[:3]
    return assemble(random, np.char.add("class ", merit.argmax(axis=0).astype(str)), x[:3], x[3:])


def wide(random, rows=120):
    x = random.normal(size=(400, rows))
    return assemble(random, x[:3].sum(axis=0) + 1.2 * random.normal(size=rows), x[:3], x[3:])


def patients(random, people=120):
    """Visits of unequal number. Each patient has a level of their own, which their fixed traits identify."""
    patient = np.repeat(np.arange(people), random.integers(3, 25, people))
    traits, x = random.normal(size=(10, people))[:, patient], random.normal(size=(10, len(patient)))
    label = (
        0.6 * traits[0]
        + 0.2 * x[0]
        + 0.12 * x[1]
        + random.normal(size=people)[patient]
        + random.normal(size=len(patient))
    )
    return assemble(
        random, label, [traits[0], *x[:2]], [*traits[1:], *x[2:], words(random, 8, people)[patient]], group=patient
    )


def trends(random, rows=1500):
    """The target wanders and grows, and so do columns that have nothing to do with it."""
    walks, x = random.normal(size=(9, rows)).cumsum(axis=1) / 12, random.normal(size=(12, rows))
    growth = np.linspace(0, 4, rows)
    label = 0.3 * x[0] + 0.15 * x[1] + walks[0] + growth + random.normal(size=rows)
    noise = [*walks[1:], *(growth + x[2:5]), growth**2, *x[5:]]
    return assemble(random, label, x[:2], noise, time=pd.date_range("2020-01-01", periods=rows))


def factors(random, days=200, stocks=30):
    """Days by stocks. The market's swings dwarf two factors, and each stock has a drift and traits of its own."""
    x = (
        persistent(random, (days, 12, stocks), 0.8).transpose(1, 0, 2)
        + 4 * persistent(random, (days, 12), 0.95).T[:, :, None]
    )
    within = x - x.mean(axis=2, keepdims=True)
    label = 0.15 * within[0] + 0.09 * within[1] + 5 * random.normal(size=(days, 1)) + 0.3 * random.normal(size=stocks)
    label += random.normal(size=(days, stocks))
    traits = np.tile(random.normal(size=(4, stocks)), days)
    flat = x.reshape(12, -1)
    roles = {"time": np.repeat(np.arange(days), stocks), "group": np.tile(np.arange(stocks), days)}
    return assemble(random, label.ravel(), flat[:2], [*flat[2:], *traits], **roles)


def nothing(random, rows=500):
    noise = [
        *random.normal(size=(10, rows)),
        *random.poisson(0.3, (5, rows)),
        *(words(random, k, rows) for k in (3, 40)),
    ]
    return assemble(random, random.standard_t(2, rows), noise=noise)


TRUTHS = {
    make.__name__: make
    for make in (plain, shapes, interactions, copies, rare_class, six_classes, wide, patients, trends, factors, nothing)
}


def overlapping_panel(random, days=120, stocks=15, horizon=5):
    """Each label sums the next five days' returns, and the columns drift slowly, as factors do."""
    returns = random.normal(size=(days + horizon, stocks)) + random.normal(size=(days + horizon, 1))
    label = sum(returns[k + 1 : k + 1 + days] for k in range(horizon))
    noise = persistent(random, (days, 10, stocks), 0.95).transpose(1, 0, 2).reshape(10, -1)
    roles = {"time": np.repeat(np.arange(days), stocks), "group": np.tile(np.arange(stocks), days)}
    return assemble(random, label.ravel(), noise=noise, **roles)


def mixed_noise(random, rows):
    return [
        *random.normal(size=(4, rows)),
        *random.lognormal(size=(4, rows)),
        *(words(random, k, rows) for k in (3, 20)),
    ]


def uneven_weights(random, rows=800):
    return assemble(
        random, random.normal(size=rows), noise=mixed_noise(random, rows), weight=random.lognormal(0, 1.5, rows)
    )


def rare_positives(random, rows=2000):
    return assemble(random, (random.permutation(rows) < 20).astype(int), noise=mixed_noise(random, rows))


def many_classes(random, rows=500):
    return assemble(random, words(random, 8, rows), noise=mixed_noise(random, rows))


# Only noise, in the designs that most tempt a test to be too sure.
NOISE = {make.__name__: make for make in (nothing, overlapping_panel, uneven_weights, rare_positives, many_classes)}
