"""How the time of the search for the design, and of the stages on the additive model, grows with the table."""

import numpy as np
import pandas as pd

from featrank import Study
from featrank.signals.structure import find_structure
from tests.benchmarks.markdown import show
from tests.benchmarks.measure import seconds
from tests.benchmarks.tables import related

USUAL = {"rows": 8000, "columns": 15, "levels": 40, "groups": 200}
STAGES = ("evidence", "effects", "selection", "change")


def table(rows, columns, levels, groups):
    """Related columns and two classes, with a category that matters and a grouping that has to be found."""
    random, (X, y) = np.random.default_rng(1), related(rows, columns)
    shop, customer = random.integers(levels, size=rows), random.integers(groups, size=rows)
    level, age = random.normal(size=(2, groups))[:, customer]
    y = y + random.normal(size=levels)[shop] / 2 + level
    return X.assign(shop=np.char.add("s", shop.astype(str)), customer_id=customer, age=age, label=y > np.median(y))


def timings(**size):
    as_read = Study(whole := table(**size), structure="none")._context.data
    found = {"design": seconds(lambda: find_structure(as_read, 0, seeks_keys=True, may_refine=True))}
    study, pair = Study(whole), Study(whole.iloc[1::2], baseline=whole.iloc[::2])
    assert study._context.data.found == {"group": ["customer_id"]}
    return found | {name: seconds(getattr(pair if name == "change" else study, name)) for name in STAGES}


def compare(shrink=1):
    usual = USUAL | {"rows": USUAL["rows"] // shrink, "groups": USUAL["groups"] // shrink}
    timings(**usual)  # imports, and compiles the kernels
    base = pd.Series(timings(**usual))
    times = {f"Ten times the {what}": timings(**usual | {what: 10 * count}) for what, count in usual.items()}
    show(pd.concat([base.to_frame("Seconds").T, pd.DataFrame(times).T / base]).rename_axis("Table"), 1)
