"""Tables whose effects and shapes are known. All numbers are correlated, and the category goes with them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit

from featrank import Study
from featrank.methods.effects import measure
from featrank.report.views.effects import EffectsView
from tests.truths import persistent

CORRELATION = 0.5
# Name → its curve, and its shape.
CURVES = {
    "line": (lambda x: x, "rises"),
    "faint": (lambda x: -0.15 * x, "falls"),
    "threshold": (lambda x: 1.5 * np.maximum(x - 0.3, 0), "rises"),
    "plateau": (lambda x: -1.5 * np.minimum(x, 0), "falls"),
    "step": (lambda x: 1.0 * (x > 0.2), "rises"),
    "peak": (lambda x: -0.5 * (x - 0.2) ** 2, "peak"),
    "valley": (lambda x: -1.5 * np.exp(-(x**2)), "valley"),
    "wave": (lambda x: 0.8 * np.sin(2.5 * x), "irregular"),
}
LEVELS = {"north": 0.0, "east": 0.3, "south": 1.0, "west": 0.5}
SHAPES = {name: shape for name, (_, shape) in CURVES.items()} | {"region": "levels"}
STRONG = ["line", "threshold", "plateau"]


def added_up(X):
    return sum(curve(X[name].to_numpy()) for name, (curve, _) in CURVES.items()) + X["region"].map(LEVELS).to_numpy(
        float
    )


@dataclass(frozen=True)
class Known:
    table: pd.DataFrame
    mean: Callable = added_up  # the features → the target's expected value
    keys: dict = field(default_factory=dict)
    is_additive: bool = True

    def study(self, **keys):
        return Study(self.table, target="label", **self.keys, **keys)

    def true_effect(self, name, start, end):
        """The accumulated local effect (Apley and Zhu 2020) of the true mean, in fine steps on many fresh rows."""
        X = _POPULATION
        if name == "region":
            X = X[X[name].isin([start, end])]
            return np.mean(self.mean(X.assign(region=end)) - self.mean(X.assign(region=start)))
        edges = np.linspace(float(start), float(end), 31)
        X = X[(X[name] > edges[0]) & (X[name] < edges[-1])]
        step = np.searchsorted(edges, X[name])
        moves = self.mean(X.assign(**{name: edges[step]})) - self.mean(X.assign(**{name: edges[step - 1]}))
        return pd.Series(moves).groupby(step).mean().sum()


def effects_of(study, signals):
    """The stage's view with the signals given, so that no test of evidence is run."""
    context = study._context
    return EffectsView(measure(context, list(signals), context.controls), context)


def features(draws):
    """From independent standard normal draws, rows × 13."""
    x = np.sqrt(CORRELATION) * draws[:, :1] + np.sqrt(1 - CORRELATION) * draws[:, 1:]
    table = pd.DataFrame(x[:, :-1], columns=[*CURVES, "noise_0", "noise_1", "noise_2"])
    return table.assign(region=np.array(list(LEVELS), object)[np.digitize(x[:, -1], [-0.7, 0, 0.7])])


_POPULATION = features(np.random.default_rng(0).normal(size=(40_000, 13)))


def _known(draws, error, mean=added_up, **roles):
    X = features(draws[:, :-1])
    table = X.assign(label=mean(X) + error * draws[:, -1], **roles)
    return Known(table, mean, {role: role for role in roles}, mean is added_up)


def independent(random, rows):
    return _known(random.normal(size=(rows, 14)), 1.5)


def grouped(random, rows):
    """Half the variance of the features and of the error is the group's."""
    group = random.integers(0, rows // 50, rows)
    draws = random.normal(size=(rows // 50, 14))[group] + random.normal(size=(rows, 14))
    return _known(draws / np.sqrt(2), 1.5, group=group)


def timed(random, rows):
    """The features and the error keep 0.9 of each value."""
    return _known(persistent(random, (rows, 14), 0.9), 1.5, time=np.arange(rows))


def panel(random, rows):
    """Fifty units, whose features and errors last and share a shock in each period."""
    periods = rows // 50
    draws = 0.9 * persistent(random, (periods, 50, 14), 0.8) + np.sqrt(0.19) * random.normal(size=(periods, 1, 14))
    time, group = np.indices((periods, 50)).reshape(2, -1)
    return _known(draws.reshape(-1, 14), 1.5, time=time, group=group)


def weighted(random, rows):
    """Rows with a high error are drawn more often, and weigh less."""
    draws = random.normal(size=(4 * rows, 14))
    chance = 0.1 + 0.8 * expit(2 * draws[:, 1] * draws[:, -1])
    kept = np.flatnonzero(random.random(len(draws)) < chance)[:rows]
    return _known(draws[kept], 1.5, weight=1 / chance[kept])


def binary(random, rows):
    """The curves add up in log-odds."""
    X = features(random.normal(size=(rows, 13)))

    def chance(X):
        return expit(added_up(X) - 1.5)

    return Known(X.assign(label=(random.random(rows) < chance(X)).astype(int)), chance)


def interacting(random, rows):
    return _known(random.normal(size=(rows, 14)), 1.5, lambda X: added_up(X) + 0.5 * (X["line"] * X["step"]).to_numpy())


KINDS = {kind.__name__: kind for kind in (independent, grouped, timed, panel, weighted, binary, interacting)}
