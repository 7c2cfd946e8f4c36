"""What is seen: the target's mean, rate or chance by the horizon in each band, with nothing held equal."""

import numpy as np
import pandas as pd

from featrank.design import Design
from featrank.design.uncertainty import Estimate, spread
from featrank.methods.effects.bands import Bands

# A band's variance starts from this many rows of the whole table's, so that a small pure band does not look certain.
_PRIOR_ROWS = 2


def seen_means(design: Design, codes: np.ndarray, count: int, outcome: np.ndarray) -> Estimate:
    weights = design.data.weights
    mass = np.bincount(codes, weights, count)
    mean = np.bincount(codes, weights * outcome, count) / mass
    left, whole = outcome - mean[codes], float(np.var(outcome))
    variance = (np.bincount(codes, weights * left**2, count) + _PRIOR_ROWS * whole) / (mass + _PRIOR_ROWS)
    variances = [variance * np.bincount(codes, weights**2, count) / mass**2]
    for way in design.clusterings:
        cells, shape = way.codes * count + codes, (way.count, count)
        sums = np.bincount(cells, weights * left, way.count * count).reshape(shape)
        rest = mass - np.bincount(cells, weights, way.count * count).reshape(shape)
        # The jackknife: how far the mean moves without each cluster. A band within one cluster is one observation.
        alone = rest <= 1e-9 * mass
        variances.append(np.where(alone.any(axis=0), whole, spread(sums / np.where(alone, 1, rest), way.ordered)))
    return Estimate(mean, np.sqrt(np.max(variances, axis=0)), max(min(way.count for way in design.clusterings) - 1, 1))


def seen_table(design: Design, bands: Bands) -> pd.DataFrame:
    """A row for each output and band. `value`, `lower` and `upper` are values of X."""
    data, count, codes = design.data, len(bands), bands.codes(design.data)
    edges = pd.Series(data.X[:, bands.column]).groupby(codes).agg(["min", "max"]).to_numpy(float)
    layout = {
        "band": np.arange(count),
        "kind": bands.kinds.tolist(),
        "value": np.where(np.isin(bands.kinds, ("range", "level")), bands.values, np.nan),
        "lower": edges[:, 0],
        "upper": edges[:, 1],
        "rows": np.bincount(codes),
        "share": np.bincount(codes, data.weights) / data.weights.sum(),
    }
    if data.exposure is not None:
        layout["exposure"] = np.bincount(codes, data.exposure)
    limits = data.objective.limits
    tables = []
    for output, outcome in enumerate(data.objective.seen(data.observed, data.weights, codes).T):
        seen = seen_means(design, codes, count, outcome.astype(float))
        low, high = (np.clip(seen.mean + side * seen.margin, *limits) for side in (-1, 1))
        means = {"seen": seen.mean, "seen_error": seen.error, "seen_low": low, "seen_high": high}
        tables.append(pd.DataFrame({"output": output, **layout, **means}))
    return pd.concat(tables, ignore_index=True)
