"""The binning beside optbinning's: held-out information value, and time.

python -m tests.benchmarks.information [PATH TARGET]

Both bin every feature on the training rows of the same five folds. Each is then scored on the held-out rows in two
ways: with the training rows' WoE (`iv_heldout`), and by the usual formula on the held-out rows' own counts.
"""

import sys
import time

import numpy as np
import pandas as pd
from optbinning import OptimalBinning

from featrank import Study
from featrank.data.examples.credit import generate
from featrank.data.feature import as_stored
from featrank.methods.bins.binning import fit_bins
from featrank.methods.bins.edges import edge_between
from featrank.methods.bins.measures import Counts
from featrank.methods.bins.slots import slots_of


def counted(bins, y, count):
    rows = np.bincount(y * count + bins, minlength=2 * count).reshape(2, count).astype(float)
    return Counts(rows, rows)


def ours(feature, values, y):
    """Fit, and return a function from values to bins. Even the slots see only these rows."""
    slots = slots_of(feature, values, {}, None)
    into = fit_bins(slots, counted(slots.codes.astype(int), y, slots.count))
    if feature.levels:
        return lambda values: into[np.nan_to_num(values, nan=-1).astype(int)]
    gaps = slots.gaps[np.diff(into[: slots.ordinary]) > 0].tolist()
    edges = [as_stored(feature, edge_between(feature, *gap)) for gap in gaps]
    return lambda values: np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))


def theirs(feature, values, y):
    binning = OptimalBinning(dtype="categorical" if feature.levels else "numerical").fit(values, y)
    return lambda values: binning.transform(values, metric="indices", metric_missing="empirical") + 1


def measured(binner, data, folds):
    """Each feature's two held-out IVs and its bins, and the seconds that all the fits took."""
    y, rows, seconds = data.y.astype(int), [], 0.0
    binner(data.features[0], data.X[:, 0], y)  # loads compiled code
    for feature, values in zip(data.features, data.X.T, strict=True):
        for split in folds:
            started = time.perf_counter()
            bins_of = binner(feature, values[split.train], y[split.train])
            seconds += time.perf_counter() - started
            bins = bins_of(values)
            train, test = (counted(bins[part], y[part], bins.max() + 1) for part in (split.train, split.test))
            rows.append((feature.name, test.contrast @ train.woe, test.iv, train.rows.any(axis=0).sum()))
    table = pd.DataFrame(rows, columns=["feature", "iv_heldout", "iv_of_held_out_rows", "bins"])
    return table.groupby("feature", sort=False).mean(), seconds


def compared(path=None, target="label"):
    """Both binnings' figures by feature, and their seconds. Without a path, on 30,000 generated loans."""
    context = Study(path or generate(30_000).drop(columns="month"), target=target)._context
    (own, own_seconds), (peer, peer_seconds) = (
        measured(binner, context.data, context.design.folds) for binner in (ours, theirs)
    )
    return pd.concat({"featrank": own, "optbinning": peer}, axis=1), own_seconds, peer_seconds


def share_reached(table, column="iv_heldout"):
    return table["featrank", column].sum() / table["optbinning", column].sum()


def binning(path=None, target="label"):
    """Print a row of the table of `make bench`."""
    table, own_seconds, peer_seconds = compared(path, target)
    print(
        f"| Binning {len(table)} features in five folds | optbinning | {peer_seconds / own_seconds:.1f}× faster "
        f"| {own_seconds:.2f} s, {peer_seconds:.1f} s; {share_reached(table):.1%} of its held-out IV |",
        flush=True,
    )


def main(path=None, target="label"):
    table, own_seconds, peer_seconds = compared(path, target)
    print(table.round(4).to_string())
    for column in ("iv_heldout", "iv_of_held_out_rows"):
        print(f"{column}: {share_reached(table, column):.1%} of optbinning's, summed over the features")
    print(f"Fitting: {own_seconds:.2f} s against {peer_seconds:.2f} s, {peer_seconds / own_seconds:.0f} times faster")


if __name__ == "__main__":
    main(*sys.argv[1:])
