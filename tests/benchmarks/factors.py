"""The factors stage beside alphalens-reloaded: python -m tests.benchmarks.factors [periods assets factors]

featrank computes all of factors.csv, with the decay and the tests that alphalens lacks. alphalens computes what both
do, for a few factors, and its time is scaled to all of them.
"""

import contextlib
import io
import sys
import warnings

import numpy as np

from featrank import Study
from featrank.methods.factors import compute
from featrank.threads import cores
from tests import panels
from tests.benchmarks.measure import seconds

TIMED_FACTORS = 3


def timings(periods=1000, assets=1000, factors=50):
    """featrank's seconds and alphalens's, once their figures have been seen to agree."""
    names = [f"factor {number}" for number in range(factors)]
    ics = dict(zip(names, np.linspace(0, 0.05, factors), strict=True))
    table = panels.panel(np.random.default_rng(0), assets, periods, **ics)
    context = Study(table, time="time", group="asset")._context
    found = compute(context).table  # which also compiles the kernels, and finds the leaks that all stages share
    ours = seconds(lambda: compute(context), 3)

    timed = names[-TIMED_FACTORS:]
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        expected = panels.by_alphalens(table, timed[0])  # which also imports it
        theirs = seconds(lambda: [panels.by_alphalens(table, name) for name in timed]) * factors / len(timed)
    np.testing.assert_allclose(found.loc[timed[0], list(expected)].astype(float), list(expected.values()), atol=1e-5)
    return ours, theirs


def main(periods=1000, assets=1000, factors=50):
    ours, theirs = timings(periods, assets, factors)
    print(f"{periods:,} periods × {assets:,} assets × {factors} factors, on {cores()} cores")
    print(f"featrank {ours:.2f} s, alphalens {theirs:.1f} s: {theirs / ours:.0f}×")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
