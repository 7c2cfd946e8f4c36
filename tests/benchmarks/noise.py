"""How often a table of pure noise gets a finding or a signal. There, that is the false discovery rate."""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from featrank import Study
from tests.benchmarks.markdown import show
from tests.truths import NOISE


def one_table(name, seed):
    truth = NOISE[name](np.random.default_rng(seed))
    verdicts = Study(truth.table, seed=seed, **truth.keys).evidence().table["verdict"]
    return {"table": name, "any finding": (verdicts != "no_evidence").any(), "any signal": (verdicts == "signal").any()}


def report(seeds=40):
    rows = Parallel(n_jobs=-1)(delayed(one_table)(name, seed) for name in NOISE for seed in range(seeds))
    show(pd.DataFrame(rows).groupby("table", sort=False).mean(), digits=3)
