"""What is said of the design that a table was found to have."""

import numpy as np
import pandas as pd
from statsmodels.stats.diagnostic import acorr_ljungbox

from tests import panels
from tests.claims import Case, checks, scene
from tests.claims.data import told
from tests.claims.factors import are_alike_nearby, when
from tests.claims.plainly import features, numbers
from tests.claims.regression import cells, fitted, p_of_adding, with_constant
from tests.support import small_table


def unexplained(case, without):
    """What straight lines in the other features leave of the target."""
    X = with_constant(len(case.y), features(case.table, case.params, without).apply(numbers))
    return fitted(numbers(case.y).to_numpy(), X).resid


@checks("design.found")
def the_residuals_are_tied(case, time, group, **_):
    left = pd.Series(unexplained(case, [*(time or ()), *(group or ())]))
    if group is not None:
        groups = cells(case, "group")
        assert p_of_adding(left, np.ones(len(left)), pd.get_dummies(groups, dtype=float)) < 1e-3
        left -= left.groupby(groups).transform("mean")
    if time is not None:
        in_order = left[cells(case, "time").sort_values(kind="stable").index]
        assert acorr_ljungbox(in_order, [10])["lb_pvalue"].item() < 1e-3


@checks("design.as_levels")
def a_height_for_each_beats_a_curve(case, columns):
    for name in columns:
        curve = np.vander(case.table[name].rank(method="dense", pct=True).fillna(0), 3)
        assert p_of_adding(unexplained(case, [name]), curve, pd.get_dummies(case.table[name], dtype=float)) < 0.01


def with_design(table, **found):
    case = told(Case.of(table))
    assert case.study._context.data.found == found
    return case


@scene
def patients_and_a_coded_industry(seed):
    table, random = small_table(600, seed), np.random.default_rng(seed)
    patient, industry = random.integers(0, 60, 600), random.integers(0, 10, 600)
    label = table.label + random.normal(0, 1.5, 60)[patient] + 2 * (industry % 2)
    return with_design(
        table.assign(patient_id=patient, age=random.normal(size=60)[patient], industry=8010 + industry, label=label),
        group=["patient_id"],
    )


@scene
def a_drift_along_the_file(seed):
    table = small_table(400, seed)
    return with_design(table.assign(label=table.label + table.pop("d").cumsum() / 4), time=[])


@scene
def each_row_three_times(seed):
    return with_design(
        pd.concat([small_table(150, seed)] * 3).sample(frac=1, random_state=0, ignore_index=True), group=[]
    )


@checks("design.overlap")
def overlap(case, gap, **_):
    assert are_alike_nearby(case, gap) and not case.params.gap
    period = when(case).rank(method="dense").to_numpy()
    for split in case.study._context.design.headline_folds:
        assert period[split.test].min() - period[split.train].max() == gap + 1


@scene
def overlapping_labels(seed):
    return told(Case.of(panels.panel(np.random.default_rng(seed), 20, 60, span=4, a=0.1), time="time", group="asset"))
