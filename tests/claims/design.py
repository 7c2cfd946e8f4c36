"""What is said of the design that a table was found to have."""

import numpy as np

from tests import panels
from tests.claims import Case, checks, scene
from tests.claims.data import told
from tests.claims.factors import are_alike_nearby, when


@checks("design.overlap")
def overlap(case, gap, **_):
    assert are_alike_nearby(case, gap) and not case.params.gap
    period = when(case).rank(method="dense").to_numpy()
    for split in case.study._context.design.headline_folds:
        assert period[split.test].min() - period[split.train].max() == gap + 1


@scene
def overlapping_labels(seed):
    return told(Case.of(panels.panel(np.random.default_rng(seed), 20, 60, span=4, a=0.1), time="time", group="asset"))
